"""The cis-trans map: significant pairs, by the positions of the variant and of the gene.

Chromosomes are laid end to end on both axes. So cis effects lie on the diagonal, and a locus with
many targets is a vertical stripe.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eqtlnet.arrays import Floats
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.io.tables.columns import natural_sort_key
from eqtlnet.plot.style import BLUE, GREY, VERMILION, as_label, draw_message, finish_axes
from eqtlnet.results.results import Results
from eqtlnet.results.tables import Tables
from eqtlnet.settings import REPORTED_FDR

# These limits trade detail against drawing time and legibility. They were chosen by judgement.
_MAX_PAIRS = 40_000
_N_LOCI = 200  # equal stretches of the genome; a gene gets one point for each
_MAX_GRID_LINES = 200
_MAX_CHROMOSOME_LABELS = 45  # a chromosome is labelled if this many would not fit on the axis
_CHROMOSOME_PADDING = 1.02  # keeps a chromosome's last gene off its end

_PAIR_COLUMNS = ["gene_id", "chrom", "pos", "mlog10p"]


class CisTransMap(NamedTuple):
    """What the map draws. In both tables, chromosomes are indices of ``chromosome_lengths``."""

    pairs: pd.DataFrame  # is_cis, the variant's chrom and pos, and the gene's gene_chrom and tss
    hotspots: pd.DataFrame  # chrom and pos
    chromosome_lengths: pd.Series


def chromosome_lengths(genes: pd.DataFrame) -> pd.Series:
    """Estimate each chromosome's length from its genes' ``end``; names are in natural order."""
    ends = genes.dropna(subset=["chrom", "end"]).groupby("chrom")["end"].max()
    order = sorted(ends.index, key=natural_sort_key)
    return _CHROMOSOME_PADDING * ends[order].astype(float)


def read_cis_trans_map(results: Results, group: str) -> CisTransMap:
    """Return a group's significant pairs, keeping a gene's best at each locus, and its hotspots."""
    genes = results.genes.query("group == @group and status == 'ok'")
    pairs = _significant_pairs(results, group, genes)
    hotspots = pairs[["chrom", "pos"]][:0]
    if "network" in results.record:
        hotspots = results.hotspots.query("group == @group")[["chrom", "pos"]].drop_duplicates()

    spellings = _spellings_among_genes(pd.concat([pairs["chrom"], hotspots["chrom"]]), genes)
    pairs = pairs.assign(chrom=pairs["chrom"].map(spellings))
    hotspots = hotspots.assign(chrom=hotspots["chrom"].map(spellings))
    ends = [genes[["chrom", "end"]]]
    for variants in (pairs, hotspots):
        if not variants.empty:
            ends.append(variants[["chrom", "pos"]].rename(columns={"pos": "end"}))
    lengths = chromosome_lengths(pd.concat(ends))

    pairs["locus"] = pairs["pos"] // (lengths.sum() / _N_LOCI)
    pairs = pairs.sort_values("mlog10p", ascending=False)
    pairs = pairs.drop_duplicates(["gene_id", "is_cis", "chrom", "locus"])
    pairs["chrom"] = lengths.index.get_indexer(pairs["chrom"])
    pairs["gene_chrom"] = lengths.index.get_indexer(pairs["gene_chrom"])
    hotspots["chrom"] = lengths.index.get_indexer(hotspots["chrom"])
    return CisTransMap(pairs[:_MAX_PAIRS], hotspots, lengths)


def _significant_pairs(results: Results, group: str, genes: pd.DataFrame) -> pd.DataFrame:
    """Return the eGenes' leads and the significant trans pairs, with their genes' positions."""
    cis = genes[genes["qvalue"] <= REPORTED_FDR][_PAIR_COLUMNS].assign(is_cis=True)
    trans = _trans_pairs(results, group, genes).assign(is_cis=False)
    # An empty table is left out, lest it change the columns' types.
    tables = [table for table in (cis, trans) if not table.empty]
    pairs = pd.concat(tables or [cis], ignore_index=True)
    return pairs.merge(genes[["gene_id", "chrom", "tss"]].rename(columns={"chrom": "gene_chrom"}))


def _trans_pairs(results: Results, group: str, genes: pd.DataFrame) -> pd.DataFrame:
    """Return the scan's significant trans pairs or, if it has none, those of the network."""
    is_significant = [("group", "=", group), ("qvalue", "<=", REPORTED_FDR)]
    pairs = results.read(Tables.trans, columns=_PAIR_COLUMNS, filters=is_significant)
    if not pairs.empty or "network" not in results.record:
        return pairs
    # After a scan in cis alone, the network has still tested the regulators' leads in trans.
    edges = results.edges.query("group == @group").dropna(subset="mlog10p")
    leads = genes.set_index("gene_id").loc[edges["regulator"], ["chrom", "pos"]]
    return leads.assign(gene_id=edges["target"].to_numpy(), mlog10p=edges["mlog10p"].to_numpy())


