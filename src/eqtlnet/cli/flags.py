"""The application, and the groups of flags that its commands share."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

import eqtlnet
from eqtlnet.settings import InteractionSettings, Settings

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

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


FileFlags = Annotated[Files, Parameter(name="*", group="Files")]
SettingFlags = Annotated[Settings, Parameter(name="*", group="Options")]
InteractionFlags = Annotated[InteractionSettings, Parameter(name="*", group="Options")]
ResourceFlags = Annotated[Resources, Parameter(name="*", group="Resources")]
OptionalFile = Annotated[Path | None, Parameter(group="Files")]
SeveralFiles = Annotated[list[Path] | None, Parameter(consume_multiple=True)]
MovedGenotypes = Annotated[Path | None, Parameter(help="The scan's genotypes, if they have moved.")]
SETTINGS, RESOURCES = Settings(), Resources()


def keywords(*groups: "DataclassInstance") -> dict[str, Any]:
    return {f.name: getattr(group, f.name) for group in groups for f in fields(group) if f.init}
