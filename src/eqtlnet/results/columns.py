"""The name and type of every output column. docs/outputs.md says what they mean."""

import pyarrow as pa

from eqtlnet.settings import InteractionSettings, Settings

_TEXT, _REAL, _WHOLE = pa.string(), pa.float64(), pa.int64()
# Written from dictionaries, which spares making a string per row, and read back as plain text.
_LABEL = pa.dictionary(pa.int32(), _TEXT)


def _fields(kind: "pa.DataType", names: str) -> list[tuple[str, "pa.DataType"]]:
    return [(name, kind) for name in names.split()]


def pair_schema(settings: Settings, *, trans: bool) -> "pa.Schema":
    fields = [
        *_fields(_LABEL, "group gene_id variant_id chrom"),
        ("pos", _WHOLE),
        *_fields(_LABEL, "ref alt"),
        *_fields(_REAL, "af beta se stat"),
        ("df", pa.int32()),
        *_fields(_REAL, "pvalue mlog10p"),
        *_fields(_REAL, "qvalue" * trans),
        *_fields(_REAL, "dominance_beta dominance_se dominance_pvalue" * settings.dominance),
    ]
    return pa.schema([pa.field(*field, nullable=False) for field in fields])


def interaction_schema(settings: InteractionSettings, *, trans: bool) -> "pa.Schema":
    own = "alone_pvalue main_beta main_se main_pvalue total_pvalue"
    always = [
        *list(pair_schema(Settings(), trans=False))[:8],
        *(pa.field(name, _LABEL, nullable=False) for name in ("state", "status")),
        pa.field("n_effects", pa.int32(), nullable=False),
    ]
    numbers = f"beta se stat df pvalue mlog10p {'qvalue' * trans} "
    return pa.schema(
        always + _fields(_REAL, numbers + ("raw_pvalue" if settings.method == "airqtl" else own))
    )


_GENE_AND_LEAD = [
    *_fields(_TEXT, "group gene_id gene_name status chrom"),
    *_fields(_WHOLE, "start end"),
    ("strand", _TEXT),
    *_fields(_WHOLE, "tss n_donors n_variants"),
    ("variant_id", _TEXT),
    ("pos", _WHOLE),
    *_fields(_TEXT, "ref alt"),
]
INTERACTING_GENE_SCHEMA = pa.schema(
    [
        *_GENE_AND_LEAD,
        *_fields(
            _REAL, "af pvalue_nominal pvalue mlog10p qvalue qvalue_storey total_pvalue total_qvalue"
        ),
        *_fields(pa.list_(_REAL), "effects covariance"),
    ]
)
PATTERN_SCHEMA = pa.schema(
    [*_fields(_TEXT, "group gene_id variant_id"), ("pattern", _WHOLE), ("profile", pa.list_(_REAL))]
)
FIT_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group gene_id variant_id term status"),
        *_fields(_REAL, "beta se stat pvalue lrt_pvalue donor_variance batch_variance dispersion"),
    ]
)


def gene_schema(settings: Settings) -> "pa.Schema":
    permuted = "pvalue_cauchy pvalue_empirical beta_shape1 beta_shape2"
    return pa.schema(
        [
            *_GENE_AND_LEAD,
            *_fields(_REAL, "af beta se pvalue_nominal pvalue mlog10p qvalue qvalue_storey"),
            *_fields(_REAL, permuted * bool(settings.permutations)),
            *_fields(_REAL, "variance_ratio donor_variance batch_variance dispersion"),
            ("batch_suspect", pa.bool_()),
        ]
    )


