"""What a model must provide, and what it is given. Nothing else knows one model from another."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.moments import DonorMoments
from eqtlnet.models.glmm.blocks import GeneBlockRunner
from eqtlnet.models.glmm.families import Family
from eqtlnet.models.scores.donor_scores import ScoreSet

# A scan needs this many donors. airqtl asks for 40; this lower limit admits small studies and rare
# cell types. Chosen by judgement, not tuned.
MIN_DONORS = 20
# The fewest residual degrees of freedom with which a gene is tested. With fewer, the t distribution
# leaves no power, and ranks are too coarse; the value was chosen by judgement.
MIN_DF = 5


class GroupData(Protocol):
    """One group's expression and covariates, in the two forms that a model can ask for."""

    @property
    def genes_to_fit(self) -> Indices:
        """The columns of the cells' matrix that are to be fitted."""

    @property
    def kinship(self) -> Floats | None:
        """The donors' kinship matrix, if it belongs in the model."""

    @property
    def workers(self) -> Workers: ...

    def adjusted_moments(self) -> DonorMoments:
        """Return sums per donor of those genes' normalised expression, with all covariates."""

    def gene_blocks(self) -> GeneBlockRunner:
        """Return the cells' counts, ready for a mixed model with depth and random batches."""


class StoredFit(Protocol):
    """A group's null models as a results folder keeps them: enough to rebuild the donor scores."""

    # The name of an array that `to_arrays` gives for this class and for no other.
    marker_array: ClassVar[str]

    def score_sets(self, workers: Workers) -> list[ScoreSet]:
        """Return the genes' scores, in sets that share their donors."""

    @property
    def scores_nbytes(self) -> int:
        """Roughly the memory that the score sets take."""

    @property
    def levels(self) -> Floats:
        """Per gene, a number that ranks the genes by expression."""

    def to_arrays(self) -> dict[str, Array]:
        """Return the fit as plain arrays. Their names are part of the results' format."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Undo `to_arrays`."""


class ScanFit(StoredFit, Protocol):
    """A fit that `map` can make, of genes with no variant."""

    @classmethod
    def estimate(cls, group: GroupData, advance: Advance) -> tuple[Self, Array]:
        """Return the fit of the genes that can be fitted, and the status of every gene.

        ``advance`` is told the fractions of the group as they are done.
        """

    @property
    def gene_columns(self) -> dict[str, Floats]:
        """The fitted genes' variances, by their columns in the table of genes."""

    @property
    def phenotypes(self) -> tuple[Floats, Floats]:
        """Expression (genes, donors), and covariates that end with genotype PCs and factors."""


@dataclass(frozen=True, kw_only=True)
class Model:
    """A choice of ``--model``.

    Attributes
    ----------
    name
        Its value of that option.
    fit_type
        How `map` fits it.
    family
        Its distribution, wherever it is fitted as a mixed model of cells, as by `interact`.
    takes_counts
        Whether it models raw counts through a log link. Depth is then an offset, batches are random
        effects, and effects are natural-log fold changes. Otherwise it takes normalised values.
    bytes_per_gene_and_donor
        The size of its stored fit.
    in_summary, in_methods
        How the summary, and the report's paragraph of methods, name it. The latter may have the
        fields ``{mixed}`` and ``{values}``.
    """

    name: str
    fit_type: type[ScanFit]
    family: type[Family]
    takes_counts: bool
    bytes_per_gene_and_donor: int
    in_summary: str
    in_methods: str
