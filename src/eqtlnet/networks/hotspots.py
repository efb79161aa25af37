"""Loci that act on many distant genes, and through no gene that is known."""

import numpy as np

from eqtlnet.arrays import Array, Indices, positions_by_label
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.genes import LINKAGE_CHI2, centred, unit_rows
from eqtlnet.networks.instruments import Instruments
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.windows import chromosome_of

FEWEST_TARGETS = 5
_SAME_LOCUS_R2 = 0.2


def unexplained_hotspots(
    pairs: Associations, variants: tuple[Array, Indices], edges: Edges, instruments: Instruments
) -> Associations:
    """Keep those significant ``pairs`` whose variant, of these dosages and loci, leads a hotspot.

    The variant with most targets takes its locus, and is kept if under half of them have an edge
    from a gene in LD with it.
    """
    directions, chromosome = unit_rows(centred(variants[0])), chromosome_of(variants[1])
    row_of = np.zeros(len(instruments.genes.tss), int)
    row_of[instruments.gene] = np.arange(len(instruments.gene))
    kept, rows = [np.empty(0, int)], row_of[edges.regulator]
    for number, left in positions_by_label(chromosome[pairs.variant]).items():
        own = np.flatnonzero(chromosome_of(instruments.loci[rows]) == number)
        while len(left):
            counts = np.bincount(pairs.variant[left])
            lead = np.argmax(
                np.bincount(pairs.variant[left], pairs.columns["mlog10p"][left])
                * (counts >= FEWEST_TARGETS)
            )
            if counts[lead] < FEWEST_TARGETS:
                break
            mine, direction = left[pairs.variant[left] == lead], directions[lead]
            linked = (instruments.directions[rows[own]] @ direction) ** 2 * len(
                direction
            ) > LINKAGE_CHI2
            explained = np.isin(pairs.gene[mine], edges.target[own[linked]])
            if explained.mean() < 0.5 and (~explained).sum() >= FEWEST_TARGETS:
                kept.append(mine[~explained])
            r2 = ((directions @ direction) ** 2)[pairs.variant[left]]
            is_near = (
                np.abs(variants[1][pairs.variant[left]] - variants[1][lead])
                <= 2 * instruments.genes.window
            )
            same_signal = np.isin(pairs.gene[left], pairs.gene[mine])
            same_signal &= is_near | (r2 * len(direction) > LINKAGE_CHI2)
            left = left[(r2 < _SAME_LOCUS_R2) & ~same_signal]
    return pairs.take(np.concatenate(kept))