_PAIR = list(pair_schema(Settings(), trans=False))[:8]
_VARIANT = [*_fields(_TEXT, "variant_id chrom"), ("pos", _WHOLE), *_fields(_TEXT, "ref alt")]
_CALLS = [("pip", _REAL), ("credible_set", pa.int32()), ("selected", pa.bool_())]
FINEMAP_SCHEMA = pa.schema([*_PAIR, *_CALLS, ("n_identical", pa.int32()), ("weight", _REAL)])
CREDIBLE_SET_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group gene_id"),
        *_fields(_WHOLE, "credible_set n_variants"),
        *_fields(_REAL, "coverage purity"),
        *_VARIANT,
        ("pip", _REAL),
    ]
)
SIGNAL_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group gene_id"),
        ("signal", _WHOLE),
        *_VARIANT,
        *_fields(_REAL, "af beta se stat"),
        ("df", _WHOLE),
        *_fields(_REAL, "pvalue mlog10p gene_pvalue"),
    ]
)
_SIGNAL = [
    *_fields(_TEXT, "group gene_id"),
    ("signal", _WHOLE),
    *_fields(_TEXT, "variant_id trait"),
]
COLOC_SCHEMA = pa.schema(
    [
        *_SIGNAL,
        ("n_variants", _WHOLE),
        *_fields(_REAL, "h0 h1 h2 h3 h4"),
        ("shared_variant_id", _TEXT),
        ("direction", _WHOLE),
        *_fields(_REAL, "trait_mlog10p expression_sd"),
    ]
)
OVERLAP_SCHEMA = pa.schema([*_SIGNAL, ("hit_id", _TEXT), ("r2", _REAL)])
_FISHER = [
    *_fields(_WHOLE, "n n_with n_others n_others_with"),
    *_fields(_REAL, "odds_ratio pvalue qvalue"),
]
OVERLAP_TEST_SCHEMA = pa.schema(
    [*_fields(_TEXT, "group test trait"), *_FISHER, ("matched_pvalue", _REAL)]
)
MOTIF_SCHEMA = pa.schema([*_fields(_TEXT, "group sequences motif name"), *_FISHER])
ENRICHMENT_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group annotation loci"),
        ("n_loci", _WHOLE),
        *_fields(_REAL, "enrichment null_mean pvalue qvalue"),
    ]
)
_HETEROGENEITY = [
    ("n_cohorts", _WHOLE),
    *_fields(_REAL, "i2 heterogeneity_pvalue"),
    ("heterogeneous", pa.bool_()),
]
POOLED_SCHEMA = pa.schema(
    [*_PAIR, *_fields(_REAL, "beta se stat pvalue mlog10p cochran_q"), *_HETEROGENEITY, *_CALLS]
)
POOLED_GENE_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group gene_id"),
        ("n_variants", _WHOLE),
        *_fields(_REAL, "pvalue mlog10p qvalue"),
        *_HETEROGENEITY,
    ]
)
AGREEMENT_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group other"),
        ("n_leads", _WHOLE),
        *_fields(_REAL, "same_sign f1 f1_by_gene anova_share"),
    ]
)
ANOVA_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group gene_id variant_id tested_in"),
        *_fields(_WHOLE, "n_classes df"),
        *_fields(_REAL, "stat pvalue"),
    ]
)
EDGE_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group regulator target"),
        *_fields(_REAL, "effect se lower upper pvalue mlog10p qvalue probability"),
        ("alternatives", _TEXT),
        ("alternative_probabilities", pa.list_(_REAL)),
        ("variant_id", _TEXT),
        ("n_instruments", _WHOLE),
        *_fields(_REAL, "instrument_f heterogeneity_pvalue frequency variability"),
    ]
)
HOTSPOT_SCHEMA = pa.schema(
    [
        ("group", _TEXT),
        *_VARIANT,
        ("n_targets", _WHOLE),
        ("target", _TEXT),
        *_fields(_REAL, "beta se pvalue mlog10p qvalue"),
    ]
)
NODE_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group gene_id gene_name"),
        *_fields(_WHOLE, "component module n_targets n_activated n_repressed n_regulators"),
        ("rank", _REAL),
        ("is_tf", pa.bool_()),
    ]
)
SUPPORT_SCHEMA = pa.schema(
    [*_fields(_TEXT, "group regulator target"), *_fields(_REAL, "effect string_score")]
)
VALIDATION_SCHEMA = pa.schema(
    [*_fields(_TEXT, "group evidence regulator named_as"), *_FISHER, ("correlation", _REAL)]
)
GENE_SET_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group kind list gene_set description"),
        *_FISHER[:4],
        *_fields(_REAL, "pvalue qvalue bonferroni"),
    ]
)
EDGE_AGREEMENT_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group other"),
        *_fields(_WHOLE, "n_edges n_other_edges n_shared"),
        *_fields(_REAL, "overlap opposite_sign r slope scale"),
    ]
)
EDGE_DIFFERENCE_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group other regulator target"),
        *_fields(_REAL, "effect se other_effect other_se pvalue qvalue"),
    ]
)
