"""Gives each measured gene its position, and matches chromosome labels between files."""

import re
import unicodedata

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError, examples

_ALIASES = {"23": "X", "24": "Y", "26": "MT"}
_PLACE = ["chrom", "start", "end", "strand"]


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


def unversioned(ids: pd.Series | pd.Index) -> pd.Index:
    return pd.Index(ids).str.replace(r"^(ENS[A-Z]*\d+)\.\d+$", r"\1", regex=True)


def number_chromosomes(
    of_variants: list[str], of_genes: pd.Series, *, source: str, need_cis: bool
) -> tuple[Indices, Indices]:
    """Number both sets of labels alike, so that 1 is chr1, M is MT and, in PLINK, 23 is X."""
    labels = of_genes.dropna().unique()
    variants, genes = _in_one_spelling(of_variants, list(labels))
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


def same_chromosomes(labels: list[str], known: list[str]) -> Indices:
    """Return the place in ``known`` of each label's chromosome, or -1."""
    ours, theirs = _in_one_spelling(labels, known)
    places = {name: place for place, name in reversed(list(enumerate(theirs)))}
    return np.array([places.get(name, -1) for name in ours], int)


def _in_one_spelling(first: list[str], second: list[str]) -> list[list[str]]:
    sides = [[_plain(each) for each in side] for side in (first, second)]
    # Cattle have both a 23 and an X, so a number is an alias only where no file has both.
    aliases = {
        number: name
        for number, name in _ALIASES.items()
        if not any({number, name} <= set(side) or "27" in side for side in sides)
    }
    return [[aliases.get(each, each) for each in side] for side in sides]


def is_autosome(label: str) -> bool:
    return _plain(label) not in {"X", "Y", "XY", "MT", "0", *_ALIASES}


def _plain(label: str) -> str:
    name = unicodedata.normalize("NFKC", label).upper().removeprefix("CHR")
    if re.fullmatch(r"\d{1,9}(\.0*)?|\d(\.\d+)?E\+0\d", name):  # 01, or 1.0 from a spreadsheet
        return f"{float(name):.0f}"
    return "MT" if name == "M" else name
