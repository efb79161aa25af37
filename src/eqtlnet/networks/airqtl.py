"""airqtl's network, from summary statistics. It has no error rate."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.stats.fdr import benjamini_hochberg

CIS_LEVEL, _TRANS_Q, _FEWEST_INSTRUMENTS = 0.1, 0.5, 2


def exclusive_instruments(cis: pd.DataFrame, n_tests: int) -> pd.DataFrame:
    """Of the cis pairs with p up to CIS_LEVEL, keep significant ones alone on their variant."""
    significant = benjamini_hochberg(cis["pvalue"].to_numpy(), n_tests) <= CIS_LEVEL
    return cis[significant & ~cis["variant"].duplicated(keep=False)]


def median_ratios(
    instruments: pd.DataFrame,
    trans: pd.DataFrame,
    n_tests: int,
    kinds: Callable[[Indices], Indices],
) -> pd.DataFrame:
    """Return a row per regulator and target. ``kinds`` numbers variants, identical ones alike."""
    pairs = trans.merge(instruments, on="variant", suffixes=("", "_cis"))
    pairs = pairs[
        benjamini_hochberg(pairs["pvalue"].to_numpy(), max(n_tests, len(pairs))) < _TRANS_Q
    ]
    variants, place = np.unique(pairs["variant"].to_numpy(int), return_inverse=True)
    pairs = pairs.assign(ratio=pairs["beta"] / pairs["beta_cis"], kind=kinds(variants)[place])
    edges = pairs.groupby(["gene_cis", "gene"], as_index=False).agg(
        effect=("ratio", "median"),
        low=("ratio", "min"),
        high=("ratio", "max"),
        n_instruments=("kind", "nunique"),
    )
    edges["variability"] = (edges["high"] - edges["low"]) / (
        2 * edges[["low", "high"]].abs().max(axis=1)
    )
    return edges[edges["n_instruments"] >= _FEWEST_INSTRUMENTS]
