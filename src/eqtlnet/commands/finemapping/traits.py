"""A trait's GWAS at the study's variants: its hits, and its colocalisation with an eQTL."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.commands.finemapping.options import ColocOptions
from eqtlnet.errors import InputError
from eqtlnet.finemapping.locus import Locus
from eqtlnet.io.gwas.summary_statistics import GwasFile
from eqtlnet.results.step_records import TraitRecord
from eqtlnet.stats.colocalisation import (
    LOG_ODDS_PRIOR_SD,
    QUANTITATIVE_PRIOR_SD,
    TraitEffects,
    colocalise_effects,
    estimate_trait_sd,
)
from eqtlnet.stats.tail import chi2_log_pvalues
from eqtlnet.study.matching.variants import VariantMatcher

_GENOME_WIDE_PVALUE = 5e-8  # the field's convention for a hit


@dataclass(frozen=True)
class GwasTrait:
    """One trait's summary statistics, matched to the genotypes.

    Attributes
    ----------
    statistics
        The columns beta, se and is_sure of `MatchedStatistics`, by ascending variant index.
    prior_sd
        The prior standard deviation of a causal variant's effect on the trait.
    record
        What ``run.json`` says of the matching.
    """

    name: str
    statistics: pd.DataFrame
    prior_sd: float
    record: TraitRecord

    @classmethod
    def read(cls, file: GwasFile, matcher: VariantMatcher, options: ColocOptions) -> "GwasTrait":
        """Match a file's variants, and scale the prior to the trait."""
        matched = matcher.match_gwas(file)
        if options.case_control or file.has_ratios:
            trait_sd = None
            prior_sd = LOG_ODDS_PRIOR_SD
        else:
            trait_sd = options.trait_sd or _estimated_sd(matched.statistics, file.source)
            prior_sd = QUANTITATIVE_PRIOR_SD * (trait_sd or 1)  # an estimate can underflow to 0
        record: TraitRecord = {
            "matched_by": matched.matched_by,
            "n_matched": len(matched.statistics),
            "dropped": matched.n_dropped,
            "trait_sd": trait_sd,
        }
        return cls(file.trait, matched.statistics[["beta", "se", "is_sure"]], prior_sd, record)

    def hits(self) -> Indices:
        """Return the indices of the genome-wide significant variants, strongest first."""
        chi2 = (self.statistics["beta"] / self.statistics["se"]) ** 2
        is_significant = chi2_log_pvalues(chi2.to_numpy(), 1) < np.log(_GENOME_WIDE_PVALUE)
        return chi2[is_significant].sort_values(ascending=False, kind="stable").index.to_numpy()

    def colocalise(self, locus: Locus, expression_sd: float, p12: float) -> dict[str, Any]:
        """Colocalise an eQTL with the trait, on the variants that both have.

        Returns columns of the table ``coloc``, with the index of the likeliest shared variant as
        ``shared_variant``. There are no probabilities if the GWAS has none of the locus's variants.
        """
        gwas_variants = self.statistics.index.to_numpy()
        gwas_rows = gwas_variants.searchsorted(locus.variants).clip(max=len(gwas_variants) - 1)
        is_in_gwas = gwas_variants[gwas_rows] == locus.variants
        row = {"trait": self.name, "n_variants": is_in_gwas.sum(), "expression_sd": expression_sd}
        if not is_in_gwas.any():
            return row

        beta, se = locus.effects()
        eqtl = TraitEffects(beta[is_in_gwas], se[is_in_gwas], QUANTITATIVE_PRIOR_SD * expression_sd)
        gwas = self.statistics.iloc[gwas_rows[is_in_gwas]]
        trait = TraitEffects(gwas["beta"].to_numpy(), gwas["se"].to_numpy(), self.prior_sd)
        result = colocalise_effects(eqtl, trait, gwas["is_sure"].to_numpy(), p12)
        largest_chi2 = ((trait.beta / trait.se) ** 2).max()
        return {
            **row,
            **{f"h{k}": probability for k, probability in enumerate(result.probabilities)},
            "shared_variant": locus.variants[is_in_gwas][result.shared_index],
            "direction": result.direction,
            "trait_mlog10p": abs(float(chi2_log_pvalues(largest_chi2, 1))) / np.log(10),
        }


def _estimated_sd(statistics: pd.DataFrame, source: str) -> float:
    """Estimate a quantitative trait's SD, from the variants with a frequency and a sample size."""
    usable = statistics.dropna(subset=["frequency", "n"]).query("0 < frequency < 1 and n > 0")
    if usable.empty:
        raise InputError(
            f"{source}: has no sample sizes and allele frequencies to give the "
            "trait's scale; give --trait-sd (1 if it was standardised) or --case-control"
        )
    se, frequency, n = usable[["se", "frequency", "n"]].to_numpy().T
    return estimate_trait_sd(se, frequency, n)
