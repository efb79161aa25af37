"""Works out which column of a GWAS file is which, whatever program wrote it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.io.tables.columns import find_column_by_spelling

# The names that each column goes by, in lower case with no punctuation, in order of preference.
_Spellings = dict[str, tuple[str, ...]]

_TEXT_SPELLINGS: _Spellings = {
    "chrom": ("chromosome", "chrom", "chr"),
    "pos": ("basepairlocation", "pos", "bp", "position"),
    "variant_id": ("rsid", "rsids", "snp", "id", "variantid", "markerid", "markername"),
    "effect_allele": ("effectallele", "a1", "ea", "testedallele", "codedallele", "alt"),
    "other_allele": (
        "otherallele",
        "a2",
        "omitted",
        "nea",
        "oa",
        "noneffectallele",
        "noncodedallele",
        "a0",
    ),
    "ref": ("ref",),
    "alt": ("alt",),
    "test": ("test",),
}
NUMERIC_SPELLINGS: _Spellings = {
    "beta": ("beta", "effect", "b"),
    "ratio": ("oddsratio", "or", "hazardratio"),
    "se": ("standarderror", "se", "logorse", "sebeta", "stderr"),
    "lower": ("cilower", "l95"),  # the ends of the 95% confidence interval
    "upper": ("ciupper", "u95"),
    "stat": ("zstat", "tstat", "stat", "z", "t"),
    "mlog10p": ("neglog10pvalue", "neglog10p", "log10p", "mlogp"),
    "pvalue": ("pvalue", "p", "pval", "pboltlmm", "pboltlmminf"),
    "frequency": ("effectallelefrequency", "af1", "a1freq", "eaf", "afalt", "freq1", "freq"),
    "n": ("n", "obsct", "nmiss"),
}
# A column such as Allele1 or minor_allele.
_ALLELE_COLUMN_PATTERN = r"(?i)(\w*[_.])?allele[_.]?\w?"


class _ProgramFormat(NamedTuple):
    """The way in which one GWAS program departs from the usual names."""

    signature: tuple[str, ...]  # columns that only this program writes together
    spellings: _Spellings  # what replaces the usual spellings


# Programs disagree on which numbered allele has the effect, so each must be recognised.
_PROGRAM_FORMATS = (
    # REGENIE and BOLT-LMM. BOLT-LMM's GENPOS is in centimorgans, but its BP is preferred to that.
    _ProgramFormat(
        signature=("allele0", "allele1"),
        spellings={
            "effect_allele": ("allele1",),
            "other_allele": ("allele0",),
            "pos": (*_TEXT_SPELLINGS["pos"], "genpos"),
        },
    ),
    # SAIGE, whose Tstat is a score and not a test statistic.
    _ProgramFormat(
        signature=("allele1", "allele2", "afallele2"),
        spellings={
            "effect_allele": ("allele2",),
            "other_allele": ("allele1",),
            "frequency": ("afallele2",),
            "stat": (),
        },
    ),
    # METAL.
    _ProgramFormat(
        signature=("markername", "allele1", "allele2"),
        spellings={"effect_allele": ("allele1",), "other_allele": ("allele2",)},
    ),
)


def find_gwas_columns(
    columns: Sequence[str], starts_empty: Sequence[bool], source: str
) -> dict[str, int]:
    """Return the index of each column that is recognised, by its standard name.

    A column whose first rows are empty is used only if no other has one of the same spellings.
    """
    spellings = _TEXT_SPELLINGS | NUMERIC_SPELLINGS
    for program in _PROGRAM_FORMATS:
        if all(find_column_by_spelling(columns, [name]) is not None for name in program.signature):
            spellings |= program.spellings

    filled_columns = [
        "" if is_empty else name for name, is_empty in zip(columns, starts_empty, strict=True)
    ]
    indices = {}
    for name, column_spellings in spellings.items():
        index = find_column_by_spelling(filled_columns, column_spellings)
        if index is None:
            index = find_column_by_spelling(columns, column_spellings)
        if index is not None:
            indices[name] = index

    allele_columns = [name for name in columns if re.fullmatch(_ALLELE_COLUMN_PATTERN, name)]
    if allele_columns and "effect_allele" not in indices:
        raise InputError(
            f"{source}: does not say which allele ({quote_examples(allele_columns)}) has the "
            "effect; "
            "name the columns effect_allele and other_allele"
        )
    return indices
