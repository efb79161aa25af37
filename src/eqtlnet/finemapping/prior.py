"""The prior on a gene's number of signals, learnt from the study's own genes (empirical Bayes)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.finemapping.sampler import N_SLOTS

# The hyperpriors matter only with few genes, and were chosen by judgement. The proportion of null
# genes is shrunk to a half as if by this many more genes, and never rules out either answer.
_N_PSEUDO_GENES = 20
_NULL_BOUNDS = (0.05, 0.95)
# The values of `further` to average over, under a Beta(2, 3) hyperprior.
_FURTHER_GRID = np.linspace(0.03, 0.75, 25)
_FURTHER_DENSITY = _FURTHER_GRID * (1 - _FURTHER_GRID) ** 2


def max_signals(rank: int) -> int:
    """Return the most variants that a model may have: by judgement, one per four donors."""
    return max(1, rank // 4)


@dataclass(frozen=True)
class SizePrior:
    """A geometric prior on the number of signals k, with its own probability for none.

    P(0) = null, and P(k) = (1 - null) · (1 - further) · further^(k - 1). The names of the fields
    are keys of ``run.json``.

    Attributes
    ----------
    null
        The probability that a gene has no signal.
    further
        The probability of one more signal after any other. The default is its hyperprior's mean.
    """

    null: float
    further: float = 0.4

    @classmethod
    def from_gene_pvalues(cls, gene_pvalues: Floats) -> "SizePrior":
        """Estimate ``null`` as Storey's pi0: twice the proportion of p-values above a half."""
        n_null = 2 * (gene_pvalues > 0.5).sum()
        pi0 = (n_null + _N_PSEUDO_GENES / 2) / (len(gene_pvalues) + _N_PSEUDO_GENES)
        return cls(float(np.clip(pi0, *_NULL_BOUNDS)))

    def updated(self, size_posteriors: list[Floats]) -> "SizePrior":
        """Return the prior with ``further`` at its posterior mean.

        ``size_posteriors`` are some genes' probabilities of 0 to `N_SLOTS` signals under this
        prior. Reweighting them by a ratio of priors gives the likelihood of any other value.
        """
        further = _FURTHER_GRID[:, None]
        n_extra = np.arange(N_SLOTS)
        prior_ratios = (1 - further) / (1 - self.further) * (further / self.further) ** n_extra
        prior_ratios = np.insert(prior_ratios, 0, 1, axis=1)  # P(0) does not change
        likelihoods = prior_ratios @ np.reshape(size_posteriors, (-1, N_SLOTS + 1)).T
        log_posterior = np.log(likelihoods).sum(axis=1) + np.log(_FURTHER_DENSITY)
        mean = np.average(_FURTHER_GRID, weights=np.exp(log_posterior - log_posterior.max()))
        return replace(self, further=round(float(mean), 2))

    @property
    def mean_size(self) -> float:
        """The expected number of signals in a gene."""
        return (1 - self.null) / (1 - self.further)

    @property
    def log_odds_of_none(self) -> float:
        """The ln prior odds of no signal against exactly one."""
        return math.log(self.null / ((1 - self.null) * (1 - self.further)))

    def slot_log_odds(self, rank: int) -> Floats:
        """Return the ln prior odds that a slot is filled, by the number of other filled slots."""
        n_filled = np.arange(N_SLOTS)
        log_odds = np.log(self.further * (n_filled + 1) / (N_SLOTS - n_filled))
        return np.where(n_filled < max_signals(rank), log_odds, -np.inf)
