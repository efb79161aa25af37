"""The name and type of every output column. docs/outputs.md says what they mean."""

import pyarrow as pa

from eqtlnet.settings import Settings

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


def gene_schema(settings: Settings) -> "pa.Schema":
    permuted = "pvalue_cauchy pvalue_empirical beta_shape1 beta_shape2"
    return pa.schema(
        [
            *_fields(_TEXT, "group gene_id gene_name status chrom"),
            *_fields(_WHOLE, "start end"),
            ("strand", _TEXT),
            *_fields(_WHOLE, "tss n_donors n_variants"),
            ("variant_id", _TEXT),
            ("pos", _WHOLE),
            *_fields(_TEXT, "ref alt"),
            *_fields(_REAL, "af beta se pvalue_nominal pvalue mlog10p qvalue qvalue_storey"),
            *_fields(_REAL, permuted * bool(settings.permutations)),
            ("variance_ratio", _REAL),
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
