"""The commands that lead from files to eQTLs and a network."""

from pathlib import Path

import eqtlnet
from eqtlnet.cli.flags import (
    RESOURCES,
    SETTINGS,
    FileFlags,
    ResourceFlags,
    SettingFlags,
    app,
    keywords,
)
from eqtlnet.settings import NetworkMethod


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
    settings: SettingFlags = SETTINGS,
    method: NetworkMethod = "iv",
    fdr: float = 0.05,
) -> None:
    """Find eQTLs, their causal variants and the network, in one go.

    Parameters
    ----------
    method
        The network's method.
    fdr
        Keep the edges with a q-value up to this.
    """
    print(eqtlnet.run(**keywords(files, settings), method=method, fdr=fdr).summary())


@app.command(name="map", sort_key=2)
def map_(*, files: FileFlags, settings: SettingFlags = SETTINGS) -> None:
    """Find cis and trans eQTLs."""
    print(eqtlnet.map(**keywords(files, settings)).summary())


@app.command(sort_key=4)
def network(
    results: Path,
    /,
    *,
    method: NetworkMethod = "iv",
    fdr: float = 0.05,
    resources: ResourceFlags = RESOURCES,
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
    """
    print(eqtlnet.network(results, method=method, fdr=fdr, **keywords(resources)).summary())
