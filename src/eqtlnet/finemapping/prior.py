"""How many signals a gene is expected to have, learnt from the study's own genes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.finemapping.sampler import N_SLOTS

_CANDIDATES = np.linspace(0.03, 0.75, 25)


@dataclass(frozen=True)
class SizePrior:
    """The chances that a gene has no signal, and that it has one more after any other."""

    null: float
    further: float = 0.4

    @classmethod
    def of(cls, gene_pvalues: Floats) -> "SizePrior":
        """Twice the share of p-values over a half, drawn to a half by 20 imagined genes."""
        share = (2 * (gene_pvalues > 0.5).sum() + 10) / (len(gene_pvalues) + 20)
        return cls(float(np.clip(share, 0.05, 0.95)))

    def updated(self, sizes: list[Floats]) -> "SizePrior":
        """Take the mean of ``further``, from Beta(2, 3) and genes' posteriors under this prior."""
        further, extra = _CANDIDATES[:, None], np.arange(N_SLOTS)
        ratios = (1 - further) / (1 - self.further) * (further / self.further) ** extra
        likelihoods = np.insert(ratios, 0, 1, axis=1) @ np.reshape(sizes, (-1, N_SLOTS + 1)).T
        logs = np.log(likelihoods).sum(axis=1) + np.log(_CANDIDATES * (1 - _CANDIDATES) ** 2)
        return replace(
            self,
            further=round(float(np.average(_CANDIDATES, weights=np.exp(logs - logs.max()))), 2),
        )

    @property
    def mean_size(self) -> float:
        return (1 - self.null) / (1 - self.further)

    @property
    def log_odds_of_none(self) -> float:
        """Against exactly one."""
        return math.log(self.null / ((1 - self.null) * (1 - self.further)))

    def slot_log_odds(self, rank: int) -> Floats:
        """Return those of a slot being filled, by the number of others that are."""
        others = np.arange(N_SLOTS)
        log_odds = np.log(self.further * (others + 1) / (N_SLOTS - others))
        return np.where(others < max(1, rank // 4), log_odds, -np.inf)
