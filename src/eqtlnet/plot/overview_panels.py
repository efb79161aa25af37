"""Draws the figures of a whole study."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from eqtlnet.arrays import Floats, Indices
from eqtlnet.plot.style import BLUE, MLOG10P_LABEL, as_label, draw_message, finish_axes

_BIN_WIDTH = 0.01  # of -log10 p; finer than a figure can show
_MAX_MLOG10P = 300  # near that of the smallest float64
_MAX_GROUPS_WITH_NUMBERS = 12  # with more, a heat map's squares are too small to write in


@dataclass
class PvalueHistogram:
    """A fine histogram of -log10 p, from which any number of tests can be drawn as a QQ plot.

    Attributes
    ----------
    counts
        The number of p-values in each bin.
    n_tests
        How many tests were made, where only the smallest p-values were kept; otherwise 0.
    """

    counts: Indices
    n_tests: int = 0

    @classmethod
    def from_mlog10p(cls, mlog10p: Floats, n_tests: int = 0) -> "PvalueHistogram":
        """Count values of -log10 p, but for any that are missing."""
        bins = (mlog10p[~np.isnan(mlog10p)].clip(0, _MAX_MLOG10P) / _BIN_WIDTH).astype(int)
        n_bins = round(_MAX_MLOG10P / _BIN_WIDTH) + 1
        return cls(np.bincount(bins, minlength=n_bins), n_tests)


def draw_qq(ax: Axes, histogram: PvalueHistogram, title: str) -> Axes:
    """Draw observed against expected -log10 p, with one point per bin at its middle rank.

    The band rests on the kth smallest of n independent null p-values being Beta(k, n + 1 - k).
    """
    bins = np.flatnonzero(histogram.counts)[::-1]
    if len(bins) == 0:
        return draw_message(ax, f"{title}: none")
    n_tests = max(histogram.n_tests, int(histogram.counts.sum()))
    counts = histogram.counts[bins]
    ranks = np.cumsum(counts) - (counts - 1) / 2
    expected = -np.log10((ranks - 0.5) / n_tests)
    observed = (bins + 0.5) * _BIN_WIDTH
    upper, lower = -np.log10(special.betaincinv(ranks, n_tests + 1 - ranks, [[0.025], [0.975]]))

    ax.fill_between(expected, upper, lower, color="0.88", label="95% of independent null tests")
    ax.plot(expected, expected, color="0.3", linewidth=0.7)
    ax.plot(expected, observed, ".", color=BLUE, markersize=4)
    ax.legend(frameon=False, loc="upper left", fontsize="small")
    return finish_axes(
        ax, xlabel=f"Expected {MLOG10P_LABEL}", ylabel=f"Observed {MLOG10P_LABEL}", title=title
    )


def draw_gene_counts(ax: Axes, counts: pd.DataFrame, significant_label: str) -> Axes:
    """Draw a bar for each group's row of ``n_significant`` and ``n_tested`` genes."""
    positions = np.arange(len(counts))
    ax.barh(positions, counts["n_tested"], color="0.87", label="Genes tested")
    ax.barh(positions, counts["n_significant"], color=BLUE, label=significant_label)
    bar_labels = [f"{row.n_significant:,} of {row.n_tested:,}" for row in counts.itertuples()]
    ax.bar_label(ax.containers[0], bar_labels, padding=3, fontsize="small")
    ax.set_yticks(positions, [as_label(group, 26) for group in counts.index])
    ax.legend(frameon=False, fontsize="small", ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    right_limit = 1.45 * max(counts["n_tested"].max(), 1)  # leaves space for the bars' labels
    return finish_axes(ax, xlim=(0, right_limit), ylim=(len(counts) - 0.4, -0.6), xlabel="Genes")


def draw_replication(ax: Axes, rates: pd.DataFrame) -> Axes:
    """Draw a heat map of the fraction of each row's leads that replicate in each column's group."""
    matrix = rates.to_numpy(float)
    image = ax.imshow(100 * matrix, cmap="cividis", vmin=0, vmax=100)
    groups = [as_label(group, 22) for group in rates.index]
    ax.set_xticks(range(len(groups)), groups, rotation=45, ha="right", fontsize="small")
    ax.set_yticks(range(len(groups)), groups, fontsize="small")
    if len(groups) <= _MAX_GROUPS_WITH_NUMBERS:
        for (row, column), rate in np.ndenumerate(matrix):
            text = "–" if np.isnan(rate) else f"{100 * rate:.0f}"
            colour = "white" if rate < 0.5 else "black"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="small")
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="% replicated")
    return finish_axes(ax, xlabel="Tested in", ylabel="Leads of")
