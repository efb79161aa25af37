"""Whether probable causal variants lie in an annotation more than their neighbours do."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, positions_by_label


@dataclass(frozen=True)
class Enrichments:
    """Each locus's m·Σ pip·a / (Σa·Σpip), and the same (loci, permutations) with a shifted."""

    observed: Floats
    null: Floats

    @classmethod
    def of(
        cls, loci: list[tuple[Floats, Floats]], count: int, rng: np.random.Generator
    ) -> "Enrichments":
        """Take probabilities and annotations by position. A turn keeps their clusters."""
        observed, null = np.empty(len(loci)), np.empty((len(loci), count), np.float32)
        for number, (pip, marks) in enumerate(loci):
            every = np.fft.irfft(np.fft.rfft(pip) * np.fft.rfft(marks).conj(), len(pip))
            every *= len(pip) / (pip.sum() * marks.sum())
            observed[number], null[number] = max(every[0], 0), rng.choice(every, count)
        return cls(observed, null)

    def test(self, loci: Mask) -> dict[str, float]:
        if not loci.any():
            return {"n_loci": 0}
        return _outcome(
            self.observed[loci].mean(), self.null[loci].mean(axis=0, dtype=float), loci.sum()
        )

    def test_difference(
        self, loci: Mask, inside: Mask, strata: Indices, rng: np.random.Generator
    ) -> dict[str, float]:
        """Both sets can be enriched, so here the labels are shuffled, among loci of one stratum."""
        values, inside = self.observed[loci], inside[loci]
        if inside.all() or not inside.any():
            return {"n_loci": len(values)}
        contrast = np.where(inside, 1 / inside.sum(), -1 / (~inside).sum())
        null = np.zeros(self.null.shape[1])
        for own in positions_by_label(strata[loci]).values():
            null += rng.permuted(np.tile(contrast[own], (len(null), 1)), axis=1) @ values[own]
        return _outcome(contrast @ values, null, len(values))


def _outcome(observed: float, null: Floats, n_loci: int) -> dict[str, float]:
    pvalue = (1 + (null >= observed - 1e-5 * (1 + abs(observed))).sum()) / (1 + len(null))
    return {"n_loci": n_loci, "enrichment": observed, "null_mean": null.mean(), "pvalue": pvalue}
