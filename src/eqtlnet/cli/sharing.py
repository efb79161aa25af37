"""The commands that make results ready for people, and for other programs."""

from pathlib import Path

import eqtlnet
from eqtlnet.cli.flags import RESOURCES, MovedGenotypes, ResourceFlags, app, flattened
from eqtlnet.settings import ExportFormat

_GROUP = "Sharing"


@app.command(group=_GROUP, sort_key=0)
def report(
    results: Path,
    /,
    *,
    genes: str | None = None,
    top: int = 8,
    interacting: Path | None = None,
    genotypes: MovedGenotypes = None,
    resources: ResourceFlags = RESOURCES,
) -> None:
    """Write report.html, one page that works offline and holds no individual's data.

    Parameters
    ----------
    results
        A folder that map or interact wrote.
    genes
        Ids or names of genes to draw, comma-separated.
    top
        How many of the strongest genes to draw too.
    interacting
        Results of interact, to draw effects along a state.
    """
    found = eqtlnet.report(**flattened(locals()))
    print(f"Open the report: {found.path / 'report.html'}")


@app.command(group=_GROUP, sort_key=1)
def explore(
    network: Path,
    /,
    *,
    out: Path,
    genes: Path | None = None,
    tfs: Path | None = None,
    gene_sets: Path | None = None,
    min_frequency: float = 0,
    overwrite: bool = False,
) -> None:
    """Open a network that was made elsewhere in the explorer.

    Parameters
    ----------
    network
        A table of regulator and target, a .sif file, or the folder of SIGNET's matrices.
    out
        The .html file to write.
    genes
        Positions and names, as in map.
    tfs
        Transcription factors, one a line.
    gene_sets
        A GMT file, to test on the modules.
    min_frequency
        Keep the edges with at least this bootstrap frequency.
    overwrite
        Replace the file if it exists.
    """
    print(f"Open the explorer: {eqtlnet.explore(**locals())}")


@app.command(group=_GROUP, sort_key=2)
def export(
    results: Path,
    /,
    *,
    out: Path,
    format: ExportFormat = "tsv",
    genes: str | None = None,
    build: str | None = None,
    ld: bool = False,
    genotypes: MovedGenotypes = None,
    resources: ResourceFlags = RESOURCES,
) -> None:
    """Write results in another program's format.

    Parameters
    ----------
    results
        The results folder.
    out
        A new or empty folder.
    format
        Catalogue is the eQTL Catalogue's.
    genes
        Ids or names, comma-separated. Default: all, or the eGenes for coloc and locuszoom.
    build
        For catalogue: the genotypes' build, which must be GRCh38.
    ld
        For coloc: also write the correlations between variants.
    """
    print(f"Wrote {len(eqtlnet.export(**flattened(locals()))):,} files to {out}")
