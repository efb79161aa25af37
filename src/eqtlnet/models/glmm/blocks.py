"""Hands genes to the solver: a chunk's sums come from one pass, and its blocks go to threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from eqtlnet.arrays import Indices, offsets_of, slices, slices_by_weight
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.normalise import Cells, Normaliser
from eqtlnet.expression.totals import gather_genes
from eqtlnet.models.glmm.families import Family, NegativeBinomial, Normal, Poisson, UnitSums
from eqtlnet.models.glmm.newton import Point
from eqtlnet.models.glmm.solver import Fit, Solver
from eqtlnet.models.glmm.units import Terms, Units

Outcome = TypeVar("Outcome")

# In standard errors. A score test corrects for what a null fit leaves, to first order.
NULL_TOLERANCE = 0.1
_VALUES_PER_BLOCK = 1 << 19
_LARGEST_CHUNK = 1 << 28  # bytes, unless that would leave threads idle


@dataclass(frozen=True)
class GeneBlock:
    """Genes that are fitted together. ``rows`` are theirs in the family, and may repeat."""

    genes: Indices
    rows: Indices
    family: Family

    @property
    def units(self) -> Units:
        return self.family.units

    def take(self, places: Indices) -> "GeneBlock":
        return replace(self, genes=self.genes[places], rows=self.rows[places])

    def fit(
        self,
        terms: Terms | None = None,
        tolerance: float = NULL_TOLERANCE,
        start: Point | None = None,
    ) -> Fit:
        """Fit these terms, by default the design's own."""
        family, terms = self.family, terms or self.units.terms
        # On samples, a Poisson's donor effect is its only overdispersion. Others have their own.
        has_donor_effect = self.units.has_donor_effect or isinstance(family, Poisson)
        solver = Solver(family, terms, tolerance, has_donor_effect)
        if start is None and isinstance(family, NegativeBinomial):
            start = self._from_poisson(terms, has_donor_effect)
        return solver.fit(self.rows, start or solver.start(self.rows))

    def _from_poisson(self, terms: Terms, has_donor_effect: bool) -> Point:
        """Start where cheaper passes lead."""
        solver = Solver(Poisson(self.units, self.family.sums), terms, 1, has_donor_effect)
        point = solver.fit(self.rows, solver.start(self.rows)).point
        sums = self.family.sums
        pairs = sums.squares[self.rows] - sums.totals[self.rows].sum(axis=1)
        with np.errstate(all="ignore"):
            squares = self.units.exponential_sums(point.theta(self.units, terms), 2).sum(axis=1)
            return replace(point, dispersion=(pairs / squares - 1).clip(0.01, 10))


@dataclass(frozen=True)
class GeneBlocks:
    """A group's expression under one model. For counts, the ``normaliser`` changes nothing."""

    cells: Cells
    units: Units
    model: str
    normaliser: Normaliser
    memory: int
    workers: Workers
    group: int = 0

    @property
    def size(self) -> int:
        """The genes in a block, whose arrays should stay in cache."""
        units = self.units
        columns = len(units.terms.basis) + units.batches.shape[1]
        per_gene = len(units.donor) * (units.basis.shape[1] ** 2 + columns) + columns**2
        per_gene = max(per_gene, len(units.of_cell) // 12 * (self.model == "nb"))
        return int(np.clip(_VALUES_PER_BLOCK // per_gene, 16, 256))

    def stream(
        self,
        step: str | None,
        work: Callable[[GeneBlock], Outcome],
        genes: Indices,
        most: int = 256,
    ) -> Iterator[Outcome]:
        """Yield the outcomes for blocks of up to ``most`` of these ascending genes.

        With the name of a ``step``, they are its resumable parts.
        """
        blocks = [genes[part] for part in slices(len(genes), min(self.size, most))]
        if step is None or not blocks:
            return self._run(work, blocks)
        step, least = f"{step} {self.group}", self._chunks(blocks)[0].stop
        work = self.workers.keeping(step, work, lambda block: block.genes)
        return self.workers.resumable(step, partial(self._run, work), blocks, least)

    def _run(
        self, work: Callable[[GeneBlock], Outcome], blocks: list[Indices]
    ) -> Iterator[Outcome]:
        def on_block(block: Indices, chunk: GeneBlock) -> Outcome:
            return work(chunk.take(chunk.genes.searchsorted(block)))

        for run in self._chunks(blocks):
            own = np.concatenate(blocks[run])
            chunk = GeneBlock(own, np.arange(len(own)), self._family(own))
            yield from self.workers.stream(partial(on_block, chunk=chunk), blocks[run])

    def _chunks(self, blocks: list[Indices]) -> list[slice]:
        nbytes = np.array([self._nbytes(block).sum() for block in blocks], int)
        enough = max(_LARGEST_CHUNK, 3 * self.workers.count * int(nbytes.mean() if blocks else 0))
        return list(slices_by_weight(offsets_of(nbytes), min(self.memory, enough)))

    def _nbytes(self, genes: Indices) -> Indices:
        sums = 8 * len(self.units.donor) * self.units.basis.shape[1]
        return sums + 40 * (self.model == "nb") * self.cells.cells_detecting[genes].astype(int)

    def _family(self, genes: Indices) -> Family:
        units = self.units
        found = self.normaliser.sums(genes, units.of_cell, units.loads[:, :0], units.loads)
        sums = UnitSums(found.by_donor, found.loaded, found.squares)
        if self.model != "nb":
            return (Normal if self.model == "linear" else Poisson)(units, sums)
        matrix = self.cells.matrix.take_genes(genes).in_order(units.order)
        counts = gather_genes(matrix, self.cells.cells_detecting[genes], self.workers)
        return NegativeBinomial(units, sums, counts)
