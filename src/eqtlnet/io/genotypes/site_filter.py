"""Filters sites by the quality that the FILTER and INFO columns of a VCF or .pvar record."""

from collections.abc import Iterable
from dataclasses import dataclass

from eqtlnet.settings import Settings

# The reasons for which a reader excludes a site, as run.json spells them.
MULTIALLELIC = "multiallelic"
FAILED_FILTER = "failed_filter"
POORLY_IMPUTED = "poorly_imputed"

# INFO's key for the imputation r²: R2 from Minimac, DR2 from Beagle, INFO from IMPUTE and GLIMPSE.
R2_KEYS = ("R2", "DR2", "INFO")
# The last two are no failures: with them Minimac marks the sites that were typed.
_PASSING_FILTERS = {"PASS", ".", "", "GENOTYPED", "GENOTYPED_ONLY"}
# htslib reads r² as float32, which can put a value that equals the threshold just below it.
_R2_TOLERANCE = 1e-6


@dataclass(frozen=True)
class SiteFilter:
    """The rule for excluding low-quality sites while a file is read.

    Attributes
    ----------
    min_r2
        The lowest imputation r² that is accepted. With 0, any value is.
    keep_failed
        Whether to keep the sites that failed a filter in FILTER.
    """

    min_r2: float = Settings.min_r2
    keep_failed: bool = Settings.keep_failed

    def fails_filter(self, filters: Iterable[str]) -> bool:
        """Tell whether a site is excluded for these entries of its FILTER column."""
        return not self.keep_failed and not _PASSING_FILTERS.issuperset(filters)

    def is_poorly_imputed(self, r2: float) -> bool:
        """Tell whether an imputation r² is too low. An array of r² gives a mask."""
        return (r2 < self.min_r2 - _R2_TOLERANCE) & (self.min_r2 > 0)
