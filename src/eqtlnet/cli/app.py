"""The commands."""

import gc
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

import eqtlnet
from eqtlnet.errors import InputError
from eqtlnet.settings import NetworkMethod, Settings

app = App(
    name="eqtlnet",
    help=eqtlnet.__doc__,
    version=eqtlnet.__version__,
    default_parameter=Parameter(negative=()),
)


@dataclass(frozen=True, kw_only=True)
class Files:
    """The files of a scan.

    Parameters
    ----------
    expression
        An .h5ad file, a phenotype BED, or a genes × samples table.
    genotypes
        A PLINK 1 or 2 prefix or file, a VCF or BCF, or a table of variant_id, chrom, pos and a
        column per donor.
    out
        The results folder.
    genes
        A GTF, a BED, or a table of gene_id, chrom, start, end and strand. A phenotype BED does not
        need it.
    covariates
        A table by donor or sample, either way round. All of its columns are used.
    kinship
        A labelled matrix, "estimate", "none", or "auto": estimated if genotype PCs cannot remove
        the donors' structure.
    """

    expression: Path
    genotypes: Path
    out: Path
    genes: Path | None = None
    covariates: Path | None = None
    kinship: str = "auto"


FileFlags = Annotated[Files, Parameter(name="*", group="Files")]
SettingFlags = Annotated[Settings, Parameter(name="*", group="Options")]
_DEFAULTS = Settings()


@app.command(sort_key=0)
def demo(
    *,
    out: Path = Path("eqtlnet-demo"),
    seed: int = 0,
    threads: int | None = None,
    quiet: bool = False,
) -> None:
    """Simulate a cohort, analyse it, and say how much of the truth was found.

    Parameters
    ----------
    out
        The folder for inputs and results.
    seed
        Seed of the simulation.
    threads
        Default: every core that the process may use.
    quiet
        Show no progress bars.
    """
    print(eqtlnet.demo(out, seed=seed, threads=threads, quiet=quiet).summary())


@app.command(sort_key=1)
def run(
    *,
    files: FileFlags,
    settings: SettingFlags = _DEFAULTS,
    method: NetworkMethod = "iv",
    fdr: float = 0.05,
) -> None:
    """Find eQTLs and then the network, in one go.

    Parameters
    ----------
    method
        The network's method.
    fdr
        Keep the edges with a q-value up to this.
    """
    print(eqtlnet.run(**asdict(files), **asdict(settings), method=method, fdr=fdr).summary())


@app.command(name="map", sort_key=2)
def map_(*, files: FileFlags, settings: SettingFlags = _DEFAULTS) -> None:
    """Find cis and trans eQTLs."""
    print(eqtlnet.map(**asdict(files), **asdict(settings)).summary())


@app.command(sort_key=3)
def network(
    results: Path,
    /,
    *,
    method: NetworkMethod = "iv",
    fdr: float = 0.05,
    threads: int | None = None,
    memory: str | None = None,
    quiet: bool = False,
) -> None:
    """Find which genes regulate which, from the results of map.

    Parameters
    ----------
    results
        The results folder.
    method
        iv tests each regulator's lead cis variant against every distant gene.
    fdr
        Keep the edges with a q-value up to this.
    threads
        Default: every core that the process may use.
    memory
        A cap such as 6G.
    quiet
        Show no progress bars.
    """
    found = eqtlnet.network(
        results, method=method, fdr=fdr, threads=threads, memory=memory, quiet=quiet
    )
    print(found.summary())


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, print_error=False, exit_on_error=False, result_action="return_value")
    except BrokenPipeError:  # the reader of the summary, such as head, has seen enough
        sys.stdout = None
    except (InputError, CycloptsError, OSError) as error:
        print("eqtlnet: error:", *str(error).split(), file=sys.stderr)
        sys.exit(2 if isinstance(error, CycloptsError) else 1)


def program() -> None:
    """Run as a process of its own, which need not search its libraries' objects for garbage."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(200_000)
    main()
    gc.freeze()
