"""Filters variants and centres their dosages, on the donors that are analysed."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.compiled import kernel

VERDICTS = ("tested", "missing_calls", "rare", "nearly_constant", "explained_by_covariates")
TESTED, MISSING_CALLS, RARE, NEARLY_CONSTANT, EXPLAINED = range(len(VERDICTS))
_LEAST_SUM_OF_SQUARES = 0.5  # a single heterozygote gives nearly 1


@dataclass(frozen=True)
class VariantFilter:
    maf: float
    max_missing: float

    def apply(self, dosages: Array, donors: Indices) -> tuple[Floats, Floats, Indices]:
        """Return the centred dosages and ``alt`` frequencies of kept variants, and all verdicts.

        ``donors`` are columns of ``dosages``. A missing call is negative, and becomes the mean.
        """
        donors = donors.astype(np.uint32)
        return _centre(dosages, donors, float(self.maf), float(self.max_missing))


ANY_VARIANT = VariantFilter(maf=0, max_missing=1)


@kernel
def _centre(
    dosages: Array, donors: Indices, maf: float, max_missing: float
) -> tuple[Floats, Floats, Indices]:
    n_donors = len(donors)
    x, af = np.empty((len(dosages), n_donors)), np.empty(len(dosages))
    verdicts, own = np.empty(len(dosages), np.int8), np.empty(n_donors, dosages.dtype)
    kept = 0
    for variant in range(len(dosages)):
        for d in range(n_donors):
            own[d] = dosages[variant, donors[d]]
        total, called = 0.0, 0
        for d in range(n_donors):
            total += max(float(own[d]), 0.0)
            called += own[d] >= 0
        mean = total / called
        if called == 0 or n_donors - called > max_missing * n_donors + 1e-9:
            verdicts[variant] = MISSING_CALLS
        elif min(mean, 2 - mean) / 2 < maf - 1e-12:
            verdicts[variant] = RARE
        else:
            squares, out = 0.0, x[kept]
            for d in range(n_donors):
                out[d] = own[d] - mean if own[d] >= 0 else 0.0
                squares += out[d] * out[d]
            verdicts[variant] = TESTED if squares >= _LEAST_SUM_OF_SQUARES else NEARLY_CONSTANT
            af[kept] = mean / 2
            kept += squares >= _LEAST_SUM_OF_SQUARES
    return x[:kept], af[:kept], verdicts