def _spellings_among_genes(chromosomes: pd.Series, genes: pd.DataFrame) -> dict[str, str]:
    """Map the variants' chromosomes to the genes' names for them, as "chr1" to "1"."""
    names = list(chromosomes.unique())
    gene_chromosomes = list(genes["chrom"].unique())
    matches = match_chromosomes(names, gene_chromosomes)
    return {
        name: gene_chromosomes[match] if match >= 0 else name
        for name, match in zip(names, matches, strict=True)
    }


def draw_cis_trans_map(ax: Axes, cis_trans_map: CisTransMap) -> Axes:
    """Draw the pairs, under a histogram of each locus's trans targets."""
    pairs, hotspots, lengths = cis_trans_map
    if pairs.empty:
        return draw_message(ax, "No significant pair to draw")
    bounds = np.append(0, np.cumsum(lengths.to_numpy(float)))
    x = _along_genome(pairs["chrom"], pairs["pos"], bounds)
    y = _along_genome(pairs["gene_chrom"], pairs["tss"], bounds)
    is_cis = pairs["is_cis"].to_numpy(bool)
    point_style = {"s": float(np.clip(4000 / len(pairs), 1.5, 9)), "linewidths": 0}
    ax.scatter(x[~is_cis], y[~is_cis], c=BLUE, label="trans", rasterized=True, **point_style)
    ax.scatter(x[is_cis], y[is_cis], c=GREY, label="cis", rasterized=True, **point_style)

    _draw_target_counts(ax, x[~is_cis], hotspots, bounds)
    _mark_chromosomes(ax, lengths.index, bounds)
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
    return finish_axes(
        ax,
        xlim=(0, bounds[-1]),
        ylim=(0, bounds[-1]),
        axisbelow=True,
        xlabel="Variant's chromosome",
        ylabel="Gene's chromosome",
    )


def _along_genome(chromosomes: pd.Series, positions: pd.Series, bounds: Floats) -> Floats:
    """Return coordinates on an axis whose chromosomes start at ``bounds``."""
    return bounds[chromosomes.to_numpy()] + positions.to_numpy(float)


def _draw_target_counts(ax: Axes, trans_x: Floats, hotspots: pd.DataFrame, bounds: Floats) -> None:
    """Add a histogram of the trans pairs' variants above the map, and mark the hotspots on it."""
    inset = ax.inset_axes((0, 1.03, 1, 0.2), sharex=ax)
    bin_edges = np.linspace(0, bounds[-1], _N_LOCI).tolist()
    counts, _, _ = inset.hist(trans_x, bin_edges, color=BLUE)
    if not hotspots.empty:
        x = _along_genome(hotspots["chrom"], hotspots["pos"], bounds)
        y = np.full(len(x), 1.15 * np.max(counts))
        inset.plot(x, y, "v", color=VERMILION, markersize=4)
        # An empty line puts the marker into the map's legend.
        ax.plot([], [], "v", color=VERMILION, markersize=3, label="hotspot with no known regulator")
    finish_axes(inset, ylabel="Targets")
    inset.tick_params(labelbottom=False, bottom=False)


def _mark_chromosomes(ax: Axes, names: pd.Index, bounds: Floats) -> None:
    """Draw a grid between the chromosomes, and name those that are wide enough."""
    labelled = np.flatnonzero(np.diff(bounds) > bounds[-1] / _MAX_CHROMOSOME_LABELS)
    midpoints = (bounds[labelled] + bounds[labelled + 1]) / 2
    labels = [as_label(name, 5) for name in names[labelled]]
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(midpoints, labels, fontsize="x-small")
        axis.set_ticks(bounds[:_MAX_GRID_LINES], minor=True)
    ax.tick_params(which="both", length=0)
    ax.grid(which="minor", color="0.92", linewidth=0.6)
