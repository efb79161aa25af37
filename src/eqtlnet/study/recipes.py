"""SIGNET's recipes for bulk expression, from GTEx's and TCGA's tables."""

import re

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.tmm import tmm_factors
from eqtlnet.expression.vst import Stabiliser

_GTEX_SHARE, _LEAST_TPM, _LEAST_READS = 0.2, 0.1, 6
_TCGA_LEAST_READS = 2_500_000
Removed = dict[str, int]


def donor_of(sample: str) -> str:
    """Cut a GTEx sample id or a TCGA barcode down to its donor. Other ids stay as they are."""
    match = re.match(r"(GTEX-\w+|TCGA-\w\w-\w{4})(?=-|$)", sample)
    return match[1] if match else sample


def one_per_donor(samples: pd.Index, source: str, *, tumours: bool) -> pd.Index:
    """With ``tumours``, keep each patient's first; TCGA codes them from 01 to 09."""
    if tumours:
        samples = samples[~samples.str.match(r"TCGA-\w\w-\w{4}-[1-9]")].sort_values()
        return samples[~samples.map(donor_of).duplicated()]
    if len(repeated := samples[samples.map(donor_of).duplicated(keep=False)].sort_values()):
        raise InputError(
            f"{source}: has several samples of a donor ({examples(repeated, 2)}); give one tissue"
        )
    return samples


def gtex_recipe(
    counts: pd.DataFrame, tpm: pd.DataFrame, workers: Workers
) -> tuple[pd.DataFrame, Removed]:
    """Take genes × samples. Library sizes and TMM factors come from all genes."""
    sizes = counts.sum().to_numpy()
    factors = tmm_factors(counts.to_numpy().T, sizes, workers)
    kept = ((tpm >= _LEAST_TPM).mean(axis=1) >= _GTEX_SHARE) & (
        (counts >= _LEAST_READS).mean(axis=1) >= _GTEX_SHARE
    )
    return np.log2(1 + 1e6 * counts[kept] / (sizes * factors)), {
        "weakly_expressed": int((~kept).sum())
    }


def tcga_counts(logs: pd.DataFrame) -> tuple[pd.DataFrame, Removed]:
    """Undo Xena's log2(count + 1), and drop HTSeq's totals and the shallow samples."""
    counts = (2 ** logs[~logs.index.str.startswith("__")] - 1).round()
    deep = counts.sum() >= _TCGA_LEAST_READS
    return counts.loc[:, deep], {"few_reads": int((~deep).sum())}


def tcga_recipe(counts: pd.DataFrame) -> tuple[pd.DataFrame, Removed]:
    deviation = counts.sub(counts.median(axis=1), axis=0).abs().median(axis=1)
    kept = counts[(counts.sum(axis=1) > counts.shape[1] / 5) & (deviation > 0)]
    values = Stabiliser.fit(kept.to_numpy().T).transformed(kept.to_numpy().T).T
    return pd.DataFrame(values, kept.index, kept.columns), {
        "weakly_expressed": len(counts) - len(kept)
    }
