"""Chooses the model and the normalisation that suit the expression's values."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.value_scale import ValueScale, infer_value_scale
from eqtlnet.io.expression import Expression
from eqtlnet.models.protocol import Model
from eqtlnet.models.registry import LINEAR, MODELS, POISSON
from eqtlnet.settings import Settings
from eqtlnet.study.measurements.loading import LoadedCells

# The rows that read counters append to a table of counts, for reads that belong to no gene.
COUNTER_SUMMARY_ROWS = (
    # STAR
    "N_unmapped",
    "N_multimapping",
    "N_noFeature",
    "N_ambiguous",
    # HTSeq, with its prefix and without
    "__no_feature",
    "__ambiguous",
    "__too_low_aQual",
    "__not_aligned",
    "__alignment_not_unique",
    "no_feature",
    "ambiguous",
    "too_low_aQual",
    "not_aligned",
    "alignment_not_unique",
)


@dataclass(frozen=True)
class ModelChoice:
    """What kind of values the expression holds, and how they are modelled."""

    scale: ValueScale
    model: Model
    normalization: str  # under a count model, it serves only the hidden factors
    divides_by_depth: bool  # the model or the normalisation takes sequencing depth into account
    has_depth_covariate: bool  # values that are not divided by depth are adjusted for it instead


def choose_model(
    expression: Expression,
    loaded: LoadedCells,
    *,
    is_single_cell: bool,
    has_library_sizes: bool,
    settings: Settings,
    workers: Workers,
) -> ModelChoice:
    """Choose one model and normalisation for all groups, so that their effects are on one scale."""
    scale = _detect_scale(expression, loaded, workers)
    has_counts = scale is ValueScale.COUNTS
    model = _resolve_model(expression, has_counts, settings)
    if settings.normalize == "auto":
        normalization = _default_normalization(has_counts, is_single_cell, settings)
    else:
        _require_suitable_normalization(expression, has_counts, is_single_cell, settings)
        normalization = settings.normalize
    if normalization == "log1p" and loaded.flags.has_negative:
        raise InputError(f"{expression.source}: has negative values, so log1p cannot apply")
    divides_by_depth = normalization != "none" and (has_counts or normalization != "rank")
    is_depth_declined = "none" in (settings.normalize, settings.depth)
    needs_depth = has_library_sizes or (scale is ValueScale.FOLLOWS_DEPTH and not is_depth_declined)
    return ModelChoice(
        scale,
        model,
        normalization,
        divides_by_depth,
        has_depth_covariate=needs_depth and not divides_by_depth,
    )


def needs_counts_error(expression: Expression, option: str) -> InputError:
    """Return the error for an option that needs raw counts. It names the layers that have them."""
    layers = expression.find_count_layers()
    hint = (
        f"counts are in --layer {quote_examples(layers, 9)}"
        if layers
        else "it holds no other counts"
    )
    return InputError(
        f"{expression.source}: {option} needs raw counts, but has values that are negative, logged "
        f"or normalised; {hint}"
    )


def _detect_scale(expression: Expression, loaded: LoadedCells, workers: Workers) -> ValueScale:
    """Tell what the values are. Unless all are whole numbers, the largest group decides."""
    if loaded.flags.has_only_counts:
        return ValueScale.COUNTS
    largest_group = int(np.argmax([len(rows) for rows in loaded.rows]))
    is_gene = ~expression.gene_ids.isin(COUNTER_SUMMARY_ROWS)
    matrix = loaded.matrices[largest_group].keep_genes(is_gene)
    return infer_value_scale(matrix, loaded.flags.has_negative, workers)


def require_compatible_model(settings: Settings) -> None:
    """Refuse options that contradict ``--model``, before any data are read."""
    if settings.model == "auto" or not MODELS[settings.model].takes_counts:
        return
    if settings.normalize != "auto":
        raise InputError(f"--model {settings.model} takes raw counts, so --normalize cannot apply")
    if getattr(settings, "method", None) == "airqtl":
        raise InputError(f"--method airqtl is a linear model, not --model {settings.model}")


def _resolve_model(expression: Expression, has_counts: bool, settings: Settings) -> Model:
    """Resolve ``--model``, and refuse a count model for values that are not counts."""
    if getattr(settings, "method", None) == "airqtl":
        return LINEAR
    if settings.model == "auto":
        return POISSON if has_counts and settings.normalize == "auto" else LINEAR
    model = MODELS[settings.model]
    if model.takes_counts and not has_counts:
        raise needs_counts_error(expression, f"--model {model.name}")
    return model


def _default_normalization(has_counts: bool, is_single_cell: bool, settings: Settings) -> str:
    """Resolve ``--normalize auto``."""
    if not has_counts:
        return "none"
    if is_single_cell:
        return "log1p" if getattr(settings, "method", None) == "nathan" else "normalisr"
    if settings.depth == "none":  # the counts are corrected for depth already
        return "log1p"
    # Unlike the default size factors, row totals and supplied library sizes need TMM's correction.
    return "logcpm" if settings.depth is None else "tmm"


def _require_suitable_normalization(
    expression: Expression, has_counts: bool, is_single_cell: bool, settings: Settings
) -> None:
    """Refuse a ``--normalize`` that cannot apply to these data."""
    method = settings.normalize
    is_bulk_method = method in ("logcpm", "tmm", "vst")
    if (is_bulk_method or method == "normalisr") and not has_counts:
        raise needs_counts_error(expression, f"--normalize {method}")
    if is_bulk_method and (is_single_cell or settings.depth == "none"):
        raise InputError(
            f"--normalize {method} is for samples, not cells, and not with --depth none"
        )
