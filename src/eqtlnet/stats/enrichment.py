"""Tests whether probable causal variants lie in an annotation more than their neighbours do.

The enrichment of a locus of m variants with annotation values a is m·Σ PIP·a / (Σa·ΣPIP), as in
Nathan et al. (2022). Its null distribution comes from circular shifts of the annotation within the
locus. Unlike a shuffle, a shift keeps the clustering of both the PIPs and the annotation.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, indices_by_label
from eqtlnet.stats.contingency import quintile_strata

_TIE_TOLERANCE = 1e-5  # null values are float32, and a tie with the observed one must count


class InteractionLabels(NamedTuple):
    """Which of some genes have an eQTL that interacts with a cell state.

    Interactions are found mostly in highly expressed genes, so comparisons of the two kinds of
    gene are stratified by expression.
    """

    is_tested: Mask  # for an interaction
    is_interacting: Mask
    expression_level: Floats


def annotation_enrichment(
    pips: list[Floats],
    annotations: list[Floats],
    labels: InteractionLabels | None,
    n_permutations: int,
    rng: np.random.Generator,
) -> dict[str, dict[str, float]]:
    """Test one annotation, over the loci in which some variant has it.

    ``pips``, ``annotations`` and the fields of ``labels`` have an entry per locus.

    Returns
    -------
    The columns of each test, by its name. "all" is of all loci. With ``labels``, "interacting" and
    "other" are of each kind of locus, and "difference" compares the two.
    """
    is_annotated = np.array([annotation.any() for annotation in annotations])
    loci = [(pips[k], annotations[k]) for k in np.flatnonzero(is_annotated)]
    enrichments = Enrichments.from_loci(loci, n_permutations, rng)
    tests = {"all": enrichments.test(np.ones(len(loci), bool))}
    if labels is not None and loci:
        is_tested = labels.is_tested[is_annotated]
        is_interacting = labels.is_interacting[is_annotated]
        strata = quintile_strata(labels.expression_level[is_annotated])
        tests["interacting"] = enrichments.test(is_interacting)
        tests["other"] = enrichments.test(is_tested & ~is_interacting)
        tests["difference"] = enrichments.test_difference(is_tested, is_interacting, strata, rng)
    return tests


@dataclass(frozen=True)
class Enrichments:
    """The enrichment of one annotation at each of some loci.

    Attributes
    ----------
    observed
        (loci,): with the annotation where it is.
    null
        (loci, permutations): with the annotation shifted at random.
    """

    observed: Floats
    null: Floats

    @classmethod
    def from_loci(
        cls, loci: list[tuple[Floats, Floats]], n_permutations: int, rng: np.random.Generator
    ) -> "Enrichments":
        """Compute enrichments from each locus's PIPs and annotation, both in order of position."""
        observed = np.empty(len(loci))
        null = np.empty((len(loci), n_permutations), np.float32)
        for locus, (pip, annotation) in enumerate(loci):
            # A circular cross-correlation gives Σ PIP·a for every shift at once.
            by_shift = np.fft.irfft(np.fft.rfft(pip) * np.fft.rfft(annotation).conj(), len(pip))
            by_shift *= len(pip) / (pip.sum() * annotation.sum())
            observed[locus] = max(by_shift[0], 0)
            null[locus] = rng.choice(by_shift, n_permutations)
        return cls(observed, null)

    def test(self, is_included: Mask) -> dict[str, float]:
        """Test the mean enrichment of the included loci, and return columns of a table."""
        if not is_included.any():
            return {"n_loci": 0}
        observed_mean = self.observed[is_included].mean()
        null_means = self.null[is_included].mean(axis=0, dtype=float)
        return _test_columns(observed_mean, null_means, is_included.sum())

    def test_difference(
        self, is_included: Mask, is_in_set: Mask, strata: Indices, rng: np.random.Generator
    ) -> dict[str, float]:
        """Test whether, of the included loci, those in a set are more enriched than the others.

        Both kinds of loci can be enriched, so this null shifts nothing. It shuffles membership of
        the set among the loci of each stratum.
        """
        enrichments = self.observed[is_included]
        is_in_set = is_in_set[is_included]
        if is_in_set.all() or not is_in_set.any():
            return {"n_loci": len(enrichments)}
        contrast = np.where(is_in_set, 1 / is_in_set.sum(), -1 / (~is_in_set).sum())
        n_permutations = self.null.shape[1]
        null_differences = np.zeros(n_permutations)
        for loci in indices_by_label(strata[is_included]).values():
            null_differences += (
                rng.permuted(np.tile(contrast[loci], (n_permutations, 1)), axis=1)
                @ enrichments[loci]
            )
        return _test_columns(contrast @ enrichments, null_differences, len(enrichments))


def _test_columns(observed: float, null: Floats, n_loci: int) -> dict[str, float]:
    """Compare a statistic with its null values, by a one-sided permutation p-value."""
    n_as_large = (null >= observed - _TIE_TOLERANCE * (1 + abs(observed))).sum()
    pvalue = (1 + n_as_large) / (1 + len(null))
    return {"n_loci": n_loci, "enrichment": observed, "null_mean": null.mean(), "pvalue": pvalue}
