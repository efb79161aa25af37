"""Hands genes to the solver.

Genes are read in *chunks*, as large as memory allows, so that one read of the expression matrix
gives the sums of many. A chunk is cut into *blocks*, small enough for the cache, which go to
threads.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from eqtlnet.arrays import Indices, chunk_slices, offsets_from_sizes, weighted_chunk_slices
from eqtlnet.execute.steps import HeavyStep, Task
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.normalise import GroupCells, Normaliser
from eqtlnet.expression.totals import gather_genes
from eqtlnet.models.glmm.families import Family, Poisson, UnitSums
from eqtlnet.models.glmm.parameters import GlmmParameters
from eqtlnet.models.glmm.solver import GlmmFit, GlmmSolver
from eqtlnet.models.glmm.units import Terms, Units

Outcome = TypeVar("Outcome")

# Tolerances are in standard errors. They trade passes against accuracy, and were chosen by
# judgement. A null fit can be loose, since a score test corrects its error to first order.
_NULL_TOLERANCE = 0.1
_START_TOLERANCE = 1
_START_DISPERSION_RANGE = (0.01, 10)  # for the moment estimate, which can be wild

# Sizes, which decide only speed and memory.
_VALUES_PER_BLOCK = 1 << 19
_MIN_GENES_PER_BLOCK = 16
_MAX_GENES_PER_BLOCK = 256
_CELLS_PER_VALUE = 12  # for a family that reads counts, these cells count as one value of a block
_BYTES_PER_COUNT = 40  # for such a family, per non-zero count
_MAX_CHUNK_BYTES = 1 << 28
_MIN_BLOCKS_PER_THREAD = 3  # a chunk may pass that limit, so as not to leave threads idle


@dataclass(frozen=True)
class GeneBlock:
    """Genes that are fitted together. A gene may occur several times, once for each variant."""

    genes: Indices  # their columns in the cells' matrix
    rows: Indices  # their rows in the family's data
    family: Family

    @property
    def units(self) -> Units:
        return self.family.units

    def take(self, indices: Indices) -> "GeneBlock":
        return replace(self, genes=self.genes[indices], rows=self.rows[indices])

    def fit(
        self,
        terms: Terms | None = None,
        tolerance: float = _NULL_TOLERANCE,
        start: GlmmParameters | None = None,
    ) -> GlmmFit:
        """Fit the mixed model with these fixed effects, by default the design's.

        ``tolerance`` is the error that may remain, in standard errors.
        """
        if terms is None:
            terms = self.units.terms
        # With one sample per donor, a donor effect stands in for a dispersion, if there is none.
        has_donor_effect = self.units.has_donor_effect or not self.family.has_dispersion
        solver = GlmmSolver(self.family, terms, tolerance, has_donor_effect)
        if start is None and self.family.starts_from_poisson:
            start = self._poisson_start(terms, has_donor_effect)
        elif start is None:
            start = solver.initial_guess(self.rows)
        return solver.fit(self.rows, start)

    def _poisson_start(self, terms: Terms, has_donor_effect: bool) -> GlmmParameters:
        """Return a rough Poisson fit, with the dispersion α that solves Σy(y - 1) = (1 + α) Σμ²."""
        poisson = Poisson(self.units, self.family.sums)
        solver = GlmmSolver(poisson, terms, _START_TOLERANCE, has_donor_effect)
        parameters = solver.fit(self.rows, solver.initial_guess(self.rows)).parameters
        sums = self.family.sums
        observed_pairs = sums.squares[self.rows] - sums.totals[self.rows].sum(axis=1)
        with np.errstate(all="ignore"):
            theta = parameters.theta(self.units, terms)
            expected_pairs = self.units.exponential_weights(theta, power=2).sum(axis=1)
            dispersion = (observed_pairs / expected_pairs - 1).clip(*_START_DISPERSION_RANGE)
        return replace(parameters, dispersion=dispersion)


@dataclass(frozen=True)
class GeneBlockRunner:
    """Runs a function on blocks of a group's genes, under one model."""

    cells: GroupCells
    units: Units
    family_class: type[Family]
    normaliser: Normaliser  # for counts, one that changes nothing
    memory: int  # the bytes that a chunk may take
    workers: Workers
    group: int = 0  # the group's number, which tells its checkpoints from other groups'

    @property
    def genes_per_block(self) -> int:
        """The number of genes in a block, whose arrays should stay in cache."""
        units = self.units
        n_columns = units.terms.n_terms + units.n_batches
        values_per_gene = units.n_units * (units.n_basis_columns**2 + n_columns) + n_columns**2
        if self.family_class.needs_counts:
            values_per_gene = max(values_per_gene, len(units.unit_of_cell) // _CELLS_PER_VALUE)
        n_genes = _VALUES_PER_BLOCK // values_per_gene
        return int(np.clip(n_genes, _MIN_GENES_PER_BLOCK, _MAX_GENES_PER_BLOCK))

    def stream(
        self,
        step: str | None,
        work: Callable[[GeneBlock], Outcome],
        genes: Indices,
        max_genes: int = _MAX_GENES_PER_BLOCK,
        *,
        feeds_later_steps: bool = False,
    ) -> Iterator[Outcome]:
        """Yield ``work(block)``, in order, for blocks of up to ``max_genes`` ascending genes.

        If ``step`` has a name, the outcomes are checkpointed under it, so that a run can resume.
        """
        blocks = [
            genes[part] for part in chunk_slices(len(genes), min(self.genes_per_block, max_genes))
        ]
        make_tasks = partial(self._tasks, work)
        if step is None or not blocks:
            return self.workers.stream(operator.call, make_tasks(blocks))
        blocks_per_chunk = self._chunks(blocks)[0].stop
        heavy_step = HeavyStep(
            f"{step} {self.group}", blocks, make_tasks, blocks_per_chunk, feeds_later_steps
        )
        return self.workers.stream_step(heavy_step)

    def _tasks(
        self, work: Callable[[GeneBlock], Outcome], blocks: list[Indices]
    ) -> Iterator[Task[Outcome]]:
        """Yield a task per block, reading each chunk when its first block is due."""
        for part in self._chunks(blocks):
            chunk = self._read_chunk(np.concatenate(blocks[part]))
            for genes in blocks[part]:
                yield partial(work, chunk.take(chunk.genes.searchsorted(genes)))

    def _chunks(self, blocks: list[Indices]) -> list[slice]:
        """Cut the list of blocks into chunks that fit in memory."""
        block_bytes = np.array([self._data_bytes(genes) for genes in blocks], int)
        mean_bytes = int(block_bytes.mean()) if blocks else 0
        bytes_for_all_threads = _MIN_BLOCKS_PER_THREAD * self.workers.count * mean_bytes
        chunk_bytes = min(self.memory, max(_MAX_CHUNK_BYTES, bytes_for_all_threads))
        return list(weighted_chunk_slices(offsets_from_sizes(block_bytes), chunk_bytes))

    def _data_bytes(self, genes: Indices) -> int:
        """Return the memory that the family's data take for these genes."""
        n_bytes = 8 * len(genes) * self.units.n_units * self.units.n_basis_columns
        if self.family_class.needs_counts:
            n_bytes += _BYTES_PER_COUNT * int(self.cells.n_cells_detecting[genes].astype(int).sum())
        return n_bytes

    def _read_chunk(self, genes: Indices) -> GeneBlock:
        """Read the genes' sums over units, and their counts if the family needs them."""
        units = self.units
        no_covariates = units.cell_covariates[:, :0]
        # The normaliser sums over whatever labels it is given, so its "donors" are units here.
        gene_sums = self.normaliser.sums(
            genes, units.unit_of_cell, no_covariates, units.cell_covariates
        )
        sums = UnitSums(gene_sums.by_donor, gene_sums.cross_by_donor, gene_sums.squares)
        counts = None
        if self.family_class.needs_counts:
            matrix = self.cells.matrix.take_genes(genes).reorder_cells(units.cell_order)
            counts = gather_genes(matrix, self.cells.n_cells_detecting[genes], self.workers)
        return GeneBlock(genes, np.arange(len(genes)), self.family_class(units, sums, counts))
