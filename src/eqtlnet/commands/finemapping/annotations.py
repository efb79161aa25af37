"""The enrichment of one group's causal variants in annotations."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Mask
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import TableLike
from eqtlnet.io.annotations.regions import read_regions
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.scan.windows import encode_loci
from eqtlnet.stats.contingency import quintile_strata
from eqtlnet.stats.enrichment import Enrichments

PROMOTER_REACH = 2000
Annotation = Callable[[pd.DataFrame], Floats]  # of rows with chrom, pos and their gene's tss


def in_promoter(variants: pd.DataFrame) -> Floats:
    return ((variants["pos"] - variants["tss"]).abs() <= PROMOTER_REACH).to_numpy(float)


def read_annotation(table: TableLike, chromosomes: list[str], reach: int = 0) -> Annotation:
    """Intervals are widened by ``reach``. Where they overlap, a variant gets the highest score."""
    source, regions = read_regions(table)
    codes, labels = pd.factorize(regions["chrom"])
    place = match_chromosomes(list(labels), chromosomes)[codes]
    if chromosomes and (place < 0).all():
        raise InputError(
            f"{source}: none of its chromosomes ({quote_examples(labels)}) is one of the genes' "
            f"({quote_examples(chromosomes)})"
        )
    regions, place = regions[place >= 0], place[place >= 0]
    ends = regions["start"] - reach, regions["end"] + reach
    edges = [encode_loci(place, each.to_numpy() + 1) for each in ends]

    def scores(variants: pd.DataFrame) -> Floats:
        codes, labels = pd.factorize(variants["chrom"])
        loci = encode_loci(
            match_chromosomes(list(labels), chromosomes)[codes], variants["pos"].to_numpy()
        )
        distinct, place = np.unique(loci, return_inverse=True)
        first, last = (distinct.searchsorted(each) for each in edges)
        found, holding = np.zeros(len(distinct)), np.flatnonzero(last > first)
        values = regions["score"].to_numpy()
        for k in holding[np.argsort(values[holding])]:
            found[first[k] : last[k]] = values[k]
        return found[place]

    return scores


def annotation_tests(
    variants: pd.DataFrame,
    annotations: dict[str, Annotation],
    labels: tuple[Floats, Floats] | None,
    count: int,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """``variants`` are in order of gene and position, and ``labels`` in that of their genes."""
    starts, rows = np.flatnonzero(~variants["gene_id"].duplicated())[1:], []
    pips = np.split(variants["pip"].to_numpy(), starts)
    for name, annotation in annotations.items():
        marks = np.split(annotation(variants), starts)
        has: Mask = np.array([each.any() for each in marks])
        found = Enrichments.from_loci(
            [(pips[k], marks[k]) for k in np.flatnonzero(has)], count, rng
        )
        tests = {"all": found.test(np.ones(has.sum(), bool))}
        if labels is not None and has.any():
            label, strata = labels[0][has], quintile_strata(labels[1][has])
            tests |= {"interacting": found.test(label == 1), "other": found.test(label == 0)}
            tests["difference"] = found.test_difference(~np.isnan(label), label == 1, strata, rng)
        rows += [{"annotation": name, "loci": loci} | test for loci, test in tests.items()]
    return rows
