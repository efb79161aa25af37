"""What counts are, and a depth that no single gene can move."""

import anndata
import numpy as np
import pandas as pd
import pytest
import reference
from cohorts import assert_same_tables, joint_tests, loci, single_cell, stateful
from scipy import sparse, special
from test_against_dense import EVERYTHING, assert_matches

import eqtlnet
from eqtlnet.expression.depth import size_factors
from eqtlnet.models.glmm.families import _log_gamma_terms


def counted(n_genes=90, depth_sd=0.5, seed=0):
    """Samples' counts with very unequal depth, in which two thirds of the genes have an eQTL."""
    data, rng = (
        loci(seed, n_donors=150, n_genes=n_genes, width=4, effects=(0.8,)),
        np.random.default_rng(seed),
    )
    levels = rng.normal(5, 1, (n_genes, 1)) + rng.normal(0, depth_sd, 150) + 0.15 * data.expression
    return data.but(expression=levels.apply(np.exp).apply(rng.poisson).astype(float))


def n_egenes(results):
    return results.record["groups"][0]["n_egenes"]


@pytest.mark.parametrize(
    "change",
    [
        lambda counts, rng: counts + 0.5 * (np.arange(counts.size).reshape(counts.shape) == 7),
        lambda counts, rng: np.expm1(np.log1p(counts.astype(np.float32))),
        lambda counts, rng: counts + rng.random(counts.shape).round(3),
        lambda counts, rng: counts * rng.uniform(0.95, 0.99, counts.shape),
    ],
    ids=["one value", "expm1", "shared reads", "ambient"],
)
def test_counts_that_are_not_whole_give_the_effects_of_whole_ones(change):
    data = counted()
    whole = data.map(cis_only=True)
    results = data.map(expression=change(data.expression, np.random.default_rng(1)), cis_only=True)
    assert results.record["study"]["model"] == "count"
    np.testing.assert_allclose(results.cis["beta"], whole.cis["beta"], atol=0.01)
    assert n_egenes(results) >= 0.95 * n_egenes(whole) > 40


@pytest.mark.parametrize("model", ["count", "nb", "linear"])
def test_cells_corrected_for_ambient_reads_are_counts(model):
    data = stateful()
    options = {"model": model, "no_qc": True, "cis_only": True}
    whole = data.map(**options).cis
    data.expression.X = data.expression.X * 0.97
    assert np.corrcoef(data.map(**options).cis["beta"], whole["beta"])[0, 1] > 0.995


def test_normalisr_takes_the_digamma_of_a_fraction():
    data = single_cell(reads_per_gene=1.5)
    data.expression.X = data.expression.X.multiply(np.where(np.arange(30) % 2, 1, 0.63)).tocsr()
    y, covariates = reference.normalisr(data.expression.X.toarray(), np.ones((400, 1)))
    results = data.map(depth="total", **EVERYTHING)
    assert_matches(results, data, y, covariates, data.cohort.donor_of_cell)


def test_the_negative_binomial_takes_the_gamma_of_a_fraction():
    counts, size = np.array([0.4, 1, 2.5, 2.5, 3, 900.2]), 1 / 0.3
    value, _ = _log_gamma_terms(np.array([0, 6]), counts, np.array([0.3]))
    terms = special.gammaln(counts + size) - special.gammaln(size) - counts * np.log(size)
    assert value[0] == pytest.approx(terms.sum())


def test_logs_of_raw_counts_are_adjusted_for_depth():
    data = counted()
    logs = np.log2(1 + data.expression)
    results = data.map(expression=logs, cis_only=True)
    assert results.record["groups"][0]["covariates"] == ["depth"]
    assert n_egenes(results) >= 0.9 * n_egenes(data.map(cis_only=True))
    assert n_egenes(data.map(expression=logs, normalize="none", cis_only=True)) < 10


@pytest.mark.parametrize("transform", [lambda x: x, np.log1p], ids=["per million", "logged"])
def test_normalised_values_are_used_as_they_are(transform):
    samples, cells = counted(), stateful()
    samples.expression = transform(1e6 * samples.expression / samples.expression.sum())
    counts = cells.expression.X.toarray()
    cells.expression.X = sparse.csr_matrix(transform(1e4 * counts / counts.sum(axis=1)[:, None]))
    for data in (samples, cells):
        record = data.map(cis_only=True, no_qc=True).record
        assert record["study"]["values"] == "normalised" and not record["groups"][0]["covariates"]


