"""Exports the tables of the eQTL Catalogue."""

from collections.abc import Iterator

import pyarrow.compute as pc

from eqtlnet.commands.output.formats.group_tables import GroupTables
from eqtlnet.io.export import layouts
from eqtlnet.io.export.files import ExportChunk, ExportFolder
from eqtlnet.results.tables import Tables
from eqtlnet.results.tables.shared_columns import VARIANT_KEYS


def catalogue_chunks(group: GroupTables, folder: ExportFolder) -> Iterator[ExportChunk]:
    """Yield a group's nominal and gene-level tests, and its credible sets if it has any."""
    stem = folder.safe_stem(group.name)
    for pairs in group.batches(Tables.cis):
        yield ExportChunk(f"{stem}.all.tsv.gz", layouts.catalogue_pairs(pairs))
    yield ExportChunk(f"{stem}.permuted.tsv.gz", layouts.catalogue_genes(group.leads()))

    record = group.results.scan_record
    if "finemap" not in record:
        return
    members = group.credible_set_members()
    if members.empty:
        return
    member_ids = members["variant_id"].unique().tolist()
    tests = group.read(Tables.cis, pc.field("variant_id").isin(member_ids))
    members = members.merge(tests[["gene_id", *VARIANT_KEYS, "beta", "se", "pvalue"]])
    credible_sets = layouts.catalogue_credible_sets(members, record["finemap"]["window"])
    yield ExportChunk(f"{stem}.credible_sets.parquet", credible_sets)
