"""Draws the figures of one gene. None of them shows a donor's genotype or expression."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from eqtlnet.arrays import Floats
from eqtlnet.plot.style import (
    BLUE,
    GREEN,
    MLOG10P_LABEL,
    ORANGE,
    PALE_BLUE,
    PINK,
    SKY_BLUE,
    VERMILION,
    as_label,
    draw_message,
    finish_axes,
)

# A rarer genotype is not drawn, so that no donor's expression can be read off. Chosen by judgement;
# the report's template and the manual quote it.
MIN_DONORS_PER_GENOTYPE = 5
_Z_FOR_95_PERCENT = 1.96
_BASES_PER_MB = 1e6
# The colour and the marker of each credible set's rings. Further sets repeat them.
_SET_STYLES = ((VERMILION, "o"), (GREEN, "s"), (PINK, "D"), (ORANGE, "^"), (SKY_BLUE, "v"))


def draw_locus(ax: Axes, variants: pd.DataFrame, gene: pd.Series) -> Axes:
    """Draw a gene's cis tests by position, coloured by LD with the lead variant.

    ``variants`` have ``pos``, ``mlog10p``, ``r2`` with the lead, and ``credible_set``. ``gene`` is
    a row of the table of genes.
    """
    variants = variants.sort_values("r2")  # so that those in LD with the lead are on top
    gene_start = gene["start"] / _BASES_PER_MB
    gene_end = gene["end"] / _BASES_PER_MB
    ax.axvspan(gene_start, gene_end, color="0.85", linewidth=0.6, label="gene")
    points = ax.scatter(
        variants["pos"] / _BASES_PER_MB,
        variants["mlog10p"],
        s=12,
        c=variants["r2"],
        cmap="viridis_r",
        vmin=0,
        vmax=1,
        linewidths=0,
        rasterized=True,
    )
    _ring_credible_sets(ax, variants)
    ax.figure.colorbar(points, ax=ax, shrink=0.7, label="r² with the lead")
    ax.legend(
        frameon=False,
        fontsize="x-small",
        ncols=4,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        handletextpad=0.2,
        columnspacing=0.8,
        handlelength=1.2,
    )
    ax.ticklabel_format(useOffset=False)
    ax.locator_params("x", nbins=5)
    chromosome = as_label(gene["chrom"]).removeprefix("chr")
    top = 1.08 * variants["mlog10p"].max() + 0.1
    return finish_axes(
        ax, xlabel=f"Chromosome {chromosome}, Mb", ylabel=MLOG10P_LABEL, ylim=(0, top)
    )


def _ring_credible_sets(ax: Axes, variants: pd.DataFrame) -> None:
    """Draw a ring around each variant of a credible set, in that set's colour and shape."""
    for set_number, members in variants.groupby("credible_set"):
        colour, marker = _SET_STYLES[(int(set_number) - 1) % len(_SET_STYLES)]
        ax.scatter(
            members["pos"] / _BASES_PER_MB,
            members["mlog10p"],
            s=44,
            c="none",
            marker=marker,
            edgecolors=colour,
            linewidths=1.1,
            label=f"set {set_number:.0f} ({len(members)})",
        )


def draw_by_genotype(
    ax: Axes, expression: pd.DataFrame, gene: pd.Series, *, is_natural_log: bool
) -> Axes:
    """Draw the mean and the spread of expression in each genotype of a gene's lead variant.

    ``expression`` has rows for 0, 1 and 2 copies of alt, with ``count``, ``mean`` and ``std``.
    The row of a genotype with too few donors is NaN.
    """
    drawn = expression.dropna()
    ax.bar(
        drawn.index,
        height=2 * drawn["std"],
        width=0.5,
        bottom=drawn["mean"] - drawn["std"],
        color=PALE_BLUE,
        label="± SD",
    )
    margins = _Z_FOR_95_PERCENT * drawn["std"] / np.sqrt(drawn["count"])
    ax.errorbar(
        drawn.index, drawn["mean"], margins, fmt="o-", color=BLUE, capsize=4, label="mean, 95% CI"
    )
    ax.set_xticks(range(3), _genotype_labels(gene, expression["count"]))
    ax.legend(frameon=False, fontsize="x-small", ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    ax.use_sticky_edges = False
    ylabel = "Adjusted expression, natural logs" if is_natural_log else "Adjusted expression"
    return finish_axes(ax, xlim=(-0.5, 2.5), xlabel=as_label(gene["variant_id"]), ylabel=ylabel)


def _genotype_labels(gene: pd.Series, donor_counts: pd.Series) -> list[str]:
    """Label each genotype with its alleles, if those can be told apart, and its donors."""
    ref = as_label(gene["ref"], 6)
    alt = as_label(gene["alt"], 6)
    genotypes = ["0", "1", "2"] if ref == alt else [f"{ref}/{ref}", f"{ref}/{alt}", f"{alt}/{alt}"]
    labels = []
    for genotype, n_donors in zip(genotypes, donor_counts, strict=True):
        size = f"n < {MIN_DONORS_PER_GENOTYPE}" if np.isnan(n_donors) else f"n = {n_donors:.0f}"
        labels.append(f"{genotype}\n{size}")
    return labels


def draw_along_state(ax: Axes, curve: pd.DataFrame, state: str, variant_id: str) -> Axes:
    """Draw a variant's effect against a state, with its 95% interval.

    ``curve`` has the state's ``value``, and the effect's ``beta`` and ``se``. A state with two
    values gets error bars, and any other a band.
    """
    if curve.empty:
        return draw_message(ax, "No interaction was estimated")
    ax.axhline(0, color="0.5", linewidth=0.7)
    values = curve["value"]
    effects = curve["beta"]
    margins = _Z_FOR_95_PERCENT * curve["se"]
    if len(curve) == 2:
        ax.errorbar(values, effects, margins, fmt="o-", color=BLUE, capsize=4)
        ax.set_xticks(values)
        ax.margins(x=0.3)
    else:
        ax.fill_between(values, effects - margins, effects + margins, color=PALE_BLUE)
        ax.plot(values, effects, color=BLUE)
    ylabel = f"Effect of {as_label(variant_id, 22)}, 95% CI"
    return finish_axes(ax, xlabel=as_label(state), ylabel=ylabel)


def draw_cell_effects(
    ax: Axes, embedding: Floats, effects: Floats, main_effect: float, title: str
) -> Axes:
    """Colour the cells of an embedding (cells, axes) by their effects, about the main effect."""
    # In a shuffled order, no group of cells hides another.
    order = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(effects)))
    point_area = float(np.clip(20_000 / len(embedding), 0.3, 12))
    points = ax.scatter(
        *embedding[order, :2].T,
        s=point_area,
        c=effects[order],
        cmap="PuOr_r",
        norm=CenteredNorm(main_effect),
        linewidths=0,
        rasterized=True,
    )
    ax.figure.colorbar(points, ax=ax, shrink=0.7, label="Effect per copy of alt")
    ax.set_title(as_label(title))
    ax.set_axis_off()
    return ax
