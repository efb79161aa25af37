"""Figures of a whole study."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from eqtlnet.arrays import Floats, Indices
from eqtlnet.plot.style import BLUE, GREY, LOG_P, VERMILION, labelled, plain, say_nothing_found

_STEP, _FARTHEST = 0.01, 300


@dataclass
class Quantiles:
    """Counts of -log10 p in narrow bins. ``n_tests`` may be more than those that were added."""

    counts: Indices
    n_tests: int = 0

    @classmethod
    def from_mlog10p(cls, mlog10p: Floats, n_tests: int = 0) -> "Quantiles":
        bins = (mlog10p[~np.isnan(mlog10p)].clip(0, _FARTHEST) / _STEP).astype(int)
        return cls(np.bincount(bins, minlength=round(_FARTHEST / _STEP) + 1), n_tests)


def draw_qq(ax: Axes, found: Quantiles, title: str) -> Axes:
    bins, count = np.flatnonzero(found.counts)[::-1], max(found.n_tests, int(found.counts.sum()))
    if len(bins) == 0:
        return say_nothing_found(ax, f"{title}: none")
    ranks = np.cumsum(found.counts[bins]) - (found.counts[bins] - 1) / 2
    expected = -np.log10((ranks - 0.5) / count)
    band = -np.log10(special.betaincinv(ranks, count + 1 - ranks, [[0.025], [0.975]]))
    ax.fill_between(expected, *band, color="0.88", label="95% of independent null tests")
    ax.plot(expected, expected, color="0.3", linewidth=0.7)
    ax.plot(expected, (bins + 0.5) * _STEP, ".", color=BLUE, markersize=4)
    ax.legend(frameon=False, loc="upper left", fontsize="small")
    return labelled(ax, xlabel=f"Expected {LOG_P}", ylabel=f"Observed {LOG_P}", title=title)


def draw_counts(ax: Axes, found: pd.Series, tested: pd.Series, what: str) -> Axes:
    places = np.arange(len(found))
    ax.barh(places, tested, color="0.87", label="Genes tested")
    ax.barh(places, found, color=BLUE, label=what)
    ax.bar_label(
        ax.containers[0],
        [f"{a:,} of {b:,}" for a, b in zip(found, tested, strict=True)],
        padding=3,
        fontsize="small",
    )
    ax.set_yticks(places, [plain(name, 26) for name in found.index])
    ax.legend(frameon=False, fontsize="small", ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return labelled(
        ax, xlim=(0, 1.45 * max(tested.max(), 1)), ylim=(len(found) - 0.4, -0.6), xlabel="Genes"
    )


def draw_cis_trans(
    ax: Axes, pairs: pd.DataFrame, lengths: pd.Series, hotspots: pd.DataFrame
) -> Axes:
    """``pairs`` have chrom, pos, gene_chrom, tss and is_cis, with chromosomes as numbers."""
    if pairs.empty:
        return say_nothing_found(ax, "No significant pair to draw")
    edges = np.append(0, np.cumsum(lengths.to_numpy(float)))
    x, y = (
        edges[pairs[c].to_numpy()] + pairs[p].to_numpy(float)
        for c, p in (("chrom", "pos"), ("gene_chrom", "tss"))
    )
    is_cis, top = pairs["is_cis"].to_numpy(bool), ax.inset_axes((0, 1.03, 1, 0.2), sharex=ax)
    size = float(np.clip(4000 / len(pairs), 1.5, 9))
    for own, colour, label in ((~is_cis, BLUE, "trans"), (is_cis, GREY, "cis")):
        ax.scatter(x[own], y[own], size, colour, linewidths=0, label=label, rasterized=True)
    counts = top.hist(x[~is_cis], np.linspace(0, edges[-1], 200).tolist(), color=BLUE)[0]
    if len(hotspots):
        places = edges[hotspots["chrom"].to_numpy()] + hotspots["pos"].to_numpy(float)
        top.plot(
            places, np.full(len(places), 1.15 * np.max(counts)), "v", color=VERMILION, markersize=4
        )
        ax.plot([], [], "v", color=VERMILION, markersize=3, label="hotspot with no known regulator")
    labelled(top, ylabel="Targets").tick_params(labelbottom=False, bottom=False)
    wide = np.flatnonzero(np.diff(edges) > edges[-1] / 45)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(
            (edges[wide] + edges[wide + 1]) / 2,
            [plain(c, 5) for c in lengths.index[wide]],
            fontsize="x-small",
        )
        axis.set_ticks(edges[:200], minor=True)
    ax.tick_params(which="both", length=0)
    ax.grid(which="minor", color="0.92", linewidth=0.6)
    ax.legend(
        frameon=False,
        fontsize="small",
        ncols=3,
        markerscale=2,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.11),
        handletextpad=0,
        columnspacing=1,
    )
    return labelled(
        ax,
        xlim=(0, edges[-1]),
        ylim=(0, edges[-1]),
        axisbelow=True,
        xlabel="Variant's chromosome",
        ylabel="Gene's chromosome",
    )


def draw_sharing(ax: Axes, shares: pd.DataFrame) -> Axes:
    image = ax.imshow(100 * shares.to_numpy(float), cmap="cividis", vmin=0, vmax=100)
    names = [plain(name, 22) for name in shares.index]
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right", fontsize="small")
    ax.set_yticks(range(len(names)), names, fontsize="small")
    for (row, column), share in np.ndenumerate(
        shares.to_numpy(float) if len(names) <= 12 else np.empty((0, 0))
    ):
        words = "–" if np.isnan(share) else f"{100 * share:.0f}"
        ax.text(
            column,
            row,
            words,
            ha="center",
            va="center",
            color="w" if share < 0.5 else "k",
            fontsize="small",
        )
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="% replicated")
    return labelled(ax, xlabel="Tested in", ylabel="Leads of")
