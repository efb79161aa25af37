"""Annotations of the genome, and the enrichment of one group's causal variants in them."""

from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.input_types import TablesLike
from eqtlnet.io.annotations.regions import SUFFIX_PATTERN
from eqtlnet.io.tables.columns import tables_by_name
from eqtlnet.stats.enrichment import InteractionLabels, annotation_enrichment
from eqtlnet.study.matching.intervals import Annotation, read_annotation

PROMOTER_FLANK = 2000  # bases on each side of the TSS, as in Nathan et al. (2022)


def named_annotations(tables: TablesLike | None, chromosomes: list[str]) -> dict[str, Annotation]:
    """Return the built-in annotation of promoters, and then the user's annotations."""
    annotations: dict[str, Annotation] = {"promoter": _promoter_scores}
    for name, table in tables_by_name(tables, "annotation", SUFFIX_PATTERN).items():
        distinct_name = "promoter_given" if name == "promoter" else name
        annotations[distinct_name] = read_annotation(table, chromosomes)
    return annotations


def annotation_tests(
    variants: pd.DataFrame,
    annotations: dict[str, Annotation],
    labels: InteractionLabels | None,
    n_permutations: int,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """Return a row per annotation and set of loci, for the table ``enrichment``.

    ``variants`` are in order of gene and position, and ``labels`` in the order of those genes.
    """
    gene_boundaries = np.flatnonzero(~variants["gene_id"].duplicated())[1:]
    pips = np.split(variants["pip"].to_numpy(), gene_boundaries)
    rows: list[dict[str, Any]] = []
    for name, annotation in annotations.items():
        scores = np.split(annotation(variants), gene_boundaries)
        tests = annotation_enrichment(pips, scores, labels, n_permutations, rng)
        rows += [{"annotation": name, "loci": loci, **test} for loci, test in tests.items()]
    return rows


def _promoter_scores(variants: pd.DataFrame) -> Floats:
    """Score 1 for a variant in its own gene's promoter."""
    tss_distances = (variants["pos"] - variants["tss"]).abs()
    return (tss_distances <= PROMOTER_FLANK).to_numpy(float)
