"""What all figures share. Colours are Okabe and Ito's, safe for colour-blind readers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, VERMILION, PINK, SKY, GREY = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c939b",
)  # fmt: skip
LOG_P = "−log₁₀ p"


def plain(text: object, most: int = 40) -> str:
    """Shorten a user's name, and keep its dollar signs from starting a formula."""
    text = str(text)
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


def labelled(ax: Axes, **labels: Any) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(**labels)
    return ax


def say_nothing_found(ax: Axes, words: str) -> Axes:
    ax.text(0.5, 0.5, words, ha="center", va="center", color="0.35", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


@contextmanager
def saved(target: Path | IO[bytes], size: tuple[float, float] = (4.6, 3.5)) -> Iterator[Axes]:
    """Yield the axes of a figure that is then written as a PNG."""
    figure = Figure(figsize=size, layout="constrained")
    yield figure.subplots()
    figure.savefig(target, dpi=150, format="png", metadata={"Software": None})
