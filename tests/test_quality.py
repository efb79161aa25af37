"""Filters, statuses, and the counts that report them."""

import numpy as np
import pandas as pd
import pytest
from cohorts import all_pairs, assert_same_tables, single_cell
from scipy import sparse

import eqtlnet
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.tmm import tmm_factors


def test_filters_repeat_until_nothing_changes():
    data = single_cell(n_donors=50, n_cells=700, n_genes=120, reads_per_gene=0.6)
    counts, donor = data.expression.X.toarray(), data.cohort.donor_of_cell
    cells, genes = np.ones(700, bool), np.ones(120, bool)
    for _ in range(30):
        cells &= ((counts[:, genes] > 0).sum(axis=1) >= 25) & (counts[:, genes].sum(axis=1) >= 45)
        cells &= np.bincount(donor[cells], minlength=50)[donor] >= 6
        genes &= (counts[cells] > 0).sum(axis=0) >= 100
    results = data.map(min_genes=25, min_reads=45, model="linear")
    kept = data.map(expression=data.expression[cells, genes], no_qc=True, model="linear")
    pd.testing.assert_frame_equal(all_pairs(results), all_pairs(kept))
    removed = results.record["groups"][0]["removed"]
    assert set(removed["cells"]) == {"few_genes", "few_reads", "donor_has_few_cells"}
    assert sum(removed["cells"].values()) == (~cells).sum()
    assert removed["genes"] == {"detected_in_few_cells": (~genes).sum()}
    assert removed["donors"] == {"few_cells": 50 - len(set(donor[cells]))}
    assert (results.genes["status"] == "ok").tolist() == genes.tolist()


def test_a_gene_in_few_donors_is_removed(cells):
    counts = cells.expression.X.toarray()
    counts[:, 0] = cells.cohort.donor_of_cell < 3
    cells.expression.X = sparse.csr_matrix(counts)
    genes = cells.map(min_genes=1, min_reads=1, min_gene_cells=1, min_cells=1).genes
    assert genes["status"].tolist() == ["detected_in_few_donors"] + ["ok"] * 29


def test_bad_genes_get_a_status_and_change_no_other(samples):
    table, clean = samples.expression.copy(), samples.map(expression=samples.expression.iloc[9:])
    age = np.arange(40.0)
    table.iloc[0], table.iloc[1], table.iloc[2, 0], table.iloc[3, 15:] = 0, 7.5, np.inf, np.nan
    table.iloc[4] = np.nan
    table = table.rename(index={"gene6": "unknown", "gene8": "gene7"})
    genes = pd.concat([samples.genes, samples.genes.iloc[[8]].assign(chrom=2)])
    results = samples.map(expression=table, genes=genes)
    assert results.genes["status"].tolist()[:10] == [
        "not_expressed", "constant", "infinite_values", "too_few_donors", "not_expressed",
        "no_position", "duplicate_id", "duplicate_id", "ambiguous_position", "ok",
    ]  # fmt: skip
    pd.testing.assert_frame_equal(all_pairs(results), all_pairs(clean))
    assert results.genes["pvalue"][:9].isna().all()
    table.iloc[9] = 3 * age
    explained = samples.map(expression=table, covariates=pd.DataFrame({"age": age}, samples.donors))
    assert explained.genes["status"][9] == "constant"


def test_a_gene_with_a_missing_cell_is_left_out_of_normalisation(cells):
    clean = cells.map(expression=cells.expression[:, 1:], no_qc=True)
    counts = cells.expression.X.toarray()
    counts[5, 0] = np.nan
    cells.expression.X = counts
    results = cells.map(no_qc=True)
    assert results.genes["status"][0] == "missing_values"
    pd.testing.assert_frame_equal(all_pairs(results), all_pairs(clean))


def test_a_gene_with_no_cis_variant_is_ok_and_tested_in_trans(samples):
    samples.genes.loc[0, "chrom"] = 9
    results = samples.map(trans_p=1)
    gene = results.genes.iloc[0]
    assert (gene["status"], gene["n_variants"]) == ("ok", 0) and pd.isna(gene["pvalue"])
    assert (results.trans["gene_id"] == "gene1").sum() == results.record["groups"][0]["n_variants"]


def test_donors_missing_from_any_input_are_left_out_and_counted(samples):
    age = pd.DataFrame({"age": np.arange(40.0)}, samples.donors)
    gappy = age.drop("donor2")
    gappy.loc["donor3"] = np.nan
    results = samples.map(genotypes=samples.genotypes.drop(columns="donor1"), covariates=gappy)
    assert_same_tables(
        results, samples.map(expression=samples.expression.iloc[:, 3:], covariates=age)
    )
    assert results.record["study"]["removed"]["donors"] == {
        "no_genotypes": 1, "no_covariates": 1, "missing_covariate": 1,
    }  # fmt: skip
    assert "'donor1'" in results.summary()
    assert "donor1" not in (results.path / "run.json").read_text()


def test_a_small_group_is_skipped_and_said_so(cells):
    cells.expression.obs["kind"] = np.where(cells.cohort.donor_of_cell < 12, "rare", "common")
    results = eqtlnet.network(cells.map(by="kind", no_qc=True))
    assert "rare: skipped, because it has 12 donors" in results.summary()
    assert results.genes.groupby("group")["status"].unique().map(list).to_dict() == {
        "common": ["ok"], "rare": ["group_skipped"],
    }  # fmt: skip


def test_samples_counts_take_tmm_and_need_half_of_the_samples(samples):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(
        rng.poisson(50 * np.exp(samples.expression)), samples.expression.index, samples.donors
    )
    counts.iloc[0, :20], counts.iloc[1, :19] = 0, 0
    results = samples.map(expression=counts, normalize="tmm")
    assert results.genes["status"][:2].tolist() == ["detected_in_few_donors", "ok"]
    factors = tmm_factors(counts.to_numpy(float).T, counts.sum().to_numpy(float), Workers())
    logged = np.log2(1 + 1e6 * counts / (counts.sum() * factors))
    pd.testing.assert_frame_equal(results.cis, samples.map(expression=logged.iloc[1:]).cis)


def test_variants_are_filtered_on_the_analysed_donors(samples):
    calls = samples.dosages
    calls[0], calls[1], calls[2], calls[3] = (
        np.arange(40) >= 34,
        np.arange(40) % 2,
        1 + calls[2] / 100,
        np.nan,
    )
    samples.genotypes[samples.donors] = calls
    sex = pd.DataFrame({"sex": calls[1]}, samples.donors)
    results = samples.map(expression=samples.expression.iloc[:, :36], covariates=sex, trans_p=1)
    assert not {"snp1", "snp2", "snp3", "snp4"} & set(
        all_pairs(results).reset_index()["variant_id"]
    )
    removed = results.record["groups"][0]["removed"]["variants"]
    assert removed.pop("rare") == (np.abs(calls[:, :36].mean(axis=1) - 1) > 0.9).sum()
    assert removed == {"missing_calls": 1, "nearly_constant": 1, "explained_by_covariates": 1}


@pytest.mark.parametrize(
    "distance, is_cis", [(1000, True), (1001, False), (-1000, True), (-1001, False)]
)
def test_the_window_includes_its_ends(samples, distance, is_cis):
    samples.genotypes.loc[0, ["chrom", "pos"]] = 1, samples.genes.loc[0, "start"] + distance
    results = samples.map(window=1000, trans_p=1, maf=0)
    table = results.cis if is_cis else results.trans
    assert ((table["gene_id"] == "gene1") & (table["variant_id"] == "snp1")).sum() == 1