def test_size_factors_are_the_true_ones_beside_a_dominant_gene_and_many_zeros():
    rng = np.random.default_rng(0)
    sizes, levels = rng.lognormal(0, 0.6, 200), rng.lognormal(-1, 1, (1500, 1))
    means = levels * sizes * rng.lognormal(0, 0.3, (1500, 200))
    means[0] = 2000 * sizes * 2.0 ** rng.binomial(2, 0.5, 200)
    counts = rng.poisson(means).astype(float)
    assert np.log(counts.sum(axis=0) / sizes).std() > 0.3
    assert np.log(size_factors(counts, counts.sum(axis=0)) / sizes).std() < 0.05


def with_dominant_gene(n_donors, cells_each, slope=0.0):
    """Twenty genes, of which the first has most of the reads and the only eQTL."""
    data, rng = loci(n_donors=n_donors, n_genes=20, width=2, effects=()), np.random.default_rng(0)
    donor = np.arange(n_donors).repeat(cells_each)
    state = rng.normal(size=len(donor))
    levels = 3 + 0.15 * data.expression.to_numpy().T[donor] + rng.normal(0, 0.3, (len(donor), 1))
    levels[:, 0] += 3 + (0.6 + slope * state) * (data.dosages[0, donor] - 1)
    obs = pd.DataFrame({"donor": data.donors[donor], "state": state}).rename(index="c{}".format)
    cells = anndata.AnnData(rng.poisson(np.exp(levels)), obs, data.expression[[]])
    return data.but(expression=cells, genes=data.genes.assign(start=3_000_000, end=3_000_000))


@pytest.mark.parametrize("cells_each", [1, 12])
@pytest.mark.parametrize(
    "options",
    [{}, {"model": "nb"}, {"model": "linear"}, {"normalize": "log1p"}, {"normalize": "rank"}],
    ids=str,
)
def test_a_dominant_genes_eqtl_does_not_show_in_the_others(cells_each, options):
    data = with_dominant_gene(300, cells_each)

    def others(**options):
        tests = data.map(no_qc=True, cis_only=True, **options).cis
        return tests.query("variant_id == 'snp1' and gene_id != 'gene1'")["stat"].mean()

    assert abs(others(**options)) < 0.5
    assert others(depth="total") < -3


def test_a_dominant_genes_interaction_does_not_show_in_the_others():
    data = with_dominant_gene(100, 30, slope=0.3)

    def others(**options):
        tests = joint_tests(data.interact("state", **options))
        tests = tests.query("variant_id == 'snp1' and gene_id != 'gene1'")
        return (tests["beta"] / tests["se"]).mean()

    assert abs(others()) < 0.6
    assert others(depth="total") < -3


def test_too_few_genes_to_measure_depth_on_are_refused():
    data = counted(n_genes=6)
    with pytest.raises(eqtlnet.InputError, match=r"6 genes.*--depth"):
        data.map()
    assert len(data.map(depth="none").cis)


@pytest.mark.parametrize("options", [{}, {"normalize": "tmm"}], ids=str)
def test_a_counters_summary_rows_change_nothing(options):
    data, rng = counted(), np.random.default_rng(2)
    names = ["N_unmapped", "N_noFeature", "__ambiguous"]
    extra = pd.DataFrame(rng.lognormal(10, 1, (3, 150)).round(), names, data.donors)
    results = data.map(expression=pd.concat([data.expression, extra]), **options)
    assert (results.genes["status"][-3:] == "counter_summary").all()
    pd.testing.assert_frame_equal(results.cis, data.map(**options).cis)


def test_given_library_sizes_decide_which_cells_have_few_reads():
    data = single_cell(n_cells=1200)
    data.expression.obs["library"] = np.where(np.arange(1200) % 10, 5000, 400)
    group = data.map(depth="library", min_cells=1).record["groups"][0]
    assert group["removed"]["cells"] == {"few_reads": 120}


def test_size_factors_given_as_depth_are_not_taken_for_reads():
    data = single_cell(n_cells=1200)
    data.expression.obs["reads"] = data.expression.X.toarray().sum(axis=1)
    data.expression.obs["factor"] = data.expression.obs["reads"] / 100
    options = {"min_genes": 5, "min_reads": 10}
    assert_same_tables(
        data.map(depth="factor", **options), data.map(depth="reads", **options), 1e-5
    )


def test_a_group_in_which_few_genes_pass_the_filters_takes_depth_from_all():
    data = stateful()
    detected = np.sort((data.expression.X > 0).toarray().sum(axis=0))
    results = data.map(min_genes=1, min_reads=1, min_gene_cells=int(detected[-4]), cis_only=True)
    both = results.cis.merge(data.map(no_qc=True, cis_only=True).cis, on=["gene_id", "variant_id"])
    assert 0 < both["gene_id"].nunique() < 10
    np.testing.assert_allclose(both["beta_x"], both["beta_y"], atol=1e-3)
