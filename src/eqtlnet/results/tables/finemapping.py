"""The tables of causal variants, and of what they say of traits and the genome."""

from eqtlnet.results.tables.declaration import INTEGER, NUMBER, SMALL_INTEGER, TEXT, Column, Table
from eqtlnet.results.tables.shared_columns import (
    CALLS,
    FISHER_TEST,
    GENE_ID,
    GROUP,
    MLOG10P,
    PAIR,
    PAIR_TEST,
    variant_columns,
)

_SIGNAL = [GROUP, GENE_ID, Column("signal", INTEGER, "The signal's number in the gene, from 1")]
_SIGNAL_AND_TRAIT = [
    *_SIGNAL,
    Column("variant_id", TEXT, "The signal's lead"),
    Column("trait", TEXT, "The trait"),
]


class FinemappingTables:
    """The tables of `finemap`, `signals`, `coloc` and `enrich`."""

    finemap = Table(
        "A row per fine-mapped gene and variant.",
        made_by="finemap",
        step="finemap",
        columns=[
            *PAIR,
            *CALLS,
            Column("n_identical", SMALL_INTEGER, "Variants with the same dosages, itself included"),
            Column("weight", NUMBER, "For `l0l1`: the coefficient per copy of `alt`"),
        ],
        is_long=True,
    )
    credible_sets = Table(
        "A row per credible set. `compare` writes those of the pooled cohorts.",
        made_by="finemap",
        step="finemap",
        columns=[
            GROUP,
            GENE_ID,
            Column("credible_set", INTEGER, "The set's number in the gene"),
            Column("n_variants", INTEGER, "Its size"),
            Column("coverage", NUMBER, "The probability that it holds a causal variant"),
            Column("purity", NUMBER, "Its members' least absolute correlation, given covariates"),
            *variant_columns("Its likeliest variant"),
            Column("pip", NUMBER, "That variant's probability of being causal"),
        ],
    )
    signals = Table(
        "A row per independent eQTL of a gene.",
        made_by="signals",
        step="signals",
        columns=[
            *_SIGNAL,
            *variant_columns("The signal's lead"),
            Column("af", NUMBER, "The frequency of `alt` among the analysed donors"),
            Column("beta", NUMBER, "The lead's effect, given the gene's other signals"),
            Column("se", NUMBER, "Its standard error"),
            Column("stat", NUMBER, "The t statistic of the rank-normalised test"),
            Column("df", INTEGER, "Its degrees of freedom"),
            Column("pvalue", NUMBER, "Its two-sided p-value"),
            MLOG10P,
            Column("gene_pvalue", NUMBER, "The gene-level p-value, given the other signals"),
        ],
    )
    conditional = Table(
        "A row per cis pair, tested given the named variants.",
        made_by="signals --given",
        step="signals",
        columns=[*PAIR, *PAIR_TEST],
        is_long=True,
    )
    coloc = Table(
        "A row per signal and trait.",
        made_by="coloc --gwas",
        step="coloc",
        columns=[
            *_SIGNAL_AND_TRAIT,
            Column("n_variants", INTEGER, "The variants that both have"),
            Column("h0", NUMBER, "The probability that neither has a signal"),
            Column("h1", NUMBER, "That of the eQTL alone"),
            Column("h2", NUMBER, "That of the trait alone"),
            Column("h3", NUMBER, "That of two different causal variants"),
            Column("h4", NUMBER, "That of one shared variant. The summary counts those over 0.5"),
            Column("shared_variant_id", TEXT, "The likeliest shared variant"),
            Column(
                "direction",
                INTEGER,
                "1 if more expression goes with more of the trait, or else -1; from a variant "
                "that is not A/T or C/G",
            ),
            Column("trait_mlog10p", NUMBER, "-log10 of the trait's best p-value here"),
            Column("expression_sd", NUMBER, "The scale of the prior on the eQTL's effect"),
        ],
    )
    overlap = Table(
        "A row per signal and trait with a hit in LD with it.",
        made_by="coloc",
        step="coloc",
        columns=[
            *_SIGNAL_AND_TRAIT,
            Column("hit_id", TEXT, "The trait's hit in closest LD with the lead"),
            Column("r2", NUMBER, "That LD, in the study's donors"),
        ],
    )
    overlap_tests = Table(
        "A row per Fisher's test of how often hits and signals overlap.",
        made_by="coloc",
        step="coloc",
        columns=[
            GROUP,
            Column(
                "test",
                TEXT,
                "`trait`: its hits, clumped by LD, against other traits'; only these have "
                "q-values. `interacting_overlap`, `interacting_coloc`: interacting against other "
                "eGenes",
            ),
            Column("trait", TEXT, "The trait, for the test `trait`"),
            *FISHER_TEST,
            Column(
                "matched_pvalue",
                NUMBER,
                "The test within fifths of expression, since highly expressed genes are more "
                "often found to interact",
            ),
        ],
    )
    enrichment = Table(
        "A row per annotation and set of loci, for causal variants in that annotation.",
        made_by="enrich",
        step="enrich",
        derived_from=("finemap",),
        columns=[
            GROUP,
            Column("annotation", TEXT, "The annotation"),
            Column(
                "loci",
                TEXT,
                "`all`; with `--interacting` also `interacting`, `other` and their `difference`, "
                "whose null shuffles labels within fifths of expression",
            ),
            Column("n_loci", INTEGER, "The loci that have the annotation"),
            Column("enrichment", NUMBER, "The enrichment of causal probability in it"),
            Column("null_mean", NUMBER, "Its mean under the null"),
            Column("pvalue", NUMBER, "The one-sided p-value"),
            Column("qvalue", NUMBER, "Benjamini-Hochberg's q-value"),
        ],
    )
    motifs = Table(
        "A row per motif and kind of sequence, for how many have a site.",
        made_by="enrich --motifs",
        step="enrich",
        derived_from=("finemap",),
        columns=[
            GROUP,
            Column(
                "sequences",
                TEXT,
                "`variants`: ± 20 bases at causal against other variants. `promoters`: of eGenes "
                "against other genes. `interacting_variants`, `interacting_promoters`: against "
                "those that do not interact",
            ),
            Column("motif", TEXT, "The motif's id"),
            Column("name", TEXT, "Its name"),
            *FISHER_TEST,
        ],
    )
