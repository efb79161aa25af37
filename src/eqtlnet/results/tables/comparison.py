"""The tables of a comparison between cohorts."""

from eqtlnet.results.tables.declaration import INTEGER, NUMBER, TEXT, Column, Table
from eqtlnet.results.tables.shared_columns import CALLS, GENE_ID, HETEROGENEITY, MLOG10P, PAIR

_COHORTS = [
    Column("group", TEXT, "A cohort"),
    Column("other", TEXT, "The cohort that it is compared with"),
]


class ComparisonTables:
    """The tables of `compare`, which also writes `genes` and `credible_sets`."""

    pooled = Table(
        "A row per gene and variant, pooled over the cohorts. Genes with a p-value up to 0.05 are "
        "fine-mapped, on the stacked cohorts.",
        made_by="compare",
        columns=[
            *PAIR,
            Column(
                "beta",
                NUMBER,
                "The pooled effect, per `alt` of the first folder that has the variant",
            ),
            Column("se", NUMBER, "Its standard error"),
            Column("stat", NUMBER, "The cohorts' rank tests, pooled as a z-score"),
            Column("pvalue", NUMBER, "Its two-sided p-value"),
            MLOG10P,
            Column("cochran_q", NUMBER, "Cochran's Q, for heterogeneity of the effects"),
            *HETEROGENEITY,
            *CALLS,
        ],
        is_long=True,
    )
    agreement = Table(
        "A row per two cohorts, for how alike their eQTLs are.",
        made_by="compare",
        columns=[
            *_COHORTS,
            Column("n_leads", INTEGER, "The group's leads, in genes that are eGenes in both"),
            Column("same_sign", NUMBER, "The fraction of those with the same sign in the other"),
            Column(
                "f1",
                NUMBER,
                "The similarity of their selected variants, over all pairs. Both folders need "
                "`finemap`",
            ),
            Column("f1_by_gene", NUMBER, "The same, as a mean over genes"),
            Column(
                "anova_share",
                NUMBER,
                "The fraction of the group's selected variants that pass the ANOVA in the other, "
                "at 0.05",
            ),
        ],
    )
    anova = Table(
        "A row per selected variant and cohort in which it is tested.",
        made_by="compare",
        columns=[
            Column("group", TEXT, "The cohort that selected the variant"),
            GENE_ID,
            Column("variant_id", TEXT, "The variant"),
            Column(
                "tested_in",
                TEXT,
                "The cohort of the test. Only another cohort's is independent of the call",
            ),
            Column("n_classes", INTEGER, "The genotypes that occur"),
            Column("df", INTEGER, "The residual degrees of freedom"),
            Column("stat", NUMBER, "The F statistic across genotypes, given the covariates"),
            Column("pvalue", NUMBER, "Its p-value"),
        ],
    )
    edge_agreement = Table(
        "A row per two cohorts that have networks.",
        made_by="compare",
        columns=[
            *_COHORTS,
            Column("n_edges", INTEGER, "The group's edges"),
            Column("n_other_edges", INTEGER, "The other's edges"),
            Column("n_shared", INTEGER, "The edges that both have"),
            Column("overlap", NUMBER, "Those, as a fraction of the smaller network"),
            Column("opposite_sign", NUMBER, "The fraction of shared edges whose signs differ"),
            Column("r", NUMBER, "The correlation of the shared edges' effects"),
            Column("slope", NUMBER, "The slope of the other's effects on the group's"),
            Column("scale", NUMBER, "That slope, inverted if it is between 0 and 1"),
        ],
    )
    edge_differences = Table(
        "A row per edge of either cohort whose regulator's lead has F > 10 in both. An edge that "
        "barely passed in one cohort is overestimated there.",
        made_by="compare",
        columns=[
            *_COHORTS,
            Column("regulator", TEXT, "The regulator's gene id"),
            Column("target", TEXT, "The target's gene id"),
            Column("effect", NUMBER, "The total effect in the group, with one lead for both"),
            Column("se", NUMBER, "Its standard error"),
            Column("other_effect", NUMBER, "The same in the other cohort"),
            Column("other_se", NUMBER, "Its standard error"),
            Column("pvalue", NUMBER, "The test of their difference, allowing for shared donors"),
            Column("qvalue", NUMBER, "Benjamini-Hochberg's q-value"),
        ],
    )
