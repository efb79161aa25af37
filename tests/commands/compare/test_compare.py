"""Comparing and pooling cohorts, against the formulas and the truth."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eqtlnet
from eqtlnet.cli.app import main
from tests.helpers import reference
from tests.helpers.cohorts import LABELS, loci
from tests.helpers.results import KEYS, with_truth


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """Two halves of a cohort. The second swaps alleles, reuses ids, and reverses its first gene."""
    data = loci(n_donors=400, effects=(0.65,))
    folder = tmp_path_factory.mktemp("studies")
    halves = (data.donors[:200], data.donors[200:])
    cohorts = []
    for number, donors in enumerate(halves):
        genotypes = data.genotypes[[*LABELS, *donors]].copy()
        expression = data.expression[donors].copy()
        if number:
            genotypes[donors] = 2 - genotypes[donors]
            expression.iloc[0] = -expression.iloc[0]
            genotypes = genotypes.assign(ref="G", alt="A", chrom="chr1")[::-1]
        names = dict(zip(donors, halves[0], strict=True))
        genotypes.rename(columns=names).to_csv(folder / f"{number}.csv", index=False)
        scan = eqtlnet.map(
            expression.rename(columns=names),
            folder / f"{number}.csv",
            data.genes,
            out=folder / "ab"[number],
        )
        cohorts.append(eqtlnet.finemap(scan))
    main(["compare", *(str(cohort.path) for cohort in cohorts), "--out", str(folder / "both")])
    return data, cohorts, eqtlnet.Results(folder / "both")


def test_pooling_is_by_inverse_variance(studies):
    _, (first, second), comparison = studies
    table = first.cis.merge(second.cis, on=KEYS).merge(comparison.pooled, on=KEYS[1:])
    assert len(table) == len(comparison.pooled) > 2000
    beta = table[["beta_x", "beta_y"]].to_numpy() * [1, -1]
    weights = table[["se_x", "se_y"]].to_numpy() ** -2
    mean = np.average(beta, 1, weights)
    q = (weights * (beta - mean[:, None]) ** 2).sum(axis=1)
    np.testing.assert_allclose(
        table[["beta", "se", "cochran_q"]].T, [mean, weights.sum(1) ** -0.5, q], 1e-5, 1e-5
    )
    np.testing.assert_allclose(table["heterogeneity_pvalue"], stats.chi2.sf(q, 1), 1e-3)
    assert comparison.genes.query("heterogeneous")["gene_id"].tolist() == ["gene1"]


def test_pooled_cohorts_give_smaller_sets_that_hold_the_truth(studies):
    data, (first, _), comparison = studies
    pooled, single = (
        with_truth(t, data.cohort).query("gene_id != 'gene1'")
        for t in (comparison.pooled, first.finemap)
    )
    assert pooled["pip"][pooled["causal"]].mean() > single["pip"][single["causal"]].mean() + 0.03
    assert pooled.groupby(["gene_id", "credible_set"])["causal"].any().mean() > 0.93


def test_signs_sets_and_anova(studies):
    data, cohorts, comparison = studies
    row = comparison.agreement.set_index("group").loc["a"]
    assert row["n_leads"] > 30 and row["same_sign"] == pytest.approx(1 - 1 / row["n_leads"])
    a, b = (set(cohort.finemap.query("selected")["variant_id"]) for cohort in cohorts)
    assert row["f1"] == pytest.approx(2 * len(a & b) / (len(a) + len(b)))
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"]).iloc[:, 200:]
    held_out = comparison.anova.query("group == 'a' and tested_in == 'b'")
    for lead in held_out.itertuples():
        classes = data.expression.loc[lead.gene_id][200:].groupby(
            dosages.loc[lead.variant_id].to_numpy()
        )
        assert (lead.stat, lead.pvalue) == pytest.approx(
            tuple(stats.f_oneway(*(v for _, v in classes))), 1e-6
        )
    assert row["anova_share"] == (held_out["pvalue"] < 0.05).mean() > 0.8


def test_groups_that_share_donors_are_not_counted_twice():
    data = loci(n_donors=150, n_genes=300, width=10, effects=(), null_every=1)
    rng = np.random.default_rng(1)
    values = np.vstack([data.expression.T + rng.normal(0, 0.5, (150, 300)) for _ in "abc"])
    obs = pd.DataFrame(
        {"donor": np.tile(data.donors, 3), "tissue": np.repeat(list("abc"), 150)}
    ).rename(index=str)
    samples = anndata.AnnData(values, obs, data.expression[[]])
    pooled = eqtlnet.compare(data.map(expression=samples, by="tissue", cis_only=True)).pooled
    for pvalues in (pooled["pvalue"], pooled["heterogeneity_pvalue"]):
        assert 0.03 < (pvalues < 0.05).mean() < 0.075
    assert (pooled["beta"] / pooled["se"]).std() == pytest.approx(1, abs=0.07)


def test_faults_are_named_and_other_scales_not_pooled(studies, cells):
    _, (first, second), _ = studies
    for results, options, message in (
        (first, {}, "needs two cohorts"),
        ([first, first], {}, "given twice"),
        ([first, second], {"out": first.path, "overwrite": True}, "folder of its own"),
        ([first, second], {"groups": ["B cells"]}, "no scan has analysed"),
    ):
        with pytest.raises(eqtlnet.InputError, match=message):
            eqtlnet.compare(results, **options)
    mixed = eqtlnet.compare([cells.map(no_qc=True, model=model) for model in ("count", "linear")])
    assert mixed.pooled.empty and "scales differ" in mixed.summary()
    assert (mixed.agreement["same_sign"] == 1).all()


def halves(data, transform):
    first = data.expression.iloc[:, ::2]
    second = data.expression.iloc[:, 1::2]
    return [data.map(expression=first), data.map(expression=transform(second))]


@pytest.mark.parametrize(
    "transform",
    [lambda y: y.apply(reference.inverse_normal, axis=1, raw=True), lambda y: y / np.log(2) / 0.9],
    ids=["ranks", "another unit"],
)
def test_values_given_on_different_scales_are_not_pooled(transform):
    results = eqtlnet.compare(halves(loci(n_genes=21), transform))
    assert len(results.pooled) == 0 and "scales differ" in results.summary()
    assert results.agreement["same_sign"].min() > 0.9


def test_a_comparison_has_credible_sets_and_serves_the_commands_that_can_apply(tmp_path):
    results = eqtlnet.compare(halves(loci(n_genes=9), lambda y: y))
    members = results.pooled.groupby(["gene_id", "credible_set"])
    sets = results.credible_sets.set_index(["gene_id", "credible_set"])
    assert sets["n_variants"].tolist() == members.size().tolist() and len(sets) > 5
    assert sets["pip"].tolist() == members["pip"].max().tolist()
    assert tmp_path / "x" / "pooled.tsv.gz" in eqtlnet.export(results, out=tmp_path / "x")
    assert eqtlnet.plot.qq(results).has_data()
    for command in (eqtlnet.calibrate, eqtlnet.signals, eqtlnet.modules, eqtlnet.report):
        with pytest.raises(eqtlnet.InputError, match="holds results of compare"):
            command(results)
    with pytest.raises(eqtlnet.InputError, match="holds results of compare"):
        eqtlnet.plot.qq(results, "cis")
