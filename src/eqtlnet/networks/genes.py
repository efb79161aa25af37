"""A group's genes as every network method needs them: on common donors, and in their places."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask, slices
from eqtlnet.models.scores import ScoreSet
from eqtlnet.scan.pairs import pair_products
from eqtlnet.scan.variants import ANY_VARIANT, TESTED
from eqtlnet.scan.windows import CisWindows, chromosome_of

LINKAGE_CHI2 = 6.63  # p = 0.01
_HARMLESS_R2 = 0.1


def unit_rows(values: Floats) -> Floats:
    return values / np.sqrt(np.vecdot(values, values)).clip(1e-30)[:, None]


def centred(dosages: Array) -> Floats:
    """A missing call gets the mean, and a variant that does not vary zeros."""
    x, _, verdicts = ANY_VARIANT.apply(dosages, np.arange(dosages.shape[1]))
    if len(x) == len(dosages):
        return x
    result = np.zeros(dosages.shape)
    result[verdicts == TESTED] = x
    return result


def products(first: Floats, rows: Indices, second: Floats, others: Indices) -> Floats:
    return pair_products(first, rows.astype(np.int32), second, others.astype(np.int32))


@dataclass(frozen=True)
class Genes:
    """``leads`` are the dosages of each gene's lead cis variant; negative if it has none."""

    sets: list[ScoreSet]
    windows: CisWindows
    leads: Array

    @property
    def tss(self) -> Indices:
        return self.windows.tss

    @property
    def window(self) -> int:
        return self.windows.window

    @cached_property
    def _neighbourhoods(self) -> CisWindows:
        """Where a gene's TSS must lie for its window to overlap each gene's."""
        return CisWindows(self.tss, self.windows.last_tss, 2 * self.window)

    @cached_property
    def df(self) -> Indices:
        df = np.zeros(len(self.tss), int)
        for each in self.sets:
            df[each.genes] = each.scores.df
        return df

    @cached_property
    def white(self) -> Floats:
        """Unit-length residuals (genes, donors), with 0 for a missing donor."""
        return self._laid_out(robust=False)

    @cached_property
    def robust(self) -> Floats:
        """The same from ranks."""
        return self._laid_out(robust=True)

    @cached_property
    def sizes(self) -> Floats:
        """What takes ``white`` to the scale of expression, beside dosages from `whiten`."""
        sizes, (reference, row) = np.zeros(len(self.tss)), self._reference
        per_donor = reference.scores.covariance.mean_variance[row] / len(reference.donors)
        for each in self.sets:
            own = each.scores.covariance.mean_variance[each.scores.row] / len(each.donors)
            share = len(each.donors) / len(reference.donors)
            sizes[each.genes] = np.sqrt(each.scores.norm * per_donor / own) / share
        return sizes

    def whiten(self, x: Floats) -> Floats:
        """Take centred dosages to the residuals' basis, by a typical gene's weights."""
        donors = self._reference[0].donors
        if len(donors) == x.shape[1]:
            return self._whitener(x.copy())
        white = np.zeros(x.shape)
        white[:, donors] = self._whitener(x.take(donors, axis=1))
        return white

    def mean_squares(self, vectors: Floats) -> Floats:
        """Return each unit vector's mean r² with the genes, which hidden factors raise."""
        return np.vecdot(vectors.astype(np.float32) @ self._spread, vectors)

    def n_distant(self, loci: Indices) -> Indices:
        return len(self.tss) - self._neighbourhoods.counts(loci)

    def are_near(
        self,
        loci: Indices,
        directions: Floats,
        pairs: tuple[Indices, Indices],
        adjusted: Mask | None = None,
    ) -> Mask:
        """Mark the pairs of a variant and a gene whose own cis variants it could be tagging.

        In the genes that are ``adjusted`` for their instruments, weak LD does no harm.
        """
        variant, gene = pairs
        near = self._neighbourhoods.contain(loci[variant], gene)
        beside = np.flatnonzero(chromosome_of(loci[variant]) == chromosome_of(self.tss[gene]))
        r = products(directions, variant[beside], self.lead_directions, gene[beside])
        allowed = 0 if adjusted is None else _HARMLESS_R2 * adjusted[gene[beside]]
        near[beside] |= r**2 > np.maximum(LINKAGE_CHI2 / directions.shape[1], allowed)
        return near

    @cached_property
    def _whitener(self) -> Callable[[Floats], Floats]:
        reference, row = self._reference
        return reference.scores.covariance.whitener(row)

    @cached_property
    def lead_directions(self) -> Floats:
        return unit_rows(centred(self.leads))

    @cached_property
    def _spread(self) -> Floats:
        return (self.white.T @ self.white / len(self.white)).astype(np.float32)

    @cached_property
    def _reference(self) -> tuple[ScoreSet, int]:
        largest = max(self.sets, key=lambda each: (len(each.donors), len(each.genes)))
        rows, weights = largest.scores.row, largest.scores.covariance.weights
        unevenness = (weights.std(axis=1) / weights.mean(axis=1))[rows]
        return largest, int(rows[np.argsort(unevenness, kind="stable")[len(rows) // 2]])

    def _laid_out(self, robust: bool) -> Floats:
        found = np.zeros(self.leads.shape)
        for each in self.sets:
            for part in slices(len(each.genes), 512):
                own = each.scores.residuals(np.arange(part.start, part.stop), robust=robust)
                found[np.ix_(each.genes[part], each.donors)] = own
        return found
