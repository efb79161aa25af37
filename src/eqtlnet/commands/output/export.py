"""``eqtlnet export``: results in the formats of other programs."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.output.formats.catalogue import catalogue_chunks
from eqtlnet.commands.output.formats.coloc import coloc_chunks
from eqtlnet.commands.output.formats.graphs import sif_chunks, write_group_graphml
from eqtlnet.commands.output.formats.group_tables import GroupTables, tables_by_group
from eqtlnet.commands.output.formats.locuszoom import locuszoom_chunks
from eqtlnet.commands.output.formats.mashr import mashr_chunks
from eqtlnet.commands.output.formats.smr import smr_chunks
from eqtlnet.commands.output.formats.tensorqtl import tensorqtl_chunks
from eqtlnet.commands.output.formats.tsv import tsv_chunks
from eqtlnet.commands.output.options import ExportFormat
from eqtlnet.errors import InputError
from eqtlnet.input_types import GenotypesLike, Names, PathLike
from eqtlnet.io.export.files import ExportChunk, ExportFolder
from eqtlnet.options import refuse_unused
from eqtlnet.results.lookup import find_tested_genes
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.results.storage.outputs import new_output_folder
from eqtlnet.settings import Settings
from eqtlnet.workflow.job import Job, start_job
from eqtlnet.workflow.reopening.recorded_inputs import reopen_genotypes
from eqtlnet.workflow.reopening.stored_study import reopen_study

_FORMATS_WITH_ALLELE_COUNTS = ("tensorqtl", "catalogue")
_FORMATS_THAT_READ_GENOTYPES = (*_FORMATS_WITH_ALLELE_COUNTS, "coloc")
_GRCH38_NAMES = ("grch38", "hg38")
# The formats in which each group's tables are exported on their own.
_GROUP_FORMATS: dict[str, Callable[[GroupTables, ExportFolder], Iterator[ExportChunk]]] = {
    "tensorqtl": tensorqtl_chunks,
    "catalogue": catalogue_chunks,
    "smr": smr_chunks,
    "locuszoom": locuszoom_chunks,
    "sif": sif_chunks,
}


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
    if format not in _FORMATS_THAT_READ_GENOTYPES:
        refuse_unused(f"is not read for --format {format}", genotypes=genotypes is not None)
    results = Results.coerce(results).reopen()
    out = Path(out).expanduser()
    _require_exportable(results, format, build)
    gene_ids = [row["gene_id"] for row in find_tested_genes(results, genes)] or None

    with (
        start_job(settings) as job,
        new_output_folder(out) as draft,
        job.progress.step("Exporting"),
    ):
        folder = ExportFolder(draft)
        _write_format(results, format, folder, job, gene_ids=gene_ids, ld=ld, genotypes=genotypes)
        if not any(draft.iterdir()):
            raise InputError(
                f"{results.path}: has nothing to export as {format}; name some genes in --genes"
            )
    return sorted(path for path in out.rglob("*") if path.is_file())


def _require_exportable(results: Results, format: ExportFormat, build: str | None) -> None:
    """Refuse results that the format cannot hold."""
    if format == "catalogue" and (build or "").lower() not in _GRCH38_NAMES:
        raise InputError(
            "the eQTL Catalogue is on GRCh38: say --build GRCh38, or lift the genotypes over first"
        )
    if format == "tsv":
        return
    if format == "tensorqtl" and results.kind is FolderKind.INTERACT:
        return
    results.require(FolderKind.MAP, f"--format {format}")


def _write_format(
    results: Results,
    format: ExportFormat,
    folder: ExportFolder,
    job: Job,
    *,
    gene_ids: list[str] | None,
    ld: bool,
    genotypes: GenotypesLike | None,
) -> None:
    """Fill the folder with a format's files. ``gene_ids`` is None if no gene was named."""
    if format == "tsv":
        folder.write(tsv_chunks(results, gene_ids), job.workers)
    elif format == "mashr":
        folder.write(mashr_chunks(list(tables_by_group(results, gene_ids))), job.workers)
    elif format == "coloc":
        with reopen_study(results, genotypes, job) as study:
            folder.write(coloc_chunks(study, gene_ids, folder, with_ld=ld), job.workers)
    elif format == "graphml":
        for group in tables_by_group(results, gene_ids):
            write_group_graphml(group, folder)
    else:
        with ExitStack() as stack:
            open_genotypes = None
            if format in _FORMATS_WITH_ALLELE_COUNTS:
                open_genotypes = stack.enter_context(reopen_genotypes(results, genotypes, job))
            groups = tables_by_group(results, gene_ids, open_genotypes)
            chunks = (chunk for group in groups for chunk in _GROUP_FORMATS[format](group, folder))
            folder.write(chunks, job.workers)
