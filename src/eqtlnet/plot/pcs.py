"""The figure from which to choose how many genotype PCs to adjust for."""

from pathlib import Path

from eqtlnet.arrays import Floats


def save_pc_plot(pcs: Floats, shares: Floats, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.6), layout="constrained")
    scree, *pairs = figure.subplots(1, 3)
    scree.plot(range(1, len(shares) + 1), 100 * shares, "o-")
    scree.set(xlabel="PC", ylabel="% of variance", title="Keep the PCs above the plateau", ylim=0)
    scree.xaxis.get_major_locator().set_params(integer=True)
    for first, axes in zip((0, 2), pairs, strict=True):
        axes.scatter(pcs[:, first], pcs[:, first + 1], s=8)
        axes.set(xlabel=f"PC{first + 1}", ylabel=f"PC{first + 2}")
    figure.savefig(path, format="png", dpi=130)
