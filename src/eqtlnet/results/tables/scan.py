"""The tables of a scan for eQTLs."""

from eqtlnet.results.tables.declaration import (
    BOOLEAN,
    INTEGER,
    NUMBER,
    NUMBERS,
    TEXT,
    Column,
    Condition,
    Table,
    only_with,
)
from eqtlnet.results.tables.shared_columns import (
    DOMINANCE,
    GENE_ID,
    GROUP,
    HETEROGENEITY,
    MLOG10P,
    PAIR,
    PAIR_TEST,
)

_SCANS: tuple[Condition, ...] = ("map", "interact")

_GENE_COLUMNS = [
    GROUP,
    GENE_ID,
    *only_with(
        _SCANS,
        Column("gene_name", TEXT, "Its name"),
        Column(
            "status",
            TEXT,
            "`ok` if it was fitted, even with no cis variant; otherwise [why "
            "not](outputs.md#genes-that-were-not-fitted)",
        ),
        Column("chrom", TEXT, "Its chromosome"),
        Column("start", INTEGER, "Its first base, counted from 1"),
        Column("end", INTEGER, "Its last base"),
        Column("strand", TEXT, "`+`, `-`, or `.` if it is not known"),
        Column("tss", INTEGER, "Its transcription start site; `start` if the strand is not known"),
        Column("n_donors", INTEGER, "The donors with a value"),
    ),
    Column("n_variants", INTEGER, "The cis variants tested"),
    *only_with(
        _SCANS,
        Column(
            "variant_id",
            TEXT,
            "The lead variant: that with the largest absolute `beta / se`, and of equals the "
            "nearest to the TSS. For `interact`, that of the joint test",
        ),
        Column("pos", INTEGER, "The lead's position"),
        Column("ref", TEXT, "The lead's reference allele"),
        Column("alt", TEXT, "The lead's alternative allele"),
        Column("af", NUMBER, "The frequency of `alt` among the analysed donors"),
    ),
    *only_with(
        ("map",),
        Column("beta", NUMBER, "The lead's effect, as in `cis`"),
        Column("se", NUMBER, "Its standard error"),
    ),
    Column("pvalue_nominal", NUMBER, "The lead's p-value", only_with=_SCANS),
    Column(
        "pvalue",
        NUMBER,
        "The gene-level p-value: the Cauchy combination or, with `--permutations`, the Beta "
        "approximation. For `interact`, that of the joint test",
    ),
    MLOG10P,
    Column("qvalue", NUMBER, "Benjamini-Hochberg's q-value, within the group"),
    Column(
        "qvalue_storey",
        NUMBER,
        "Storey's q-value, which is the same with under 100 genes",
        only_with=_SCANS,
    ),
    *only_with(
        ("--permutations",),
        Column("pvalue_cauchy", NUMBER, "The Cauchy combination"),
        Column("pvalue_empirical", NUMBER, "The p-value from counting permutations"),
        Column(
            "beta_shape1",
            NUMBER,
            "The fitted Beta's first shape. Where the fit fails it is missing, and `pvalue` is "
            "the empirical one",
        ),
        Column("beta_shape2", NUMBER, "Its second shape"),
    ),
    *only_with(
        ("map",),
        Column(
            "variance_ratio",
            NUMBER,
            "Linear model: λ, the variance between donors over the rest. 0 for samples without "
            "kinship",
        ),
        Column("donor_variance", NUMBER, "Count models: the donors' variance, in natural logs"),
        Column("batch_variance", NUMBER, "Count models: the batches' variance, in natural logs"),
        Column("dispersion", NUMBER, "Count models: α in Var = μ + αμ²"),
        Column(
            "batch_suspect",
            BOOLEAN,
            "In cells, whether λ is over 3 or the donor variance over 2, which is more often a "
            "batch effect than biology",
        ),
    ),
    *only_with(
        ("interact",),
        Column("total_pvalue", NUMBER, "Gene-level, for main effect and interactions together"),
        Column("total_qvalue", NUMBER, "Its Benjamini-Hochberg q-value"),
        Column("effects", NUMBERS, "The lead's main effect and interactions"),
        Column("covariance", NUMBERS, "Their covariance, row by row"),
    ),
    # These are of the pooled lead.
    *only_with(("compare",), *HETEROGENEITY),
]
_TRANS_QVALUE = Column(
    "qvalue",
    NUMBER,
    "Benjamini-Hochberg's q-value, over all trans tests of the group",
    nullable=False,
)


class ScanTables:
    """The tables of `map`. `interact` and `compare` have a table of genes too."""

    genes = Table(
        "A row per group and gene, with its lead and its gene-level test.",
        made_by="map",
        columns=_GENE_COLUMNS,
    )
    cis = Table(
        "A row per cis pair.", made_by="map", columns=[*PAIR, *PAIR_TEST, *DOMINANCE], is_long=True
    )
    trans = Table(
        "A row per trans pair with a p-value under `--trans-p`.",
        made_by="map",
        columns=[*PAIR, *PAIR_TEST, _TRANS_QVALUE, *DOMINANCE],
        is_long=True,
    )
