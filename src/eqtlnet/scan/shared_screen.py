"""One trans screen for the many small sets of genes that missing samples make.

Genes that miss different samples each need a scanner of their own, and preparing every variant for
every such scanner would be slow. Here their scores and covariances are padded with zeros for absent
donors, so that a few products serve all sets. Each set then scans only the variants that it must.

Dosages are centred on all samples. Since M·1 = 0 that changes nothing, except for missing calls. A
set gives those its own mean, which differs by δ from the overall one. That moves x by at most
|δ|·√(their number · max w) in the norm of M, where w are the donors' weights.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask, offsets_from_sizes
from eqtlnet.models.scores.donor_scores import DonorScores
from eqtlnet.scan.scanner import Scanner
from eqtlnet.settings import Settings
from eqtlnet.stats.tail import critical_r2

# None of these changes a result, since whatever is near a limit is left to the set's own scan.
SETS_AT_ONCE = 256
_MAX_GENES_PER_SET = 32
_MARGIN = 1e-6


def can_share_screen(scanner: Scanner) -> bool:
    """Say whether a scanner can join a shared screen: few genes, one covariance and no rotation."""
    covariance = scanner.scores.covariance
    has_few_genes = len(scanner.scores.norm) <= _MAX_GENES_PER_SET
    return has_few_genes and covariance.is_shared and covariance.rotation is None


class _PaddedRows(NamedTuple):
    """All sets' rows (rows, samples), with zeros for absent donors, and each set's first row."""

    rows: Floats
    starts: Indices


def _pad(rows_by_set: list[Floats], scanners: list[Scanner], n_samples: int) -> _PaddedRows:
    """Stack each set's rows (rows, its donors), with every donor in its sample's column."""
    offsets = offsets_from_sizes(np.array([len(rows) for rows in rows_by_set]))
    padded = np.zeros((offsets[-1], n_samples))
    starts = offsets[:-1]
    for start, rows, scanner in zip(starts, rows_by_set, scanners, strict=True):
        padded[start : start + len(rows), scanner.donors] = rows
    return _PaddedRows(padded, starts)


class SharedScreen:
    """Tells each of some small scanners which variants of a block it has to scan."""

    def __init__(self, scanners: list[Scanner], n_samples: int, settings: Settings) -> None:
        self._scanners = scanners
        self._settings = settings
        set_scores: list[DonorScores] = [scanner.scores for scanner in scanners]
        weights = [scores.covariance.weights for scores in set_scores]
        factors = [scores.covariance.factor(0).T for scores in set_scores]
        robust_scores = [scores.robust_score for scores in set_scores]
        presence: list[Floats] = [np.ones((1, len(scanner.donors))) for scanner in scanners]
        # A set's covariance is M = diag(weights) - factorsᵀ factors.
        self._weights = _pad(weights, scanners, n_samples).rows
        self._factors = _pad(factors, scanners, n_samples)
        self._scores = _pad(robust_scores, scanners, n_samples)
        self._presence = _pad(presence, scanners, n_samples).rows
        self._min_r = np.sqrt([[critical_r2(settings.trans_p, scores.df)] for scores in set_scores])

    def variants_to_scan(self, dosages: Array, loci: Indices) -> Iterator[tuple[Indices, int]]:
        """Screen a block of dosages (variants, samples) for every set.

        Yields
        ------
        rows
            The variants that the set has to scan.
        n_ruled_out
            How many other variants count as tested in trans, and surely have no significant pair.
        """
        is_null, is_rare = self._classify(dosages)
        for index, scanner in enumerate(self._scanners):
            is_ruled_out = is_null[index] & ~scanner.is_cis(loci)
            yield np.flatnonzero(~(is_ruled_out | is_rare[index])), int(is_ruled_out.sum())

    def _classify(self, dosages: Array) -> tuple[Mask, Mask]:
        """Mark (sets, variants) those surely tested and not significant, and those surely rare."""
        is_called = dosages >= 0
        overall_mean = dosages.clip(0).sum(axis=1) / is_called.sum(axis=1).clip(1)
        x = ((dosages - overall_mean[:, None]) * is_called).T
        n_donors = self._presence.sum(axis=1)[:, None]
        n_missing = 0 if is_called.all() else self._presence @ (~is_called).T
        delta = self._presence @ x / (n_donors - n_missing).clip(1)
        max_weight = self._weights.max(axis=1)[:, None]
        imputation_bound = np.abs(delta) * np.sqrt(n_missing * max_weight)

        # A lower bound on √(xᵀMx), and an upper bound on |xᵀu| over the set's genes.
        explained = np.add.reduceat((self._factors.rows @ x) ** 2, self._factors.starts)
        min_norm = np.sqrt((self._weights @ x**2 - explained).clip(0)) - imputation_bound
        max_product = np.maximum.reduceat(np.abs(self._scores.rows @ x), self._scores.starts)
        max_product += imputation_bound

        maf_excess = np.minimum(overall_mean + delta, 2 - overall_mean - delta) / 2
        maf_excess -= self._settings.maf
        is_tested = (maf_excess > _MARGIN) & (n_missing <= self._settings.max_missing * n_donors)
        is_tested &= min_norm > np.sqrt(max_weight)  # neither nearly constant nor explained
        is_insignificant = max_product < self._min_r * min_norm * (1 - _MARGIN)
        return is_tested & is_insignificant, maf_excess < -_MARGIN
