"""Faults that users of other eQTL programs report, and limits. Other files test the rest."""

import h5py
import numpy as np
import pandas as pd
import pytest
from cohorts import KEYS, assert_same_tables, bulk, loci, single_cell
from files import write_bed, write_bgen, write_tenx_folder, write_vcf
from scipy import stats

import eqtlnet


def test_having_no_covariates_is_said_and_the_design_is_stored(samples):
    assert "Adjusted for: no covariates" in samples.map().summary()
    ages = pd.DataFrame({"age": np.arange(40) % 7}, samples.donors)
    assert samples.map(covariates=ages).record["groups"][0]["covariates"] == ["age"]


def test_one_chromosome_of_genotypes_keeps_the_depth_of_all_genes(cells):
    first = cells.genotypes[cells.genotypes["chrom"].astype(int) == 1]
    options = {"no_qc": True, "genotype_pcs": 0}
    part = cells.map(genotypes=first, **options)
    whole = cells.map(**options).cis.query("chrom == '1'")
    np.testing.assert_allclose(*(each.sort_values(KEYS)["beta"] for each in (part.cis, whole)))
    assert "on chromosomes that have no variants" in part.summary()


def test_other_contigs_than_human_ones(samples):
    expected = samples.map().cis
    for table in (samples.genes, samples.genotypes):
        table["chrom"] = "NC_00000" + table["chrom"].astype(str) + ".11"
    np.testing.assert_allclose(samples.map().cis["beta"], expected["beta"])


def test_every_cis_row_is_in_its_window_and_no_trans_row_is(samples):
    samples.genotypes["variant_id"] = [f"9_{k}_A_G" for k in range(90)]  # which say other places
    results = samples.map(window=300_000, trans_p=1)
    for table, is_near in ((results.cis, True), (results.trans, False)):
        both = table.merge(results.genes[["gene_id", "chrom", "tss"]], on="gene_id")
        near = (both["chrom_x"] == both["chrom_y"]) & (abs(both["pos"] - both["tss"]) <= 300_000)
        assert set(near) == {is_near} and table[["ref", "alt", "af"]].notna().all(axis=None)


def test_alleles_in_the_order_of_their_frequency_are_pointed_out(tmp_path):
    data = bulk(n_variants=900)
    x = data.dosages
    for dosages, is_said in (
        (np.where(np.arange(900)[:, None] % 4, x, 2 - x), False),
        (np.where(x.mean(axis=1, keepdims=True) > 1, 2 - x, x), True),
    ):
        data.genotypes[data.donors] = dosages
        summary = data.map(genotypes=write_bed(tmp_path / "g.bed", data)).summary()
        assert ("always the rarer allele" in summary) == is_said


def test_x_is_coded_as_said(samples):
    samples.genotypes["chrom"] = samples.genotypes["chrom"].astype(str).replace("3", "chrX")
    assert "a single copy counts as 0 or 2" in samples.map().summary()


def test_missing_calls_in_a_variant_that_is_conditioned_on():
    data = loci(n_genes=6, effects=(1, 0.8))
    lead = data.map().genes["variant_id"][0]
    data.genotypes = data.genotypes.astype(dict.fromkeys(data.donors, float))
    data.genotypes.loc[data.genotypes["variant_id"] == lead, data.donors[:9]] = np.nan
    found = eqtlnet.signals(data.map(), given=lead).conditional
    assert found["pvalue"].notna().all() and found["pvalue"].min() < 1e-6


@pytest.mark.parametrize(
    "values", [[0, 0, 0.01, 0.003], [1]], ids=["nearly constant", "all heterozygous"]
)
def test_variants_that_hardly_vary_are_left_out(samples, values):
    samples.genotypes = samples.genotypes.astype(dict.fromkeys(samples.donors, float))
    expected = samples.map(genotypes=samples.genotypes[1:], maf=0)
    samples.genotypes.loc[0, samples.donors] = np.resize(values, 40)
    assert_same_tables(results := samples.map(maf=0), expected)
    assert results.record["groups"][0]["removed"]["variants"]["nearly_constant"] >= 1


def test_repeated_variant_ids_are_told_apart_by_place():
    data = loci(n_genes=6)
    expected = eqtlnet.run(**data.inputs)
    data.genotypes["variant_id"] = "rs" + (data.genotypes.index % 3).astype(str)
    found = eqtlnet.run(**data.inputs)
    for table, columns in {"cis": ["pos", "beta"], "finemap": ["pos", "pip"]}.items():
        pd.testing.assert_frame_equal(*(getattr(k, table)[columns] for k in (found, expected)))


