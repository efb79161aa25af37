"""One gene's rows of the tables, read without loading the other genes'."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.results.tables import Tables
from eqtlnet.results.tables.declaration import NoSuchTable, Table
from eqtlnet.study.matching.gene_names import GeneNames

_GENE_COLUMNS = "gene_id", "regulator", "target"


class GeneResults(Tables, Mapping[str, pd.DataFrame]):
    """One gene's rows, as ``gene.cis`` or ``gene["cis"]``. A table is read when it is asked for."""

    def __init__(
        self, gene_id: str, tables: list[Table], rows_of: Callable[[Table], pd.DataFrame]
    ) -> None:
        self.gene_id = gene_id
        self._tables = {table.name: table for table in tables if _names_genes(table)}
        self._rows_of = rows_of

    def read(self, table: Table) -> pd.DataFrame:
        """Return the gene's rows of a table."""
        if not _names_genes(table):
            raise NoSuchTable(f"the rows of {table.name} are not those of genes")
        return self._rows_of(table)

    def __getitem__(self, name: str) -> pd.DataFrame:
        return getattr(self, self._tables[name].name)

    def __contains__(self, name: object) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        columns = ["group", "gene_name", "status", "variant_id", "beta", "se", "pvalue", "qvalue"]
        leads = self.genes.filter(columns).to_string(index=False)
        return f"{self.gene_id}, in the tables {', '.join(self)}\n{leads}"


def find_gene(genes: pd.DataFrame, gene: str, group: str | None, *, source: Path) -> str:
    """Return the id of the gene that a user named, from the table of genes."""
    groups = genes["group"].unique()
    if group is not None and group not in groups:
        raise InputError(f"{source}: has no group {group!r}; it has {quote_examples(groups, 9)}")
    gene = str(gene)  # Entrez ids are numbers
    if (genes["gene_id"] == gene).any():
        return gene

    # A comparison's genes have no names.
    labels = genes.reindex(columns=["gene_id", "gene_name"]).astype(object)
    (gene_id,) = GeneNames(labels).ids([gene])
    if pd.notna(gene_id):
        return gene_id
    namesakes = labels["gene_id"][labels["gene_name"] == gene].unique()
    if len(namesakes) > 1:
        raise InputError(
            f"{source}: {gene!r} names several genes; give one of {quote_examples(namesakes)}"
        )
    raise InputError(f"{source}: has no gene {gene!r}")


def read_gene_rows(dataset: "ds.Dataset", gene_id: str, group: str | None) -> pd.DataFrame:
    """Return a table's rows that name a gene, holding one of its row groups at a time."""
    gene_columns = [name for name in _GENE_COLUMNS if name in dataset.schema.names]
    parts = [dataset.schema.empty_table()]
    for path in dataset.files:
        # As dictionaries, a row group's ids are searched without a string being made per row.
        with pq.ParquetFile(path, read_dictionary=gene_columns) as file:
            for row_group in range(file.num_row_groups):
                ids = file.read_row_group(row_group, gene_columns)
                is_gene = pc.is_in(ids[0], pa.array([gene_id]))
                for column in ids.columns[1:]:
                    is_gene = pc.or_(is_gene, pc.is_in(column, pa.array([gene_id])))
                if pc.any(is_gene).as_py():
                    rows = file.read_row_group(row_group).filter(is_gene)
                    parts.append(rows.cast(dataset.schema))
    rows = pa.concat_tables(parts)
    if group is not None:
        rows = rows.filter(pc.field("group") == group)
    return rows.to_pandas()


def _names_genes(table: Table) -> bool:
    return any(column.name in _GENE_COLUMNS for column in table.columns)
