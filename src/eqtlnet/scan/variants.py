"""Filters variants and centres their dosages, on the donors that are analysed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.compiled import kernel

# A variant's filter status is an index into these names, which are keys in run.json.
FILTER_STATUSES = ("tested", "missing_calls", "rare", "nearly_constant", "explained_by_covariates")
TESTED, MISSING_CALLS, RARE, NEARLY_CONSTANT, EXPLAINED_BY_COVARIATES = range(len(FILTER_STATUSES))

_MIN_SUM_OF_SQUARES = 0.5  # of centred dosages; a single heterozygote gives nearly 1
# A variant that is exactly at a limit passes, however the limit was rounded.
_MISSING_TOLERANCE = 1e-9
_MAF_TOLERANCE = 1e-12


class FilteredDosages(NamedTuple):
    """What a `VariantFilter` leaves of a block of variants."""

    dosages: Floats  # (kept variants, donors), centred
    af: Floats  # the frequency of alt in each kept variant
    statuses: Indices  # the filter status of every variant of the block


@dataclass(frozen=True)
class VariantFilter:
    """Keeps the variants that vary, are common enough, and are called in enough donors.

    Attributes
    ----------
    maf
        The lowest minor allele frequency.
    max_missing
        The highest fraction of donors with a missing call.
    """

    maf: float
    max_missing: float

    def apply(self, dosages: Array, donors: Indices) -> FilteredDosages:
        """Filter and centre dosages (variants, samples), of which ``donors`` are columns.

        A missing call is negative, and is imputed with the variant's mean.
        """
        centred, af, statuses = _filter_and_centre(
            dosages, donors.astype(np.uint32), float(self.maf), float(self.max_missing)
        )
        return FilteredDosages(centred, af, statuses)


# Drops only the variants that have no call or are nearly constant.
PERMISSIVE_FILTER = VariantFilter(maf=0, max_missing=1)


def carrier_dosages(centred: Floats, af: Floats) -> Floats:
    """Return min(dosage, 1), centred, which for hard calls says whether a donor carries ``alt``.

    ``centred`` holds centred dosages (variants, donors), and ``af`` their frequencies of ``alt``.
    """
    carriers = np.minimum(centred + 2 * af[:, None], 1)
    carriers -= carriers.mean(axis=1, keepdims=True)
    return carriers


@kernel
def _filter_and_centre(
    dosages: Array, donors: Indices, maf: float, max_missing: float
) -> tuple[Floats, Floats, Indices]:
    """Return the fields of `FilteredDosages`, in one pass over the block."""
    n_donors = len(donors)
    centred = np.empty((len(dosages), n_donors))
    af = np.empty(len(dosages))
    statuses = np.empty(len(dosages), np.int8)
    calls = np.empty(n_donors, dosages.dtype)
    n_kept = 0
    for variant in range(len(dosages)):
        for d in range(n_donors):
            calls[d] = dosages[variant, donors[d]]
        total = 0.0
        n_called = 0
        for d in range(n_donors):
            total += max(float(calls[d]), 0.0)
            n_called += calls[d] >= 0
        mean = total / n_called
        if n_called == 0 or n_donors - n_called > max_missing * n_donors + _MISSING_TOLERANCE:
            statuses[variant] = MISSING_CALLS
        elif min(mean, 2 - mean) / 2 < maf - _MAF_TOLERANCE:
            statuses[variant] = RARE
        else:
            # The next variant overwrites this row if it turns out to be nearly constant.
            row = centred[n_kept]
            sum_of_squares = 0.0
            for d in range(n_donors):
                row[d] = calls[d] - mean if calls[d] >= 0 else 0.0
                sum_of_squares += row[d] * row[d]
            if sum_of_squares >= _MIN_SUM_OF_SQUARES:
                statuses[variant] = TESTED
                af[n_kept] = mean / 2
                n_kept += 1
            else:
                statuses[variant] = NEARLY_CONSTANT
    return centred[:n_kept], af[:n_kept], statuses
