"""Converts eqtlnet's tables to the columns of other programs.

A *layout* maps each exported column, in order, to the column that it is taken from. If the input
has no such column, the exported one is empty.

Besides their usual columns, the tables of gene-variant pairs that come in must have the gene's
``tss``, ``strand``, ``gene_name`` and ``gene_chrom``, and the variant's ``ma_samples``,
``ma_count``, ``ac`` and ``an``.
"""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.stats.contingency import abs_z_scores

_Layout: TypeAlias = dict[str, str]


def _same_names(*names: str) -> _Layout:
    return {name: name for name in names}


_TENSORQTL_PAIR_LABELS = {
    "phenotype_id": "gene_id",
    **_same_names("variant_id", "start_distance", "af", "ma_samples", "ma_count"),
}
_TENSORQTL_PAIRS = {
    **_TENSORQTL_PAIR_LABELS,
    "pval_nominal": "pvalue",
    "slope": "beta",
    "slope_se": "se",
}
_TENSORQTL_INTERACTIONS = {
    **_TENSORQTL_PAIR_LABELS,
    "pval_g": "main_pvalue",
    "b_g": "main_beta",
    "b_g_se": "main_se",
    **_same_names("pval_i", "b_i", "b_i_se"),
    "pval_gi": "pvalue",
    "b_gi": "beta",
    "b_gi_se": "se",
}
_TENSORQTL_LEADS = {
    "phenotype_id": "gene_id",
    "num_var": "n_variants",
    **_same_names("beta_shape1", "beta_shape2", "true_df", "pval_true_df"),
    **_same_names("variant_id", "start_distance", "end_distance", "ma_samples", "ma_count", "af"),
    "pval_nominal": "pvalue_nominal",
    "slope": "beta",
    "slope_se": "se",
    "pval_perm": "pvalue_empirical",
    "pval_beta": "pvalue",
}
_TENSORQTL_GENES = {**_TENSORQTL_LEADS, "qval": "qvalue", **_same_names("pval_nominal_threshold")}
_TENSORQTL_SIGNALS = {**_TENSORQTL_LEADS, "rank": "signal"}
_TENSORQTL_TRANS = {
    "variant_id": "variant_id",
    "phenotype_id": "gene_id",
    "pval": "pvalue",
    "b": "beta",
    "b_se": "se",
    "af": "af",
}
_TENSORQTL_CREDIBLE_SETS = {
    "phenotype_id": "gene_id",
    **_same_names("variant_id", "pip", "af", "cs_id"),
}
_CATALOGUE_PAIRS = {
    "molecular_trait_id": "gene_id",
    "chromosome": "chromosome",
    "position": "pos",
    **_same_names("ref", "alt", "variant", "ma_samples", "maf", "pvalue", "beta", "se"),
    **_same_names("type", "ac", "an", "r2"),
    "molecular_trait_object_id": "gene_id",
    **_same_names("gene_id", "median_tpm", "rsid"),
}
_CATALOGUE_GENES = {
    "molecular_trait_object_id": "gene_id",
    "molecular_trait_id": "gene_id",
    **_same_names("n_traits", "n_variants", "variant", "chromosome"),
    "position": "pos",
    "pvalue": "pvalue_nominal",
    "beta": "beta",
    "p_perm": "pvalue_empirical",
    "p_beta": "pvalue",
}
_CATALOGUE_CREDIBLE_SETS = {
    **{name: source for name, source in _CATALOGUE_PAIRS.items() if name != "an"},
    "cs_id": "cs_id",
    "cs_size": "n_variants",
    **_same_names("pip", "z", "cs_min_r2", "region"),
}
_SMR_QUERY = {
    "SNP": "variant_id",
    "Chr": "chrom",
    "BP": "pos",
    "A1": "alt",
    "A2": "ref",
    "Freq": "af",
    "Probe": "gene_id",
    "Probe_Chr": "gene_chrom",
    "Probe_bp": "tss",
    "Gene": "gene_name",
    "Orientation": "strand",
    "b": "beta",
    "SE": "se",
    "p": "pvalue",
}
_LOCUSZOOM_PAIRS = {
    **_same_names("chrom", "pos", "ref", "alt"),
    "neg_log_pvalue": "mlog10p",
    "beta": "beta",
    "stderr_beta": "se",
    "alt_allele_freq": "af",
    "variant_id": "variant_id",
}

_RSID = re.compile(r"rs\d+")
_WHITESPACE = re.compile(r"\s")
_SMR_CHROMOSOME_NUMBERS = {"X": "23", "Y": "24"}
# Below this |z|, the p-value is 1 to within about 1e-8, and |beta| / z would be mostly rounding.
_MIN_SMR_Z = 1e-8
# A standard error that gives an untested pair no weight in mashr. Any huge value would serve.
_UNTESTED_SE = 1e6


