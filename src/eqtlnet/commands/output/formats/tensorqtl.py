"""Exports the files that tensorQTL would have written."""

from collections.abc import Callable, Iterable, Iterator

import pandas as pd
import pyarrow.compute as pc

from eqtlnet.commands.output.formats.group_tables import GroupTables
from eqtlnet.errors import InputError
from eqtlnet.io.export import layouts
from eqtlnet.io.export.files import ExportChunk, ExportFolder
from eqtlnet.io.states import JOINT_TEST
from eqtlnet.results.tables import Tables
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.fdr import bh_threshold


def tensorqtl_chunks(group: GroupTables, folder: ExportFolder) -> Iterator[ExportChunk]:
    """Yield a group's tables. Results of `interact` have only those of the cis pairs."""
    stem = folder.safe_stem(group.name)
    record = group.results.scan_record
    group_record = record["groups"][group.number]
    if record["command"] == "interact":
        if len(group_record["states"]) > 1:
            raise InputError("tensorQTL's tables have room for one state; use --format tsv")
        batches = group.batches(Tables.interactions, pc.field("state") == JOINT_TEST)
        yield from _cis_pair_chunks(batches, layouts.tensorqtl_interactions, stem, folder)
        return

    yield from _cis_pair_chunks(group.batches(Tables.cis), layouts.tensorqtl_pairs, stem, folder)
    threshold = bh_threshold(REPORTED_FDR, group_record["n_egenes"], group_record["n_cis_genes"])
    yield ExportChunk(f"{stem}.cis_qtl.txt.gz", layouts.tensorqtl_genes(group.leads(), threshold))
    for pairs in group.batches(Tables.trans):
        yield ExportChunk(f"{stem}.trans_qtl_pairs.parquet", layouts.tensorqtl_trans(pairs))
    if "signals" in record:
        signals = layouts.tensorqtl_genes(_signals_as_leads(group), threshold=None)
        yield ExportChunk(f"{stem}.cis_independent_qtl.txt.gz", signals)
    if "finemap" in record:
        members = layouts.tensorqtl_credible_sets(group.credible_set_members())
        yield ExportChunk(f"{stem}.SuSiE_summary.parquet", members)


def _cis_pair_chunks(
    batches: Iterable[pd.DataFrame],
    layout: Callable[[pd.DataFrame], pd.DataFrame],
    stem: str,
    folder: ExportFolder,
) -> Iterator[ExportChunk]:
    """Divide the pairs into one file per chromosome."""
    for batch in batches:
        for chromosome, pairs in batch.groupby("chrom"):
            file_name = f"{stem}.cis_qtl_pairs.{folder.safe_stem(chromosome)}.parquet"
            yield ExportChunk(file_name, layout(pairs))


def _signals_as_leads(group: GroupTables) -> pd.DataFrame:
    """Return the independent signals, with the columns that the table of genes has for a lead."""
    signals = group.read(Tables.signals)
    signals = signals.rename(columns={"pvalue": "pvalue_nominal", "gene_pvalue": "pvalue"})
    return signals.merge(group.genes[["gene_id", "n_variants"]])
