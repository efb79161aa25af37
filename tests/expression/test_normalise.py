"""Normalisations, against edgeR, DESeq2 and plain versions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eqtlnet.execute.workers import Workers
from eqtlnet.expression.tmm import tmm_factors
from eqtlnet.expression.vst import VarianceStabiliser
from tests.helpers import reference
from tests.helpers.assertions import EVERY_PAIR, assert_matches_reference
from tests.helpers.cohorts import bulk, single_cell
from tests.helpers.paths import STORED
from tests.helpers.results import all_pairs


def test_tmm_factors_match_edger():
    table = np.loadtxt(STORED / "tmm.tsv")
    counts = table[1:].T
    np.testing.assert_allclose(
        tmm_factors(counts, counts.sum(axis=1), Workers()), table[0], rtol=1e-9
    )


def test_vst_matches_deseq2_and_map_uses_it():
    counts = np.loadtxt(STORED / "bulk_counts.tsv.gz")
    values = VarianceStabiliser.fit(counts.T).transform(counts.T).T
    np.testing.assert_allclose(values[:100], np.loadtxt(STORED / "vst.tsv.gz"), atol=3e-3)
    data = bulk(n_donors=24, n_genes=1500, n_variants=20)
    first, second = (
        all_pairs(
            data.map(
                expression=pd.DataFrame(matrix, data.expression.index, data.donors),
                normalize=method,
                no_qc=True,
                trans_p=1,
            )
        )
        for matrix, method in ((counts, "vst"), (values, "none"))
    )
    np.testing.assert_allclose(first["beta"], second["beta"], atol=1e-8)


@pytest.mark.parametrize("depth", ["none", "library"])
def test_normalisr_with_other_depths_and_large_counts(depth):
    data = single_cell(reads_per_gene=1.5)
    data.expression.X = data.expression.X.multiply(np.where(np.arange(30) % 6, 1, 300)).tocsr()
    counts = data.expression.X.toarray().astype(float)
    rng = np.random.default_rng(3)
    data.expression.obs["library"] = library = counts.sum(axis=1) + rng.integers(1000, 9000, 400)
    data.expression.obs["mito"] = mito = rng.random(400)
    reference_depth = library if depth == "library" else "none"
    y, covariates = reference.normalisr(counts, reference.design(400, mito), reference_depth)
    results = data.map(depth=depth, adjust="mito", **EVERY_PAIR)
    assert_matches_reference(results, data, y, covariates, data.cohort.donor_of_cell)


def test_ranks_of_samples_with_negative_values_zeros_and_gaps(samples):
    rng = np.random.default_rng(6)
    table = samples.expression.round(1).mask(rng.random((30, 40)) < 0.04)
    table.iloc[::2] = (table.iloc[::2] - table.iloc[::2].median(axis=1).to_numpy()[:, None]).round()
    table.iloc[::2] += np.where(rng.random((15, 40)) < 0.5, rng.normal(size=(15, 40)), 0)
    ranked = stats.norm.ppf(table.rank(axis=1).sub(0.5).div(table.count(axis=1), axis=0))
    expected = samples.map(expression=pd.DataFrame(ranked, table.index, table.columns))
    pd.testing.assert_frame_equal(samples.map(expression=table, normalize="rank").cis, expected.cis)


def test_normalisr_takes_the_digamma_of_a_fraction():
    data = single_cell(reads_per_gene=1.5)
    data.expression.X = data.expression.X.multiply(np.where(np.arange(30) % 2, 1, 0.63)).tocsr()
    y, covariates = reference.normalisr(data.expression.X.toarray(), np.ones((400, 1)))
    results = data.map(depth="total", **EVERY_PAIR)
    assert_matches_reference(results, data, y, covariates, data.cohort.donor_of_cell)


def test_samples_counts_take_tmm_and_need_half_of_the_samples(samples):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(
        rng.poisson(50 * np.exp(samples.expression)), samples.expression.index, samples.donors
    )
    counts.iloc[0, :20] = 0
    counts.iloc[1, :19] = 0
    results = samples.map(expression=counts, normalize="tmm")
    assert results.genes["status"][:2].tolist() == ["detected_in_few_donors", "ok"]
    factors = tmm_factors(counts.to_numpy(float).T, counts.sum().to_numpy(float), Workers())
    logged = np.log2(1 + 1e6 * counts / (counts.sum() * factors))
    pd.testing.assert_frame_equal(results.cis, samples.map(expression=logged.iloc[1:]).cis)
