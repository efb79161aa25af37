"""The enrichment of motifs around causal variants, and in promoters."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Mask
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.workers import Workers
from eqtlnet.io.annotations.sequences import Motif
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.stats.contingency import fisher_test, quintile_strata, stratified_fisher_pvalue

VARIANT_REACH = 20
_SHARE_WITH_SITE = 0.1
_MOST_WRONG_ALLELES = 0.2


def sequences_at(fasta: Any, places: pd.DataFrame, reach: int) -> list[str]:
    """Return the bases around each ``chrom`` and ``pos``; none where the file lacks them."""
    names, (codes, labels) = list(fasta.keys()), pd.factorize(places["chrom"])
    record, found = match_chromosomes(list(labels), names)[codes], []
    for number, pos in zip(record, places["pos"].astype(int), strict=True):
        is_there = number >= 0 and 0 < pos <= len(fasta[names[number]])
        found.append(
            fasta[names[number]][max(pos - 1 - reach, 0) : pos + reach] if is_there else ""
        )
    return found


def require_same_build(fasta: Any, path: str | Path, variants: pd.DataFrame) -> None:
    bases = np.array(sequences_at(fasta, variants, 0), object)
    if len(bases) and (bases == "").all():
        raise InputError(
            f"{path}: has none of the variants' places; its sequences are "
            f"{quote_examples(fasta.keys())}"
        )
    ref, alt = (variants[name].str.upper().to_numpy(object) for name in ("ref", "alt"))
    known = np.isin([ref, alt, bases], list("ACGT")).all(axis=0)
    if (
        wrong := (known & (bases != ref) & (bases != alt)).sum()
    ) > _MOST_WRONG_ALLELES * known.sum():
        raise InputError(
            f"{path}: has neither allele at {wrong:,} of {known.sum():,} variants, so it is of "
            "another build of the genome"
        )


def motif_tests(
    motifs: list[Motif], sequences: list[str], inside: Mask, workers: Workers
) -> list[dict[str, Any]]:
    """A sequence has a site if its best score is in the top tenth. Tests match on GC content."""
    known = np.array([len(each) - each.count("N") for each in sequences], int)
    inside = inside[known > 0]
    sequences = [each for each, n in zip(sequences, known, strict=True) if n]
    if inside.all() or not inside.any():
        return []
    strata = quintile_strata(
        np.array([each.count("G") + each.count("C") for each in sequences]) / known[known > 0]
    )

    def test(motif: Motif) -> dict[str, Any]:
        scores = motif.best_scores(sequences)
        least = np.quantile(scores, 1 - _SHARE_WITH_SITE, method="higher")
        # Of tied scores, either all count or none; whichever comes nearer to the share.
        has = min(
            scores >= least, scores > least, key=lambda own: abs(own.mean() - _SHARE_WITH_SITE)
        )
        labels = {"motif": motif.id, "name": motif.name}
        return (
            labels
            | fisher_test(inside, has)
            | {"pvalue": stratified_fisher_pvalue(inside, has, strata)}
        )

    return workers.run(test, motifs)
