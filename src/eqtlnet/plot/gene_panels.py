"""Figures of one gene. None of them shows an individual."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from eqtlnet.arrays import Floats
from eqtlnet.plot.style import (
    BLUE,
    GREEN,
    LOG_P,
    ORANGE,
    PINK,
    SKY,
    VERMILION,
    labelled,
    plain,
    say_nothing_found,
)

_RINGS = ((VERMILION, "o"), (GREEN, "s"), (PINK, "D"), (ORANGE, "^"), (SKY, "v"))


def draw_locus(ax: Axes, variants: pd.DataFrame, gene: pd.Series) -> Axes:
    """``variants`` have pos, mlog10p, r2 with the lead, and credible_set."""
    variants, height = variants.sort_values("r2"), variants["mlog10p"].max()
    x = variants["pos"] / 1e6
    ax.axvspan(gene["start"] / 1e6, gene["end"] / 1e6, color="0.85", linewidth=0.6, label="gene")
    dots = ax.scatter(
        x,
        variants["mlog10p"],
        12,
        variants["r2"],
        cmap="viridis_r",
        vmin=0,
        vmax=1,
        linewidths=0,
        rasterized=True,
    )
    for number, own in variants.groupby("credible_set"):
        colour, shape = _RINGS[(int(number) - 1) % len(_RINGS)]
        label = f"set {number:.0f} ({len(own)})"
        ax.scatter(
            own["pos"] / 1e6,
            own["mlog10p"],
            44,
            "none",
            marker=shape,
            edgecolors=colour,
            linewidths=1.1,
            label=label,
        )
    ax.figure.colorbar(dots, ax=ax, shrink=0.7, label="r² with the lead")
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
    return labelled(
        ax,
        xlabel=f"Chromosome {plain(gene['chrom']).removeprefix('chr')}, Mb",
        ylabel=LOG_P,
        ylim=(0, 1.08 * height + 0.1),
    )


def draw_by_genotype(ax: Axes, classes: pd.DataFrame, gene: pd.Series, scale: str) -> Axes:
    """``classes`` have a row per number of copies, with count, mean and std; NaN if too few."""
    shown, (ref, alt) = classes.dropna(), (plain(gene[name], 6) for name in ("ref", "alt"))
    ax.bar(
        shown.index,
        2 * shown["std"],
        0.5,
        shown["mean"] - shown["std"],
        color="#cfe3f1",
        label="± SD",
    )
    errors = 1.96 * shown["std"] / np.sqrt(shown["count"])
    ax.errorbar(
        shown.index, shown["mean"], errors, fmt="o-", color=BLUE, capsize=4, label="mean, 95% CI"
    )
    names = [f"{ref}/{ref}", f"{ref}/{alt}", f"{alt}/{alt}"] if ref != alt else ["0", "1", "2"]
    sizes = ["n < 5" if np.isnan(count) else f"n = {count:.0f}" for count in classes["count"]]
    ax.set_xticks(range(3), [f"{name}\n{size}" for name, size in zip(names, sizes, strict=True)])
    ax.legend(frameon=False, fontsize="x-small", ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    ax.use_sticky_edges = False
    return labelled(
        ax, xlim=(-0.5, 2.5), xlabel=plain(gene["variant_id"]), ylabel=f"Adjusted expression{scale}"
    )


def draw_along_state(ax: Axes, curve: pd.DataFrame, state: str, variant: str) -> Axes:
    """``curve`` has value, beta and se."""
    if curve.empty:
        return say_nothing_found(ax, "No interaction was estimated")
    ax.axhline(0, color="0.5", linewidth=0.7)
    if len(curve) == 2:
        ax.errorbar(
            curve["value"], curve["beta"], 1.96 * curve["se"], fmt="o-", color=BLUE, capsize=4
        )
        ax.set_xticks(curve["value"])
        ax.margins(x=0.3)
    else:
        low, high = (curve["beta"] + k * curve["se"] for k in (-1.96, 1.96))
        ax.fill_between(curve["value"], low, high, color="#cfe3f1")
        ax.plot(curve["value"], curve["beta"], color=BLUE)
    return labelled(ax, xlabel=plain(state), ylabel=f"Effect of {plain(variant, 22)}, 95% CI")


def draw_cell_effects(ax: Axes, places: Floats, effects: Floats, centre: float, title: str) -> Axes:
    """Colours centre on the main effect."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(effects)))
    size = float(np.clip(20_000 / len(places), 0.3, 12))
    dots = ax.scatter(
        *places[order, :2].T,
        s=size,
        c=effects[order],
        cmap="PuOr_r",
        norm=CenteredNorm(centre),
        linewidths=0,
        rasterized=True,
    )
    ax.figure.colorbar(dots, ax=ax, shrink=0.7, label="Effect per copy of alt")
    ax.set_title(plain(title))
    ax.set_axis_off()
    return ax
