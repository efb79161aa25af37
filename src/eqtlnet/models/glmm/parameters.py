"""The unknowns of the mixed model, for a block of genes."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.models.glmm.units import Terms, Units


@dataclass(frozen=True)
class GlmmParameters:
    """A value for each of the model's parameters and random effects, in each gene."""

    effects: Floats  # (genes, terms + batches): the fixed effects, then the batches' intercepts
    donor_effects: Floats  # (genes, donors): the donors' random intercepts
    variances: Floats  # (genes, 2): of the donors' intercepts, and of the batches'
    dispersion: Floats  # (genes,): the family's parameter φ

    @property
    def donor_variance(self) -> Floats:
        """The donors' variance, as a column (genes, 1)."""
        return self.variances[:, :1]

    @property
    def batch_variance(self) -> Floats:
        """The batches' variance, as a column (genes, 1)."""
        return self.variances[:, 1:]

    def theta(self, units: Units, terms: Terms) -> Floats:
        """Return each unit's level and slopes, as (genes, units, 1 + x)."""
        fixed_effects = self.effects[:, : terms.n_terms]
        batch_effects = self.effects[:, terms.n_terms :]
        term_to_basis = np.eye(units.n_basis_columns)[terms.basis_columns]
        theta = terms.multipliers @ (fixed_effects[..., None] * term_to_basis)
        theta[..., 0] += (
            units.repeat_by_unit(self.donor_effects) + batch_effects @ units.batch_indicators.T
        )
        return theta

    def penalty(self, variances: Floats, terms: Terms) -> Floats:
        """Return the random effects' part of each gene's deviance, Σ effect² / variance."""
        batch_effects = self.effects[:, terms.n_terms :]
        donor_squares = np.vecdot(self.donor_effects, self.donor_effects)
        batch_squares = np.vecdot(batch_effects, batch_effects)
        return donor_squares / variances[:, 0] + batch_squares / variances[:, 1]

    def halfway_back_to(self, earlier: "GlmmParameters") -> "GlmmParameters":
        """Return the mean of these values and earlier ones, but keep these variances."""
        return GlmmParameters(
            effects=(earlier.effects + self.effects) / 2,
            donor_effects=(earlier.donor_effects + self.donor_effects) / 2,
            variances=self.variances,
            dispersion=(earlier.dispersion + self.dispersion) / 2,
        )
