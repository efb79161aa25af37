"""Exports single genes' cis tests for LocusZoom."""

from collections.abc import Iterator

import pyarrow.compute as pc

from eqtlnet.commands.output.formats.group_tables import GroupTables
from eqtlnet.io.export import layouts
from eqtlnet.io.export.files import ExportChunk, ExportFolder
from eqtlnet.results.tables import Tables


def locuszoom_chunks(group: GroupTables, folder: ExportFolder) -> Iterator[ExportChunk]:
    """Yield a file for each named gene, or else for each eGene, in a folder for the group."""
    stem = folder.safe_stem(group.name)
    gene_ids = group.named_or_significant_genes()["gene_id"].tolist()
    if not gene_ids:
        return
    tests = group.read(Tables.cis, pc.field("gene_id").isin(gene_ids))
    for gene_id, pairs in tests.groupby("gene_id"):
        file_name = f"{stem}/{folder.safe_stem(gene_id)}.tsv.gz"
        yield ExportChunk(file_name, layouts.locuszoom_pairs(pairs))
