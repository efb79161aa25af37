"""The figure from which to choose how many genotype PCs to adjust for."""

from pathlib import Path

from matplotlib.figure import Figure

from eqtlnet.arrays import Floats


def save_pc_plot(pcs: Floats, variance_fractions: Floats, path: Path) -> None:
    """Write a scree plot, beside scatter plots of the first four of the PCs (donors, PCs)."""
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    scree, *scatter_plots = figure.subplots(1, 3)
    scree.plot(range(1, len(variance_fractions) + 1), 100 * variance_fractions, "o-")
    scree.set(xlabel="PC", ylabel="% of variance", title="Keep the PCs above the plateau", ylim=0)
    scree.xaxis.get_major_locator().set_params(integer=True)
    for first_pc, ax in zip((0, 2), scatter_plots, strict=True):
        ax.scatter(pcs[:, first_pc], pcs[:, first_pc + 1], s=8)
        ax.set(xlabel=f"PC{first_pc + 1}", ylabel=f"PC{first_pc + 2}")
    figure.savefig(path, format="png", dpi=130)
