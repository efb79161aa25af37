"""Linkage disequilibrium (LD) from raw dosages, and the clumping of variants by it."""

from collections.abc import Callable

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.scan.variants import PERMISSIVE_FILTER, TESTED


def r2_with_variant(dosages: Array, row: int) -> Floats:
    """Return the r² of each row of ``dosages`` (variants, samples) with one of the rows.

    Missing calls are imputed with the variant's mean. A constant variant has an r² of 0.
    """
    centred, _, statuses = PERMISSIVE_FILTER.apply(dosages, np.arange(dosages.shape[1]))
    normalised = np.zeros(dosages.shape)
    normalised[statuses == TESTED] = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    return ((normalised @ normalised[row]) ** 2).clip(max=1)


def clump(strongest_first: Indices, linked_to: Callable[[int], Indices]) -> Mask:
    """Mark the index variants: those that are in LD with no stronger index variant.

    ``strongest_first`` orders the variants, and ``linked_to`` gives those in LD with one of them.
    """
    is_index_variant = np.zeros(len(strongest_first), bool)
    is_clumped = np.zeros(len(strongest_first), bool)
    for variant in strongest_first:
        if not is_clumped[variant]:
            is_index_variant[variant] = True
            is_clumped[linked_to(variant)] = True
    return is_index_variant
