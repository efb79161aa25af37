"""The enrichment of binding motifs around causal variants, and in promoters.

``fasta`` is throughout an open genome, as `open_fasta` gives it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.arrays import Mask
from eqtlnet.commands.finemapping.annotations import PROMOTER_FLANK
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.workers import Workers
from eqtlnet.input_types import PathLike
from eqtlnet.io.annotations.sequences import Motif
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.enrichment import InteractionLabels
from eqtlnet.stats.motif_enrichment import SequenceContrast

_VARIANT_FLANK = 20  # bases on each side of a variant, as in Nathan et al. (2022)

# The other constants were chosen by judgement, not tuned. However low --min-pip is, a variant needs
# the first PIP to count as causal. The background is drawn from variants under the second.
_MIN_CAUSAL_PIP = 0.1
_MAX_BACKGROUND_PIP = 0.01
_BACKGROUND_PER_CAUSAL_VARIANT = 20  # a larger background costs time and adds little power
# On the right build nearly every variant has the genome's base as one of its two alleles. On a
# wrong one about half have neither.
_MAX_MISMATCH_FRACTION = 0.2
_N_CHECKED_VARIANTS = 1000

_POSITION_COLUMNS = ["chrom", "pos"]


class PositionSet(NamedTuple):
    """Positions in the genome, of which some are tested for motifs against the rest."""

    name: str  # in the column ``sequences``
    positions: pd.DataFrame  # with chrom and pos, which no two rows share
    is_in_set: Mask
    flank: int  # how many bases are read on each side


def position_sets(
    variants: pd.DataFrame,
    genes: pd.DataFrame,
    labels: InteractionLabels | None,
    min_pip: float,
    rng: np.random.Generator,
) -> Iterator[PositionSet]:
    """Yield the comparisons to make in one group.

    Causal variants are compared with others of their loci, and eGenes' promoters with other genes'.
    With ``labels``, which are those of ``genes``, the causal variants and the promoters of
    interacting genes are also compared with those of the other tested genes.
    """
    is_causal = variants["pip"] >= max(min_pip, _MIN_CAUSAL_PIP)
    causal = variants[is_causal].drop_duplicates(_POSITION_COLUMNS)
    background = variants[variants["pip"] < _MAX_BACKGROUND_PIP].drop_duplicates(_POSITION_COLUMNS)
    n_background = min(len(background), _BACKGROUND_PER_CAUSAL_VARIANT * len(causal))
    background = background.sample(n_background, random_state=rng)
    # A variant that is causal for one gene and not for another counts as causal.
    compared = pd.concat([causal, background]).drop_duplicates(_POSITION_COLUMNS)
    yield PositionSet("variants", compared, np.arange(len(compared)) < len(causal), _VARIANT_FLANK)

    promoters = genes.assign(pos=genes["tss"]).drop_duplicates(_POSITION_COLUMNS)
    is_egene = (promoters["qvalue"] <= REPORTED_FDR).to_numpy()
    yield PositionSet("promoters", promoters, is_egene, PROMOTER_FLANK)

    if labels is None:
        return
    tested_ids = genes["gene_id"][labels.is_tested]
    interacting_ids = genes["gene_id"][labels.is_interacting]
    for name, positions, flank in (
        ("interacting_variants", causal, _VARIANT_FLANK),
        ("interacting_promoters", promoters, PROMOTER_FLANK),
    ):
        tested_positions = positions[positions["gene_id"].isin(tested_ids)]
        is_interacting = tested_positions["gene_id"].isin(interacting_ids).to_numpy()
        yield PositionSet(name, tested_positions, is_interacting, flank)


def motif_tests(
    motifs: list[Motif], fasta: Any, position_set: PositionSet, workers: Workers
) -> list[dict[str, Any]]:
    """Return a row per motif for the table ``motifs``, or none if there is nothing to compare."""
    sequences = _read_sequences(fasta, position_set.positions, position_set.flank)
    contrast = SequenceContrast.from_sequences(sequences, position_set.is_in_set)
    if contrast is None:
        return []

    def test_motif(motif: Motif) -> dict[str, Any]:
        test = contrast.test(motif.best_scores(contrast.sequences))
        return {"sequences": position_set.name, "motif": motif.id, "name": motif.name, **test}

    return workers.run(test_motif, motifs)


def require_same_build(fasta: Any, path: PathLike, variants: pd.DataFrame) -> None:
    """Refuse a genome whose bases do not match the alleles of an even sample of the variants."""
    variants = variants.iloc[:: max(1, len(variants) // _N_CHECKED_VARIANTS)]
    bases = np.array(_read_sequences(fasta, variants, flank=0), object)
    if len(bases) and (bases == "").all():
        raise InputError(
            f"{path}: has none of the variants' places; its sequences are "
            f"{quote_examples(fasta.keys())}"
        )
    ref = variants["ref"].str.upper().to_numpy(object)
    alt = variants["alt"].str.upper().to_numpy(object)
    is_comparable = np.isin([ref, alt, bases], list("ACGT")).all(axis=0)
    n_compared = is_comparable.sum()
    n_mismatched = (is_comparable & (bases != ref) & (bases != alt)).sum()
    if n_mismatched > _MAX_MISMATCH_FRACTION * n_compared:
        raise InputError(
            f"{path}: has neither allele at {n_mismatched:,} of {n_compared:,} variants, so it is "
            "of another build of the genome"
        )


def _read_sequences(fasta: Any, positions: pd.DataFrame, flank: int) -> list[str]:
    """Return the bases around each ``chrom`` and ``pos``; "" where the genome lacks it."""
    chromosomes = list(fasta.keys())
    codes, labels = pd.factorize(positions["chrom"])
    chromosome_index = match_chromosomes(list(labels), chromosomes)[codes]
    sequences = []
    for index, pos in zip(chromosome_index, positions["pos"].astype(int), strict=True):
        if index >= 0 and 0 < pos <= len(fasta[chromosomes[index]]):
            sequences.append(fasta[chromosomes[index]][max(pos - 1 - flank, 0) : pos + flank])
        else:
            sequences.append("")
    return sequences
