"""Matches the labels that different programs give to one chromosome."""

import re
import unicodedata

import numpy as np

from eqtlnet.arrays import Indices

_PLINK_NUMBERS = {"23": "X", "24": "Y", "26": "MT"}
# PLINK sets X's pseudoautosomal regions apart, with X's own positions.
_PSEUDOAUTOSOMAL = "PAR1", "PAR2", "XY"
_PSEUDOAUTOSOMAL_NUMBER = "25"


def same_chromosomes(labels: list[str], known: list[str]) -> Indices:
    """Return the place in ``known`` of each label's chromosome, or -1."""
    ours, theirs = in_one_spelling(labels, known)
    places = {name: place for place, name in reversed(list(enumerate(theirs)))}
    return np.array([places.get(name, -1) for name in ours], int)


def in_one_spelling(first: list[str], second: list[str]) -> list[list[str]]:
    """Respell two files' labels so that 1 is chr1, M is MT and, in PLINK, 23 and 25 are X."""
    sides = [[_plain(label) for label in side] for side in (first, second)]
    # Cattle have both a 23 and an X, so a number is an alias only where no file has both.
    aliases = {
        number: name
        for number, name in _PLINK_NUMBERS.items()
        if not any({number, name} <= set(side) or "27" in side for side in sides)
    }
    # Zebrafish have a 25 and no X. Their genes, which come second, then have that 25 too.
    in_first, in_second = (_PSEUDOAUTOSOMAL_NUMBER in side for side in sides)
    if "23" in aliases and in_first != in_second and (in_first or "X" in sides[0]):
        aliases[_PSEUDOAUTOSOMAL_NUMBER] = "X"
    aliases |= dict.fromkeys(_PSEUDOAUTOSOMAL, "X")
    return [[aliases.get(label, label) for label in side] for side in sides]


def is_autosome(label: str) -> bool:
    """Tell whether a label is surely an autosome's."""
    others = "X", "Y", "MT", "0", *_PLINK_NUMBERS, *_PSEUDOAUTOSOMAL, _PSEUDOAUTOSOMAL_NUMBER
    return _plain(label) not in others


def is_x(label: str) -> bool:
    """Tell whether a label is X's, and not that of its pseudoautosomal regions."""
    return _plain(label) in ("X", "23")


def _plain(label: str) -> str:
    name = unicodedata.normalize("NFKC", label).upper().removeprefix("CHR")
    if re.fullmatch(r"\d{1,9}(\.0*)?|\d(\.\d+)?E\+0\d", name):  # 01, or 1.0 from a spreadsheet
        return f"{float(name):.0f}"
    return "MT" if name == "M" else name
