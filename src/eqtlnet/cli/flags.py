"""The application, and the groups of flags that its commands share."""

from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

import eqtlnet
from eqtlnet.errors import InputError
from eqtlnet.settings import InteractionSettings, Settings, Slurm

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

app = App(
    name="eqtlnet",
    help=eqtlnet.__doc__,
    version=eqtlnet.__version__,
    default_parameter=Parameter(negative=()),
)
SeveralFiles = Annotated[list[Path] | None, Parameter(consume_multiple=True)]
OneOrMoreFiles = Annotated[list[Path], Parameter(consume_multiple=True)]


@dataclass(frozen=True, kw_only=True)
class Files:
    """The files of a scan.

    Parameters
    ----------
    expression
        An .h5ad, .h5mu or Zarr store, a 10x matrix, a phenotype BED, a genes × samples table, or
        one of airqtl's folders, which has all other inputs too.
    genotypes
        PLINK 1 or 2, VCF, BCF or BGEN, in one file or several; or a table of variant_id, chrom,
        pos and a column per donor.
    out
        The results folder.
    genes
        A GTF, GFF3 or BED, or a table of gene_id, chrom, start, end and strand. A phenotype BED
        does not need it.
    covariates
        A table by donor or sample, either way round. All of its columns are used.
    kinship
        A labelled matrix, "estimate", "none", or "auto": estimated if genotype PCs cannot remove
        the donors' structure.
    samples
        A table of each sample's or cell's donor, and any other cell columns.
    """

    expression: Path
    genotypes: SeveralFiles = None
    out: Path
    genes: Path | None = None
    covariates: Path | None = None
    kinship: str = "auto"
    samples: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Resources:
    """How a step runs.

    Parameters
    ----------
    threads
        Default: every core that the process may use.
    memory
        A cap such as 6G.
    quiet
        Show no progress bars.
    """

    threads: int | None = None
    memory: str | None = None
    quiet: bool = False


@dataclass(frozen=True, kw_only=True)
class Scheduler:
    """Where a step runs.

    Parameters
    ----------
    scheduler
        A Dask scheduler's address, or "slurm". It needs the extra "cluster".
    """

    scheduler: str | None = None


SchedulerFlags = Annotated[Scheduler, Parameter(name="*", group="Resources")]
SlurmFlags = Annotated[Slurm, Parameter(name="slurm", group="SLURM")]
FileFlags = Annotated[Files, Parameter(name="*", group="Files")]
SettingFlags = Annotated[Settings, Parameter(name="*", group="Options")]
InteractionFlags = Annotated[InteractionSettings, Parameter(name="*", group="Options")]
ResourceFlags = Annotated[Resources, Parameter(name="*", group="Resources")]
OptionalFile = Annotated[Path | None, Parameter(group="Files")]
MovedGenotypes = Annotated[
    SeveralFiles, Parameter(help="The scan's genotypes, if they have moved.")
]
SETTINGS, RESOURCES, LOCAL, SLURM = Settings(), Resources(), Scheduler(), Slurm()


def keywords(*groups: "DataclassInstance", slurm: Slurm = SLURM) -> dict[str, Any]:
    found = {f.name: getattr(group, f.name) for group in groups for f in fields(group) if f.init}
    if slurm != SLURM and found.get("scheduler") != "slurm":
        raise InputError("the flags that start with --slurm. are for --scheduler slurm")
    return found if slurm == SLURM else found | {"scheduler": slurm}


def flattened(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return a command's arguments, with the flags of its groups among them."""
    groups = {k: v for k, v in arguments.items() if is_dataclass(v) and not isinstance(v, type)}
    plain = {name: value for name, value in arguments.items() if name not in groups}
    slurm: Any = groups.pop("slurm", SLURM)
    return plain | keywords(*groups.values(), slurm=slurm)
