"""What the FILTER and INFO columns of a VCF or .pvar say of a site's quality."""

from collections.abc import Iterable
from dataclasses import dataclass

from eqtlnet.settings import Settings

MULTIALLELIC = "multiallelic"
FAILED_FILTER = "failed_filter"
POORLY_IMPUTED = "poorly_imputed"
# Minimac's, Beagle's, and that of IMPUTE and GLIMPSE.
R2_KEYS = "R2", "DR2", "INFO"
# Minimac marks typed sites in FILTER.
_PASSING = {"PASS", ".", "", "GENOTYPED", "GENOTYPED_ONLY"}


@dataclass(frozen=True)
class SiteFilter:
    """The options ``min_r2`` and ``keep_failed`` of a scan."""

    min_r2: float = Settings.min_r2
    keep_failed: bool = Settings.keep_failed

    def fails(self, filters: Iterable[str]) -> bool:
        """Tell whether a site with these entries of FILTER is left out."""
        return not self.keep_failed and not _PASSING.issuperset(filters)

    def is_poor(self, r2: float) -> bool:
        """Tell whether an imputation r², or each of an array, is too low. htslib's are float32."""
        return (r2 < self.min_r2 - 1e-6) & (self.min_r2 > 0)
