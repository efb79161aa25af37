"""The quantile-quantile plot of p-values."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import special

from eqtlnet.arrays import Floats


def save_qq_plot(pvalues: Floats, path: Path, title: str) -> None:
    count, figure = len(pvalues), Figure(figsize=(4.5, 4.5), layout="constrained")
    ranks = np.unique(np.geomspace(1, count, 600).round().astype(int))
    expected, axes = -np.log10((ranks - 0.5) / count), figure.subplots()
    band = -np.log10(special.betaincinv(ranks, count + 1 - ranks, [[0.025], [0.975]]))
    axes.fill_between(expected, *band, color="0.88", label="95% band, were the tests independent")
    axes.axline((0, 0), slope=1, color="0.3", linewidth=0.7)
    axes.plot(expected, -np.log10(np.sort(pvalues)[ranks - 1].clip(1e-300)), ".", color="#0072b2")
    axes.set(xlabel="Expected −log₁₀ p", ylabel="Observed −log₁₀ p", title=title)
    axes.legend(frameon=False, loc="upper left", fontsize="small")
    figure.savefig(path, dpi=150, format="png")
