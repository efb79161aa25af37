"""The rows of ``fits.parquet``: every term of every full fit."""

from typing import Any

import numpy as np
import pyarrow as pa

from eqtlnet.arrays import Indices
from eqtlnet.models.interaction.likelihood_ratio import FullFits
from eqtlnet.results.pair_writer import PairLabels
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.scan.interactions.nathan import wald_tests
from eqtlnet.stats.tail import chi2_log_pvalues


def fit_table(
    fits: FullFits,
    pairs: tuple[str, Indices, Indices],
    names: tuple[list[str], list[str]],
    labels: PairLabels,
) -> "pa.Table":
    """``pairs`` are a group, genes and variants; ``names`` are of all covariates, and of states."""
    (group, genes, variants), (covariates, states) = pairs, names
    terms = ["intercept", *covariates, "genotype", *(f"genotype:{state}" for state in states)]
    pair = np.arange(len(genes)).repeat(len(terms))
    distinct, variant = np.unique(variants, return_inverse=True)
    columns: dict[str, Any] = {name: values.ravel() for name, values in wald_tests(fits).items()}
    ratios = np.full(fits.effects.shape, np.nan)
    ratios[:, -len(states) :] = fits.conditional_lrt if len(states) > 1 else fits.joint_lrt[:, None]
    columns |= {
        "group": np.full(len(pair), group, object),
        "gene_id": labels.gene_ids.take(genes[pair]),
        "variant_id": labels.variants(distinct)["variant_id"].take(variant[pair]),
        "status": fits.status[pair].astype(object),
        "term": terms * len(genes),
        "pvalue": np.exp(columns.pop("log_pvalue")),
        "lrt_pvalue": np.exp(chi2_log_pvalues(ratios.ravel(), 1)),
        "donor_variance": fits.variances[pair, 0],
        "batch_variance": fits.variances[pair, 1],
        "dispersion": fits.dispersion[pair],
    }
    return pa.table(columns, Tables.fits.schema())
