"""The colours, labels and saving that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which is safe for colour-blind readers.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
VERMILION = "#d55e00"
PINK = "#cc79a7"
SKY_BLUE = "#56b4e9"

GREY = "#8c939b"
PALE_BLUE = "#cfe3f1"
MLOG10P_LABEL = "−log₁₀ p"


def as_label(name: object, max_length: int = 40) -> str:
    """Shorten a name from a user's file, and keep its dollar signs from starting a formula."""
    text = str(name)
    if len(text) > max_length:
        text = text[: max_length - 1] + "…"
    return text.replace("$", r"\$")


def finish_axes(ax: Axes, **properties: Any) -> Axes:
    """Hide the top and right borders, and set properties such as labels and limits."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(**properties)
    return ax


def draw_message(ax: Axes, message: str) -> Axes:
    """Write a message in place of a figure that has nothing to show."""
    ax.text(0.5, 0.5, message, ha="center", va="center", color="0.35", transform=ax.transAxes)
    ax.set_axis_off()
    return ax


@contextmanager
def png_figure(target: Path | IO[bytes], size: tuple[float, float]) -> Iterator[Axes]:
    """Yield the axes of a new figure, and then write it as a PNG. The size is in inches."""
    figure = Figure(figsize=size, layout="constrained")
    yield figure.subplots()
    figure.savefig(target, dpi=150, format="png", metadata={"Software": None})
