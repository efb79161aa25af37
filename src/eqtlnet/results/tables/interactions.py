"""The tables of eQTLs that depend on a state."""

from eqtlnet.results.tables.declaration import (
    INTEGER,
    LABEL,
    NUMBER,
    NUMBERS,
    SMALL_INTEGER,
    TEXT,
    Column,
    Table,
    never_missing,
    only_with,
)
from eqtlnet.results.tables.shared_columns import GENE_ID, GROUP, MLOG10P, PAIR

_TESTS = [
    *PAIR,
    *never_missing(
        Column("state", LABEL, "The state, tested given the others; or `joint` for all together"),
        Column(
            "status",
            LABEL,
            "`ok`; `not_estimable`, as when no carrier has a state; or `not_converged`. Only `ok` "
            "has numbers",
        ),
        Column("n_effects", SMALL_INTEGER, "The interactions that the row tests"),
    ),
    Column(
        "beta",
        NUMBER,
        "The change in the variant's effect per unit of the state. Joint rows have it if there is "
        "one state",
    ),
    Column("se", NUMBER, "Its standard error"),
    Column("stat", NUMBER, "t or, in joint rows, F on `n_effects` and `df` degrees of freedom"),
    Column("df", NUMBER, "The degrees of freedom; infinite for the published tests"),
    Column("pvalue", NUMBER, "The p-value of `stat`"),
    MLOG10P,
]
_TRANS_QVALUE = Column(
    "qvalue", NUMBER, "Joint rows: Benjamini-Hochberg's q-value, over all trans tests of the group"
)
_FURTHER_TESTS = [
    *only_with(
        ("--method slopes", "--method nathan"),
        Column("alone_pvalue", NUMBER, "The state's test with no other state's interaction"),
        Column("main_beta", NUMBER, "Joint rows: the variant's effect where all states are 0"),
        Column("main_se", NUMBER, "Its standard error"),
        Column("main_pvalue", NUMBER, "Joint rows: the main effect's test, with no interactions"),
        Column("total_pvalue", NUMBER, "Joint rows: main effect and interactions together"),
    ),
    Column(
        "raw_pvalue",
        NUMBER,
        "The p-value of `stat` before calibration",
        only_with=("--method airqtl",),
    ),
]


class InteractionTables:
    """The tables of `interact` and `patterns`."""

    interactions = Table(
        "A row per pair and state, and one for the pair's joint test.",
        made_by="interact",
        columns=[*_TESTS, *_FURTHER_TESTS],
        is_long=True,
    )
    trans_interactions = Table(
        "The same rows, for distant pairs with a joint p-value under `--trans-p`.",
        made_by="interact --trans",
        columns=[*_TESTS, _TRANS_QVALUE, *_FURTHER_TESTS],
        is_long=True,
    )
    fits = Table(
        "A row per pair and term of its full fit.",
        made_by="interact --method nathan",
        columns=[
            GROUP,
            GENE_ID,
            Column("variant_id", TEXT, "The variant"),
            Column(
                "term", TEXT, "`intercept`, a covariate, `genotype`, or `genotype:` and a state"
            ),
            Column("status", TEXT, "That of the full fit, as in `interactions`"),
            Column("beta", NUMBER, "The term's estimate"),
            Column("se", NUMBER, "Its standard error"),
            Column("stat", NUMBER, "Wald's statistic"),
            Column("pvalue", NUMBER, "Its p-value"),
            Column(
                "lrt_pvalue",
                NUMBER,
                "An interaction's likelihood-ratio test; with several states it needs "
                "`--all-tests`",
            ),
            Column("donor_variance", NUMBER, "The donors' variance in the full fit"),
            Column("batch_variance", NUMBER, "The batches' variance in the full fit"),
            Column("dispersion", NUMBER, "α for `nb`, and the residual variance for `linear`"),
        ],
    )
    patterns = Table(
        "A row per interacting gene that was clustered.",
        made_by="patterns",
        step="patterns",
        columns=[
            GROUP,
            GENE_ID,
            Column("variant_id", TEXT, "Its lead"),
            Column("pattern", INTEGER, "The cluster, from 1 for the largest"),
            Column("profile", NUMBERS, "The scaled interactions"),
        ],
    )
