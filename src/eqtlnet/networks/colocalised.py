"""Whether a target's signal is its regulator's own, or comes from another variant of the locus."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, positions_by_label
from eqtlnet.execute.workers import Workers
from eqtlnet.finemapping.locus import Locus
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.linked import Credit, largest, log_fits
from eqtlnet.scan.pairs import Associations

# Prior odds of 1 to 10 against an unknown regulator, and then posterior odds of 20 for it.
_UNKNOWN_LOG_ODDS = np.log(200)
_FEWEST_TO_COMBINE, _CLEARLY_OWN = 3, 2


@dataclass(frozen=True)
class Colocaliser:
    """``open_locus`` gives an instrument's locus, and the donors that it is on."""

    instruments: Instruments
    open_locus: Callable[[int], tuple[Locus, Indices]]
    workers: Workers

    def of_pairs(self, pairs: Associations) -> tuple[Floats, Floats, Indices]:
        """Return ln likelihoods under the regulator's variant and under any; and the best."""
        found, white = np.zeros((3, len(pairs))), self.instruments.genes.white

        def fill(item: tuple[int, Indices]) -> None:
            found[:, item[1]] = self._fits(item[0], white[pairs.gene[item[1]]])[:3]

        self.workers.run(fill, positions_by_label(pairs.variant).items())
        return found[0], found[1], found[2].astype(int)

    def unexplained(
        self,
        pairs: Associations,
        group: Indices,
        credit: Credit,
        fits: tuple[Floats, Floats, Indices],
    ) -> tuple[Mask, Indices]:
        """Mark the signals that fit no candidate, and return the variants that fit them better."""
        (own, free, variant), best = fits, credit.best
        own_best = largest(group, own)
        lost = largest(group, free) - own_best > _UNKNOWN_LOG_ODDS
        variants = variant[best[lost]].tolist()

        # One weak target cannot tell, but the sum of a regulator's targets can.
        def test(item: tuple[int, Indices]) -> tuple[Indices, int] | None:
            row, signals = item
            targets = self.instruments.genes.white[pairs.gene[best[signals]]]
            summed = pairs.columns["r"][best[signals]] @ targets
            vectors = np.vstack([summed / np.linalg.norm(summed), targets])
            shared, anywhere, places, at_first = self._fits(row, vectors)
            for other in (row, *np.unique(pairs.variant[np.isin(group, signals)])):
                fit = shared if other == row else self._fits(int(other), vectors[:1])[0]
                if anywhere[0] - fit[0] <= _UNKNOWN_LOG_ODDS:
                    return None
            return signals[own_best[signals] - at_first[1:] < _CLEARLY_OWN], int(places[0])

        credited = positions_by_label(pairs.variant[best]).items()
        several = [item for item in credited if len(item[1]) >= _FEWEST_TO_COMBINE]
        for signals, place in filter(None, self.workers.run(test, several)):
            lost[signals] = True
            variants.append(place)
        return lost, np.array(variants, int)

    def _fits(self, row: int, phenotypes: Floats) -> tuple[Floats, Floats, Indices, Floats]:
        """Last comes each phenotype's likelihood under the first one's best variant."""
        locus, donors = self.open_locus(row)
        r = locus.x @ phenotypes[:, donors].T.astype(np.float32)
        fits, cis = log_fits(r.astype(float), locus.rank - 1), log_fits(locus.r, locus.rank - 1)
        top, best, shares = fits.max(axis=0), fits.argmax(axis=0), np.exp(cis - cis.max())
        relative = np.exp(fits - top)
        own = top + np.log((shares / shares.sum() @ relative).clip(1e-300))
        if row in self.instruments.parts:
            own = np.maximum(
                own, log_fits(phenotypes @ self.instruments.white[row], locus.rank - 1)
            )
        return own, top + np.log(relative.mean(axis=0)), locus.variants[best], fits[best[0]]
