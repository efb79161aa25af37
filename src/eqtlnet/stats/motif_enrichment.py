"""Tests whether a set of sequences has sites of a motif more often than other sequences do.

A sequence has a site if its best score is among the highest of all the sequences compared. GC
content makes many motifs score well, so sequences are compared within quintiles of it.
"""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.stats.contingency import fisher_test, quintile_strata, stratified_fisher_pvalue

# The fraction of sequences that count as having a site. It takes the place of a threshold for each
# motif, which JASPAR's matrices lack. Chosen by judgement: a smaller one admits fewer weak sites,
# but leaves fewer sequences to count.
_FRACTION_WITH_SITE = 0.1


@dataclass(frozen=True)
class SequenceContrast:
    """A set of sequences and its background, on which any number of motifs can be tested.

    Attributes
    ----------
    sequences
        Those of both kinds, in upper case.
    is_in_set, gc_strata
        Whether each sequence is in the set, and its quintile of GC content.
    """

    sequences: list[str]
    is_in_set: Mask
    gc_strata: Indices

    @classmethod
    def from_sequences(cls, sequences: list[str], is_in_set: Mask) -> "SequenceContrast | None":
        """Leave out sequences with no known base. None if the set or background is then empty."""
        n_bases = np.array([len(sequence) - sequence.count("N") for sequence in sequences], int)
        has_bases = n_bases > 0
        is_in_set = is_in_set[has_bases]
        if is_in_set.all() or not is_in_set.any():
            return None
        sequences = [sequences[k] for k in np.flatnonzero(has_bases)]
        n_gc = np.array([sequence.count("G") + sequence.count("C") for sequence in sequences])
        return cls(sequences, is_in_set, quintile_strata(n_gc / n_bases[has_bases]))

    def test(self, best_scores: Floats) -> dict[str, float]:
        """Test a motif from its best score in each sequence, and return columns of a table.

        The counts and the odds ratio are of all sequences together; the p-value is stratified.
        """
        has_site = _has_site(best_scores)
        columns = fisher_test(self.is_in_set, has_site)
        columns["pvalue"] = stratified_fisher_pvalue(self.is_in_set, has_site, self.gc_strata)
        return columns


def _has_site(best_scores: Floats) -> Mask:
    """Mark the top scores. Ties all count or none do, whichever is nearer the intended fraction."""
    threshold = np.quantile(best_scores, 1 - _FRACTION_WITH_SITE, method="higher")
    with_ties = best_scores >= threshold
    without_ties = best_scores > threshold
    return min(with_ties, without_ties, key=lambda mask: abs(mask.mean() - _FRACTION_WITH_SITE))
