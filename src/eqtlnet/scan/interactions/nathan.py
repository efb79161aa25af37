"""The full fits' Wald and likelihood-ratio tests, in the units of the user's covariates."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from eqtlnet.arrays import Floats, Indices
from eqtlnet.models.interaction.full import FullFits
from eqtlnet.scan.interactions.tests import STATUSES, PairTests, StateUnits
from eqtlnet.stats.tail import chi2_log_pvalues


@dataclass(frozen=True)
class TermUnits:
    """``offset`` holds the coefficients of the design's columns that the fits took as an offset."""

    covariates: StateUnits
    states: Indices
    offset: Floats

    def convert(self, fits: FullFits) -> FullFits:
        own = self.states - 1
        products = StateUnits(self.covariates.origin[own], self.covariates.unit[own])
        matrix = linalg.block_diag(self.covariates.to_users, products.to_users)
        effects = fits.effects + np.pad(self.offset, (0, 1 + len(own)))
        return replace(
            fits, effects=effects @ matrix.T, covariance=matrix @ fits.covariance @ matrix.T
        )


def wald_tests(fits: FullFits) -> dict[str, Floats]:
    """Return columns (pairs, terms)."""
    errors = np.sqrt(np.einsum("gkk->gk", fits.covariance))
    z = fits.effects / errors
    return {"beta": fits.effects, "se": errors, "stat": z, "log_pvalue": chi2_log_pvalues(z**2, 1)}


def pair_tests(fits: FullFits) -> PairTests:
    n_states, terms = fits.alone.shape[1], wald_tests(fits)
    states = {name: values.T[-n_states:] for name, values in terms.items()}
    states |= {"df": np.array(np.inf), "log_alone_pvalue": chi2_log_pvalues(fits.alone.T, 1)}
    joint = {
        "stat": fits.joint / n_states,
        "df": np.array(np.inf),
        "log_pvalue": chi2_log_pvalues(fits.joint, n_states),
        "main_beta": terms["beta"][:, -n_states - 1],
        "main_se": terms["se"][:, -n_states - 1],
        "log_main_pvalue": chi2_log_pvalues(fits.main, 1),
        "log_total_pvalue": chi2_log_pvalues(fits.total, 1 + n_states),
    }
    return PairTests(np.array([STATUSES.index(each) for each in fits.status]), states, joint)
