"""The public functions that make results ready for people, and for other programs."""

from pathlib import Path

from eqtlnet.commands.declaration import Arguments, Results, ResultsLike, Topic, command
from eqtlnet.commands.output.options import DEFAULT_TOP_GENES, MAX_TOP_GENES, ExportFormat
from eqtlnet.input_types import GenotypesLike, Names, PathLike, TableLike
from eqtlnet.options import refuse_unused, require_range
from eqtlnet.settings import Settings


def _report_closing(results: Results, arguments: Arguments) -> str:
    return f"Open the report: {results.path / 'report.html'}"


@command(Topic.SHARING, _report_closing)
def report(
    results: ResultsLike,
    *,
    genes: Names | None = None,
    top: int = DEFAULT_TOP_GENES,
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

    Examples
    --------
    >>> results = eqtlnet.demo(quiet=True)
    >>> results = eqtlnet.report(results, genes="gene1", top=0, quiet=True)
    >>> page = (results.path / "report.html").read_text("utf-8")
    >>> "<b>gene1</b>" in page
    True
    """
    require_range("top", top, 0, MAX_TOP_GENES)
    settings = Settings(threads=threads, memory=memory, quiet=quiet)

    from eqtlnet.commands.output.report import write_report

    return write_report(
        results, settings, genes=genes, top=top, interacting=interacting, genotypes=genotypes
    )


def _explore_closing(page: Path, arguments: Arguments) -> str:
    return f"Open the explorer: {page}"


@command(Topic.SHARING, _explore_closing, positional="network")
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

    Examples
    --------
    >>> import pandas
    >>> edges = pandas.DataFrame(
    ...     {"regulator": ["STAT1", "IRF1"], "target": ["IRF1", "GBP2"], "effect": [0.8, 0.5]}
    ... )
    >>> eqtlnet.explore(edges, out="network.html", tfs=["STAT1", "IRF1"]).name
    'network.html'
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


def _export_closing(files: list[Path], arguments: Arguments) -> str:
    return f"Wrote {len(files):,} files to {arguments['out']}"


@command(Topic.SHARING, _export_closing)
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

    Examples
    --------
    >>> results = eqtlnet.demo(quiet=True)
    >>> files = eqtlnet.export(results, "coloc", out="loci", genes="gene1", ld=True, quiet=True)
    >>> [file.name for file in files]
    ['gene1.ld.tsv.gz', 'gene1.tsv']
    """
    if format != "coloc":
        refuse_unused("is for --format coloc", ld=ld)
    if format != "catalogue":
        refuse_unused("is for --format catalogue", build=build)
    settings = Settings(threads=threads, memory=memory, quiet=quiet)

    from eqtlnet.commands.output.export import export_results

    return export_results(
        results, format, settings, out=out, genes=genes, build=build, ld=ld, genotypes=genotypes
    )
