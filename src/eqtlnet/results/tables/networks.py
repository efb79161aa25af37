"""The tables of a gene network."""

from eqtlnet.results.tables.declaration import (
    BOOLEAN,
    INTEGER,
    NUMBER,
    NUMBERS,
    TEXT,
    Column,
    Table,
)
from eqtlnet.results.tables.shared_columns import (
    COUNTS,
    FISHER_TEST,
    GENE_ID,
    GROUP,
    MLOG10P,
    variant_columns,
)

_REGULATOR = Column("regulator", TEXT, "The regulator's gene id")
_TARGET = Column("target", TEXT, "The target's gene id")
_EFFECT = Column(
    "effect", NUMBER, "The change in the target per unit of the regulator, on the scale of `beta`"
)


class NetworkTables:
    """The tables of `network`, and of the steps that read a network."""

    edges = Table(
        "A row per regulation.",
        made_by="network",
        step="network",
        columns=[
            GROUP,
            _REGULATOR,
            _TARGET,
            _EFFECT,
            Column("se", NUMBER, "Its standard error"),
            Column(
                "lower",
                NUMBER,
                "The lower end of a 95% interval: Fieller's for `iv`, and Wald's for `2spls`",
            ),
            Column("upper", NUMBER, "Its upper end"),
            Column("pvalue", NUMBER, "The edge's p-value"),
            MLOG10P,
            Column(
                "qvalue",
                NUMBER,
                "A weighted q-value, over all pairs of a regulator and a target in the group",
            ),
            Column("probability", NUMBER, "That this gene, of the candidates, is the regulator"),
            Column("alternatives", TEXT, "The other candidates, best first and comma-separated"),
            Column("alternative_probabilities", NUMBERS, "Their probabilities"),
            Column("variant_id", TEXT, "The regulator's lead"),
            Column("n_instruments", INTEGER, "The regulator's number of instruments"),
            Column("instrument_f", NUMBER, "Their strength together, as (`beta / se`)²"),
            Column(
                "heterogeneity_pvalue",
                NUMBER,
                "Sargan's test that several instruments give the same effect. A small one "
                "suggests another path",
            ),
            Column(
                "frequency",
                NUMBER,
                "The fraction of resamples that have the edge. It is no error rate",
            ),
            Column(
                "variability", NUMBER, "For `airqtl`: (largest − least ratio) / (2 · largest size)"
            ),
        ],
    )
    hotspots = Table(
        "A row per target of a locus that has many, and no known regulator.",
        made_by="network",
        step="network",
        columns=[
            GROUP,
            *variant_columns("The hotspot's variant"),
            Column("n_targets", INTEGER, "How many targets it has"),
            _TARGET,
            Column("beta", NUMBER, "The variant's effect on that target"),
            Column("se", NUMBER, "Its standard error"),
            Column("pvalue", NUMBER, "Its p-value"),
            MLOG10P,
            Column("qvalue", NUMBER, "Benjamini-Hochberg's q-value, over all variants and genes"),
        ],
    )
    nodes = Table(
        "A row per gene of the network.",
        made_by="modules",
        step="modules",
        derived_from=("network",),
        columns=[
            GROUP,
            GENE_ID,
            Column("gene_name", TEXT, "Its name"),
            Column("component", INTEGER, "Its connected component, from 1, most edges first"),
            Column("module", INTEGER, "Its module, from 1, most edges first"),
            Column("n_targets", INTEGER, "The genes that it regulates"),
            Column("n_activated", INTEGER, "Those that it activates"),
            Column("n_repressed", INTEGER, "Those that it represses"),
            Column("n_regulators", INTEGER, "The genes that regulate it"),
            Column("rank", NUMBER, "1 for the master regulator with most targets"),
            Column("is_tf", BOOLEAN, "With `--tfs`: whether it is a transcription factor"),
        ],
    )
    support = Table(
        "A row per edge that STRING has, either way round.",
        made_by="validate",
        step="validate",
        derived_from=("network",),
        columns=[
            GROUP,
            _REGULATOR,
            _TARGET,
            _EFFECT,
            Column("string_score", NUMBER, "STRING's score"),
        ],
    )
    validation = Table(
        "A row per Fisher's test of a regulator's targets against other evidence.",
        made_by="validate",
        step="validate",
        derived_from=("network",),
        columns=[
            GROUP,
            Column("evidence", TEXT, "`knockdown` or `binding`"),
            _REGULATOR,
            Column(
                "named_as",
                TEXT,
                "Which of its targets count: as `regulator`, or as `regulator or alternative`",
            ),
            *FISHER_TEST,
            Column(
                "correlation",
                NUMBER,
                "Of its effects with the knock-down's, which should be negative",
            ),
        ],
    )
    gene_sets = Table(
        "A row per list of genes and gene set, for tests with a p-value up to 0.05.",
        made_by="enrich --gene-sets",
        step="gene_sets",
        derived_from=("network", "modules", "patterns"),
        columns=[
            GROUP,
            Column(
                "kind",
                TEXT,
                "A regulator's `activated` or `repressed` targets, against all targets; a "
                "`module`, against all genes of the network; or a `pattern` of interactions, "
                "against the others",
            ),
            Column("list", TEXT, "The regulator, module or pattern"),
            Column("gene_set", TEXT, "The gene set"),
            Column("description", TEXT, "Its description"),
            *COUNTS,
            Column("pvalue", NUMBER, "The hypergeometric p-value"),
            Column("qvalue", NUMBER, "Benjamini-Hochberg's q-value, within the list"),
            Column("bonferroni", NUMBER, "Bonferroni's p-value, within the list"),
        ],
    )
