"""Removes donor ids from the names of design columns, which appear in results that are shared."""

from dataclasses import replace

import pandas as pd

from eqtlnet.study.design import Design

# These three trade a leaked id against a needlessly hidden name. Chosen by judgement, not tuned.
# An id of this length is recognised anywhere in a name. Shorter ids occur in names by chance.
_MIN_DISTINCTIVE_ID_LENGTH = 4
# A short id, such as a number, is recognised only as a whole level of a covariate that has too many
# levels to be a pool or a sex, and of whose levels more than this fraction are donor ids.
_MIN_LEVELS_FOR_SHORT_IDS = 10
_ID_LEVEL_FRACTION = 0.5


def anonymise_design(design: Design, donor_ids: pd.Index) -> Design:
    """Replace with numbers the names of the covariates, or levels, that contain a donor's id."""
    distinctive_ids = [donor for donor in donor_ids if len(donor) >= _MIN_DISTINCTIVE_ID_LENGTH]

    def contains_id(text: str) -> bool:
        return any(donor in text for donor in distinctive_ids)

    safe_names: dict[str, str] = {}
    for number, (covariate, names) in enumerate(_names_by_covariate(design).items(), start=1):
        label = f"covariate {number}" if contains_id(covariate) else covariate
        # The column of a level is named "covariate=level".
        levels = [name[len(covariate) + 1 :] for name in names if name != covariate]
        if _are_donor_ids(levels, donor_ids) or any(map(contains_id, levels)):
            # Level 1 is the reference, which has no column.
            levels = [f"level {k + 2}" for k in range(len(levels))]
        new_names = [f"{label}={level}" for level in levels] if levels else [label]
        safe_names.update(zip(names, new_names, strict=True))
    return replace(
        design,
        columns=[replace(column, name=safe_names[column.name]) for column in design.columns],
        dropped=[replace(column, name=safe_names[column.name]) for column in design.dropped],
    )


def _are_donor_ids(levels: list[str], donor_ids: pd.Index) -> bool:
    """Tell whether a covariate has many levels, most of which are donor ids of any length."""
    if len(levels) < _MIN_LEVELS_FOR_SHORT_IDS:
        return False
    return bool(pd.Index(levels).isin(donor_ids).mean() > _ID_LEVEL_FRACTION)


def _names_by_covariate(design: Design) -> dict[str, list[str]]:
    """Return the names of each covariate's columns, the dropped ones included."""
    names: dict[str, list[str]] = {}
    for column in [*design.columns, *design.dropped]:
        names.setdefault(column.source, []).append(column.name)
    return names
