"""Each regulator's instrument: its lead cis variant, or the fitted sum of its strong signals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from eqtlnet.arrays import Array, Floats, Indices, offsets_of, slices, slices_by_weight
from eqtlnet.execute.workers import Workers
from eqtlnet.models.scores import ScoreSet
from eqtlnet.networks.genes import Genes, centred, products, unit_rows
from eqtlnet.scan.pairs import Variants, pair_products, pair_variances
from eqtlnet.scan.variants import VariantFilter

WEAKEST_F = 10
# A signal that barely passed is partly the regulator's noise, and so its confounders'.
FURTHER_MARGIN = 1.5
_DOSAGES_AT_ONCE, _PAIRS_AT_ONCE = 1 << 19, 100_000


@dataclass(frozen=True)
class Instruments:
    """A row per regulator.

    Attributes
    ----------
    gene
        Its place among the genes.
    dosages
        From 0 to 2; negative if missing.
    beta, se
        Their effect on the regulator.
    margin
        By how much the lead's z-score passed the least that would have made it an instrument.
    parts
        By row, the dosages of the separate signals, where there are several.
    """

    genes: Genes
    gene: Indices
    dosages: Floats
    beta: Floats
    se: Floats
    margin: Floats
    parts: dict[int, Array]

    @cached_property
    def loci(self) -> Indices:
        return self.genes.tss[self.gene]

    @cached_property
    def directions(self) -> Floats:
        return unit_rows(centred(self.dosages))

    @cached_property
    def white(self) -> Floats:
        return unit_rows(self.genes.whiten(self.directions))

    @cached_property
    def r(self) -> Floats:
        """Each one's correlation with its regulator."""
        return self.beta / np.sqrt(self.beta**2 + self.genes.df[self.gene] * self.se**2)

    @cached_property
    def background(self) -> Floats:
        """The variance of a regulator's residual correlation with a gene that is no target."""
        own = self.genes.mean_squares(self.genes.white[self.gene])
        return np.maximum(own, 1 / self.genes.df[self.gene])

    @cached_property
    def inflation(self) -> Floats:
        """Each one's mean z² with all genes."""
        return self.genes.mean_squares(self.white) * (self.genes.df[self.gene] + 1)

    def residual_correlation(self, row: Indices, target: Indices, r: Floats) -> Floats:
        """Of regulator and target, given the instrument, whose correlation with the target is r."""
        white, own = self.genes.white, self.r[row]
        shared = products(white, self.gene[row], white, target)
        return ((shared - own * r) / np.sqrt((1 - own**2) * (1 - r**2))).clip(-0.999999, 0.999999)


def least_z(level: float, gene_p: Floats, lead_p: Floats, n_variants: Indices) -> Floats:
    """Return the z-score at which a lead makes an eGene, given how many tests its gene is worth."""
    tests = np.divide(gene_p, lead_p, out=n_variants.astype(float), where=lead_p > 1e-250)
    return np.maximum(-special.ndtri(level / 2 / tests.clip(1, n_variants)), np.sqrt(WEAKEST_F))


def second_signals(
    score_set: ScoreSet,
    genes: Genes,
    wanted: Indices,
    variants: tuple[Indices, Indices, Callable[[Indices], Array]],
    keep: VariantFilter,
    workers: Workers,
) -> Floats:
    """Return the largest z² given the lead, for the ``wanted`` genes of a set, in one pass.

    ``variants`` are ascending numbers, their loci, and what reads them for the set's donors.
    """
    (numbers, loci, read), scores = variants, score_set.scores
    covariance = scores.covariance
    lead = centred(genes.leads[np.ix_(score_set.genes[wanted], score_set.donors)])
    rows = 0 if covariance.is_shared else scores.row[wanted]
    none = np.zeros(covariance.design.shape[1])
    along = covariance.to_donors(covariance.scores_of(lead, none, rows))  # M times the lead
    length = np.sqrt(np.vecdot(along, lead)).clip(1e-150)
    along /= length[:, None]
    explained = np.vecdot(lead, scores.score[wanted]) / length
    rest = scores.score[wanted] - explained[:, None] * along
    windows = genes.windows.take(score_set.genes[wanted])
    near = np.flatnonzero(windows.counts(loci))

    def scan(part: slice) -> Floats:
        best, dosages = np.zeros(len(wanted)), read(numbers[near[part]])
        block = Variants.prepare(
            dosages, np.arange(len(score_set.donors)), scores=scores, keep=keep
        )
        tested_loci = loci[near[part]][block.places]
        counts = windows.counts(tested_loci)
        for run in slices_by_weight(offsets_of(counts), _PAIRS_AT_ONCE):
            variant, gene = windows.pairs(tested_loci, counts, run)
            whole = pair_variances(scores, block, variant, wanted[gene])
            left = np.maximum(
                whole - pair_products(block.x, variant, along, gene) ** 2, 1e-5 * whole
            )
            np.maximum.at(best, gene, pair_products(block.x, variant, rest, gene) ** 2 / left)
        return best

    best = np.zeros(len(wanted))
    for found in workers.stream(scan, slices(len(near), _DOSAGES_AT_ONCE // len(score_set.donors))):
        np.maximum(best, found, out=best)
    return (scores.df - 1) * best / (scores.norm[wanted] - explained**2 - best).clip(1e-300)
