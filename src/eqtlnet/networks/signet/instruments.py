"""SIGNET's instruments: up to three per gene, from common variants and burdens of rarer ones."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices
from eqtlnet.networks.genes import unit_rows
from eqtlnet.stats.tail import critical_r2


class _BurdenClass(NamedTuple):
    """A range of minor allele frequencies, whose variants are tested in consecutive blocks."""

    min_maf: float
    max_maf: float  # exclusive
    block_size: int


# All of these are the settings of SIGNET's program.
GENE_FLANK = 1000  # bases on either side of the gene's body
_MIN_MINOR_ALLELE_COUNT = 5
_N_PERMUTATIONS = 100
_ALPHA = 0.05  # per test, with no correction for multiplicity
_SIGN_FLIP_P = 0.1
_COMMON_MAF = 0.05
_BURDEN_CLASSES = (_BurdenClass(0.01, _COMMON_MAF, 50), _BurdenClass(0, 0.01, 100))
_MAX_INSTRUMENTS = 3
_MAX_CORRELATION = 0.3  # between two instruments of one gene


@dataclass(frozen=True)
class CandidateInstrument:
    """A common variant, or a burden of rarer ones, that is associated with a gene.

    Attributes
    ----------
    variants
        The index of the common variant, or those of the burden's block.
    values
        The instrument's centred value for each donor.
    """

    variants: tuple[int, ...]
    is_common: bool
    pvalue: float
    values: Floats


def draw_permutations(n_donors: int, rng: np.random.Generator) -> Indices:
    """Draw the orders of the donors (permutations, donors) that all burden tests share."""
    return rng.permuted(np.tile(np.arange(n_donors), (_N_PERMUTATIONS, 1)), axis=1)


def minor_allele_counts(dosages: Array, loci: Indices) -> tuple[Floats, Indices]:
    """Recode dosages (variants, donors) as minor allele counts, with 0 for a missing call.

    Returns
    -------
    counts
        Those of the variants that have enough minor alleles, in map order.
    rows
        These variants' rows in ``dosages``.
    """
    x = dosages.astype(float)
    is_called = x >= 0
    alt_is_major = (x * is_called).sum(axis=1) > is_called.sum(axis=1)
    x = np.where(alt_is_major[:, None], 2 - x, x) * is_called
    map_order = np.argsort(loci, kind="stable")
    rows = map_order[x.sum(axis=1)[map_order] >= _MIN_MINOR_ALLELE_COUNT]
    return x[rows], rows


def find_candidates(
    x: Floats, variants: Indices, y: Floats, permutations: Indices
) -> list[CandidateInstrument]:
    """Return one gene's significant common variants and burdens.

    ``x`` (variants, donors) has minor allele counts in map order. ``permutations`` (permutations,
    donors) are shared by all genes.
    """
    maf = x.mean(axis=1) / 2
    df = len(y) - 2
    x = x - 2 * maf[:, None]
    y = y - y.mean()
    r2 = ((unit_rows(x) @ y) ** 2 / (y @ y)).clip(max=1)
    significant = []
    for j in np.flatnonzero((maf >= _COMMON_MAF) & (r2 > critical_r2(_ALPHA, df))):
        pvalue = special.betainc(df / 2, 0.5, 1 - r2[j])
        values = x[j].astype(np.float32)
        significant.append(
            CandidateInstrument((variants[j],), is_common=True, pvalue=pvalue, values=values)
        )
    for min_maf, max_maf, block_size in _BURDEN_CLASSES:
        class_rows = np.flatnonzero((maf >= min_maf) & (maf < max_maf))
        for block in chunk_slices(len(class_rows), block_size):
            rows = class_rows[block]
            pvalue, signs = adaptive_sum_test(x[rows], y, permutations)
            if pvalue < _ALPHA:
                burden = signs @ x[rows]
                significant.append(
                    CandidateInstrument(
                        tuple(variants[rows]), is_common=False, pvalue=pvalue, values=burden
                    )
                )
    return significant


def adaptive_sum_test(x: Floats, y: Floats, permutations: Indices) -> tuple[float, Floats]:
    """Test a block of variants by aSum (Han and Pan 2010). ``x`` and ``y`` must be centred.

    A variant with a negative effect at p < 0.1 is flipped before the variants are summed. The same
    is done in each permutation, and a scaled and shifted χ² is matched to those. Return the
    p-value, and the variants' signs.
    """
    scores = x @ np.vstack([y, y[permutations]]).T  # the first column is the observed one
    flip_threshold = np.sqrt(critical_r2(_SIGN_FLIP_P, len(y) - 2) * (y @ y) * np.vecdot(x, x))
    signs = np.where(scores < -flip_threshold[:, None], -1.0, 1.0)
    sums = (signs * scores).sum(axis=0)
    statistics = (sums - sums[1:].mean()) ** 2 / sums[1:].var(ddof=1)
    null_statistics = statistics[1:]
    scale = np.sqrt(null_statistics.var(ddof=1) / 2)
    chi2 = (statistics[0] - null_statistics.mean() + scale) / scale
    return special.chdtrc(1, abs(chi2)), signs[:, 0]


def choose_instruments(
    by_gene: dict[int, list[CandidateInstrument]],
) -> dict[int, list[CandidateInstrument]]:
    """Choose each gene's instruments, so that no two genes get the same one.

    Genes are visited in order, first those with common candidates. A gene that is left with no
    instrument is not in the result.
    """
    usable = _usable_candidates(by_gene)
    has_common = {gene: any(option.is_common for option in usable[gene]) for gene in usable}
    assigned: set[tuple[int, ...]] = set()
    instruments = {}
    for gene in sorted(usable, key=lambda gene: not has_common[gene]):
        available = [option for option in usable[gene] if option.variants not in assigned]
        if available:
            instruments[gene] = _best_uncorrelated(available)
            assigned |= {instrument.variants for instrument in instruments[gene]}
    return instruments


def _usable_candidates(
    by_gene: dict[int, list[CandidateInstrument]],
) -> dict[int, list[CandidateInstrument]]:
    """Drop a gene's common variants, unless one of them is a candidate for no other gene."""
    n_genes = Counter(
        option.variants for options in by_gene.values() for option in options if option.is_common
    )
    usable = {}
    for gene, options in by_gene.items():
        has_unique = any(option.is_common and n_genes[option.variants] == 1 for option in options)
        usable[gene] = [option for option in options if has_unique or not option.is_common]
    return usable


def _best_uncorrelated(options: list[CandidateInstrument]) -> list[CandidateInstrument]:
    """Take the smallest p-value, drop the candidates that are correlated with it, and repeat."""
    remaining = sorted(options, key=lambda option: option.pvalue)
    instruments: list[CandidateInstrument] = []
    while remaining and len(instruments) < _MAX_INSTRUMENTS:
        instruments.append(remaining[0])
        unit_values = unit_rows(np.array([option.values for option in remaining]))
        is_correlated = np.abs(unit_values @ unit_values[0]) > _MAX_CORRELATION
        remaining = [remaining[k] for k in np.flatnonzero(~is_correlated)]
    return instruments
