"""Hypergeometric tests of whether a list of genes holds more of a gene set than chance would."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Floats, Indices
from eqtlnet.stats.fdr import benjamini_hochberg

# Both were chosen by judgement, so that no enrichment rests on a tiny list or on a single gene.
_MIN_LIST_SIZE = 5
_MIN_OVERLAP = 2


class GeneSetOverlaps(NamedTuple):
    """The tests of one list, with an entry per gene set that was tested."""

    gene_set: Indices
    n_listed: Indices  # the set's genes that are in the list
    n_unlisted: Indices  # the set's other genes in the background
    pvalues: Floats
    qvalues: Floats
    bonferroni: Floats


class GeneSetMembership:
    """Which genes of a background belong to which gene sets.

    Gene ``gene[k]`` is in set ``gene_set[k]``, and no such pair may repeat.
    """

    def __init__(self, gene: Indices, gene_set: Indices, *, n_genes: int, n_sets: int) -> None:
        self._n_genes = n_genes
        entries = np.ones(len(gene), int)
        self._members = sparse.csr_array((entries, (gene, gene_set)), (n_genes, n_sets))
        self._set_sizes = self._members.sum(axis=0)
        self._n_testable_sets = int((self._set_sizes >= _MIN_OVERLAP).sum())

    def test_list(self, genes: Indices) -> GeneSetOverlaps:
        """Test a list of the background's genes for an excess of each set that it overlaps.

        The corrections for multiplicity count every set that is large enough to have been tested.
        A list that is too short, or is the whole background, gets no tests.
        """
        from scipy.stats import hypergeom

        overlaps = self._members[genes].sum(axis=0)
        is_testable_list = _MIN_LIST_SIZE <= len(genes) < self._n_genes
        gene_set = np.flatnonzero((overlaps >= _MIN_OVERLAP) & is_testable_list)
        n_listed = overlaps[gene_set]
        set_sizes = self._set_sizes[gene_set]
        pvalues = hypergeom.sf(n_listed - 1, self._n_genes, set_sizes, len(genes))
        return GeneSetOverlaps(
            gene_set=gene_set,
            n_listed=n_listed,
            n_unlisted=set_sizes - n_listed,
            pvalues=pvalues,
            qvalues=benjamini_hochberg(pvalues, self._n_testable_sets),
            bonferroni=np.minimum(pvalues * self._n_testable_sets, 1),
        )
