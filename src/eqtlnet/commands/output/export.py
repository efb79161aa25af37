"""``eqtlnet export``: results in the formats of other programs."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.output.export_coloc import coloc_tables
from eqtlnet.commands.output.export_tables import VARIANT, GroupTables
from eqtlnet.commands.output.options import ExportFormat
from eqtlnet.errors import InputError
from eqtlnet.input_types import GenotypesLike, Names, PathLike
from eqtlnet.io.export import graphs, layouts
from eqtlnet.io.export.files import ExportChunk, ExportFolder
from eqtlnet.io.states import JOINT_TEST
from eqtlnet.options import refuse_unused
from eqtlnet.plot import summaries
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.results.storage.outputs import filling_folder
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.study.joining.covariates import parse_names
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.recorded_inputs import open_genotypes_of

_RANDOM_PAIRS = 100_000
_COUNTED = "tensorqtl", "catalogue"  # whose tables count alleles


def export_results(
    results: ResultsLike,
    format: ExportFormat,
    settings: Settings,
    *,
    out: PathLike,
    genes: Names | None,
    build: str | None,
    ld: bool,
    genotypes: GenotypesLike | None,
) -> list[Path]:
    """Write results for another program, and return the files."""
    reads_genotypes = format in (*_COUNTED, "coloc")
    refuse_unused(
        f"is not read for --format {format}",
        genotypes=genotypes is not None and not reads_genotypes,
    )
    results = Results.coerce(results).reopen()
    out = Path(out).expanduser()
    if format == "catalogue" and (build or "").lower() not in ("grch38", "hg38"):
        raise InputError(
            "the eQTL Catalogue is on GRCh38: say --build GRCh38, or lift the genotypes over first"
        )
    if format != "tsv" and (format != "tensorqtl" or results.kind is not FolderKind.INTERACT):
        results.require(FolderKind.MAP, f"--format {format}")
    names = parse_names(genes, pd.Index(results.genes["gene_id"]))
    wanted = [summaries.gene_row(results, name, None)["gene_id"] for name in names] or None
    with (
        start_job(settings) as job,
        filling_folder(out) as draft,
        job.progress.step("Exporting"),
        open_genotypes_of(results, genotypes, job)
        if format in _COUNTED
        else nullcontext() as opened,
    ):
        files, numbers = ExportFolder(draft), results.analysed_groups
        groups = (GroupTables(results, number, wanted, opened) for number in numbers)
        pieces: Iterable[ExportChunk]
        if format == "tsv":
            pieces = _tsv(results, wanted)
        elif format == "mashr":
            pieces = _mashr(list(groups))
        elif format == "coloc":
            pieces = coloc_tables(results, (wanted, ld, genotypes), files, job)
        else:
            pieces = (
                k
                for own in groups
                for k in _BY_GROUP[format](own, files, files.safe_stem(own.name))
            )
        files.write(pieces, job.workers)
        if not any(draft.iterdir()):
            raise InputError(
                f"{results.path}: has nothing to export as {format}; name some genes in --genes"
            )
    return sorted(path for path in out.rglob("*") if path.is_file())


def _tsv(results: Results, wanted: list[str] | None) -> Iterator[ExportChunk]:
    for name in results.tables:
        table = results.dataset(name)
        target = f"{name.name}.tsv.gz" if name.is_long else f"{name.name}.tsv"
        rows = (
            pc.field("gene_id").isin(wanted) if wanted and "gene_id" in table.schema.names else None
        )
        yield target, table.schema.empty_table()
        for batch in table.to_batches(filter=rows):
            yield target, pa.table(batch)


def _tensorqtl(tables: GroupTables, files: ExportFolder, stem: str) -> Iterator[ExportChunk]:
    record = tables.results.scan_record
    if record["command"] == "interact":
        if len(record["groups"][tables.number]["states"]) > 1:
            raise InputError("tensorQTL's tables have room for one state; use --format tsv")
        parts = tables.parts(Tables.interactions, pc.field("state") == JOINT_TEST)
        laid_out = layouts.tensorqtl_interactions
    else:
        parts, laid_out = tables.parts(Tables.cis), layouts.tensorqtl_pairs
    for part in parts:
        for chromosome, pairs in part.groupby("chrom"):
            yield f"{stem}.cis_qtl_pairs.{files.safe_stem(chromosome)}.parquet", laid_out(pairs)
    if record["command"] == "interact":
        return
    own = record["groups"][tables.number]
    threshold = REPORTED_FDR * max(own["n_egenes"], 1) / max(own["n_cis_genes"], 1)
    yield f"{stem}.cis_qtl.txt.gz", layouts.tensorqtl_genes(tables.leads, threshold)
    for part in tables.parts(Tables.trans):
        yield f"{stem}.trans_qtl_pairs.parquet", layouts.tensorqtl_trans(part)
    if "signals" in record:
        signals = tables.whole(Tables.signals).rename(
            columns={"pvalue": "pvalue_nominal", "gene_pvalue": "pvalue"}
        )
        signals = signals.merge(tables.genes[["gene_id", "n_variants"]])
        yield f"{stem}.cis_independent_qtl.txt.gz", layouts.tensorqtl_genes(signals, None)
    if "finemap" in record:
        yield f"{stem}.SuSiE_summary.parquet", layouts.tensorqtl_credible_sets(tables.set_members())


def _catalogue(tables: GroupTables, files: ExportFolder, stem: str) -> Iterator[ExportChunk]:
    for part in tables.parts(Tables.cis):
        yield f"{stem}.all.tsv.gz", layouts.catalogue_pairs(part)
    yield f"{stem}.permuted.tsv.gz", layouts.catalogue_genes(tables.leads)
    if "finemap" in tables.results.record and len(members := tables.set_members()):
        tests = tables.whole(
            Tables.cis, pc.field("variant_id").isin(members["variant_id"].unique().tolist())
        )
        members = members.merge(tests[["gene_id", *VARIANT, "beta", "se", "pvalue"]])
        window = tables.results.scan_record["finemap"]["window"]
        yield f"{stem}.credible_sets.parquet", layouts.catalogue_credible_sets(members, window)


def _smr(tables: GroupTables, files: ExportFolder, stem: str) -> Iterator[ExportChunk]:
    for part in tables.parts(Tables.cis):
        yield f"{stem}.query.txt", layouts.smr_pairs(part)


def _locuszoom(tables: GroupTables, files: ExportFolder, stem: str) -> Iterator[ExportChunk]:
    if len(ids := tables.chosen["gene_id"]):
        cis = tables.whole(Tables.cis, pc.field("gene_id").isin(ids.tolist()))
        for gene, pairs in cis.groupby("gene_id"):
            yield f"{stem}/{files.safe_stem(gene)}.tsv.gz", layouts.locuszoom_pairs(pairs)


def _graphml(tables: GroupTables, files: ExportFolder, stem: str) -> Iterator[ExportChunk]:
    genes = tables.results.genes.query("group == @tables.name")[
        ["gene_id", "gene_name", "chrom", "tss"]
    ]
    if "modules" in tables.results.record:
        genes = genes.merge(
            tables.results.nodes.query("group == @tables.name").drop(columns=["group", "gene_name"])
        )
    graphs.write_graphml(files.folder / f"{stem}.graphml", tables.edges, genes)
    yield from ()


def _sif(tables: GroupTables, files: ExportFolder, stem: str) -> Iterator[ExportChunk]:
    edges = graphs.cytoscape_edges(tables.edges)
    yield f"{stem}.sif", edges.iloc[:, :3]
    yield f"{stem}.edges.tsv", edges


_BY_GROUP = {f.__name__[1:]: f for f in (_tensorqtl, _catalogue, _smr, _locuszoom, _graphml, _sif)}


def _mashr(groups: list[GroupTables]) -> Iterator[ExportChunk]:
    """Pairs are drawn by a hash of their ids, so that every group gives the same ones."""
    if len(groups) < 2:
        raise InputError("mashr compares conditions, so it needs a scan made with --by")
    keys, leads = ["gene_id", "variant_id"], pd.concat([each.leads for each in groups])
    best = (
        leads.assign(z=(leads["beta"] / leads["se"]).abs())
        .sort_values("z")
        .drop_duplicates("gene_id", keep="last")
    )
    strong = pd.util.hash_pandas_object(best[keys], index=False)
    share = _RANDOM_PAIRS / max(leads.groupby("group")["n_variants"].sum().max(), 1)
    found: dict[str, list[pd.DataFrame]] = {"strong": [], "random": []}
    for part in (part for group in groups for part in group.parts(Tables.cis)):
        hashes = pd.util.hash_pandas_object(part[keys], index=False)
        found["strong"].append(part[hashes.isin(strong)])
        found["random"].append(part[hashes / 2**64 < share])
    for subset, parts in found.items() if len(leads) else ():
        for name, matrix in layouts.mashr_matrices(
            pd.concat(parts), [each.name for each in groups]
        ).items():
            yield f"{subset}.{name}.tsv.gz", matrix
