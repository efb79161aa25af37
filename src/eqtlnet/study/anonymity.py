"""Keeps donors' ids out of the names of design columns, which results that are shared hold."""

from dataclasses import replace

import pandas as pd

from eqtlnet.study.design import Design

# Shorter ids occur by chance in other names, so they count only as a covariate's whole levels,
# and numbers only where it has so many levels that they are hardly pools or sexes.
_DISTINCTIVE_LENGTH = 4
_MANY_LEVELS = 10


def without_ids(design: Design, donors: pd.Index) -> Design:
    """Number the levels, or the covariates, whose names have a donor's id in them."""
    distinctive = [donor for donor in donors if len(donor) >= _DISTINCTIVE_LENGTH]

    def has_id(text: str) -> bool:
        return any(donor in text for donor in distinctive)

    renamed: dict[str, str] = {}
    for number, (source, names) in enumerate(_names_by_source(design).items(), 1):
        levels = [name[len(source) + 1 :] for name in names if name != source]
        are_ids = len(levels) >= _MANY_LEVELS and pd.Index(levels).isin(donors).mean() > 0.5
        label = f"covariate {number}" if has_id(source) else source
        if are_ids or any(map(has_id, levels)):
            levels = [f"level {k + 2}" for k in range(len(levels))]
        new_names = [f"{label}={level}" for level in levels] or [label]
        renamed |= dict(zip(names, new_names, strict=True))
    return replace(
        design,
        columns=[replace(column, name=renamed[column.name]) for column in design.columns],
        dropped=[replace(column, name=renamed[column.name]) for column in design.dropped],
    )


def _names_by_source(design: Design) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for column in [*design.columns, *design.dropped]:
        names.setdefault(column.source, []).append(column.name)
    return names
