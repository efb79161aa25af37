"""What is gathered per gene while its cis pairs go by."""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.cauchy import cauchy_term


class GeneTotals:
    """Per gene: the variants tested, their Cauchy terms, the best robust r², and the lead.

    The lead has the largest r² on the scale of expression. Variants that tie, to float32's
    precision, are ranked by distance to the TSS and then by position, never by their order.
    """

    def __init__(self, n_genes: int) -> None:
        self.n_variants = np.zeros(n_genes, np.int64)
        self.cauchy = np.zeros(n_genes)
        self.robust_r2 = np.zeros(n_genes)
        self.lead = np.full(n_genes, -1)
        self._lead_r2 = np.full(n_genes, -1, np.float32)
        self._lead_offset = np.zeros(n_genes, np.int64)

    def add(self, pairs: Associations, numbers: Indices, loci: Indices, tss: Indices) -> None:
        """Count pairs, given the number and locus of each variant that they refer to."""
        values = pairs.columns["pvalue"], pairs.columns["robust_r2"], pairs.columns["r2"]
        totals = self.n_variants, self.cauchy, self.robust_r2
        _add(pairs.variant, pairs.gene, values, (numbers, loci, tss), totals, self._leads)

    def merge(self, other: "GeneTotals") -> None:
        self.n_variants += other.n_variants
        self.cauchy += other.cauchy
        np.maximum(self.robust_r2, other.robust_r2, out=self.robust_r2)
        _merge_leads(self._leads, other._leads)

    @property
    def _leads(self) -> tuple[Indices, Floats, Indices]:
        return self.lead, self._lead_r2, self._lead_offset


@inlined
def _offer(
    leads: tuple[Indices, Floats, Indices], gene: int, number: int, r2: np.float32, offset: int
) -> None:
    held_r2, held_offset = leads[1][gene], leads[2][gene]
    nearer = abs(offset) < abs(held_offset) or (offset == -held_offset and offset < 0)
    if r2 > held_r2 or (r2 == held_r2 and nearer):
        leads[0][gene], leads[1][gene], leads[2][gene] = number, r2, offset


@kernel
def _add(
    variants: Indices,
    genes: Indices,
    values: tuple[Floats, Floats, Floats],
    places: tuple[Indices, Indices, Indices],
    totals: tuple[Indices, Floats, Floats],
    leads: tuple[Indices, Floats, Indices],
) -> None:
    pvalue, robust_r2, r2 = values
    numbers, loci, tss = places
    count, cauchy, best = totals
    lead_r2 = leads[1]
    for i in range(len(variants)):
        variant, gene = variants[i], genes[i]
        count[gene] += 1
        cauchy[gene] += cauchy_term(pvalue[i])
        best[gene] = max(best[gene], robust_r2[i])
        if np.float32(r2[i]) >= lead_r2[gene]:
            _offer(leads, gene, numbers[variant], np.float32(r2[i]), loci[variant] - tss[gene])


@kernel
def _merge_leads(
    leads: tuple[Indices, Floats, Indices], others: tuple[Indices, Floats, Indices]
) -> None:
    for gene in range(len(leads[0])):
        _offer(leads, gene, others[0][gene], others[1][gene], others[2][gene])
