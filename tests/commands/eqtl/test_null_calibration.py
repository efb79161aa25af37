"""A scan's p-values are uniform where no variant has an effect."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.helpers.cohorts import bulk, single_cell
from tests.helpers.results import tail_ratio

NULL = {
    "n_genes": 300,
    "n_variants": 30_000,
    "ld_length": 1,
    "egene_share": 0,
    "chromosome_length": 10**9,
}


@pytest.mark.parametrize("kind", ["cells", "outliers", "mostly_zero"])
def test_the_tail_is_calibrated(kind):
    rng = np.random.default_rng(0)
    data = (
        single_cell(n_donors=100, n_cells=5000, **NULL)
        if kind == "cells"
        else bulk(n_donors=100, **NULL)
    )
    if kind == "outliers":
        data.expression += rng.standard_cauchy((300, 100)) ** 3
    elif kind == "mostly_zero":
        data.expression *= rng.random((300, 100)) < 0.06
    covariates = pd.DataFrame(rng.normal(size=(100, 4)), data.donors).add_prefix("c")
    assert 0.7 < tail_ratio(data.map(covariates=covariates, no_qc=True), 1e-4) < 1.3


def test_rare_genes_are_calibrated_when_donors_have_very_unequal_cells():
    data = single_cell(n_donors=400, n_cells=8000, reads_per_gene=0.02, **NULL)
    rng = np.random.default_rng(0)
    shares = rng.lognormal(0, 1.2, 400)
    data.expression.obs["donor"] = rng.choice(data.donors, 8000, p=shares / shares.sum())
    # The first variants go with the number of cells, and with nothing else.
    sizes = (
        data.expression.obs["donor"]
        .value_counts()
        .reindex(data.donors, fill_value=0)
        .rank(pct=True)
    )
    data.genotypes.loc[:99, data.donors] = rng.binomial(2, sizes, (100, 400)).astype(np.int8)
    results = data.map(no_qc=True, depth="none", trans_p=1e-2)
    assert 0.7 < tail_ratio(results, 1e-4) < 1.3
    assert (
        results.trans["variant_id"].isin(data.genotypes["variant_id"][:100]).sum()
        < 0.02 * 100 * 300
    )


@pytest.mark.parametrize("permutations", [0, 500])
def test_gene_level_pvalues_are_uniform_under_ld(permutations):
    data = bulk(
        n_donors=80,
        n_genes=3000,
        n_variants=20_000,
        ld_length=20,
        egene_share=0,
        chromosome_length=10**8,
    )
    genes = data.map(cis_only=True, permutations=permutations).genes
    assert 0.035 < (genes["pvalue"] < 0.05).mean() < 0.07
    if permutations:
        assert stats.kstest(genes["pvalue"], "uniform").statistic < 0.04
        assert (genes["pvalue"] - genes["pvalue_empirical"]).abs().mean() < 0.015
