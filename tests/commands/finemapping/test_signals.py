"""Conditional analysis, against least squares and the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eqtlnet
from tests.helpers.cohorts import loci, stateful
from tests.helpers.results import KEYS, joint_tests


def least_squares(data, gene, ids):
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"]).loc[ids].to_numpy()
    design = np.vstack([dosages, np.ones(dosages.shape[1])]).T
    beta, squares = np.linalg.lstsq(design, data.expression.loc[gene])[:2]
    variances = np.diag(np.linalg.inv(design.T @ design)) * squares / -np.diff(design.shape)
    return beta[:-1], np.sqrt(variances[:-1])


def test_signals_are_counted_and_estimated_jointly():
    data = loci(n_donors=500, effects=(1, -0.8))
    signals = eqtlnet.signals(data.map(cis_only=True)).signals
    counts = signals.groupby("gene_id").size().reindex(data.cohort["gene_id"].unique())
    assert (counts == 2).mean() > 0.8
    for gene, gene_signals in signals.groupby("gene_id"):
        expected = least_squares(data, gene, gene_signals["variant_id"])
        np.testing.assert_allclose(gene_signals[["beta", "se"]].T, expected, rtol=1e-4)
    np.testing.assert_allclose(
        signals["pvalue"], 2 * stats.t.sf(signals["stat"].abs(), signals["df"]), 1e-5
    )


def test_one_strong_eqtl_gives_no_second_signal():
    data = loci(n_genes=200, effects=(4,), null_every=1000)
    results = eqtlnet.signals(data.map(cis_only=True))
    signals = results.signals
    assert (signals["signal"] == 2).sum() < 0.09 * 200
    sole_signals = signals[~signals["gene_id"].duplicated(keep=False)].merge(results.cis, on=KEYS)
    np.testing.assert_allclose(sole_signals["mlog10p_x"], sole_signals["mlog10p_y"], rtol=1e-4)


def test_named_variants_are_conditioned_on():
    data = loci(n_genes=6, effects=(1, 0.8))
    first, second = data.cohort["variant_id"][:2]
    results = eqtlnet.signals(data.map(), given=first)
    assert results.signals["variant_id"].tolist() == [second]
    for row in results.conditional.itertuples():
        beta, se = least_squares(data, "gene1", [row.variant_id, first])
        assert (row.beta, row.se) == pytest.approx((beta[0], se[0]), rel=1e-4, abs=1e-5)
    assert len(results.conditional) > 30
    assert eqtlnet.signals(results, given=[first, second]).signals.empty
    assert not (eqtlnet.signals(results).path / "conditional.parquet").exists()


def test_interact_tests_each_signal():
    data = stateful()
    results = eqtlnet.signals(data.map(no_qc=True))
    tested = joint_tests(data.interact(pairs=results.path / "signals.parquet"))
    assert len(tested.merge(results.signals, on=KEYS)) == len(tested) == len(results.signals) > 10


def test_missing_calls_in_a_variant_that_is_conditioned_on():
    data = loci(n_genes=6, effects=(1, 0.8))
    lead = data.map().genes["variant_id"][0]
    data.genotypes = data.genotypes.astype(dict.fromkeys(data.donors, float))
    data.genotypes.loc[data.genotypes["variant_id"] == lead, data.donors[:9]] = np.nan
    conditional = eqtlnet.signals(data.map(), given=lead).conditional
    assert conditional["pvalue"].notna().all() and conditional["pvalue"].min() < 1e-6
