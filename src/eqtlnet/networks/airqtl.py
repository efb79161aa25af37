"""airqtl's published network, made from summary statistics. It controls no error rate."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Indices
from eqtlnet.networks.genes import centre_dosages
from eqtlnet.stats.fdr import benjamini_hochberg

# airqtl's thresholds. The first is both the q-value that an instrument needs for its own gene, and
# the p-value that it must exceed for every other cis gene.
CIS_THRESHOLD = 0.1
_MAX_TRANS_QVALUE = 0.5
_MIN_INSTRUMENTS = 2


def exclusive_instruments(cis: pd.DataFrame, n_tests: int) -> pd.DataFrame:
    """Return the significant cis pairs whose variant is associated with no other gene.

    ``cis`` must hold exactly the pairs whose p-value is within the cis threshold.
    """
    is_significant = benjamini_hochberg(cis["pvalue"].to_numpy(), n_tests) <= CIS_THRESHOLD
    is_shared = cis["variant"].duplicated(keep=False)
    return cis[is_significant & ~is_shared]


def label_identical_variants(dosages: Array) -> Indices:
    """Give the same label to variants whose dosages are equal, or equal with alleles swapped."""
    x = centre_dosages(dosages).round(6)
    first_nonzero = x[np.arange(len(x)), (x != 0).argmax(axis=1)]
    x = x * np.sign(first_nonzero)[:, None] + 0.0  # adding 0.0 turns -0.0 into 0.0
    return np.unique(x, axis=0, return_inverse=True)[1].ravel()


def median_ratios(
    instruments: pd.DataFrame,
    trans: pd.DataFrame,
    n_tests: int,
    label_identical: Callable[[Indices], Indices],
) -> pd.DataFrame:
    """Estimate each edge as the median of its instruments' ratios β_trans / β_cis.

    ``label_identical`` gives variants with the same dosages the same label, so that they count as
    one instrument. The result has a row per regulator (``gene_cis``) and target (``gene``).
    """
    pairs = trans.merge(instruments, on="variant", suffixes=("", "_cis"))
    qvalues = benjamini_hochberg(pairs["pvalue"].to_numpy(), max(n_tests, len(pairs)))
    pairs = pairs[qvalues < _MAX_TRANS_QVALUE]
    variants, variant_index = np.unique(pairs["variant"].to_numpy(int), return_inverse=True)
    pairs = pairs.assign(
        ratio=pairs["beta"] / pairs["beta_cis"], label=label_identical(variants)[variant_index]
    )
    edges = pairs.groupby(["gene_cis", "gene"], as_index=False).agg(
        effect=("ratio", "median"),
        low=("ratio", "min"),
        high=("ratio", "max"),
        n_instruments=("label", "nunique"),
    )
    largest_ratio = edges[["low", "high"]].abs().max(axis=1)
    edges["variability"] = (edges["high"] - edges["low"]) / (2 * largest_ratio)
    return edges[edges["n_instruments"] >= _MIN_INSTRUMENTS]
