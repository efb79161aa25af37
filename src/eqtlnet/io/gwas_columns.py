"""Which column of a GWAS file is which, for each program that writes one."""

import re
from collections.abc import Sequence

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import find_spelt

# Spellings are in lower case with no punctuation, and the first that a file has is taken.
LABELS = {
    "chrom": "chromosome chrom chr",
    "pos": "basepairlocation pos bp position",
    "variant_id": "rsid rsids snp id variantid markerid markername",
    "effect_allele": "effectallele a1 ea testedallele codedallele alt",
    "other_allele": "otherallele a2 omitted nea oa noneffectallele noncodedallele a0",
    "ref": "ref",
    "alt": "alt",
    "test": "test",
}
NUMBERS = {
    "beta": "beta effect b",
    "ratio": "oddsratio or hazardratio",
    "se": "standarderror se logorse sebeta stderr",
    "lower": "cilower l95",
    "upper": "ciupper u95",
    "stat": "zstat tstat stat z t",
    "mlog10p": "neglog10pvalue neglog10p log10p mlogp",
    "pvalue": "pvalue p pval pboltlmm pboltlmminf",
    "frequency": "effectallelefrequency af1 a1freq eaf afalt freq1 freq",
    "n": "n obsct nmiss",
}
# Programs disagree on which numbered allele has the effect, so each is told by columns that only
# it writes. These spellings replace those above.
_PROGRAMS = {
    "allele0 allele1": {  # REGENIE and BOLT-LMM, whose GENPOS is in centimorgans but follows BP
        "effect_allele": "allele1",
        "other_allele": "allele0",
        "pos": LABELS["pos"] + " genpos",
    },
    "allele1 allele2 afallele2": {  # SAIGE, whose Tstat is a score and no test statistic
        "effect_allele": "allele2",
        "other_allele": "allele1",
        "frequency": "afallele2",
        "stat": "",
    },
    "markername allele1 allele2": {"effect_allele": "allele1", "other_allele": "allele2"},  # METAL
}


def find_gwas_columns(
    columns: Sequence[str], is_empty: Sequence[bool], source: str
) -> dict[str, int]:
    """Return each known column's place. One that starts empty gives way to another spelling."""
    spellings = LABELS | NUMBERS
    for signature, changes in _PROGRAMS.items():
        if all(find_spelt(columns, [name]) is not None for name in signature.split()):
            spellings |= changes
    filled = ["" if empty else name for name, empty in zip(columns, is_empty, strict=True)]
    places = {}
    for name, words in spellings.items():
        place = find_spelt(filled, words.split())
        place = find_spelt(columns, words.split()) if place is None else place
        if place is not None:
            places[name] = place
    alleles = [name for name in columns if re.fullmatch(r"(?i)(\w*[_.])?allele[_.]?\w?", name)]
    if alleles and "effect_allele" not in places:
        raise InputError(
            f"{source}: does not say which allele ({examples(alleles)}) has the effect; name "
            "the columns effect_allele and other_allele"
        )
    return places
