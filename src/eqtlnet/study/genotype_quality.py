"""SIGNET's filters of genotypes, and the PCs of what they leave."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices, Mask, slices
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.stats.hardy_weinberg import hardy_weinberg

_AT_ONCE = 4096
_PRUNING_STEP, _PRUNING_R2 = 100, 0.1  # a window is two steps
_STEPS_PER_PRODUCT = 64
_OUTLYING_SD, _OUTLIER_PCS = 6, 10


@dataclass(frozen=True)
class GenotypeFilters:
    max_missing: float
    hwe: float
    min_mac: int

    def apply(
        self, calls: Array, variants: pd.DataFrame, on_autosome: Mask
    ) -> tuple[Mask, Mask, dict[str, int]]:
        """Return the variants and donors that are kept, and how many variants each filter took."""
        kept, removed, parts = np.ones(len(calls), bool), {}, slices(len(calls), _AT_ONCE)

        def drop(reason: str, failing: list[Mask]) -> None:
            removed[reason] = int((np.concatenate(failing) & kept).sum())
            kept[np.concatenate(failing)] = False

        drop("missing_calls", [(calls[p] < 0).mean(axis=1) > self.max_missing for p in parts])
        # Males are never heterozygous on X.
        drop(
            "hardy_weinberg",
            [(hardy_weinberg(calls[p]) < self.hwe) & on_autosome[p] for p in parts],
        )
        drop(
            "duplicate",
            [
                variants[kept]
                .duplicated(["chrom", "pos", "ref", "alt"])
                .reindex(variants.index, fill_value=False)
            ],
        )
        missing = sum((calls[p][kept[p]] < 0).sum(axis=0) for p in parts)
        donors = np.asarray(missing) <= self.max_missing * kept.sum()
        drop(
            "few_minor_alleles", [_minor_alleles(calls[p][:, donors]) < self.min_mac for p in parts]
        )
        return kept, donors, {reason: count for reason, count in removed.items() if count}


def _minor_alleles(calls: Array) -> Indices:
    alt = calls.clip(0).sum(axis=1)
    return np.minimum(alt, 2 * (calls >= 0).sum(axis=1) - alt)


def pruned_similarity(calls: Array) -> Floats:
    """Return donors × donors, from common variants in map order, pruned for LD."""
    everyone, common = np.arange(calls.shape[1]), VariantFilter(0.05, 1)
    total = np.zeros((len(everyone),) * 2)
    held, waiting = total[:0], list[Floats]()
    for part in slices(len(calls), _PRUNING_STEP):
        x, af, _ = common.apply(calls[part], everyone)
        x = np.vstack([held, x / np.sqrt(af * (1 - af))[:, None]])
        unit = x / np.linalg.norm(x, axis=1, keepdims=True)
        linked, kept = (unit @ unit.T) ** 2 > _PRUNING_R2, np.arange(len(x)) < len(held)
        for j in range(len(held), len(x)):
            kept[j] = not (linked[j] & kept).any()
        held = x[len(held) :][kept[len(held) :]]
        waiting.append(held)
        if len(waiting) == _STEPS_PER_PRODUCT or part.stop == len(calls):
            x, waiting = np.vstack(waiting), []
            total += x.T @ x
    return total


def principal_components(similarity: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the top PCs, of unit variance, and each one's share of the variance."""
    centred = similarity - similarity.mean(axis=0)
    values, axes = np.linalg.eigh(centred - centred.mean(axis=1, keepdims=True))
    return axes[:, ::-1][:, :count] * np.sqrt(len(axes)), values[::-1][:count] / values.sum()


def are_outliers(similarity: Floats) -> Mask:
    return np.abs(principal_components(similarity, _OUTLIER_PCS)[0]).max(axis=1) > _OUTLYING_SD
