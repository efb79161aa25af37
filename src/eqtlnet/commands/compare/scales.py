"""Tells whether the effects of different scans are in one unit, so that they can be pooled."""

import numpy as np
import pandas as pd

from eqtlnet.commands.compare.cohorts import Cohort
from eqtlnet.models.linear_fit import LinearFit
from eqtlnet.study.matching.genes import strip_ensembl_versions

# The largest ratio of the typical gene's SD in two cohorts on one scale. It lies under 1 / ln 2,
# which is the ratio between logarithms to base 2 and natural ones.
_MAX_SD_RATIO = 1.4
# Ranks and z-scores give nine in ten genes an ln SD this near to 0; chance alone does not.
_MAX_STANDARDISED_LOG_SD = 0.03
_MIN_STANDARDISED_FRACTION = 0.9

_UNNORMALISED = "as given"


def scale_names(cohorts: list[Cohort]) -> dict[Cohort, str]:
    """Name each cohort's scale of expression. Cohorts can be pooled if the names are equal.

    The name is that of the scan's normalisation. Values that were used as given are judged by their
    genes' standard deviations, and are named after the first cohort on their scale.
    """
    names: dict[Cohort, str] = {}
    for cohort in cohorts:
        normalization = cohort.group.study.results.scan_record["study"]["normalization"]
        if normalization is None:  # a model of counts
            names[cohort] = "natural logs"
        elif normalization == "none":
            names[cohort] = _unnormalised_scale_name(cohort, names)
        else:
            names[cohort] = normalization
    return names


def _unnormalised_scale_name(cohort: Cohort, earlier_names: dict[Cohort, str]) -> str:
    """Return the name of an earlier cohort's scale that seems the same, or else a new name."""
    for earlier_cohort, name in earlier_names.items():
        if name.startswith(_UNNORMALISED) and _have_same_scale(cohort, earlier_cohort):
            return name
    return f"{_UNNORMALISED} in {cohort.name}"


def _have_same_scale(first: Cohort, second: Cohort) -> bool:
    """Tell whether both cohorts or neither are standardised, and their genes' SDs are similar."""
    if first.group.study is second.group.study:
        return True
    log_sds = pd.concat([_log_sds(first), _log_sds(second)], axis=1).dropna()
    fraction_near_unit_sd = (log_sds.abs() < _MAX_STANDARDISED_LOG_SD).mean()
    is_standardised = fraction_near_unit_sd > _MIN_STANDARDISED_FRACTION
    # With no gene in common the median is NaN, which counts as no difference.
    typical_log_ratio = (log_sds[0] - log_sds[1]).abs().median()
    has_different_sds = typical_log_ratio > np.log(_MAX_SD_RATIO)
    return bool(is_standardised.nunique() == 1 and not has_different_sds)


def _log_sds(cohort: Cohort) -> pd.Series:
    """Return ln of each gene's standard deviation over cells or samples, by unversioned id."""
    model = cohort.group.fit.model
    assert isinstance(model, LinearFit)
    moments = model.moments
    between_donors = np.nanvar(moments.means, axis=1)
    within_donors = moments.within_squares / moments.n_cells.sum()
    gene_ids = strip_ensembl_versions(cohort.group.fitted_genes["gene_id"])
    log_sds = pd.Series(np.log(between_donors + within_donors) / 2, gene_ids)
    return log_sds[~log_sds.index.duplicated(keep=False)]
