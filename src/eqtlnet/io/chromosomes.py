"""Matches the labels that different programs give to the same chromosome."""

import re
import unicodedata

import numpy as np

from eqtlnet.arrays import Indices

# PLINK's codes for human chromosomes.
_PLINK_CODES = {"23": "X", "24": "Y", "26": "MT"}
# PLINK sets the pseudoautosomal regions (PAR) of X apart, but keeps X's positions for them.
_PAR_LABELS = "PAR1", "PAR2", "XY"
_PAR_CODE = "25"
# PLINK's chromosome 0 holds unplaced variants.
_NON_AUTOSOMES = "X", "Y", "MT", "0", *_PLINK_CODES, *_PAR_LABELS, _PAR_CODE
# A number such as 01, or 1.0 or 1E+00 from a spreadsheet.
_NUMBER_PATTERN = r"\d{1,9}(\.0*)?|\d(\.\d+)?E\+0\d"


def match_chromosomes(labels: list[str], reference_labels: list[str]) -> Indices:
    """Return, for each label, the index of the first reference label of its chromosome, or -1."""
    names, reference_names = harmonise_chromosomes(labels, reference_labels)
    first_index: dict[str, int] = {}
    for index, name in enumerate(reference_names):
        first_index.setdefault(name, index)
    return np.array([first_index.get(name, -1) for name in names], int)


def harmonise_chromosomes(first: list[str], second: list[str]) -> tuple[list[str], list[str]]:
    """Respell the chromosome labels of two files, so that the same chromosome has the same name.

    chr1 becomes 1, and M becomes MT. PLINK's 23 and 25 become X, unless the files show that they
    are autosomes. Where one file has variants and the other genes, the variants come first.
    """
    first_names = [_canonical_name(label) for label in first]
    second_names = [_canonical_name(label) for label in second]
    aliases = _plink_aliases(set(first_names), set(second_names))
    return (
        [aliases.get(name, name) for name in first_names],
        [aliases.get(name, name) for name in second_names],
    )


def _plink_aliases(first: set[str], second: set[str]) -> dict[str, str]:
    """Return what PLINK's special labels stand for, given the chromosomes that two files have."""
    aliases = dict.fromkeys(_PAR_LABELS, "X")
    if "27" in first or "27" in second:  # not human, so the numbers are autosomes
        return aliases
    # Cattle have both a 23 and an X, so a number is an alias only where no file has both.
    for code, name in _PLINK_CODES.items():
        if not ({code, name} <= first or {code, name} <= second):
            aliases[code] = name
    # Zebrafish have a 25 and no X. Their genes, which come second, then have that 25 too.
    is_in_one_file = (_PAR_CODE in first) != (_PAR_CODE in second)
    if "23" in aliases and is_in_one_file and (_PAR_CODE in first or "X" in first):
        aliases[_PAR_CODE] = "X"
    return aliases


def is_autosome(label: str) -> bool:
    """Tell whether a label is surely an autosome's. PLINK's codes 23 to 26 are not."""
    return _canonical_name(label) not in _NON_AUTOSOMES


def is_x(label: str) -> bool:
    """Tell whether a label is X's, and not that of its pseudoautosomal regions."""
    return _canonical_name(label) in ("X", "23")


def _canonical_name(label: str) -> str:
    """Return a label in upper case, with no "chr", numbers written plainly, and MT for M."""
    name = unicodedata.normalize("NFKC", label).upper().removeprefix("CHR")
    if re.fullmatch(_NUMBER_PATTERN, name):
        return f"{float(name):.0f}"
    return "MT" if name == "M" else name
