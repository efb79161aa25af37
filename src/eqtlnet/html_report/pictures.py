"""Draws figures as images to embed in the page, among them those of the whole study."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from eqtlnet.plot import figures
from eqtlnet.plot.overview_summaries import PvalueKind, gene_counts
from eqtlnet.plot.style import png_figure
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results

_MAX_CIS_TRANS_MAPS = 6  # keeps the page short when there are many groups; chosen by judgement


@dataclass(frozen=True)
class Picture:
    """An image in the page."""

    base64_png: str
    description: str  # its alternative text, and any caption


@dataclass(frozen=True)
class OverviewPictures:
    """The figures of the whole study. Results of `interact` have only the first two kinds."""

    gene_counts: Picture
    qq_plots: list[Picture]
    cis_trans_maps: list[Picture]
    replication: Picture | None  # only with several groups, and some eGenes


def draw_picture(
    draw: Callable[..., object], description: str, size: tuple[float, float] = (4.4, 3.4)
) -> Picture:
    """Return what ``draw(ax=...)`` draws on a figure of this width and height, in inches."""
    png = io.BytesIO()
    with warnings.catch_warnings():
        # The font may lack a name's letters, but the page's own text has the whole name.
        warnings.filterwarnings("ignore", "Glyph")
        with png_figure(png, size) as ax:
            draw(ax=ax)
    return Picture(base64.b64encode(png.getvalue()).decode(), description)


def draw_overview(results: Results) -> OverviewPictures:
    """Draw every figure of the whole study that applies to these results."""
    groups = results.scan_record["groups"]
    has_trans = any(group.get("n_trans_rows") for group in groups)
    counts = draw_picture(
        partial(figures.egenes, results),
        "Significant genes per group",
        size=(5.5, 1.1 + 0.3 * len(groups)),
    )
    kinds: list[PvalueKind] = ["genes", "cis", "trans"] if has_trans else ["genes", "cis"]
    qq_plots = [
        draw_picture(partial(figures.qq, results, kind), f"QQ plot of p-values: {kind}")
        for kind in kinds
    ]
    if results.kind is not FolderKind.MAP:
        return OverviewPictures(counts, qq_plots, cis_trans_maps=[], replication=None)

    n_egenes = gene_counts(results)["n_significant"][list(results.analysed_groups.values())]
    has_several_groups = len(n_egenes) > 1
    cis_trans_maps = [
        _draw_cis_trans_map(results, group, group if has_several_groups else "The cis-trans map")
        for group, count in n_egenes.nlargest(_MAX_CIS_TRANS_MAPS).items()
        if count > 0 or has_trans
    ]
    replication = _draw_replication(results) if has_several_groups and n_egenes.any() else None
    return OverviewPictures(counts, qq_plots, cis_trans_maps, replication)


def _draw_cis_trans_map(results: Results, group: str, description: str) -> Picture:
    draw = partial(figures.cis_trans, results, group=group)
    return draw_picture(draw, description, size=(5.2, 6))


def _draw_replication(results: Results) -> Picture:
    height = 4.6 + 0.12 * len(results.analysed_groups)
    width = height + 0.6  # for the colour bar
    draw = partial(figures.groups, results)
    return draw_picture(draw, "Leads that replicate", size=(width, height))
