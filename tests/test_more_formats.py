"""Cells, genes and sample sheets give the same tables from every format."""

import numpy as np
import pandas as pd
import pytest
from cohorts import LABELS, assert_same_tables, bulk, single_cell
from files import (
    write_airqtl,
    write_bed,
    write_bgen,
    write_by_chromosome,
    write_gff3,
    write_table,
    write_tenx_folder,
    write_tenx_h5,
)

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.io.expression import open_expression


def as_mudata(cells):
    import mudata

    rna, proteins = cells.copy(), cells[::-1, :3].copy()
    rna.obs, proteins.obs, proteins.var_names = rna.obs[[]], proteins.obs[[]], list("abc")
    with mudata.set_options(pull_on_update=False):
        both = mudata.MuData({"prot": proteins, "rna": rna})
    both.obs["donor"] = cells.obs["donor"]
    return both


def saved(write, path):
    write(path)
    return path


STORES = {
    "zarr": lambda folder, cells: saved(cells.write_zarr, folder / "c.zarr"),
    "h5mu": lambda folder, cells: saved(as_mudata(cells).write_h5mu, folder / "c.h5mu"),
    "mudata": lambda folder, cells: as_mudata(cells),
    "10x h5": lambda folder, cells: write_tenx_h5(folder / "c.h5", cells),
    "10x folder": lambda folder, cells: write_tenx_folder(folder, cells).parent,
    "10x from GEO": lambda folder, cells: write_tenx_folder(folder, cells, "GSM1_", ""),
    "10x as a table": lambda folder, cells: write_table(
        folder / "c.csv", cells.to_df().T, index=True
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", STORES)
def test_cells(cells, kind, tmp_path):
    sheet = write_table(tmp_path / "s.tsv", cells.expression.obs[::-1], index=True)
    options = {"expression": STORES[kind](tmp_path, cells.expression), "no_qc": True}
    results = cells.map(**options, samples=sheet if "10x" in kind else None)
    assert_same_tables(results, cells.map(no_qc=True))
    assert eqtlnet.calibrate(results).record["calibration"]  # which finds the inputs again


def test_10x_without_donors_says_where_to_give_them(cells, tmp_path):
    with pytest.raises(eqtlnet.InputError, match="--samples"):
        cells.map(expression=write_tenx_h5(tmp_path / "c.h5", cells.expression))


@pytest.mark.parametrize("dense", [False, True])
def test_airqtls_folder_is_every_input(cells, dense, tmp_path):
    rng, obs = np.random.default_rng(0), cells.expression.obs
    cells.genotypes.loc[3, cells.donors[:2]] = np.nan
    obs["mito"], obs["lane"] = rng.random(400), pd.Categorical(rng.integers(3, size=400))
    donors = pd.DataFrame({"age": rng.random(40), "site": rng.integers(3, size=40)}, cells.donors)
    tables = {"dccc": obs[["mito"]], "dccd": obs[["lane"]]}
    write_airqtl(
        tmp_path, cells, tables | {"dcdc": donors[["age"]], "dcdd": donors[["site"]]}, dense
    )
    main(["run", "--expression", str(tmp_path), "--no-qc", "--out", str(tmp_path / "out")])
    expected = cells.map(no_qc=True, adjust="mito,lane", covariates=donors, categorical="site")
    assert_same_tables(eqtlnet.Results(tmp_path / "out"), expected, rtol=1e-5)
    assert eqtlnet.map(tmp_path, no_qc=True, adjust="").record["groups"][0]["covariates"] == [
        "ln depth"
    ]


def test_genes_from_gff3_and_from_a_bed_with_a_track_line(samples, tmp_path):
    bed = samples.genes.assign(start=samples.genes["start"] - 1)[
        ["chrom", "start", "end", "gene_id"]
    ]
    (tmp_path / "g.bed").write_text(
        "track name=x y=z\n" + bed.to_csv(sep="\t", header=False, index=False)
    )
    expected = samples.map(genes=samples.genes.drop(columns="strand"))
    assert_same_tables(samples.map(genes=tmp_path / "g.bed"), expected)
    gff3 = write_gff3(tmp_path / "g.gff3", samples.genes)
    assert_same_tables(samples.map(genes=gff3), samples.map())


@pytest.mark.parametrize("layout", ["bed", "bed by id", "table with positions"])
def test_parquet_phenotypes(samples, layout, tmp_path):
    genes = samples.genes[["chrom", "start", "end", "gene_id"]]
    table = genes.join(samples.expression, on="gene_id")
    table["start"] -= "bed" in layout
    path = tmp_path / ("e.bed.parquet" if "bed" in layout else "e.parquet")
    (table if layout == "bed" else table.set_index("gene_id")).to_parquet(path)
    assert_same_tables(samples.map(expression=path, genes=None), samples.map(genes=genes))


def test_workbooks(samples, tmp_path):
    samples.expression.columns = ids = [f"{k:03}" for k in range(40)]
    samples.genotypes.columns = [*LABELS, *ids]
    ages = pd.DataFrame({"Donor": ids, "Age": np.arange(40) % 9, "Site": list("ab") * 20})
    tables = {"covariates": ages, "genes": samples.genes, "genotypes": samples.genotypes}
    for name, table in (tables | {"expression": samples.expression.reset_index()}).items():
        with pd.ExcelWriter(tmp_path / f"{name}.xlsx") as book:
            pd.Series(["Notes", "on the study"]).to_excel(book, sheet_name="a", index=False)
            table.to_excel(book, sheet_name="b", index=False, startrow=2)
            book.sheets["b"]["A1"] = "Table S1, with a title"
    found = eqtlnet.map(**{path.stem: path for path in tmp_path.glob("*.xlsx")})
    assert_same_tables(found, samples.map(covariates=ages))
    with pd.ExcelWriter(tmp_path / "covariates.xlsx", mode="a") as book:
        ages.to_excel(book, sheet_name="c")
    with pytest.raises(eqtlnet.InputError, match="sheets 'b', 'c'"):
        samples.map(covariates=tmp_path / "covariates.xlsx")


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("columns", [["run", "person"], ["person", "run"]])
def test_a_sample_sheet_needs_no_header_or_order(samples, columns, header, tmp_path):
    sheet = pd.DataFrame({"run": [f"ERR{k}" for k in range(40)], "person": samples.donors})
    path = write_table(tmp_path / "s.txt", sheet[columns], header=header)
    renamed = samples.expression.set_axis(sheet["run"], axis=1)
    assert_same_tables(samples.map(expression=renamed.T, samples=path), samples.map())


def test_a_sample_sheet_renames_the_donors_of_cells(cells):
    expected, plink = cells.map(no_qc=True), "0_" + cells.donors
    sheet = pd.DataFrame({"ours": cells.donors, "theirs": plink})
    cells.genotypes.columns = [*LABELS, *plink]
    with pytest.raises(eqtlnet.InputError, match=r"FID_IID.*--samples"):
        cells.map()
    assert_same_tables(cells.map(no_qc=True, samples=sheet), expected)


def test_several_samples_of_a_donor_are_not_several_donors():
    data, rng = bulk(n_donors=60), np.random.default_rng(0)
    sheet = pd.DataFrame({"sample": [f"s{k}" for k in range(120)], "donor": [*data.donors] * 2})
    twice = pd.DataFrame(np.tile(data.expression, 2), data.expression.index, sheet["sample"])
    twice += rng.normal(0, 0.05, twice.shape)
    means = twice.T.groupby(sheet["donor"].to_numpy()).mean().T
    found, expected = data.map(expression=twice, samples=sheet), data.map(expression=means)
    for column in (
        "beta",
        "df",
        "pvalue",
    ):  # with two of each, the mixed model is that of the means
        np.testing.assert_allclose(found.cis[column], expected.cis[column], rtol=1e-5)


def test_haploids_in_bgen_count_as_two(samples, tmp_path):
    males = np.arange(40) < 15
    samples.genotypes[samples.donors] = np.where(males, 2 * (samples.dosages > 0), samples.dosages)
    path = write_bgen(tmp_path / "g.bgen", samples, haploid=males)
    assert_same_tables(samples.map(genotypes=path), samples.map())


def test_a_file_that_lacks_some_donors_costs_no_other_file_its_donors(samples, tmp_path):
    paths = write_by_chromosome(tmp_path, samples, write_bed, ".bed")
    last, out = samples.genotypes["chrom"].astype(int) == 3, tmp_path / "out"
    write_bed(paths[2], samples.but(genotypes=samples.genotypes[last].iloc[:, :-2]))
    samples.genotypes.loc[last, samples.donors[-2:]] = np.nan
    inputs = {
        k: write_table(tmp_path / k, v, index=k == "expression") for k, v in samples.inputs.items()
    }
    files = [f"--{name}={inputs[name]}" for name in ("expression", "genes")]
    main(["run", *files, "--genotypes", *map(str, paths), f"--out={out}"])
    assert_same_tables(eqtlnet.finemap(out), samples.map())
    with pytest.raises(eqtlnet.InputError, match="same variant"):
        samples.map(genotypes=[inputs["genotypes"], paths[0]])


def test_cell_rangers_two_forms_agree(public):
    found = []
    for name in ("", "filtered_feature_bc_matrix.h5"):
        opened = open_expression(public / "tenx_chr21" / name, None, pd.Index([]))
        (block,) = opened.blocks()
        found.append(pd.DataFrame(block.values.toarray(), opened.cells.index, opened.gene_ids))
    pd.testing.assert_frame_equal(*found, check_dtype=False)
    data = single_cell(n_genes=507, n_cells=1107)
    sheet = pd.DataFrame({"barcode": found[0].index, "donor": data.expression.obs["donor"].array})
    options = {
        "genes": data.genes.assign(gene_id=found[0].columns),
        "samples": sheet,
        "no_qc": True,
    }
    forms = public / "tenx_chr21", public / "tenx_chr21" / name
    assert_same_tables(*(data.map(expression=form, **options) for form in forms))


def test_geuvadis_from_plink_and_from_bgen(public):
    """The two files have different sites, some different calls, and their own order of alleles."""
    data, tables = public / "geuvadis_formats", []
    inputs = {
        "expression": "CEU_YRI_Expr",
        "genes": "CEU_Annot",
        "covariates": "CEU_YRI_covariates",
    }
    inputs = {role: data / f"Geuvadis_{name}.txt" for role, name in inputs.items()}
    sheet = pd.read_csv(data / "Geuvadis_CEU_gte.txt", sep="\t", header=None)
    for suffix in ("bed", "bgen"):
        options = {"genotypes": data / f"Geuvadis.{suffix}", "cis_only": True}
        shared = sheet[~sheet[0].isin(["NA07346", "NA11993"])]
        tables.append(eqtlnet.map(**inputs, **options, samples=shared).cis)
    both = tables[0].merge(tables[1], on=["gene_id", "pos"])
    sign = np.where(both["alt_x"] == both["alt_y"], 1, -1)
    assert np.corrcoef(both["stat_x"], sign * both["stat_y"])[0, 1] > 0.97
    assert np.isclose(both["beta_x"], sign * both["beta_y"]).mean() > 0.5
