"""Whether a target's signal is its regulator's own, or comes from another variant of the locus."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import (
    Array,
    Floats,
    Indices,
    Mask,
    offsets_of,
    positions_by_label,
    slices_by_weight,
)
from eqtlnet.compiled import kernel
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.genes import products, unit_rows
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.linked import Credit, largest, log_fits
from eqtlnet.scan.pairs import EXPLAINED_SHARE, Associations
from eqtlnet.scan.variants import TESTED, VariantFilter
from eqtlnet.scan.windows import VariantIndex

# Prior odds of 1 to 10 against an unknown regulator, and then posterior odds of 20 for it.
_UNKNOWN_LOG_ODDS = np.log(200)
_FEWEST_TO_COMBINE, _CLEARLY_OWN = 3, 2
_LEAST_REACH = 250_000  # LD can be longer than a narrow window
_DOSAGES_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Colocaliser:
    """``read`` gives the dosages of ascending variants, in which ``donors`` are the group's."""

    instruments: Instruments
    index: VariantIndex
    read: Callable[[Indices], Array]
    donors: Indices
    keep: VariantFilter
    workers: Workers

    def of_pairs(self, pairs: Associations) -> tuple[Floats, Floats, Indices]:
        """Return ln likelihoods under the regulator's variant and under any; and the best."""
        return self._fits(pairs.variant, self.instruments.genes.white, pairs.gene)

    def unexplained(
        self,
        pairs: Associations,
        group: Indices,
        credit: Credit,
        fits: tuple[Floats, Floats, Indices],
    ) -> tuple[Mask, Indices]:
        """Mark the signals that fit no candidate, and return the variants that fit them better."""
        (own, free, variant), best, genes = fits, credit.best, self.instruments.genes
        own_best = largest(group, own)
        lost = largest(group, free) - own_best > _UNKNOWN_LOG_ODDS
        variants = variant[best[lost]].tolist()
        # One weak target cannot tell, but the sum of a regulator's targets can.
        credited = positions_by_label(pairs.variant[best]).values()
        several = [signals for signals in credited if len(signals) >= _FEWEST_TO_COMBINE]
        if not several:
            return lost, np.array(variants, int)
        sums = [pairs.columns["r"][best[s]] @ genes.white[pairs.gene[best[s]]] for s in several]
        of_signal = np.full(len(best), -1)
        for number, signals in enumerate(several):
            of_signal[signals] = number
        rivals = of_signal[group] >= 0
        number, row = np.unique([of_signal[group][rivals], pairs.variant[rivals]], axis=1)
        shared, anywhere, places = self._fits(row, unit_rows(np.array(sums)), number)
        theirs = np.flatnonzero(row == pairs.variant[best[[s[0] for s in several]]][number])
        for k in np.flatnonzero(anywhere[theirs] - largest(number, shared) > _UNKNOWN_LOG_ODDS):
            signals, place = several[k], places[theirs[[k]]]
            targets = pairs.gene[best[signals]]
            there = log_fits(genes.white[targets] @ self._white(place)[0][0], genes.df[targets])
            lost[signals[own_best[signals] - there < _CLEARLY_OWN]] = True
            variants.append(place[0])
        return lost, np.array(variants, int)

    def _fits(
        self, row: Indices, phenotypes: Floats, which: Indices
    ) -> tuple[Floats, Floats, Indices]:
        """Fit ``phenotypes[which]`` at the instruments' loci. Neighbours share their variants."""
        instruments, genes = self.instruments, self.instruments.genes
        order, reach = np.argsort(row, kind="stable"), max(genes.window, _LEAST_REACH)
        rows, counts = np.unique(row, return_counts=True)
        starts, gene = offsets_of(counts), instruments.gene[rows]
        first, last = self.index.spans(
            genes.tss[gene] - reach, genes.windows.last_tss[gene] + reach
        )
        new = np.maximum(first, np.append(0, last[:-1]))
        found = np.zeros((3, len(row)))

        def fill(part: slice) -> None:
            ends = zip([first[part.start], *new[part][1:]], last[part], strict=True)
            places = np.concatenate([np.arange(a, b) for a, b in ends])
            x, kept = self._white(self.index.order[places])
            places, own = places[kept], order[starts[part.start] : starts[part.stop]]
            spans = places.searchsorted([first[part], last[part]])
            runs = starts[part.start : part.stop + 1] - starts[part.start]
            y = genes.white[gene[part]].astype(x.dtype), phenotypes[which[own]].astype(x.dtype)
            found[:, own] = _fit_loci(x, spans, *y, runs, genes.df[gene[part]])
            found[2, own] = self.index.order[places[found[2, own].astype(int)]]

        at_once = max(_DOSAGES_AT_ONCE // len(self.donors), 2 * int((last - first).max(initial=1)))
        self.workers.run(fill, slices_by_weight(offsets_of(last - new), at_once))
        sums = np.flatnonzero(np.isin(row, list(instruments.parts)))
        r = products(instruments.white, row[sums], phenotypes, which[sums])
        found[0, sums] = np.maximum(
            found[0, sums], log_fits(r, genes.df[instruments.gene[row[sums]]])
        )
        return found[0], found[1], found[2].astype(int)

    def _white(self, variants: Indices) -> tuple[Floats, Mask]:
        """Return unit rows for the variants that can be tested, and which those are."""
        numbers, place = np.unique(variants, return_inverse=True)
        x, _, verdicts = self.keep.apply(self.read(numbers)[place], self.donors)
        x = self.instruments.genes.whiten(x).astype(np.float32)
        squares = np.vecdot(x, x)
        x /= np.sqrt(np.where(squares > EXPLAINED_SHARE * squares.max(), squares, np.inf))[:, None]
        return x, verdicts == TESTED


@kernel
def _fit_loci(
    x: Floats, spans: Indices, regulators: Floats, phenotypes: Floats, runs: Indices, df: Indices
) -> Floats:
    """Locus k has the rows ``spans[:, k]`` of x, and the phenotypes from ``runs[k]``."""
    found = np.empty((3, len(phenotypes)))
    for k in range(len(regulators)):
        own = x[spans[0, k] : spans[1, k]]
        cis = _log_fits(own @ regulators[k], df[k])
        shares, r = np.exp(cis - cis.max()), phenotypes[runs[k] : runs[k + 1]] @ own.T
        for j in range(runs[k], runs[k + 1]):
            fits = _log_fits(r[j - runs[k]], df[k])
            best = np.argmax(fits)
            relative = np.exp(fits - fits[best])
            found[0, j] = fits[best] + np.log(max(shares @ relative / shares.sum(), 1e-300))
            found[1, j], found[2, j] = fits[best] + np.log(relative.mean()), spans[0, k] + best
    return found


_log_fits = kernel(log_fits)
