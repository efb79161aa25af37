"""`Results.gene` gives the rows that filtering each whole table would."""

import pandas as pd
import pytest

import eqtlnet
from eqtlnet.results.tables import Tables
from tests.helpers.cohorts import regulated


@pytest.fixture(scope="module")
def results():
    data = regulated()
    cells = data.expression.copy()
    cells.obs["half"] = ["first", "second"] * (cells.n_obs // 2)
    names = [f"NAME{number}" for number in range(len(data.genes))]
    names[-2:] = ["TWIN", "TWIN"]
    data = data.but(expression=cells, genes=data.genes.assign(gene_name=names))
    scan = data.map(no_qc=True, by="half", trans_p=0.01)
    return eqtlnet.modules(eqtlnet.network(eqtlnet.finemap(scan)))


def rows_naming(table, gene_id):
    is_named = table.filter(["gene_id", "regulator", "target"]).eq(gene_id).any(axis=1)
    return table[is_named].reset_index(drop=True)


@pytest.mark.parametrize("role", ["regulator", "target"])
def test_rows_are_those_of_the_whole_tables(results, role):
    gene_id = results.edges[role].iloc[0]
    gene = results.gene(gene_id)
    assert {"genes", "cis", "trans", "finemap", "edges", "nodes"} <= set(gene)
    assert len(gene.edges) > 0
    for name, rows in gene.items():
        expected = rows_naming(getattr(results, name), gene_id)
        # pandas reads a column of integers as floats if any of its rows is null.
        pd.testing.assert_frame_equal(rows, expected, check_dtype=False, check_exact=True)


def test_a_gene_is_known_by_its_name_and_can_be_limited_to_a_group(results):
    gene = results.gene("name3", group="second")
    assert gene.gene_id == results.genes.query("gene_name == 'NAME3'")["gene_id"].iloc[0]
    assert set(gene.cis["group"]) == {"second"}
    assert "NAME3" in repr(gene)


def test_no_long_table_is_read_whole(results, monkeypatch):
    read = eqtlnet.Results.read

    def read_only_genes(self, table, *arguments):
        assert table is Tables.genes
        return read(self, table, *arguments)

    monkeypatch.setattr(eqtlnet.Results, "read", read_only_genes)
    assert len(eqtlnet.Results(results.path).gene("NAME3").cis) > 0


def test_a_comparison_has_genes_too(results):
    comparison = eqtlnet.compare(results)
    gene_id = comparison.genes["gene_id"].iloc[0]
    expected = rows_naming(comparison.pooled, gene_id)
    pd.testing.assert_frame_equal(comparison.gene(gene_id).pooled, expected, check_dtype=False)


@pytest.mark.parametrize(
    ("name", "group", "message"),
    [
        ("ORMDL3", None, "has no gene 'ORMDL3'"),
        ("TWIN", None, "names several genes"),
        ("NAME3", "third", "has no group 'third'"),
    ],
)
def test_what_is_unknown_or_ambiguous_is_refused(results, name, group, message):
    with pytest.raises(eqtlnet.InputError, match=message):
        results.gene(name, group=group)


def test_a_table_that_was_not_made_names_its_command(results):
    with pytest.raises(eqtlnet.InputError, match="made by `eqtlnet signals`"):
        _ = results.gene("NAME3").signals
