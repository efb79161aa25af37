"""The commands that lead from files to eQTLs and a network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import eqtlnet
from eqtlnet.cli.flags import (
    LOCAL,
    RESOURCES,
    SETTINGS,
    SLURM,
    FileFlags,
    MovedGenotypes,
    ResourceFlags,
    SchedulerFlags,
    SettingFlags,
    SlurmFlags,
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


@dataclass(frozen=True, kw_only=True)
class Network:
    """The options of a network.

    Parameters
    ----------
    method
        Iv gives total effects, and 2spls direct ones. The published procedures control no error
        rate; airqtl counts variants in LD as separate evidence, and signet's edges can be mere
        co-expression, through ancestry or any other confounder.
    fdr
        For iv and 2spls: keep the edges with a q-value up to this. Default: 0.05.
    bootstrap
        For 2spls and signet: resamples of the donors, for each edge's frequency.
    """

    method: NetworkMethod = "iv"
    fdr: float | None = None
    bootstrap: int = 0


NetworkFlags = Annotated[Network, Parameter(name="*", group="Network")]
_NETWORK = Network()


@app.command(sort_key=1)
def run(
    *,
    files: FileFlags,
    settings: SettingFlags = SETTINGS,
    network: NetworkFlags = _NETWORK,
    slurm: SlurmFlags = SLURM,
) -> None:
    """Find eQTLs, their causal variants and the network, and write the report."""
    print(eqtlnet.run(**keywords(files, settings, network, slurm=slurm)).summary())


@app.command(name="map", sort_key=2)
def map_(*, files: FileFlags, settings: SettingFlags = SETTINGS, slurm: SlurmFlags = SLURM) -> None:
    """Find cis and trans eQTLs."""
    print(eqtlnet.map(**keywords(files, settings, slurm=slurm)).summary())


@app.command(sort_key=4)
def network(
    results: Path,
    /,
    *,
    options: NetworkFlags = _NETWORK,
    genotypes: MovedGenotypes = None,
    seed: int = 0,
    resources: ResourceFlags = RESOURCES,
    scheduler: SchedulerFlags = LOCAL,
    slurm: SlurmFlags = SLURM,
) -> None:
    """Find which genes regulate which, from the results of map.

    Parameters
    ----------
    results
        The results folder.
    seed
        Seed of the resamples and folds.
    """
    found = eqtlnet.network(
        results,
        genotypes=genotypes,
        seed=seed,
        **keywords(options, resources, scheduler, slurm=slurm),
    )
    print(found.summary("network"))
