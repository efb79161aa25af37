"""Scores variants or genes by the intervals of an annotation in which they lie."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import TableLike
from eqtlnet.io.annotations.regions import read_regions
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.scan.windows import encode_loci

# Scores variants, given as rows with chrom, pos and their gene's tss. 0 is outside the annotation.
Annotation: TypeAlias = Callable[[pd.DataFrame], Floats]


def read_annotation(table: TableLike, chromosomes: list[str], flank: int = 0) -> Annotation:
    """Read intervals on these chromosomes, and widen each by ``flank`` bases on both sides.

    Where intervals overlap, a variant gets the highest of their scores.
    """
    source, intervals = read_regions(table)
    codes, labels = pd.factorize(intervals["chrom"])
    chromosome_index = match_chromosomes(list(labels), chromosomes)[codes]
    is_matched = chromosome_index >= 0
    if chromosomes and not is_matched.any():
        raise InputError(
            f"{source}: none of its chromosomes ({quote_examples(labels)}) is one of the genes' "
            f"({quote_examples(chromosomes)})"
        )
    intervals = intervals[is_matched]
    chromosome_index = chromosome_index[is_matched]
    # Intervals count bases from 0, and variants from 1.
    starts = encode_loci(chromosome_index, (intervals["start"] - flank).to_numpy() + 1)
    stops = encode_loci(chromosome_index, (intervals["end"] + flank).to_numpy() + 1)
    interval_scores = intervals["score"].to_numpy()

    def score_variants(variants: pd.DataFrame) -> Floats:
        return _highest_scores(_loci_of(variants, chromosomes), starts, stops, interval_scores)

    return score_variants


def _loci_of(variants: pd.DataFrame, chromosomes: list[str]) -> Indices:
    """Encode each variant's chromosome and position as one number."""
    codes, labels = pd.factorize(variants["chrom"])
    chromosome_index = match_chromosomes(list(labels), chromosomes)[codes]
    return encode_loci(chromosome_index, variants["pos"].to_numpy())


def _highest_scores(loci: Indices, starts: Indices, stops: Indices, scores: Floats) -> Floats:
    """Return for each locus the highest score of the intervals [start, stop) that hold it, or 0."""
    distinct_loci, distinct_index = np.unique(loci, return_inverse=True)
    first_inside = distinct_loci.searchsorted(starts)
    first_beyond = distinct_loci.searchsorted(stops)
    occupied_intervals = np.flatnonzero(first_beyond > first_inside)
    highest = np.zeros(len(distinct_loci))
    # In ascending order, so that a higher score overwrites a lower one.
    for k in occupied_intervals[np.argsort(scores[occupied_intervals])]:
        highest[first_inside[k] : first_beyond[k]] = scores[k]
    return highest[distinct_index]
