"""What the tests of a block of genes return, and the files that they write.

A block may run on another machine, and its outcome is checkpointed. So it writes its own part of
each large table, and returns only summaries and the few trans rows that it keeps.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.models.interaction.reduced import GeneInteractionScores
from eqtlnet.results.pair_writer import PairLabels, PairWriter
from eqtlnet.results.tables.declaration import Condition, Table
from eqtlnet.scan.interactions.rows import InteractionTotals
from eqtlnet.scan.pairs import Associations


@dataclass(frozen=True)
class LeadEstimates:
    """The effects of a gene's lead variant, in the units in which the user gave the states."""

    af: float  # the frequency of alt
    effects: Floats  # (1 + states,): the main effect, and then the interactions
    covariance: Floats  # (1 + states, 1 + states): of the effects


@dataclass
class GeneOutcome:
    """What a gene's cis or listed tests come to."""

    totals: InteractionTotals = field(default_factory=InteractionTotals)
    lead: LeadEstimates | None = None  # None if no pair could be tested
    scores: GeneInteractionScores | None = None  # kept only for genes worth fine-mapping


@dataclass
class BlockOutcome:
    """What the tests of a block of genes come to.

    Attributes
    ----------
    genes
        The genes' indices among the input genes.
    status
        Each gene's status: "ok", or why its null model could not be used.
    gene_outcomes
        One for each gene.
    variant_status_runs
        How the variants that the block read fared in the filters; see
        `CandidateVariants.status_runs`.
    trans_rows
        The rows of the trans pairs that pass ``--trans-p``, as yet without q-values.
    n_trans_tests
        The number of trans pairs tested, whether or not they passed.
    """

    genes: Indices
    status: Array
    gene_outcomes: list[GeneOutcome]
    variant_status_runs: Indices = field(default_factory=lambda: np.empty((0, 2), np.int32))
    trans_rows: list[Associations] = field(default_factory=list)
    n_trans_tests: int = 0

    @classmethod
    def before_tests(cls, genes: Indices) -> "BlockOutcome":
        """Return the outcome of genes that are all "ok" and have no tests yet."""
        return cls(genes, np.full(len(genes), "ok", object), [GeneOutcome() for _ in genes])


@dataclass(frozen=True)
class PartFiles:
    """Names and opens one group's parts of the tables of pairs."""

    folder: Path  # the results folder
    group_number: int
    group_name: str
    labels: PairLabels
    conditions: list[Condition]  # which decide the tables' columns

    def name(self, genes: Indices) -> str:
        """Return the file name of the part for these ascending genes. Names sort as the rows do."""
        return f"part-{self.group_number:03}-{genes[0]:07}-{genes[-1]}.parquet"

    def path(self, table: Table, name: str) -> Path:
        return self.folder / table.file / name

    def open_writer(self, table: Table, name: str) -> PairWriter:
        return PairWriter(self.path(table, name), table.schema(*self.conditions), self.labels)
