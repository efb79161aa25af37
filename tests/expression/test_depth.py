"""A depth that no single gene can move."""

import anndata
import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.expression.depth import size_factors
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import bulk_counts, loci, single_cell, stateful
from tests.helpers.results import KEYS, joint_tests


def test_size_factors_are_the_true_ones_beside_a_dominant_gene_and_many_zeros():
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(0, 0.6, 200)
    levels = rng.lognormal(-1, 1, (1500, 1))
    means = levels * sizes * rng.lognormal(0, 0.3, (1500, 200))
    means[0] = 2000 * sizes * 2.0 ** rng.binomial(2, 0.5, 200)
    counts = rng.poisson(means).astype(float)
    assert np.log(counts.sum(axis=0) / sizes).std() > 0.3
    assert np.log(size_factors(counts, counts.sum(axis=0)) / sizes).std() < 0.05


def with_dominant_gene(n_donors, cells_per_donor, slope=0.0):
    """Twenty genes, of which the first has most of the reads and the only eQTL."""
    data = loci(n_donors=n_donors, n_genes=20, width=2, effects=())
    rng = np.random.default_rng(0)
    donor = np.arange(n_donors).repeat(cells_per_donor)
    state = rng.normal(size=len(donor))
    levels = 3 + 0.15 * data.expression.to_numpy().T[donor] + rng.normal(0, 0.3, (len(donor), 1))
    levels[:, 0] += 3 + (0.6 + slope * state) * (data.dosages[0, donor] - 1)
    obs = pd.DataFrame({"donor": data.donors[donor], "state": state}).rename(index="c{}".format)
    cells = anndata.AnnData(rng.poisson(np.exp(levels)), obs, data.expression[[]])
    return data.but(expression=cells, genes=data.genes.assign(start=3_000_000, end=3_000_000))


@pytest.mark.parametrize("cells_per_donor", [1, 12])
@pytest.mark.parametrize(
    "options",
    [{}, {"model": "nb"}, {"model": "linear"}, {"normalize": "log1p"}, {"normalize": "rank"}],
    ids=str,
)
def test_a_dominant_genes_eqtl_does_not_show_in_the_others(cells_per_donor, options):
    data = with_dominant_gene(300, cells_per_donor)

    def mean_null_statistic(**options):
        tests = data.map(no_qc=True, cis_only=True, **options).cis
        return tests.query("variant_id == 'snp1' and gene_id != 'gene1'")["stat"].mean()

    assert abs(mean_null_statistic(**options)) < 0.5
    assert mean_null_statistic(depth="total") < -3


def test_a_dominant_genes_interaction_does_not_show_in_the_others():
    data = with_dominant_gene(100, 30, slope=0.3)

    def mean_null_statistic(**options):
        tests = joint_tests(data.interact("state", **options))
        tests = tests.query("variant_id == 'snp1' and gene_id != 'gene1'")
        return (tests["beta"] / tests["se"]).mean()

    assert abs(mean_null_statistic()) < 0.6
    assert mean_null_statistic(depth="total") < -3


def test_too_few_genes_to_measure_depth_on_are_refused():
    data = bulk_counts(n_genes=6)
    with pytest.raises(eqtlnet.InputError, match=r"6 genes.*--depth"):
        data.map()
    assert len(data.map(depth="none").cis)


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
    merged = results.cis.merge(
        data.map(no_qc=True, cis_only=True).cis, on=["gene_id", "variant_id"]
    )
    assert 0 < merged["gene_id"].nunique() < 10
    np.testing.assert_allclose(merged["beta_x"], merged["beta_y"], atol=1e-3)


def test_one_chromosome_of_genotypes_keeps_the_depth_of_all_genes(cells):
    first = cells.genotypes[cells.genotypes["chrom"].astype(int) == 1]
    options = {"no_qc": True, "genotype_pcs": 0}
    part = cells.map(genotypes=first, **options)
    whole = cells.map(**options).cis.query("chrom == '1'")
    np.testing.assert_allclose(*(table.sort_values(KEYS)["beta"] for table in (part.cis, whole)))
    assert "on chromosomes that have no variants" in part.summary()
