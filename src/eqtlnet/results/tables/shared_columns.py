"""Columns that mean the same in several tables."""

from eqtlnet.results.tables.declaration import (
    BOOLEAN,
    INTEGER,
    LABEL,
    NUMBER,
    SMALL_INTEGER,
    TEXT,
    Column,
    never_missing,
    only_with,
)

GROUP = Column("group", TEXT, "The group of cells or samples")
GENE_ID = Column("gene_id", TEXT, "The gene, as in the inputs")
MLOG10P = Column("mlog10p", NUMBER, "-log10 of `pvalue`, finite also where that underflows to 0")
# What tells one variant from another in a table, since ids alone may repeat.
VARIANT_KEYS = ["variant_id", "pos", "ref", "alt"]


def variant_columns(role: str) -> list[Column]:
    """Return the columns that name a variant, such as a signal's lead."""
    return [
        Column("variant_id", TEXT, role),
        Column("chrom", TEXT, "Its chromosome"),
        Column("pos", INTEGER, "Its position"),
        Column("ref", TEXT, "Its reference allele"),
        Column("alt", TEXT, "Its alternative allele, whose copies are counted"),
    ]


# What names a pair of gene and variant, in the long tables.
PAIR = never_missing(
    Column("group", LABEL, GROUP.meaning),
    Column("gene_id", LABEL, GENE_ID.meaning),
    Column("variant_id", LABEL, "The variant, as in the inputs"),
    Column("chrom", LABEL, "Its chromosome"),
    Column("pos", INTEGER, "Its position"),
    Column("ref", LABEL, "Its reference allele"),
    Column("alt", LABEL, "Its alternative allele, whose copies are counted"),
    Column("af", NUMBER, "The frequency of `alt` among the analysed donors"),
)
PAIR_TEST = never_missing(
    Column(
        "beta",
        NUMBER,
        "The effect per copy of `alt`: a natural-log fold change or, for the linear model, the "
        "change in normalised expression",
    ),
    Column("se", NUMBER, "Its standard error"),
    Column("stat", NUMBER, "The t statistic of the rank-normalised test"),
    Column("df", SMALL_INTEGER, "Its degrees of freedom"),
    Column("pvalue", NUMBER, "Its two-sided p-value"),
    MLOG10P,
)
DOMINANCE = only_with(
    ("--dominance",),
    *never_missing(
        Column(
            "dominance_beta",
            NUMBER,
            "The effect of carrying `alt` at all, given the dosage. NaN unless all three "
            "genotypes occur",
        ),
        Column("dominance_se", NUMBER, "Its standard error"),
        Column("dominance_pvalue", NUMBER, "Its p-value"),
    ),
)

CALLS = [
    Column(
        "pip",
        NUMBER,
        "The probability of being causal. For `l0l1`, 1 is shared among identical selected "
        "variants",
    ),
    Column("credible_set", SMALL_INTEGER, "The set's number in the gene, or null"),
    Column("selected", BOOLEAN, "Whether the variant is called causal"),
]

HETEROGENEITY = [
    Column("n_cohorts", INTEGER, "The cohorts that are pooled"),
    Column("i2", NUMBER, "I², the fraction of the effects' variance that is heterogeneity"),
    Column("heterogeneity_pvalue", NUMBER, "The p-value of Cochran's Q"),
    Column("heterogeneous", BOOLEAN, "Whether that is under 0.001, with I² over 0.25"),
]

# A two-by-two table.
COUNTS = [
    Column("n", INTEGER, "The items that are tested"),
    Column("n_with", INTEGER, "How many of those have the property"),
    Column("n_others", INTEGER, "The items that they are compared with"),
    Column("n_others_with", INTEGER, "How many of those have the property"),
]
FISHER_TEST = [
    *COUNTS,
    Column("odds_ratio", NUMBER, "The odds ratio of those counts"),
    Column("pvalue", NUMBER, "The one-sided p-value of an enrichment"),
    Column("qvalue", NUMBER, "Benjamini-Hochberg's q-value"),
]
