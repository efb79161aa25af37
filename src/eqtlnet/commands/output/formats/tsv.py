"""Exports every table as it is, in tab-separated text."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from eqtlnet.io.export.files import ExportChunk
from eqtlnet.results.results import Results


def tsv_chunks(results: Results, gene_ids: list[str] | None) -> Iterator[ExportChunk]:
    """Yield all tables. Of those that have a ``gene_id``, only the named genes' rows are kept."""
    for table in results.tables:
        dataset = results.dataset(table)
        file_name = f"{table.name}.tsv.gz" if table.is_long else f"{table.name}.tsv"
        row_filter = None
        if gene_ids is not None and "gene_id" in dataset.schema.names:
            row_filter = pc.field("gene_id").isin(gene_ids)
        # A table with no rows still gets its header.
        yield ExportChunk(file_name, dataset.schema.empty_table())
        for batch in dataset.to_batches(filter=row_filter):
            yield ExportChunk(file_name, pa.table(batch))
