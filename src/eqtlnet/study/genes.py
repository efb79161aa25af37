"""Gives each measured gene its position, and matches chromosome labels between files."""

import re

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError, examples
from eqtlnet.io.chromosomes import in_one_spelling
from eqtlnet.io.genes import NO_STRAND
from eqtlnet.scan.windows import loci_of

_PLACE = ["chrom", "start", "end", "strand", "tss"]


def place_genes(gene_ids: pd.Index, positions: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return a row per gene, found by id, by id without its version, or else by name.

    ``status`` is "ok", or why the gene cannot be tested.
    """
    row = np.full(len(gene_ids), -1)
    ambiguous = np.zeros(len(gene_ids), bool)
    for theirs, ours in (
        (positions["gene_id"], gene_ids),
        (unversioned(positions["gene_id"]), unversioned(gene_ids)),
        (positions["gene_name"], gene_ids),
    ):
        wanted = (row < 0) & ~ambiguous
        if not wanted.any():
            break
        keys = positions[_PLACE].assign(key=theirs).drop_duplicates()["key"]
        repeated = keys.duplicated(keep=False)
        found = pd.Series(keys.index[~repeated], keys[~repeated].to_numpy()).reindex(ours)
        row[wanted] = found.fillna(-1).to_numpy(int)[wanted]
        ambiguous |= wanted & ours.isin(keys[repeated])
    if (row < 0).all():
        raise InputError(
            f"{source}: none of its genes ({examples(positions['gene_id'])}) is in the expression "
            f"({examples(gene_ids)})"
        )
    genes = positions.astype(dict.fromkeys(["start", "end", "tss"], "Int64")).reindex(row)
    reasons = {
        "duplicate_id": gene_ids.duplicated(keep=False),
        "ambiguous_position": ambiguous,
        "no_position": row < 0,
    }
    status = np.select(list(reasons.values()), list(reasons), "ok").astype(object)
    return genes.reset_index(drop=True).assign(gene_id=gene_ids, status=status)


def tss_loci(genes: pd.DataFrame, chromosome_numbers: Indices) -> tuple[Indices, Indices]:
    """Return the first and last locus of each gene's TSS: its two ends, if it has no strand."""
    first = genes["tss"].fillna(0).to_numpy(np.int64)
    ends = genes["end"].fillna(0).to_numpy(np.int64)
    last = np.where(genes["strand"].isin([NO_STRAND]), ends, first)
    return loci_of(chromosome_numbers, first), loci_of(chromosome_numbers, last)


def unversioned(ids: pd.Series | pd.Index) -> pd.Index:
    return pd.Index(ids).str.replace(r"^(ENS[A-Z]*\d+)\.\d+$", r"\1", regex=True)


def number_chromosomes(
    of_variants: list[str], of_genes: pd.Series, *, source: str, need_cis: bool
) -> tuple[Indices, Indices]:
    """Number both sets of labels alike, so that 1 is chr1, M is MT and, in PLINK, 23 is X."""
    labels = of_genes.dropna().unique()
    variants, genes = in_one_spelling(of_variants, list(labels))
    # Disjoint labels of one familiar style are a trans study; otherwise they are a mistake.
    familiar = all(re.fullmatch(r"1?\d|2[0-2]|X|Y|MT", each) for each in [*variants, *genes])
    if not set(variants) & set(genes) and (need_cis or not familiar):
        raise InputError(
            f"{source}: none of its chromosomes ({examples(of_variants, 5)}) is one of the "
            f"genes' ({examples(labels, 5)})"
        )
    numbers = {name: number for number, name in enumerate(sorted({*variants, *genes}))}
    by_label = {label: numbers[name] for label, name in zip(labels, genes, strict=True)}
    return np.array([numbers[name] for name in variants]), of_genes.map(by_label).fillna(
        0
    ).to_numpy(int)
