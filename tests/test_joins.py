"""Cells, donors, covariates and genes are joined by what they are, and never by chance."""

import anndata
import numpy as np
import pandas as pd
import pytest
from cohorts import assert_same_tables, loci, single_cell
from files import write_table
from hypothesis import given
from hypothesis import strategies as st

import eqtlnet
from eqtlnet.scan.windows import CisWindows


def numbered_donors(data):
    """Return the cohort with the ids 1, 2, ... and those ids."""
    ids = {donor: str(number) for number, donor in enumerate(data.donors, 1)}
    expression, genotypes = (
        table.rename(columns=ids) for table in (data.expression, data.genotypes)
    )
    return data.but(expression=expression, genotypes=genotypes), list(ids.values())


def as_anndata(data, **obs):
    values = data.expression.to_numpy().T
    return anndata.AnnData(values, pd.DataFrame(obs).rename(index=str), data.expression[[]])


def test_rows_that_are_only_numbered_are_not_taken_for_donors(samples):
    data, ids = numbered_donors(samples)
    assert_same_tables(data.map(expression=as_anndata(data, individual=ids)), data.map())
    with pytest.raises(eqtlnet.InputError, match=r"numbered.*--donor.*'person'"):
        data.map(expression=as_anndata(data, person=ids))


def test_covariates_of_numbered_donors_do_not_go_to_numbered_cells(cells):
    ids = {donor: str(number) for number, donor in enumerate(cells.donors, 1)}
    ages = pd.DataFrame({"donor": [*ids, "x", "y"], "age": np.random.default_rng(0).random(42)})
    expected = cells.map(covariates=ages, no_qc=True)
    cells.expression.obs["donor"] = cells.expression.obs["donor"].map(ids)
    cells.expression.obs_names = [str(number) for number in range(400)]
    ages["donor"] = range(1, 43)
    results = cells.map(genotypes=cells.genotypes.rename(columns=ids), covariates=ages, no_qc=True)
    np.testing.assert_allclose(results.cis["beta"], expected.cis["beta"], atol=1e-6)


def test_row_numbers_of_a_table_are_not_taken_for_its_ids(samples, tmp_path):
    data, ids = numbered_donors(samples)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"person": [*rng.permutation(ids)[2:], "98", "99"], "age": rng.random(40)})
    path = write_table(tmp_path / "c.tsv", table.set_axis(range(1, 41)), index=True)
    with pytest.raises(eqtlnet.InputError, match="'person' could each be the ids"):
        data.map(covariates=path)
    write_table(path, table.rename(columns={"person": "donor"}).set_axis(range(1, 41)), index=True)
    assert_same_tables(data.map(covariates=path), data.map(covariates=table))


def demultiplexed(cells):
    """Return the cells with no donors, and the table that has them."""
    table = pd.DataFrame(
        {"barcode": cells.expression.obs_names, "id": cells.expression.obs["donor"].array}
    )
    expression = cells.expression.copy()
    expression.obs = pd.DataFrame(index=expression.obs_names)
    return expression, table


def test_a_barcode_that_two_pools_share_is_not_given_to_one_donor(cells):
    expression, table = demultiplexed(cells)
    expression.obs_names = table["barcode"] = [*table["barcode"][:390], *table["barcode"][:10]]
    results = cells.map(expression=expression, samples=table[:390], no_qc=True)
    assert results.record["study"]["removed"]["cells"] == {"ambiguous_barcode": 20}
    assert_same_tables(results, cells.map(expression=cells.expression[10:390], no_qc=True))
    expression.obs["pool"] = table["pool"] = np.repeat(["a", "b"], 200)
    assert_same_tables(
        cells.map(expression=expression, samples=table, no_qc=True), cells.map(no_qc=True)
    )


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("DROPLET.TYPE", ["SNG", "DBL", "AMB"]),
        ("BEST", ["SNG-a", "DBL-a-b-0.5", "AMB-a-b-a/b"]),
        ("status", ["singlet", "doublet", "unassigned"]),
        ("donor_id", ["someone", "doublet", "unassigned"]),
    ],
)
def test_droplets_that_are_no_singlets_are_left_out(cells, column, words):
    expression, table = demultiplexed(cells)
    kind = np.resize([0, 0, 0, 1, 0, 0, 0, 2], 400)
    table[column] = np.array(words)[kind]
    results = cells.map(expression=expression, samples=table, no_qc=True)
    assert results.record["study"]["removed"]["cells"] == {"not_a_singlet": 100}
    assert_same_tables(results, cells.map(expression=cells.expression[kind == 0], no_qc=True))


def test_a_test_result_named_negative_is_no_droplet_type(cells):
    cells.expression.obs["serology"] = np.resize(["negative", "positive", "ambiguous"], 400)
    assert cells.map(no_qc=True).record["study"]["removed"]["cells"] == {}


@pytest.mark.parametrize("family", [None, "0", "the id", "a number"])
def test_covariates_with_no_header_keep_their_first_donor(samples, family, tmp_path):
    pcs = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)).round(5), samples.donors)
    table = pcs.reset_index(names="id")
    if family is not None:
        table.insert(
            0, "family", {"0": 0, "the id": table["id"], "a number": range(100, 140)}[family]
        )
    path = write_table(tmp_path / "p.eigenvec", table, sep=" ", header=False)
    assert_same_tables(samples.map(covariates=path), samples.map(covariates=pcs.add_prefix("pc")))


@pytest.mark.parametrize(("ids", "code"), [("IID", -9), ("donor", -9), ("donor", -999)])
def test_a_code_for_missing_is_not_an_age(samples, ids, code):
    table = pd.DataFrame({ids: samples.donors, "age": [code, code, *range(20, 58)]})
    results = samples.map(covariates=table)
    assert results.record["study"]["removed"]["donors"] == {"missing_covariate": 2}
    assert_same_tables(results, samples.map(covariates=table[2:]))


def test_a_temperature_of_minus_nine_is_a_temperature(samples):
    table = pd.DataFrame({"donor": samples.donors, "celsius": range(-9, 31)})
    assert samples.map(covariates=table).record["study"]["n_donors"] == 40


def test_a_column_of_tss_comes_before_the_start(samples):
    tss = samples.genes["start"] + 7_000
    results = samples.map(genes=samples.genes.assign(tss=tss))
    assert results.genes["tss"].tolist() == tss.tolist()
    pd.testing.assert_frame_equal(
        results.cis, samples.map(genes=samples.genes.assign(start=tss)).cis
    )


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
    (first, length), variants = np.array(genes).T, np.array(variants)
    windows = CisWindows(first, first + length, window)
    pairs = windows.pairs(variants, windows.count_cis_genes(variants), slice(0, len(variants)))
    assert sorted(zip(*pairs, strict=True)) == [
        (variant, gene)
        for variant, pos in enumerate(variants)
        for gene in range(len(genes))
        if first[gene] - window <= pos <= first[gene] + length[gene] + window
    ]


def test_the_report_counts_the_donors_that_the_filters_left(tmp_path):
    data = single_cell(n_donors=50, n_cells=600)
    results = eqtlnet.report(data.map(min_genes=1, min_reads=1, min_cells=9))
    kept = (data.expression.obs["donor"].value_counts() >= 9).sum()
    assert kept < 45 and f"in {kept} donors" in (results.path / "report.html").read_text("utf-8")
