"""Exports the cis tests for SMR."""

from collections.abc import Iterator

from eqtlnet.commands.output.formats.group_tables import GroupTables
from eqtlnet.io.export import layouts
from eqtlnet.io.export.files import ExportChunk, ExportFolder
from eqtlnet.results.tables import Tables


def smr_chunks(group: GroupTables, folder: ExportFolder) -> Iterator[ExportChunk]:
    """Yield a group's query file."""
    stem = folder.safe_stem(group.name)
    for pairs in group.batches(Tables.cis):
        yield ExportChunk(f"{stem}.query.txt", layouts.smr_pairs(pairs))
