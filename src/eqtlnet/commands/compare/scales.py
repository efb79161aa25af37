"""Tells whether the effects of different scans are in one unit, so that they can be pooled."""

import numpy as np
import pandas as pd

from eqtlnet.commands.compare.cohorts import Cohort
from eqtlnet.models.linear_fit import LinearFit
from eqtlnet.study.matching.genes import strip_ensembl_versions

# Of the typical gene's spread in two cohorts. It lies under 1 / ln 2, the ratio of two log bases.
_LARGEST_RATIO = 1.4
# Ranks and z-scores give nine in ten genes a spread this near to 1; chance alone does not.
_STANDARDISED_WITHIN = 0.03


def scale_names(cohorts: list[Cohort]) -> dict[Cohort, str]:
    """Name each cohort's scale. Values used as given are judged by their genes' spreads."""
    names: dict[Cohort, str] = {}
    for cohort in cohorts:
        normalization = cohort.group.study.results.scan_record["study"]["normalization"]
        if normalization != "none":
            names[cohort] = normalization or "natural logs"
            continue
        as_given = (other for other in names if names[other].startswith("as given"))
        like = next((other for other in as_given if _are_alike(cohort, other)), None)
        names[cohort] = f"as given in {cohort.name}" if like is None else names[like]
    return names


def _are_alike(first: Cohort, second: Cohort) -> bool:
    if first.group.study is second.group.study:
        return True
    spreads = pd.concat([_log_spreads(first), _log_spreads(second)], axis=1).dropna()
    is_standardised = (spreads.abs() < _STANDARDISED_WITHIN).mean() > 0.9
    apart = (spreads[0] - spreads[1]).abs().median()
    return bool(is_standardised.nunique() == 1 and not apart > np.log(_LARGEST_RATIO))


def _log_spreads(cohort: Cohort) -> pd.Series:
    """Return ln of each gene's standard deviation, over cells or samples."""
    model = cohort.group.fit.model
    assert isinstance(model, LinearFit)
    moments = model.moments
    between = np.nanvar(moments.means, axis=1)
    variances = between + moments.within_squares / moments.n_cells.sum()
    spreads = pd.Series(
        np.log(variances) / 2, strip_ensembl_versions(cohort.group.fitted_genes["gene_id"])
    )
    return spreads[~spreads.index.duplicated(keep=False)]
