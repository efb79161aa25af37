"""Every option of a scan, declared once for Python and the command line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from eqtlnet.errors import InputError
from eqtlnet.input_types import Names, class_proxy
from eqtlnet.options import as_declared_type, parse_size, refuse_unused, require_range

if TYPE_CHECKING:
    from distributed import Client
else:
    Client = class_proxy("distributed", "Client")

ModelName = Literal["auto", "linear", "count", "nb"]
Normalization = Literal["auto", "normalisr", "log1p", "logcpm", "tmm", "vst", "rank", "none"]
InteractionMethod = Literal["slopes", "nathan", "airqtl"]
Check = Literal["genotypes", "state", "bootstrap", "thinning", "trans"]
KinshipRule = Literal["auto", "estimate", "none"]

# The false discovery rate at which genes, pairs and edges are called; the field's convention.
REPORTED_FDR = 0.05
SINGLE_GROUP_NAME = "all"  # of a study that is not split with --by
MAX_PERMUTATIONS = 100_000
_FILTER_OPTIONS = (
    "min_genes",
    "min_reads",
    "min_cells",
    "min_gene_cells",
    "min_gene_cell_share",
    "min_gene_donor_share",
)
_RANGES = {
    "window": (0, 10**11),
    "maf": (0, 0.5),
    "max_missing": (0, 1),
    "min_r2": (0, 1),
    "min_genes": (0, 10**9),
    "min_reads": (0, 10**12),
    "min_cells": (0, 10**9),
    "min_gene_cells": (0, 10**9),
    "min_gene_cell_share": (0, 1),
    "min_gene_donor_share": (0, 1),
    "factors": (0, 10**4),
    "trans_p": (0, 1),
    "permutations": (0, MAX_PERMUTATIONS),
    "threads": (1, 4096),
    "seed": (0, 2**64),
}


@dataclass(frozen=True, kw_only=True)
class Slurm:
    """The jobs of ``--scheduler slurm``. What is not given comes from Dask's configuration.

    Parameters
    ----------
    partition
        SLURM's partition.
    account
        The account to charge.
    cores
        Per job. Default: 4.
    memory
        Per job, such as 16G. Default: 4G a core.
    walltime
        Per job, such as 02:00:00. Default: half an hour. A job that runs out of time is replaced.
    jobs
        The most jobs at a time.
    """

    partition: str | None = None
    account: str | None = None
    cores: int | None = None
    memory: str | None = None
    walltime: str | None = None
    jobs: int = 10

    def __post_init__(self) -> None:
        """Refuse values out of range, and text that a job's script could not hold safely."""
        _convert_fields(self)
        for name in ("partition", "account", "walltime"):  # these go into a script
            if not re.fullmatch(r"[\w.,:@+-]*", getattr(self, name) or ""):
                raise InputError(f"--slurm.{name} cannot be {getattr(self, name)!r}")
        require_range("slurm.jobs", self.jobs, 1, 10_000)
        if self.cores is not None:
            require_range("slurm.cores", self.cores, 1, 4096)
        if self.memory is not None:
            parse_size(self.memory)