def tensorqtl_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return cis tests as tensorQTL's table ``cis_qtl_pairs``."""
    return _apply_layout(pairs, _TENSORQTL_PAIRS, **_tensorqtl_distances(pairs))


def tensorqtl_interactions(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return tests of interaction with one state as tensorQTL's table ``cis_qtl_pairs``."""
    return _apply_layout(pairs, _TENSORQTL_INTERACTIONS, **_tensorqtl_distances(pairs))


def tensorqtl_genes(leads: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
    """Return lead variants as tensorQTL's table ``cis_qtl`` or ``cis_independent_qtl``.

    ``threshold`` is the gene-level p-value below which a gene is significant. If it is None, the
    leads are those of independent signals, and the second table is returned.
    """
    distances = _tensorqtl_distances(leads)
    if threshold is None:
        return _apply_layout(leads, _TENSORQTL_SIGNALS, **distances)
    # A gene's effective number of tests is the ratio of its p-value to its lead's nominal p-value.
    n_effective_tests = (leads["pvalue"] / leads["pvalue_nominal"]).fillna(leads["n_variants"])
    nominal_threshold = threshold / n_effective_tests.clip(1, leads["n_variants"])
    return _apply_layout(
        leads, _TENSORQTL_GENES, pval_nominal_threshold=nominal_threshold, **distances
    )


def tensorqtl_trans(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return trans tests as tensorQTL's table ``trans_qtl_pairs``."""
    return _apply_layout(pairs, _TENSORQTL_TRANS)


def tensorqtl_credible_sets(members: pd.DataFrame) -> pd.DataFrame:
    """Return the members of credible sets as tensorQTL's table ``SuSiE_summary``."""
    set_numbers = members["credible_set"].astype(int)
    return _apply_layout(members, _TENSORQTL_CREDIBLE_SETS, cs_id=set_numbers)


def catalogue_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return cis tests as the eQTL Catalogue's table of nominal summary statistics."""
    return _apply_layout(pairs, _CATALOGUE_PAIRS, **_catalogue_variant_columns(pairs))


def catalogue_genes(leads: pd.DataFrame) -> pd.DataFrame:
    """Return the genes' lead variants as the eQTL Catalogue's permuted table."""
    return _apply_layout(leads, _CATALOGUE_GENES, n_traits=1, **_catalogue_variant_columns(leads))


def catalogue_credible_sets(members: pd.DataFrame, window: int) -> pd.DataFrame:
    """Return the members of credible sets as the eQTL Catalogue's table of credible sets.

    ``members`` are pairs that also have their set's ``n_variants`` and ``purity``. ``window`` is
    the distance on each side of the TSS that was fine-mapped.
    """
    members = members.assign(**_catalogue_variant_columns(members))
    set_ids = [
        f"{gene_id}_L{number:.0f}"
        for gene_id, number in zip(members["gene_id"], members["credible_set"], strict=True)
    ]
    regions = [
        f"chr{chromosome}:{max(tss - window, 1):.0f}-{tss + window:.0f}"
        for chromosome, tss in zip(members["chromosome"], members["tss"], strict=True)
    ]
    return _apply_layout(
        members,
        _CATALOGUE_CREDIBLE_SETS,
        cs_id=set_ids,
        z=members["beta"] / members["se"],
        cs_min_r2=members["purity"] ** 2,
        region=regions,
    )


def smr_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return cis tests as a query file for SMR, in which no name may contain whitespace."""
    return _apply_layout(
        pairs,
        _SMR_QUERY,
        variant_id=_map_distinct(pairs["variant_id"], _without_whitespace),
        gene_id=_map_distinct(pairs["gene_id"], _without_whitespace),
        gene_name=_map_distinct(pairs["gene_name"], _without_whitespace),
        chrom=_map_distinct(pairs["chrom"], _smr_chromosome),
        gene_chrom=_map_distinct(pairs["gene_chrom"], _smr_chromosome),
        # The TSS of a gene with no strand is its start, as if it were on the plus strand.
        strand=pairs["strand"].replace(".", "+"),
        se=_smr_standard_errors(pairs),
    )


def locuszoom_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return one gene's cis tests as a table for LocusZoom, sorted by position."""
    chrom = _map_distinct(pairs["chrom"], _strip_chr_prefix)
    return _apply_layout(pairs.sort_values("pos", kind="stable"), _LOCUSZOOM_PAIRS, chrom=chrom)


def mashr_matrices(pairs: pd.DataFrame, groups: list[str]) -> dict[str, pd.DataFrame]:
    """Return mashr's ``Bhat`` and ``Shat``: effects and standard errors, as pairs by groups.

    A pair that a group did not test gets an effect of 0 and a huge standard error.
    """
    pair_ids = [
        f"{gene_id}_{variant_id}"
        for gene_id, variant_id in zip(pairs["gene_id"], pairs["variant_id"], strict=True)
    ]
    tests = pairs.assign(pair=pair_ids).drop_duplicates(["pair", "group"])
    tests = tests.set_index(["pair", "group"])
    return {
        "Bhat": _pivot_by_group(tests["beta"], groups, untested_value=0),
        "Shat": _pivot_by_group(tests["se"], groups, untested_value=_UNTESTED_SE),
    }


def _apply_layout(rows: pd.DataFrame, layout: _Layout, **derived: Any) -> pd.DataFrame:
    """Return the layout's columns, after the ``derived`` ones are added to or replaced in rows."""
    rows = rows.assign(**derived)
    columns = {name: rows.get(source, np.nan) for name, source in layout.items()}
    return pd.DataFrame(columns, rows.index)


def _tensorqtl_distances(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Return tensorQTL's two distances, which are both from the TSS and ignore the strand."""
    distance = (rows["pos"] - rows["tss"]).astype("int64")
    return {"start_distance": distance, "end_distance": distance}


def _catalogue_variant_columns(pairs: pd.DataFrame) -> dict[str, Any]:
    """Return the columns in which the eQTL Catalogue describes each pair's variant."""
    # A variant's pairs are mostly consecutive, so its text is formatted once for the whole run.
    labels = pairs[["variant_id", "chrom", "pos", "ref", "alt"]].to_numpy(object)
    starts_run = np.ones(len(labels), bool)
    starts_run[1:] = (labels[1:] != labels[:-1]).any(axis=1)
    by_run = np.array([_catalogue_labels(*row) for row in labels[starts_run]], object)
    run_index = starts_run.cumsum() - 1
    chromosome, variant, variant_type, rsid = by_run.reshape(-1, 4)[run_index].T
    return {
        "chromosome": chromosome,
        "variant": variant,
        "type": variant_type,
        "rsid": rsid,
        "maf": np.minimum(pairs["af"], 1 - pairs["af"]),
    }


def _catalogue_labels(
    variant_id: str, chrom: str, pos: int, ref: str, alt: str
) -> tuple[str, str, str, str]:
    """Return one variant's ``chromosome``, ``variant``, ``type`` and ``rsid``."""
    chromosome = _strip_chr_prefix(chrom)
    if len(ref) != len(alt):
        variant_type = "INDEL"
    elif len(ref) == 1:
        variant_type = "SNP"
    else:
        variant_type = "OTHER"
    rsid = variant_id if _RSID.fullmatch(variant_id) else "NA"
    return chromosome, f"chr{chromosome}_{pos:.0f}_{ref}_{alt}", variant_type, rsid


def _smr_standard_errors(pairs: pd.DataFrame) -> Floats:
    """Return the standard errors from which SMR will recover eqtlnet's p-values.

    SMR takes b / SE to be a normal deviate. So SE is |b| / z, where z is the normal deviate of the
    p-value. Where b or z is 0, the original standard error stays.
    """
    z = abs_z_scores(-np.log(10) * pairs["mlog10p"].to_numpy())
    is_defined = (z > _MIN_SMR_Z) & (pairs["beta"] != 0).to_numpy()
    return np.divide(pairs["beta"].abs(), z, out=pairs["se"].to_numpy(copy=True), where=is_defined)


def _pivot_by_group(values: pd.Series, groups: list[str], untested_value: float) -> pd.DataFrame:
    """Turn values that are indexed by pair and group into a table with a column per group."""
    matrix = values.unstack().reindex(columns=groups).fillna(untested_value)
    return matrix.reset_index(allow_duplicates=True)  # a group may itself be named "pair"


def _map_distinct(names: pd.Series, convert: Callable[[str], str]) -> pd.Series:
    return names.map({name: convert(name) for name in names.dropna().unique()})


def _without_whitespace(name: str) -> str:
    return _WHITESPACE.sub("_", name)


def _smr_chromosome(chromosome: str) -> str:
    """Return a chromosome's name as SMR spells it, with PLINK's numbers for X and Y."""
    name = _strip_chr_prefix(chromosome)
    return _SMR_CHROMOSOME_NUMBERS.get(name, name)


def _strip_chr_prefix(chromosome: str) -> str:
    return chromosome[3:] if chromosome[:3].lower() == "chr" else chromosome
