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


EDGE_SCHEMA = pa.schema(
    [
        *_fields(_TEXT, "group regulator target"),
        *_fields(_REAL, "effect se pvalue mlog10p qvalue probability"),
        *_fields(_TEXT, "alternatives variant_id"),
        ("instrument_f", _REAL),
    ]
)