def test_a_window_that_filters_empty_gives_a_row_and_no_stop(samples):
    samples.genotypes.loc[samples.genotypes["chrom"].astype(int) == 1, samples.donors] = 0
    genes = samples.map().genes.query("chrom == '1'")
    assert set(genes["status"]) == {"ok"} and set(genes["n_variants"]) == {0}


def test_a_strong_covariate_is_estimated_with_the_random_effects():
    data = single_cell(n_donors=30, n_cells=900, n_genes=100, n_variants=3000, egene_share=0)
    sex = pd.DataFrame({"sex": np.arange(30) % 2}, data.donors)
    raised = sex["sex"][data.expression.obs["donor"]].to_numpy()[:, None] * (np.arange(100) % 2)
    rng, data.expression.obs["depth"] = np.random.default_rng(0), 1000
    data.expression.X = rng.poisson(
        np.exp(3 * raised + rng.normal(0, 0.3, (30, 100))[data.cohort.donor_of_cell])
    )
    results = data.map(covariates=sex, no_qc=True, depth="depth", cis_only=True)
    assert set(results.genes["status"]) == {"ok"} and set(results.cis["df"]) == {27}
    assert 0.04 < (results.cis["pvalue"] < 0.05).mean() < 0.06


def test_q_values_of_a_few_genes_of_which_some_have_no_p(samples):
    genes = samples.map(expression=samples.expression[:7], window=60_000).genes
    assert genes["pvalue"].hasnans and genes["qvalue"].isna().equals(genes["pvalue"].isna())
    assert (genes["qvalue"] >= genes["pvalue"]).sum() == genes["pvalue"].count() > 0


def test_a_covariate_with_a_level_per_cell(cells):
    cells.expression.obs["barcode"] = cells.expression.obs_names
    for option in ("adjust", "batch", "by"):
        with pytest.raises(eqtlnet.InputError, match="400"):
            cells.map(**{option: "barcode"}, no_qc=True)


def test_headers_that_claim_impossible_sizes(cells, tmp_path):
    cells.expression.write_h5ad(path := tmp_path / "c.h5ad")
    with h5py.File(path, "a") as file:
        file["X"].attrs["shape"] = 10**12, 10**12
    matrix = write_tenx_folder(tmp_path, cells.expression, end="")
    matrix.write_text(matrix.read_text().replace("31 400 ", f"{10**12} {10**12} "))
    bgen = write_bgen(tmp_path / "g.bgen", cells)
    bgen.write_bytes(bgen.read_bytes()[:8] + b"\xff\xff\xff\x7f" * 2 + bgen.read_bytes()[16:])
    for change in (
        {"expression": path},
        {"expression": matrix, "samples": cells.expression.obs},
        {"genotypes": bgen},
    ):
        with pytest.raises(eqtlnet.InputError, match=next(iter(change.values())).name):
            cells.map(**change)


def test_a_vcf_that_ends_within_a_lines_first_fields(samples, tmp_path):
    path = write_vcf(tmp_path / "g.vcf", samples)
    path.write_text(path.read_text() + "3\t2999")
    with pytest.raises(eqtlnet.InputError, match="cut short"):
        samples.map(genotypes=path)


def test_ids_and_columns_in_another_letter_case(samples):
    ages = pd.DataFrame({"id": samples.donors, "age": np.arange(40) % 7, "pool": np.arange(40) % 3})
    expected = samples.map(covariates=ages, batch="pool")
    expression = samples.expression.rename(columns=str.upper).assign(Remarks="checked")
    ages = ages.assign(id=samples.donors.str.title()).rename(columns=str.upper)
    assert_same_tables(samples.map(expression=expression, covariates=ages, batch="pool"), expected)


def test_a_level_that_is_spelt_in_two_ways(samples):
    sites = pd.DataFrame({"site": ["North"] + ["north", "south", "east"] * 13}, samples.donors)
    with pytest.raises(eqtlnet.InputError, match="both 'North' and 'north'"):
        samples.map(covariates=sites)
    assert (
        len(samples.map(covariates=sites, categorical="site").record["groups"][0]["covariates"])
        == 3
    )


def test_a_count_of_trans_pairs_that_the_limit_cut_short_says_so():
    data = loci(n_donors=100, n_genes=30, effects=())
    data.expression.iloc[:15] += 0.6 * stats.zscore(data.dosages[-1])
    capped, whole = (data.map(trans_p=limit, genotype_pcs=0) for limit in (1e-6, 1))
    counts = [(results.trans["qvalue"] <= 0.05).sum() for results in (capped, whole)]
    assert 0 < counts[0] < counts[1]
    assert f"Trans: at least {counts[0]} pairs" in capped.summary()
    assert f"Trans: {counts[1]} pairs" in whole.summary()
