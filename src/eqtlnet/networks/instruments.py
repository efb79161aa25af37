"""Each regulator's instrument: its lead cis variant, or the fitted sum of its strong signals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.networks.genes import NetworkGenes, centre_dosages, row_products, unit_rows


@dataclass(frozen=True)
class Instruments:
    """The instruments of a group, one per regulator, in genomic order.

    Attributes
    ----------
    genes
        All genes of the group.
    regulator
        Each regulator's index among them.
    dosages
        The instruments' values (regulators, donors), from 0 to 2; negative if missing.
    beta, se
        Each instrument's effect on its regulator.
    z_margin
        By how much the lead's z-score passed the least that would have made it an instrument.
    signal_dosages
        For each instrument that sums several signals, their separate dosages (signals, donors).
    """

    genes: NetworkGenes
    regulator: Indices
    dosages: Floats
    beta: Floats
    se: Floats
    z_margin: Floats
    signal_dosages: dict[int, Array]

    @cached_property
    def index_of_gene(self) -> Indices:
        """For every gene of the group, the index of its instrument, or -1."""
        index = np.full(len(self.genes.tss), -1)
        index[self.regulator] = np.arange(len(self.regulator))
        return index

    @cached_property
    def loci(self) -> Indices:
        """Each instrument's position, which is taken to be its regulator's TSS."""
        return self.genes.tss[self.regulator]

    @cached_property
    def unit_dosages(self) -> Floats:
        """Centred, unit-length dosages, whose products are LD."""
        return unit_rows(centre_dosages(self.dosages))

    @cached_property
    def whitened(self) -> Floats:
        """Unit-length dosages in the basis of the genes' residuals."""
        return unit_rows(self.genes.whiten(self.unit_dosages))

    @cached_property
    def cis_r(self) -> Floats:
        """Each instrument's correlation with its regulator."""
        return self.beta / np.sqrt(self.beta**2 + self.genes.df[self.regulator] * self.se**2)

    @cached_property
    def background_r2(self) -> Floats:
        """The variance of each regulator's residual correlation with a gene that is no target."""
        mean_r2 = self.genes.mean_r2(self.genes.residuals[self.regulator])
        return np.maximum(mean_r2, 1 / self.genes.df[self.regulator])

    @cached_property
    def inflation(self) -> Floats:
        """Each instrument's genomic inflation: its mean z² with all genes."""
        return self.genes.mean_r2(self.whitened) * (self.genes.df[self.regulator] + 1)

    def residual_correlation(self, instrument: Indices, target: Indices, trans_r: Floats) -> Floats:
        """Return each pair's partial correlation of regulator and target, given the instrument.

        ``trans_r`` is the instrument's correlation with the target.
        """
        residuals = self.genes.residuals
        cis_r = self.cis_r[instrument]
        coexpression = row_products(residuals, self.regulator[instrument], residuals, target)
        partial_r = (coexpression - cis_r * trans_r) / np.sqrt((1 - cis_r**2) * (1 - trans_r**2))
        return partial_r.clip(-0.999999, 0.999999)
