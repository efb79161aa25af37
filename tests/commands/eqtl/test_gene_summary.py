"""The table of genes, and the q-values and counts of a scan."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.helpers.assertions import EVERY_PAIR
from tests.helpers.cohorts import bulk, loci


def test_gene_table_and_trans_qvalues_follow_from_all_pairs(cells):
    results = cells.map(**EVERY_PAIR | {"trans_p": 0.05, "window": 500_000})
    everything = cells.map(**EVERY_PAIR | {"window": 500_000})
    genes = results.genes.set_index("gene_id")
    cis = results.cis
    same_chromosome = cells.genotypes.merge(cells.genes, on="chrom")
    cis_pairs = same_chromosome[
        (same_chromosome["pos"] - same_chromosome["start"]).abs() <= 500_000
    ]
    cis_pairs = cis_pairs[cis_pairs["variant_id"].isin(everything.trans["variant_id"])]
    assert set(zip(cis["gene_id"], cis["variant_id"], strict=True)) == set(
        zip(cis_pairs["gene_id"], cis_pairs["variant_id"], strict=True)
    )
    for gene_id, gene_pairs in cis.groupby("gene_id"):
        row = genes.loc[gene_id]
        strength = (gene_pairs["beta"] / gene_pairs["se"]).abs()
        combined = stats.cauchy.sf(stats.cauchy.isf(gene_pairs["pvalue"].clip(upper=0.9999)).mean())
        assert (row["pvalue"], row["n_variants"]) == pytest.approx((combined, len(gene_pairs)))
        assert abs(row["beta"] / row["se"]) == pytest.approx(strength.max())
        assert row["variant_id"] in set(gene_pairs["variant_id"][strength > strength.max() - 1e-9])
    np.testing.assert_allclose(genes["qvalue"], stats.false_discovery_control(genes["pvalue"]))
    full = everything.trans.assign(qvalue=stats.false_discovery_control(everything.trans["pvalue"]))
    np.testing.assert_allclose(everything.trans["qvalue"], full["qvalue"])
    assert results.record["groups"][0]["n_trans_tests"] == len(full)
    reported = full[full["pvalue"] < 0.05].merge(
        results.trans, on=["gene_id", "variant_id"], how="outer"
    )
    assert len(reported) == len(results.trans) == (full["pvalue"] < 0.05).sum()
    ranked = np.sort(reported["pvalue_y"]) * len(full) / np.arange(1, len(reported) + 1)
    expected = np.minimum.accumulate(ranked[::-1])[::-1].clip(max=1)
    np.testing.assert_allclose(np.sort(reported["qvalue_y"]), expected)


def test_a_window_that_filters_empty_gives_a_row_and_no_stop(samples):
    samples.genotypes.loc[samples.genotypes["chrom"].astype(int) == 1, samples.donors] = 0
    genes = samples.map().genes.query("chrom == '1'")
    assert set(genes["status"]) == {"ok"} and set(genes["n_variants"]) == {0}


def test_q_values_of_a_few_genes_of_which_some_have_no_p(samples):
    genes = samples.map(expression=samples.expression[:7], window=60_000).genes
    assert genes["pvalue"].hasnans and genes["qvalue"].isna().equals(genes["pvalue"].isna())
    assert (genes["qvalue"] >= genes["pvalue"]).sum() == genes["pvalue"].count() > 0


def test_a_count_of_trans_pairs_that_the_limit_cut_short_says_so():
    data = loci(n_donors=100, n_genes=30, effects=())
    data.expression.iloc[:15] += 0.6 * stats.zscore(data.dosages[-1])
    capped, whole = (data.map(trans_p=limit, genotype_pcs=0) for limit in (1e-6, 1))
    counts = [(results.trans["qvalue"] <= 0.05).sum() for results in (capped, whole)]
    assert 0 < counts[0] < counts[1]
    assert f"Trans: at least {counts[0]} pairs" in capped.summary()
    assert f"Trans: {counts[1]} pairs" in whole.summary()


def test_a_gene_with_no_cis_variant_is_ok_and_tested_in_trans(samples):
    samples.genes.loc[0, "chrom"] = 9
    results = samples.map(trans_p=1)
    gene = results.genes.iloc[0]
    assert (gene["status"], gene["n_variants"]) == ("ok", 0) and pd.isna(gene["pvalue"])
    assert (results.trans["gene_id"] == "gene1").sum() == results.record["groups"][0]["n_variants"]


def test_a_pvalue_that_underflows_keeps_its_logarithm():
    data = bulk(n_donors=3000, n_genes=3, n_variants=30, n_chromosomes=1, chromosome_length=900)
    data.genotypes.loc[0, data.donors] = 1
    dosages = np.random.default_rng(0).uniform(0, 2, 3000)
    data.genotypes = data.genotypes.astype(dict.fromkeys(data.donors, float))
    data.genotypes.loc[0, data.donors] = dosages
    data.expression.iloc[0] = dosages
    results = data.map()
    top = results.cis.sort_values("mlog10p").iloc[-1]
    gene = results.genes.iloc[0]
    assert top["pvalue"] == gene["pvalue"] == 0
    assert 1000 < top["mlog10p"] < np.inf
    assert gene["mlog10p"] == pytest.approx(top["mlog10p"] - np.log10(gene["n_variants"]))
