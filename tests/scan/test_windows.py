"""A pair is cis exactly when its variant lies in the gene's window."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import eqtlnet
from eqtlnet.scan.windows import CisWindows
from tests.helpers.cohorts import loci


def test_a_gene_with_no_strand_has_a_window_around_both_ends():
    data = loci(n_genes=6, effects=(1.2,))
    genes = data.genes.assign(start=data.genes["start"] - 1_400_000)
    assert len(data.map(genes=genes, trans_p=1).cis) == 0
    data.genes = genes.drop(columns="strand")
    results = data.map(permutations=100)
    assert (
        results.genes["n_variants"].tolist()
        == data.map(genes=genes.assign(strand="-")).genes["n_variants"].tolist()
    )
    assert results.record["groups"][0]["n_egenes"] == 4
    assert set(eqtlnet.finemap(results).credible_sets["gene_id"]) == set(data.cohort["gene_id"])
    states = pd.DataFrame({"state": np.random.default_rng(0).normal(size=300)}, data.donors)
    interacting = data.interact("state", covariates=states).genes
    assert interacting["n_variants"].tolist() == results.genes["n_variants"].tolist()


@given(
    st.lists(st.tuples(st.integers(0, 100), st.integers(0, 60)), min_size=1, max_size=12),
    st.lists(st.integers(-20, 180), min_size=1, max_size=20),
    st.integers(0, 15),
)
def test_cis_pairs_are_those_of_a_double_loop(genes, variants, window):
    first, length = np.array(genes).T
    variants = np.array(variants)
    windows = CisWindows(first, first + length, window)
    pairs = windows.pairs(variants, windows.count_cis_genes(variants), slice(0, len(variants)))
    assert sorted(zip(*pairs, strict=True)) == [
        (variant, gene)
        for variant, pos in enumerate(variants)
        for gene in range(len(genes))
        if first[gene] - window <= pos <= first[gene] + length[gene] + window
    ]


@pytest.mark.parametrize(
    "distance, is_cis", [(1000, True), (1001, False), (-1000, True), (-1001, False)]
)
def test_the_window_includes_its_ends(samples, distance, is_cis):
    samples.genotypes.loc[0, ["chrom", "pos"]] = 1, samples.genes.loc[0, "start"] + distance
    results = samples.map(window=1000, trans_p=1, maf=0)
    table = results.cis if is_cis else results.trans
    assert ((table["gene_id"] == "gene1") & (table["variant_id"] == "snp1")).sum() == 1


def test_every_cis_row_is_in_its_window_and_no_trans_row_is(samples):
    samples.genotypes["variant_id"] = [f"9_{k}_A_G" for k in range(90)]  # which say other places
    results = samples.map(window=300_000, trans_p=1)
    for table, is_near in ((results.cis, True), (results.trans, False)):
        merged = table.merge(results.genes[["gene_id", "chrom", "tss"]], on="gene_id")
        is_in_window = (merged["chrom_x"] == merged["chrom_y"]) & (
            abs(merged["pos"] - merged["tss"]) <= 300_000
        )
        assert set(is_in_window) == {is_near} and table[["ref", "alt", "af"]].notna().all(axis=None)
