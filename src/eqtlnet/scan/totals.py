"""Accumulates what each gene's row of results needs, while its cis pairs are tested."""

from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.cauchy import cauchy_term


class _PairColumns(NamedTuple):
    """The columns of `Associations` that the totals need, in a form that a kernel can take."""

    variant: Indices
    gene: Indices
    pvalue: Floats
    robust_r2: Floats
    r2: Floats


class _GeneSums(NamedTuple):
    """The arrays of `GeneTotals` from which gene-level p-values are computed."""

    n_variants: Indices
    cauchy_sum: Floats
    max_robust_r2: Floats


class _Leads(NamedTuple):
    """Each gene's lead variant so far, its r² in float32, and its position less the TSS."""

    variant: Indices
    r2: Floats
    tss_offset: Indices


class GeneTotals:
    """Each gene's running totals over its cis pairs.

    Attributes
    ----------
    n_variants
        The number of variants tested.
    cauchy_sum
        The sum of their p-values' Cauchy terms.
    max_robust_r2
        The largest r² of the robust score.
    lead
        The variant with the largest r² on the scale of expression, or -1. Variants that tie, to
        float32's precision, are ranked by distance to the TSS and then by position, never by the
        order in which they were tested.
    """

    def __init__(self, n_genes: int) -> None:
        self.n_variants = np.zeros(n_genes, np.int64)
        self.cauchy_sum = np.zeros(n_genes)
        self.max_robust_r2 = np.zeros(n_genes)
        self.lead = np.full(n_genes, -1)
        self._lead_r2 = np.full(n_genes, -1, np.float32)
        self._lead_tss_offset = np.zeros(n_genes, np.int64)

    def add(
        self, pairs: Associations, variant_indices: Indices, loci: Indices, tss: Indices
    ) -> None:
        """Add a block's pairs, given the genome-wide index and locus of the block's variants."""
        columns = _PairColumns(
            variant=pairs.variant,
            gene=pairs.gene,
            pvalue=pairs.columns["pvalue"],
            robust_r2=pairs.columns["robust_r2"],
            r2=pairs.columns["r2"],
        )
        sums = _GeneSums(self.n_variants, self.cauchy_sum, self.max_robust_r2)
        _add_pairs(columns, variant_indices, loci, tss, sums, self._leads)

    def merge(self, other: "GeneTotals") -> None:
        """Add the same genes' totals over other variants."""
        self.n_variants += other.n_variants
        self.cauchy_sum += other.cauchy_sum
        np.maximum(self.max_robust_r2, other.max_robust_r2, out=self.max_robust_r2)
        _merge_leads(self._leads, other._leads)

    @property
    def _leads(self) -> _Leads:
        return _Leads(self.lead, self._lead_r2, self._lead_tss_offset)


@inlined
def _update_lead(leads: _Leads, gene: int, variant: int, r2: np.float32, tss_offset: int) -> None:
    """Make a variant the gene's lead, if it outranks the present one."""
    lead_r2 = leads.r2[gene]
    lead_offset = leads.tss_offset[gene]
    is_nearer = abs(tss_offset) < abs(lead_offset)
    is_as_near_and_earlier = tss_offset == -lead_offset and tss_offset < 0
    if r2 > lead_r2 or (r2 == lead_r2 and (is_nearer or is_as_near_and_earlier)):
        leads.variant[gene] = variant
        leads.r2[gene] = r2
        leads.tss_offset[gene] = tss_offset


@kernel
def _add_pairs(
    pairs: _PairColumns,
    variant_indices: Indices,
    loci: Indices,
    tss: Indices,
    sums: _GeneSums,
    leads: _Leads,
) -> None:
    """Update the sums and the leads with each pair."""
    # Arrays are taken out of their records first, to keep reference counting out of the loop.
    variants, genes, pvalue, robust_r2, r2 = pairs
    n_variants, cauchy_sum, max_robust_r2 = sums
    lead_r2 = leads.r2
    for i in range(len(variants)):
        variant = variants[i]
        gene = genes[i]
        n_variants[gene] += 1
        cauchy_sum[gene] += cauchy_term(pvalue[i])
        max_robust_r2[gene] = max(max_robust_r2[gene], robust_r2[i])
        rounded_r2 = np.float32(r2[i])
        if rounded_r2 >= lead_r2[gene]:
            tss_offset = loci[variant] - tss[gene]
            _update_lead(leads, gene, variant_indices[variant], rounded_r2, tss_offset)


@kernel
def _merge_leads(leads: _Leads, rivals: _Leads) -> None:
    """Replace each gene's lead by its rival, where the rival outranks it."""
    for gene in range(len(leads.variant)):
        _update_lead(leads, gene, rivals.variant[gene], rivals.r2[gene], rivals.tss_offset[gene])
