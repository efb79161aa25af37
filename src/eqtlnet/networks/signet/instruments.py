"""Up to three instruments per gene: common variants, and burdens of rarer ones."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Indices, slices
from eqtlnet.networks.genes import unit_rows
from eqtlnet.stats.tail import critical_r2

FLANK, FEWEST_MINOR_ALLELES, N_PERMUTATIONS = 1000, 5, 100
_LEVEL, _COMMON, _MOST, _MOST_CORRELATION = 0.05, 0.05, 3, 0.3
_BLOCKS = ((0.01, _COMMON, 50), (0, 0.01, 100))  # frequencies from and under, and size


@dataclass(frozen=True)
class Candidate:
    """``variants`` has one number, or a burden's block."""

    variants: tuple[int, ...]
    is_common: bool
    pvalue: float
    values: Floats


def candidates(x: Floats, variants: Indices, y: Floats, orders: Indices) -> list[Candidate]:
    """Take minor-allele counts in map order, and the permutations that all genes share."""
    frequency, df = x.mean(axis=1) / 2, len(y) - 2
    x, y = x - 2 * frequency[:, None], y - y.mean()
    r2 = ((unit_rows(x) @ y) ** 2 / (y @ y)).clip(max=1)
    found = [
        Candidate(
            (variants[j],), True, special.betainc(df / 2, 0.5, 1 - r2[j]), x[j].astype(np.float32)
        )
        for j in np.flatnonzero((frequency >= _COMMON) & (r2 > critical_r2(_LEVEL, df)))
    ]
    for low, high, size in _BLOCKS:
        own = np.flatnonzero((frequency >= low) & (frequency < high))
        for block in (own[part] for part in slices(len(own), size)):
            pvalue, signs = adaptive_sum(x[block], y, orders)
            if pvalue < _LEVEL:
                found.append(Candidate(tuple(variants[block]), False, pvalue, signs @ x[block]))
    return found


def adaptive_sum(x: Floats, y: Floats, orders: Indices) -> tuple[float, Floats]:
    """Han and Pan's test of centred values. Return its p-value, and the variants' signs."""
    scores = x @ np.vstack([y, y[orders]]).T
    least = np.sqrt(critical_r2(0.1, len(y) - 2) * (y @ y) * np.vecdot(x, x))
    signs = np.where(scores < -least[:, None], -1.0, 1.0)
    sums = (signs * scores).sum(axis=0)
    squares = (sums - sums[1:].mean()) ** 2 / sums[1:].var(ddof=1)
    scale = np.sqrt(squares[1:].var(ddof=1) / 2)
    return special.chdtrc(1, abs((squares[0] - squares[1:].mean() + scale) / scale)), signs[:, 0]


def top_three(by_gene: dict[int, list[Candidate]]) -> dict[int, list[Candidate]]:
    """Visit the genes in order, first those with common instruments. No two get the same one."""
    uses = Counter(each.variants for own in by_gene.values() for each in own if each.is_common)
    usable, taken, chosen = {}, set[tuple[int, ...]](), {}
    for gene, own in by_gene.items():
        has_its_own = any(each.is_common and uses[each.variants] == 1 for each in own)
        usable[gene] = [each for each in own if has_its_own or not each.is_common]
    for gene in sorted(usable, key=lambda gene: not any(each.is_common for each in usable[gene])):
        left = sorted(
            (each for each in usable[gene] if each.variants not in taken), key=lambda c: c.pvalue
        )
        own = []
        while left and len(own) < _MOST:
            own.append(left[0])
            directions = unit_rows(np.array([each.values for each in left]))
            r = np.abs(directions @ directions[0])
            left = [
                each for each, close in zip(left, r > _MOST_CORRELATION, strict=True) if not close
            ]
        if own:
            chosen[gene] = own
            taken |= {each.variants for each in own}
    return chosen
