"""The tests of Nathan et al. (2022): Wald and likelihood-ratio tests from full mixed-model fits."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from eqtlnet.arrays import Floats, Indices
from eqtlnet.models.interaction.likelihood_ratio import FullFits
from eqtlnet.scan.interactions.score_tests import PAIR_STATUSES, PairTests, StateUnits
from eqtlnet.stats.tail import chi2_log_pvalues


@dataclass(frozen=True)
class TermUnits:
    """Converts fits on standardised covariates to the units in which the user gave them.

    Attributes
    ----------
    covariates
        The origin and unit of each column of the design, but the intercept.
    states
        The columns of the design that are states, counting the intercept as column 0.
    offset
        The coefficients of the design's columns that the fits took as an offset.
    """

    covariates: StateUnits
    states: Indices
    offset: Floats

    def convert(self, fits: FullFits) -> FullFits:
        """Return the fits with their effects and covariances in the user's units."""
        state_indices = self.states - 1
        state_units = StateUnits(
            self.covariates.origin[state_indices], self.covariates.unit[state_indices]
        )
        # The terms are the design's, and then the genotype and its products with the states.
        conversion = linalg.block_diag(self.covariates.to_user_units, state_units.to_user_units)
        effects = fits.effects + np.pad(self.offset, (0, 1 + len(state_indices)))
        return replace(
            fits,
            effects=effects @ conversion.T,
            covariance=conversion @ fits.covariance @ conversion.T,
        )


def wald_tests(fits: FullFits) -> dict[str, Floats]:
    """Return the Wald test of every term, as columns of shape (pairs, terms)."""
    se = np.sqrt(np.einsum("gkk->gk", fits.covariance))
    z = fits.effects / se
    return {"beta": fits.effects, "se": se, "stat": z, "log_pvalue": chi2_log_pvalues(z**2, 1)}


def pair_tests(fits: FullFits) -> PairTests:
    """Return each state's Wald test, and the likelihood-ratio tests, of one gene's pairs."""
    n_states = fits.single_state_lrt.shape[1]
    genotype_term = -n_states - 1
    wald = wald_tests(fits)
    state_columns = {name: values.T[-n_states:] for name, values in wald.items()}
    state_columns["df"] = np.array(np.inf)
    state_columns["log_alone_pvalue"] = chi2_log_pvalues(fits.single_state_lrt.T, 1)
    joint_columns = {
        "stat": fits.joint_lrt / n_states,
        "df": np.array(np.inf),
        "log_pvalue": chi2_log_pvalues(fits.joint_lrt, n_states),
        "main_beta": wald["beta"][:, genotype_term],
        "main_se": wald["se"][:, genotype_term],
        "log_main_pvalue": chi2_log_pvalues(fits.main_lrt, 1),
        "log_total_pvalue": chi2_log_pvalues(fits.total_lrt, 1 + n_states),
    }
    status = np.array([PAIR_STATUSES.index(name) for name in fits.status])
    return PairTests(status, state_columns, joint_columns)
