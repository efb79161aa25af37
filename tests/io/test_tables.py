"""Tables are read as people save them, and their ids are found."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import LABELS, numbered_donors
from tests.helpers.files import write_table

SAVED_AS = {
    "commas": lambda text: text.replace("\t", ","),
    "semicolons and decimal commas": lambda text: text.replace("\t", ";").replace(".", ","),
    "decimal commas": lambda text: text.replace(".", ","),
    "aligned with spaces": lambda text: text.replace("\t", "   ").replace("\n", " \n  "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Table S1, as sent\t\t\n\n" + text,
    "blank rows": lambda text: (
        text.replace("\n", "\n\n\t\t\n", 4) + "\t" * text.split("\n")[0].count("\t")
    ),
    "empty columns": lambda text: text.replace("\n", "\t\t\n"),
    "quoted": lambda text: '"' + text.replace("\t", '"\t"').replace("\n", '"\n"')[:-1],
    "padded": lambda text: text.replace("\t", " \t "),
    "ids last": lambda text: "".join(
        "\t".join(line.split("\t")[::-1]) + "\n" for line in text.splitlines()
    ),
    "row numbers": lambda text: "".join(
        f"{i or ''}\t{line}\n" for i, line in enumerate(text.splitlines())
    ),
    "capitals": lambda text: text.replace("gene_id", "Gene ID").replace("chrom", "CHROM"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_tables_as_people_save_them(samples, form, tmp_path):
    rng = np.random.default_rng(2)
    covariates = pd.DataFrame(
        {"id": samples.donors, "age": rng.normal(size=40), "site": list("ab") * 20}
    )
    tables = {
        "expression": samples.expression.reset_index(), "genotypes": samples.genotypes,
        "genes": samples.genes, "covariates": covariates,
    }  # fmt: skip
    for name, table in tables.items():
        (tmp_path / name).write_bytes(SAVED_AS[form](table.to_csv(sep="\t", index=False)).encode())
    assert_same_tables(
        eqtlnet.map(**{name: tmp_path / name for name in tables}),
        samples.map(covariates=covariates),
    )


def test_ids_stay_text_and_r_headers_are_understood(samples, tmp_path):
    ids = {donor: f"{number:03}" for number, donor in enumerate(samples.donors)}
    samples = samples.but(
        expression=samples.expression.rename(columns=ids),
        genotypes=samples.genotypes.rename(columns=ids),
    )
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(40, 2)), samples.donors, ["a", "b"])
    path = write_table(tmp_path / "c.txt", table, index=True, index_label=False)
    assert_same_tables(samples.map(covariates=path), samples.map(covariates=table))


@pytest.mark.parametrize("form", ["index", "column after row numbers", "turned"])
def test_numeric_ids_are_not_confused_with_row_numbers(samples, form, tmp_path):
    table = pd.DataFrame({"age": np.random.default_rng(4).integers(1, 40, 40)}, samples.donors)
    expected = samples.map(covariates=table)
    numbers = np.random.default_rng(5).permutation(40)
    ids = dict(zip(samples.donors, numbers, strict=True))
    table = table.rename(index=ids)
    if form == "column after row numbers":
        table = write_table(tmp_path / "c.tsv", table.reset_index(names="subject"), index=True)
    results = samples.map(
        expression=samples.expression.rename(columns=ids),
        genotypes=samples.genotypes.rename(columns=ids),
        covariates=table.T if form == "turned" else table,
    )
    assert_same_tables(results, expected)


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
    results = eqtlnet.map(**{path.stem: path for path in tmp_path.glob("*.xlsx")})
    assert_same_tables(results, samples.map(covariates=ages))
    with pd.ExcelWriter(tmp_path / "covariates.xlsx", mode="a") as book:
        ages.to_excel(book, sheet_name="c")
    with pytest.raises(eqtlnet.InputError, match="sheets 'b', 'c'"):
        samples.map(covariates=tmp_path / "covariates.xlsx")


def test_row_numbers_of_a_table_are_not_taken_for_its_ids(samples, tmp_path):
    data, ids = numbered_donors(samples)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"person": [*rng.permutation(ids)[2:], "98", "99"], "age": rng.random(40)})
    path = write_table(tmp_path / "c.tsv", table.set_axis(range(1, 41)), index=True)
    with pytest.raises(eqtlnet.InputError, match="'person' could each be the ids"):
        data.map(covariates=path)
    write_table(path, table.rename(columns={"person": "donor"}).set_axis(range(1, 41)), index=True)
    assert_same_tables(data.map(covariates=path), data.map(covariates=table))


def test_ids_and_columns_in_another_letter_case(samples):
    ages = pd.DataFrame({"id": samples.donors, "age": np.arange(40) % 7, "pool": np.arange(40) % 3})
    expected = samples.map(covariates=ages, batch="pool")
    expression = samples.expression.rename(columns=str.upper).assign(Remarks="checked")
    ages = ages.assign(id=samples.donors.str.title()).rename(columns=str.upper)
    assert_same_tables(samples.map(expression=expression, covariates=ages, batch="pool"), expected)
