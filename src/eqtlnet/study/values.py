"""Chooses the model and the normalisation, from what the expression's values are."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.errors import InputError, examples
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.scale import Scale, scale_of_matrix
from eqtlnet.io.expression import Expression
from eqtlnet.settings import Settings
from eqtlnet.study.cells import LoadedCells

# What STAR and HTSeq append to a table of counts: reads that belong to no gene.
COUNTER_SUMMARIES = (
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique"),
)


@dataclass(frozen=True)
class Treatment:
    """What the values are, and what is done with them.

    Attributes
    ----------
    normalization
        For a count model, that of the hidden factors.
    divides_by_depth
        Whether the model or the normalisation takes depth into account.
    depth_is_covariate
        Whether values that are not divided by depth are adjusted for it instead.
    """

    scale: Scale
    model: str
    normalization: str
    divides_by_depth: bool
    depth_is_covariate: bool


def choose_treatment(
    expression: Expression,
    loaded: LoadedCells,
    *,
    are_cells: bool,
    has_library_sizes: bool,
    settings: Settings,
    workers: Workers,
) -> Treatment:
    """Decide once, for all groups, so that their effects are on one scale."""
    scale = _scale(expression, loaded, workers)
    are_counts = scale is Scale.COUNTS
    model = _model(expression, are_counts, settings)
    method = _normalization(expression, are_counts, are_cells, settings)
    if method == "log1p" and loaded.has_negative:
        raise InputError(f"{expression.source}: has negative values, so log1p cannot apply")
    divides = method != "none" and (are_counts or method != "rank")
    needs_depth = has_library_sizes or (
        scale is Scale.FOLLOWS_DEPTH and "none" not in (settings.normalize, settings.depth)
    )
    return Treatment(scale, model, method, divides, needs_depth and not divides)


def not_counts(expression: Expression, option: str) -> InputError:
    """Return the refusal of an option that needs counts, with the layers that have them."""
    layers = expression.layers_of_counts()
    hint = f"counts are in --layer {examples(layers, 9)}" if layers else "it holds no other counts"
    return InputError(
        f"{expression.source}: {option} needs raw counts, but has values that are negative, logged "
        f"or normalised; {hint}"
    )


def _scale(expression: Expression, loaded: LoadedCells, workers: Workers) -> Scale:
    if loaded.are_whole:
        return Scale.COUNTS
    largest = loaded.matrices[int(np.argmax([len(rows) for rows in loaded.rows]))]
    genes = largest.keep_genes(~expression.gene_ids.isin(COUNTER_SUMMARIES))
    return scale_of_matrix(genes, loaded.has_negative, workers)


def _model(expression: Expression, are_counts: bool, settings: Settings) -> str:
    if getattr(settings, "method", None) == "airqtl":
        return "linear"
    if settings.model == "auto":
        return "count" if are_counts and settings.normalize == "auto" else "linear"
    if settings.model != "linear" and not are_counts:
        raise not_counts(expression, f"--model {settings.model}")
    return settings.model


def _normalization(
    expression: Expression, are_counts: bool, are_cells: bool, settings: Settings
) -> str:
    method = settings.normalize
    is_corrected = settings.depth == "none"
    if method == "auto":
        if not are_counts:
            return "none"
        if are_cells:
            return "log1p" if getattr(settings, "method", None) == "nathan" else "normalisr"
        if is_corrected:
            return "log1p"
        # Totals, and library sizes that are given, still need TMM's correction.
        return "logcpm" if settings.depth is None else "tmm"
    if method in ("normalisr", "logcpm", "tmm", "vst") and not are_counts:
        raise not_counts(expression, f"--normalize {method}")
    if method in ("logcpm", "tmm", "vst") and (are_cells or is_corrected):
        raise InputError(
            f"--normalize {method} is for samples, not cells, and not with --depth none"
        )
    return method
