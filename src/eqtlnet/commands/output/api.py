"""The public functions that make results ready for people, and for other programs."""

from pathlib import Path

from eqtlnet.commands.declaration import Arguments, Results, ResultsLike, Topic, command
from eqtlnet.commands.output.options import GENES_DRAWN, ExportFormat
from eqtlnet.input_types import (
    GenotypesLike,
    Names,
    PathLike,
    TableLike,
)
from eqtlnet.options import refuse_unused, require_range
from eqtlnet.settings import (
    Settings,
)


def _where_report_is(results: Results, arguments: Arguments) -> str:
    return f"Open the report: {results.path / 'report.html'}"


@command(Topic.SHARING, _where_report_is)
def report(
    results: ResultsLike,
    *,
    genes: Names | None = None,
    top: int = GENES_DRAWN,
    interacting: ResultsLike | None = None,
    genotypes: GenotypesLike | None = None,
    threads: int | None = None,
    memory: str | None = None,
    quiet: bool = False,
) -> Results:
    """Write report.html, one page that works offline and holds no individual's data.

    Parameters
    ----------
    results
        The results of map or interact.
    genes
        Ids or names of genes to draw, comma-separated.
    top
        How many of the strongest genes to draw too.
    interacting
        Results of interact, to draw effects along a state.

    Returns
    -------
    Results
        With ``report.html`` in their folder.
    """
    require_range("top", top, 0, 200)
    settings = Settings(threads=threads, memory=memory, quiet=quiet)

    from eqtlnet.commands.output.report import write_report

    return write_report(
        results, settings, genes=genes, top=top, interacting=interacting, genotypes=genotypes
    )


def _where_explorer_is(page: Path, arguments: Arguments) -> str:
    return f"Open the explorer: {page}"


@command(Topic.SHARING, _where_explorer_is, positional="network")
def explore(
    network: TableLike,
    *,
    out: PathLike,
    genes: TableLike | None = None,
    tfs: PathLike | list[str] | None = None,
    gene_sets: PathLike | None = None,
    min_frequency: float = 0,
    overwrite: bool = False,
) -> Path:
    """Open a network that was made elsewhere in the explorer.

    Parameters
    ----------
    network
        A table of regulator and target, optionally with effect, qvalue, frequency and group; a
        .sif file; or the folder of SIGNET's matrices.
    out
        The .html file to write.
    genes
        Positions and names, as in map.
    tfs
        Transcription factors' ids or names, in a file with one a line.
    gene_sets
        A GMT file, to test on the modules.
    min_frequency
        Keep the edges with at least this bootstrap frequency.
    overwrite
        Replace the file if it exists.

    Returns
    -------
    Path
        The page, which has the explorer alone.
    """
    require_range("min_frequency", min_frequency, 0, 1)

    from eqtlnet.commands.output.explore import write_explorer

    return write_explorer(
        network,
        out=out,
        genes=genes,
        tfs=tfs,
        gene_sets=gene_sets,
        min_frequency=min_frequency,
        overwrite=overwrite,
    )


def _where_files_are(files: list[Path], arguments: Arguments) -> str:
    return f"Wrote {len(files):,} files to {arguments['out']}"


@command(Topic.SHARING, _where_files_are)
def export(
    results: ResultsLike,
    format: ExportFormat = "tsv",
    *,
    out: PathLike,
    genes: Names | None = None,
    build: str | None = None,
    ld: bool = False,
    genotypes: GenotypesLike | None = None,
    threads: int | None = None,
    memory: str | None = None,
    quiet: bool = False,
) -> list[Path]:
    """Write results in another program's format.

    Parameters
    ----------
    results
        The results of any command.
    format
        The program that is to read them; "catalogue" is the eQTL Catalogue's layout.
    out
        A new or empty folder.
    genes
        Ids or names, comma-separated. Default: all, or the eGenes for "coloc" and "locuszoom".
    build
        For "catalogue": the genotypes' build, which must be GRCh38.
    ld
        For "coloc": also write each gene's signed correlations between variants.

    Returns
    -------
    list of Path
        The files that were written.
    """
    refuse_unused("is for --format coloc", ld=ld and format != "coloc")
    refuse_unused("is for --format catalogue", build=build and format != "catalogue")
    settings = Settings(threads=threads, memory=memory, quiet=quiet)

    from eqtlnet.commands.output.export import export_results

    return export_results(
        results, format, settings, out=out, genes=genes, build=build, ld=ld, genotypes=genotypes
    )
