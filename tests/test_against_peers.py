"""Stored outputs of other programs. The scripts that made them are beside them."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from cohorts import all_pairs

import eqtlnet
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.tmm import tmm_factors
from eqtlnet.stats.fdr import benjamini_hochberg, storey_pi0

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("run", ["plain", "covariates", "kinship"])
def test_effects_are_within_two_percent_of_airqtl(run):
    stored = np.load(STORED / "airqtl.npz")
    (n_genes, n_variants), donors = stored[run].shape, [f"d{number}" for number in range(100)]
    genes = pd.DataFrame({"gene_id": [f"g{g:03}" for g in range(n_genes)], "chrom": 1, "start": 1})
    obs = pd.DataFrame({name: stored[name] for name in ("mito", "pool")}).rename(index=str)
    obs["donor"] = np.array(donors)[stored["donor"]]
    cells = anndata.AnnData(stored["counts"], obs, pd.DataFrame(index=genes["gene_id"].to_numpy()))
    genotypes = pd.DataFrame(stored["dosages"], columns=donors)
    genotypes = genotypes.assign(variant_id=[f"v{v:03}" for v in range(n_variants)], chrom=1, pos=1)
    options = {"depth": "total"}
    if run == "covariates":
        by_donor = pd.DataFrame({name: stored[name] for name in ("age", "sex")}, donors)
        options |= {"adjust": "mito,pool", "covariates": by_donor}
    elif run == "kinship":  # as airqtl estimates it
        centred = stored["dosages"] - stored["dosages"].mean(axis=1, keepdims=True)
        options |= {"kinship": pd.DataFrame(np.corrcoef(centred.T), donors, donors)}
    pairs = all_pairs(
        eqtlnet.map(cells, genotypes, genes, model="linear", no_qc=True, maf=0, **options)
    )
    ours, se = (pairs[name].to_numpy().reshape(n_genes, n_variants) for name in ("beta", "se"))
    theirs = stored[run]
    assert np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs)
    clear = np.abs(ours) > 3 * se
    assert clear.sum() >= 20
    np.testing.assert_allclose(ours[clear], theirs[clear], rtol=0.02)


def test_tmm_factors_match_edger():
    table = np.loadtxt(STORED / "tmm.tsv")
    counts = table[1:].T
    np.testing.assert_allclose(
        tmm_factors(counts, counts.sum(axis=1), Workers()), table[0], rtol=1e-9
    )


def test_qvalues_match_r():
    table = pd.read_csv(STORED / "storey.tsv", sep="\t")
    pvalues = table["p"].to_numpy()
    np.testing.assert_allclose(benjamini_hochberg(pvalues), table["bh"], rtol=1e-9)
    np.testing.assert_allclose(storey_pi0(pvalues) * table["bh"], table["storey"], rtol=2e-3)
