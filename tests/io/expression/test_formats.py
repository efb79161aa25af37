"""Expression gives the same tables from every format."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.io.expression import open_expression
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import single_cell
from tests.helpers.files import write_airqtl, write_table, write_tenx_folder, write_tenx_h5


def as_mudata(cells):
    import mudata

    rna = cells.copy()
    proteins = cells[::-1, :3].copy()
    rna.obs = rna.obs[[]]
    proteins.obs = proteins.obs[[]]
    proteins.var_names = list("abc")
    multimodal = mudata.MuData({"prot": proteins, "rna": rna})
    multimodal.obs["donor"] = cells.obs["donor"]
    return multimodal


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
    rng = np.random.default_rng(0)
    obs = cells.expression.obs
    cells.genotypes.loc[3, cells.donors[:2]] = np.nan
    obs["mito"] = rng.random(400)
    obs["lane"] = pd.Categorical(rng.integers(3, size=400))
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


@pytest.mark.parametrize("layout", ["bed", "bed by id", "table with positions"])
def test_parquet_phenotypes(samples, layout, tmp_path):
    genes = samples.genes[["chrom", "start", "end", "gene_id"]]
    table = genes.join(samples.expression, on="gene_id")
    if "bed" in layout:
        table["start"] -= 1
    path = tmp_path / ("e.bed.parquet" if "bed" in layout else "e.parquet")
    (table if layout == "bed" else table.set_index("gene_id")).to_parquet(path)
    assert_same_tables(samples.map(expression=path, genes=None), samples.map(genes=genes))


def test_cell_rangers_two_forms_agree(public):
    matrices = []
    for name in ("", "filtered_feature_bc_matrix.h5"):
        opened = open_expression(public / "tenx_chr21" / name, None, pd.Index([]))
        (block,) = opened.blocks()
        matrices.append(pd.DataFrame(block.values.toarray(), opened.cells.index, opened.gene_ids))
    pd.testing.assert_frame_equal(*matrices, check_dtype=False)
    data = single_cell(n_genes=507, n_cells=1107)
    sheet = pd.DataFrame(
        {"barcode": matrices[0].index, "donor": data.expression.obs["donor"].array}
    )
    options = {
        "genes": data.genes.assign(gene_id=matrices[0].columns),
        "samples": sheet,
        "no_qc": True,
    }
    forms = public / "tenx_chr21", public / "tenx_chr21" / name
    assert_same_tables(*(data.map(expression=form, **options) for form in forms))


@pytest.mark.parametrize("layout", ["table", "turned", "fastqtl", "qtltools"])
def test_expression_tables(samples, layout, tmp_path):
    genes = samples.genes
    table = samples.expression.reset_index()
    if layout in ("fastqtl", "qtltools"):
        bed = pd.DataFrame(
            {
                "#Chr": "chr" + genes["chrom"].astype(str),
                "start": genes["start"] - 1,
                "end": genes["start"],
            }
        )
        table = pd.concat([bed, table], axis=1)
        if layout == "qtltools":
            table.insert(4, "gid", ".")
            table.insert(5, "strand", "-")
    elif layout == "turned":
        table = samples.expression.T.reset_index()
    path = write_table(tmp_path / "expression.txt.gz", table)
    results = samples.map(expression=path, genes=genes if layout in ("table", "turned") else None)
    pd.testing.assert_frame_equal(results.cis, samples.map().cis)
