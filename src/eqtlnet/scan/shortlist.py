"""Spares the many small sets of genes that missing samples make from each preparing every variant.

Scores and covariances are padded with zeros for absent donors, so a few products serve all sets.
Dosages are centred on everyone. That changes nothing, since M·1 = 0, but for missing calls: a set
gives them its own mean, which moves x by at most |δ|·√(their number · max w) in the norm of M.
"""

from collections.abc import Iterator

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, offsets_of
from eqtlnet.scan.scanner import Scanner
from eqtlnet.settings import Settings
from eqtlnet.stats.tail import critical_r2

SETS_AT_ONCE = 256
_MOST_GENES, _MARGIN = 32, 1e-6


def is_small(scanner: Scanner) -> bool:
    scores, covariance = scanner.scores, scanner.scores.covariance
    return len(scores.norm) <= _MOST_GENES and covariance.is_shared and covariance.rotation is None


class Shortlist:
    def __init__(self, scanners: list[Scanner], n_samples: int, settings: Settings) -> None:
        def padded(rows: list[Floats]) -> tuple[Floats, Indices]:
            starts = offsets_of(np.array([len(each) for each in rows]))
            table = np.zeros((starts[-1], n_samples))
            for start, own, scanner in zip(starts, rows, scanners, strict=False):
                table[start : start + len(own), scanner.donors] = own
            return table, starts[:-1]

        scores, self._scanners, self._settings = [k.scores for k in scanners], scanners, settings
        self._weights = padded([each.covariance.weights for each in scores])[0]
        self._factors = padded([each.covariance.factor(0).T for each in scores])
        self._scores = padded([each.robust_score for each in scores])
        self._present = padded([np.ones((1, len(each.donors))) for each in scanners])[0]
        self._least_r = np.sqrt([[critical_r2(settings.trans_p, each.df)] for each in scores])

    def of(self, dosages: Array, loci: Indices) -> Iterator[tuple[Indices, int]]:
        """Yield each set's rows to scan, and how many other variants it tests with no hit."""
        is_called, settings = dosages >= 0, self._settings
        mean = dosages.clip(0).sum(axis=1) / is_called.sum(axis=1).clip(1)
        x, sizes = ((dosages - mean[:, None]) * is_called).T, self._present.sum(axis=1)[:, None]
        missing = 0 if is_called.all() else self._present @ (~is_called).T
        shift, heaviest = self._present @ x / (sizes - missing).clip(1), self._weights.max(axis=1)
        doubt = np.abs(shift) * np.sqrt(missing * heaviest[:, None])
        explained = np.add.reduceat((self._factors[0] @ x) ** 2, self._factors[1])
        length = np.sqrt((self._weights @ x**2 - explained).clip(0)) - doubt
        product = np.maximum.reduceat(np.abs(self._scores[0] @ x), self._scores[1]) + doubt
        over_maf = np.minimum(mean + shift, 2 - mean - shift) / 2 - settings.maf
        # Whatever is near any limit is left to the set's own scan.
        quiet = (over_maf > _MARGIN) & (missing <= settings.max_missing * sizes)
        quiet &= length > np.sqrt(heaviest[:, None])
        quiet &= product < self._least_r * length * (1 - _MARGIN)
        for scanner, own, is_rare in zip(self._scanners, quiet, over_maf < -_MARGIN, strict=True):
            own &= ~scanner.are_cis(loci)
            yield np.flatnonzero(~(own | is_rare)), int(own.sum())
