"""Other programs' columns, from ours.

Pairs come with their gene's ``tss``, ``strand``, ``gene_name`` and ``gene_chrom``, and with
``ma_samples``, ``ma_count``, ``ac`` and ``an``.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.stats.contingency import normal_deviates

_UNTESTED_SE = 1e6
_RSID = re.compile(r"rs\d+")


def _laid_out(rows: pd.DataFrame, layout: str, **made: Any) -> pd.DataFrame:
    """``layout`` has words such as slope=beta. A column that we do not have is missing."""
    rows, names = rows.assign(**made), [word.partition("=") for word in layout.split()]
    return pd.DataFrame(
        {theirs: rows.get(ours or theirs, np.nan) for theirs, _, ours in names}, rows.index
    )


def _distances(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """tensorQTL measures from the phenotype's position, here the TSS, whatever the strand."""
    return dict.fromkeys(
        ["start_distance", "end_distance"], (rows["pos"] - rows["tss"]).astype("int64")
    )


def tensorqtl_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    layout = "phenotype_id=gene_id variant_id start_distance af ma_samples ma_count"
    return _laid_out(
        pairs, f"{layout} pval_nominal=pvalue slope=beta slope_se=se", **_distances(pairs)
    )


def tensorqtl_interactions(pairs: pd.DataFrame) -> pd.DataFrame:
    layout = (
        "phenotype_id=gene_id variant_id start_distance af ma_samples ma_count pval_g=main_pvalue "
        "b_g=main_beta b_g_se=main_se pval_i b_i b_i_se pval_gi=pvalue b_gi=beta b_gi_se=se"
    )
    return _laid_out(pairs, layout, **_distances(pairs))