# A Dask scheduler's address or client, "slurm", or the jobs to ask SLURM for.
Scheduler: TypeAlias = str | Slurm | Client


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of ``map`` and ``run``.

    Parameters
    ----------
    layer
        The layer to use instead of X; "raw" is .raw, and prot:counts is one of a modality's.
    donor
        The cell column that holds donor ids.
    by
        Cell columns, comma-separated, whose groups are analysed apart.
    adjust
        Cell columns, comma-separated, to use as covariates.
    batch
        A cell column or covariate of batches: random effects in count models, and otherwise fixed.
    categorical
        Covariates, comma-separated, whose numbers are labels.
    model
        Count is a Poisson mixed model, and nb a negative binomial one. Auto is count for raw
        counts, unless they are to be normalised, and otherwise linear.
    normalize
        For the linear model. Auto is normalisr for cells' counts, logcpm for samples' counts,
        and otherwise none.
    depth
        A cell column of library sizes, "total" for row sums, or "none" for counts already
        corrected. Default: a size factor per donor that abundant genes cannot move.
    window
        Variants up to this many bases from a gene's TSS are cis.
    maf
        Lowest minor allele frequency, among the analysed donors.
    max_missing
        Largest share of missing calls in a variant; those that remain get its mean.
    min_r2
        Lowest imputation quality (R2, DR2 or INFO) of a variant, where a VCF or .pvar has it.
    keep_failed
        Also test the variants that failed FILTER.
    no_qc
        Keep all cells, genes and donors.
    min_genes
        Fewest detected genes in a cell.
    min_reads
        Fewest reads in a cell.
    min_cells
        Fewest cells from a donor.
    min_gene_cells
        Fewest cells in which a gene is detected.
    min_gene_cell_share
        Lowest share of cells in which a gene is detected.
    min_gene_donor_share
        Lowest share of donors in which a gene is detected.
    genotype_pcs
        Genotype PCs to adjust for; auto takes as many as remove the correlation between
        chromosomes.
    factors
        Hidden expression factors to adjust for.
    cis_only
        Skip the trans scan.
    trans_p
        Keep the trans pairs with a p-value under this.
    permutations
        Take gene-level p-values from this many permutations, not from the Cauchy combination.
    dominance
        Also test each reported pair for a departure from additivity.
    threads
        Default: every core that the process, or its SLURM job, may use.
    memory
        A cap such as 6G. Default: three quarters of the machine's memory.
    device
        Where products are screened: cpu, or a GPU as cuda or cuda:N, which needs the extra "gpu".
    scheduler
        Run the heavy steps on a cluster: a Dask scheduler's address, or "slurm". It needs the
        extra "cluster".
    seed
        Seed of the permutations.
    dry_run
        Match ids, apply filters, and estimate time, memory and output; write nothing.
    overwrite
        Replace earlier results, and a stopped run of other inputs or settings.
    quiet
        Show no progress bars.
    """

    # The defaults of the window, the filters of cells, genes and donors, and trans_p are airqtl's.
    # Those of the variants' filters are the field's conventions. None was tuned.
    layer: str | None = None
    donor: str = "donor"
    by: Names | None = None
    adjust: Names | None = None
    batch: str | None = None
    categorical: Names | None = None
    model: ModelName = "auto"
    normalize: Normalization = "auto"
    depth: str | None = None
    window: int = 1_000_000
    maf: float = 0.05
    max_missing: float = 0.1
    min_r2: float = 0.3
    keep_failed: bool = False
    no_qc: bool = False
    min_genes: int = 100
    min_reads: int = 500
    min_cells: int = 6
    min_gene_cells: int = 100
    min_gene_cell_share: float = 0.02
    min_gene_donor_share: float = 0.1
    genotype_pcs: int | Literal["auto"] = "auto"
    factors: int = 0
    cis_only: bool = False
    trans_p: float = 1e-4
    permutations: int = 0
    dominance: bool = False
    threads: int | None = None
    memory: str | None = None
    device: str = "cpu"
    scheduler: Scheduler | None = None
    seed: int = 0
    dry_run: bool = False
    overwrite: bool = False
    quiet: bool = False

    def __post_init__(self) -> None:
        """Give each option its declared type, and refuse those that are wrong or cannot apply."""
        _convert_fields(self)
        self._require_valid_values()
        self._refuse_options_that_cannot_apply()

    def _require_valid_values(self) -> None:
        """Refuse a number out of range, and text that is not of the option's form."""
        for name, (low, high) in _RANGES.items():
            if getattr(self, name) is not None:
                require_range(name, getattr(self, name), low, high)
        if self.genotype_pcs != "auto":
            require_range("genotype_pcs", self.genotype_pcs, 0, 10**4)
        if 0 < self.permutations < 100:
            raise InputError("--permutations must be 0, or at least 100 for the Beta fit")
        if not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise InputError(f"--device must be cpu, cuda or cuda:N, not {self.device!r}")
        if self.memory is not None:
            parse_size(self.memory)
        if isinstance(self.scheduler, str) and not re.fullmatch(r"slurm|.+:\d+", self.scheduler):
            raise InputError(
                f"--scheduler must be slurm or like tcp://host:8786, not {self.scheduler!r}"
            )

    def _refuse_options_that_cannot_apply(self) -> None:
        """Refuse an option that another one makes void, so that it is not silently ignored."""
        if self.no_qc:
            refuse_unused("cannot apply with --no-qc", **self._is_set(*_FILTER_OPTIONS))
        if self.cis_only:
            refuse_unused("cannot apply with --cis-only", **self._is_set("trans_p"))
        if self.cis_only and not self.permutations:
            refuse_unused("serves only trans pairs and permutations", **self._is_set("device"))
        if self.scheduler is not None and self.device != "cpu":
            raise InputError("--device runs on this machine, so it cannot go with --scheduler")

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Return the settings among a public function's arguments; the others keep defaults."""
        names = [option.name for option in fields(cls) if option.init]
        return cls(**{name: arguments[name] for name in names if name in arguments})

    @classmethod
    def from_record(cls, parameters: Mapping[str, Any]) -> Self:
        """Return the settings of stored results, unchecked, as an earlier release allowed more."""
        settings = object.__new__(cls)
        vars(settings).update(parameters)
        return settings

    def _is_set(self, *names: str) -> dict[str, bool]:
        """Tell for each of these options whether it differs from its default."""
        return {name: getattr(self, name) != getattr(Settings, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class InteractionSettings(Settings):
    """The options of ``interact``.

    Parameters
    ----------
    state
        Cell columns, covariates or embeddings, comma-separated. X_pca is all of an embedding's
        columns, X_pca:5 its first five, and X_pca_5 its fifth.
    method
        Slopes allows for donors' own responses to the states. The published tests do not, and
        then give false positives; nathan fits each listed pair, or each gene's lead, in full,
        and airqtl is a quadratic linear model calibrated on a simulation.
    trans
        Also test every distant variant.
    all_tests
        With the method nathan, also make the conditional, single-state, main and total
        likelihood-ratio tests, which take four more fits per state.
    seed
        Seed of the method airqtl's simulation.
    """

    state: Names
    method: InteractionMethod = "slopes"
    trans: bool = False
    all_tests: bool = False
    # These belong to the plain scan.
    cis_only: bool = field(default=False, init=False)
    permutations: int = field(default=0, init=False)
    dominance: bool = field(default=False, init=False)
    device: str = field(default="cpu", init=False)

    def __post_init__(self) -> None:
        """Also refuse the options that the chosen method has no use for."""
        super().__post_init__()
        if self.method == "nathan" and self.trans:
            raise InputError(
                "--method nathan fits one pair at a time; give them in --pairs, not --trans"
            )
        if not self.trans:
            refuse_unused("needs --trans", **self._is_set("trans_p"))
        if self.all_tests and self.method != "nathan":
            raise InputError("--all-tests is for --method nathan; the default makes them anyway")


# These change how a run goes, not what it finds.
RESOURCE_SETTINGS = ("threads", "memory", "device", "scheduler", "dry_run", "overwrite", "quiet")


def _convert_fields(options: Any) -> None:
    """Give each field of a frozen record of options its declared type."""
    for option in fields(options):
        value = as_declared_type(option.name, getattr(options, option.name), option.type)
        object.__setattr__(options, option.name, value)