def tensorqtl_genes(leads: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
    """With no ``threshold`` for gene-level p-values, these are independent signals."""
    layout = (
        "phenotype_id=gene_id num_var=n_variants beta_shape1 beta_shape2 true_df pval_true_df "
        "variant_id start_distance end_distance ma_samples ma_count af pval_nominal=pvalue_nominal "
        "slope=beta slope_se=se pval_perm=pvalue_empirical pval_beta=pvalue "
    )
    if threshold is None:
        return _laid_out(leads, layout + "rank=signal", **_distances(leads))
    # A gene is worth as many tests as its p-value is a multiple of its lead's.
    tests = (leads["pvalue"] / leads["pvalue_nominal"]).fillna(leads["n_variants"])
    nominal = threshold / tests.clip(1, leads["n_variants"])
    return _laid_out(
        leads,
        layout + "qval=qvalue pval_nominal_threshold=nominal",
        nominal=nominal,
        **_distances(leads),
    )


def tensorqtl_trans(pairs: pd.DataFrame) -> pd.DataFrame:
    return _laid_out(pairs, "variant_id phenotype_id=gene_id pval=pvalue b=beta b_se=se af")


def tensorqtl_sets(members: pd.DataFrame) -> pd.DataFrame:
    return _laid_out(
        members,
        "phenotype_id=gene_id variant_id pip af cs_id",
        cs_id=members["credible_set"].astype(int),
    )


def _catalogue(pairs: pd.DataFrame) -> dict[str, Any]:
    # A variant's pairs mostly follow each other, so its text is made once for them.
    labels = pairs[["variant_id", "chrom", "pos", "ref", "alt"]].to_numpy(object)
    is_new = np.append(True, (labels[1:] != labels[:-1]).any(axis=1))[: len(pairs)]
    made = np.array([_catalogue_labels(*row) for row in labels[is_new]], object).reshape(-1, 4)
    columns = zip(
        ("chromosome", "variant", "type", "rsid"), made[is_new.cumsum() - 1].T, strict=True
    )
    return dict(columns) | {"maf": np.minimum(pairs["af"], 1 - pairs["af"])}


def _catalogue_labels(name: str, chrom: str, pos: int, ref: str, alt: str) -> tuple[str, ...]:
    chrom = _bare(chrom)
    kind = "INDEL" if len(ref) != len(alt) else "SNP" if len(ref) == 1 else "OTHER"
    return chrom, f"chr{chrom}_{pos:.0f}_{ref}_{alt}", kind, name if _RSID.fullmatch(name) else "NA"


_CATALOGUE_PAIR = (
    "molecular_trait_id=gene_id chromosome position=pos ref alt variant ma_samples maf pvalue "
    "beta se type ac {} r2 molecular_trait_object_id=gene_id gene_id median_tpm rsid"
)


def catalogue_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    return _laid_out(pairs, _CATALOGUE_PAIR.format("an"), **_catalogue(pairs))


def catalogue_genes(leads: pd.DataFrame) -> pd.DataFrame:
    layout = (
        "molecular_trait_object_id=gene_id molecular_trait_id=gene_id n_traits n_variants variant "
        "chromosome position=pos pvalue=pvalue_nominal beta p_perm=pvalue_empirical p_beta=pvalue"
    )
    return _laid_out(leads, layout, n_traits=1, **_catalogue(leads))


def catalogue_sets(members: pd.DataFrame, window: int) -> pd.DataFrame:
    """``members`` are pairs with their set's ``n_variants`` and ``purity``."""
    rows = members.assign(**_catalogue(members))
    return _laid_out(
        rows,
        _CATALOGUE_PAIR.format("") + " cs_id cs_size=n_variants pip z cs_min_r2 region",
        cs_id=[
            f"{gene}_L{number:.0f}"
            for gene, number in zip(rows["gene_id"], rows["credible_set"], strict=True)
        ],
        z=rows["beta"] / rows["se"],
        cs_min_r2=rows["purity"] ** 2,
        region=[
            f"chr{c}:{max(t - window, 1):.0f}-{t + window:.0f}"
            for c, t in zip(rows["chromosome"], rows["tss"], strict=True)
        ],
    )


def smr_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """SMR takes p from b / SE as a normal deviate, so SE is made to give ours."""
    z = normal_deviates(-np.log(10) * pairs["mlog10p"].to_numpy())
    made = {
        name: _mapped(pairs[name], partial(re.compile(r"\s").sub, "_"))
        for name in ("variant_id", "gene_id", "gene_name")
    }
    for name in ("chrom", "gene_chrom"):
        made[name] = _mapped(pairs[name], lambda k: {"X": "23", "Y": "24"}.get(_bare(k), _bare(k)))
    made["strand"] = pairs["strand"].replace(".", "+")  # as the TSS that is given assumes
    made["se"] = np.divide(
        pairs["beta"].abs(),
        z,
        out=pairs["se"].to_numpy(copy=True),
        where=(z > 1e-8) & (pairs["beta"] != 0).to_numpy(),
    )
    layout = (
        "SNP=variant_id Chr=chrom BP=pos A1=alt A2=ref Freq=af Probe=gene_id Probe_Chr=gene_chrom "
        "Probe_bp=tss Gene=gene_name Orientation=strand b=beta SE=se p=pvalue"
    )
    return _laid_out(pairs, layout, **made)


def locuszoom_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    layout = (
        "chrom pos ref alt neg_log_pvalue=mlog10p beta stderr_beta=se alt_allele_freq=af variant_id"
    )
    return _laid_out(
        pairs.sort_values("pos", kind="stable"), layout, chrom=_mapped(pairs["chrom"], _bare)
    )


def mashr_matrices(pairs: pd.DataFrame, groups: list[str]) -> dict[str, pd.DataFrame]:
    """A pair that a group did not test gets an effect of 0 and a huge error."""
    wide = pairs.assign(
        pair=[
            f"{gene}_{variant}"
            for gene, variant in zip(pairs["gene_id"], pairs["variant_id"], strict=True)
        ]
    )
    wide = wide.drop_duplicates(["pair", "group"]).set_index(["pair", "group"])
    return {
        name: wide[column]
        .unstack()
        .reindex(columns=groups)
        .fillna(absent)
        .reset_index(allow_duplicates=True)
        for name, column, absent in (("Bhat", "beta", 0), ("Shat", "se", _UNTESTED_SE))
    }


def _mapped(names: pd.Series, change: Callable[[str], str]) -> pd.Series:
    return names.map({name: change(name) for name in names.dropna().unique()})


def _bare(chromosome: str) -> str:
    return chromosome[3:] if chromosome[:3].lower() == "chr" else chromosome
