"""Measures how alike cohorts' eQTLs are: their signs, and the variants that each calls causal."""

from collections import defaultdict
from itertools import permutations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.commands.compare.cohorts import Cohort
from eqtlnet.finemapping.anova import genotype_anova
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.study.matching.genes import strip_ensembl_versions
from eqtlnet.workflow.reopening.stored_study import StoredGene

_ANOVA_ALPHA = 0.05  # as in CausalEQTL's check of its calls (Wang 2024)

# The variants that fine-mapping selected: by unversioned gene id, their ids by their common index.
_SelectedVariants: TypeAlias = dict[str, dict[int, str]]


class SignComparison(NamedTuple):
    """Whether the lead variant of one cohort's eGene has the same direction in another cohort."""

    cohort_name: str
    other_name: str
    has_same_sign: bool


def compare_lead_signs(gene_by_cohort: dict[Cohort, StoredGene]) -> list[SignComparison]:
    """Look up each cohort's lead for a gene in every other cohort, where it is an eGene in both."""
    egenes = {
        cohort: gene for cohort, gene in gene_by_cohort.items() if gene.row.qvalue <= REPORTED_FDR
    }
    variants = {cohort: cohort.common_indices(gene) for cohort, gene in egenes.items()}
    signs = {cohort: _aligned_signs(cohort, gene) for cohort, gene in egenes.items()}
    comparisons = []
    for cohort, other in permutations(egenes, 2):
        lead = egenes[cohort].lead_index
        for other_row in np.flatnonzero(variants[other] == variants[cohort][lead]):
            has_same_sign = signs[cohort][lead] == signs[other][other_row]
            comparisons.append(SignComparison(cohort.name, other.name, has_same_sign))
    return comparisons


def _aligned_signs(cohort: Cohort, gene: StoredGene) -> Floats:
    """Return the sign of each variant's effect, for the allele that all cohorts count."""
    return np.sign(gene.locus.r) * cohort.link.allele_signs[gene.locus.variants]


class CohortAgreement:
    """Checks the variants that each cohort selected in all cohorts, and sums up the agreement."""

    def __init__(self, cohorts: list[Cohort]) -> None:
        self._cohorts = cohorts
        self._selected = {
            cohort: _selected_variants(cohort)
            for cohort in cohorts
            if "finemap" in cohort.group.study.results.record
        }

    def anova_rows(
        self, unversioned_id: str, gene_by_cohort: dict[Cohort, StoredGene]
    ) -> list[dict[str, Any]]:
        """Test each cohort's selected variants of a gene in every cohort, itself included."""
        rows = []
        for cohort, gene in gene_by_cohort.items():
            selected = self._selected.get(cohort, {}).get(unversioned_id, {})
            for common_index, variant_id in selected.items():
                keys = {"group": cohort.name, "gene_id": gene.row.gene_id, "variant_id": variant_id}
                for other, other_gene in gene_by_cohort.items():
                    for test in _anovas_at_variant(other, other_gene, common_index):
                        rows.append({**keys, "tested_in": other.name, **test})
        return rows

    def summary_rows(
        self, sign_comparisons: list[SignComparison], anova_rows: list[dict[str, Any]]
    ) -> list[dict[str, Any]]:
        """Return the table ``agreement``, with a row per ordered pair of cohorts."""
        has_same_sign = defaultdict(list)
        for comparison in sign_comparisons:
            pair = (comparison.cohort_name, comparison.other_name)
            has_same_sign[pair].append(comparison.has_same_sign)
        passes_anova = defaultdict(list)
        for row in anova_rows:
            # A variant with a single genotype class has no p-value, and fails.
            passes_anova[row["group"], row["tested_in"]].append(row.get("pvalue", 1) < _ANOVA_ALPHA)
        return [
            {
                "group": cohort.name,
                "other": other.name,
                "n_leads": len(has_same_sign[cohort.name, other.name]),
                "same_sign": _fraction_true(has_same_sign[cohort.name, other.name]),
                "anova_share": _fraction_true(passes_anova[cohort.name, other.name]),
                **self._selection_f1(cohort, other),
            }
            for cohort, other in permutations(self._cohorts, 2)
        ]

    def _selection_f1(self, first: Cohort, second: Cohort) -> dict[str, float]:
        """Return the similarity 2·|A ∩ B| / (|A| + |B|) of two cohorts' selected variants.

        It is given over all pairs of gene and variant, and as a mean over genes. A gene counts if
        both cohorts tested it and either selected a variant. With none, the result is empty.
        """
        if first not in self._selected or second not in self._selected:
            return {}
        first_selected = self._selected[first]
        second_selected = self._selected[second]
        tested_in_both = first.cis_genes.keys() & second.cis_genes.keys()
        genes = sorted((first_selected.keys() | second_selected.keys()) & tested_in_both)
        if not genes:
            return {}
        sets = [
            (first_selected.get(gene, {}).keys(), second_selected.get(gene, {}).keys())
            for gene in genes
        ]
        numerators = np.array([2 * len(a & b) for a, b in sets])
        denominators = np.array([len(a) + len(b) for a, b in sets])
        return {
            "f1": numerators.sum() / denominators.sum(),
            "f1_by_gene": np.mean(numerators / denominators),
        }


def _anovas_at_variant(
    cohort: Cohort, gene: StoredGene, common_index: int
) -> list[dict[str, float]]:
    """Return the gene's ANOVA at a variant, or no test if the cohort's locus lacks the variant."""
    tests = []
    for variant in gene.locus.variants[cohort.common_indices(gene) == common_index]:
        dosages = cohort.group.study.genotypes.dosages(np.array([variant]))
        tests.append(genotype_anova(gene.scores, dosages[0, gene.donor_columns]))
    return tests


def _selected_variants(cohort: Cohort) -> _SelectedVariants:
    """Read the variants that `finemap` selected in a cohort."""
    study = cohort.group.study
    calls = study.results.selected_variants(cohort.group.name)
    variants, _ = study.genotypes.find_by_id(calls["variant_id"].unique())
    labels = study.genotypes.label_frame(variants)
    calls = calls.merge(labels.assign(common_index=cohort.link.variant_indices[variants]))
    genes = strip_ensembl_versions(pd.Index(calls["gene_id"], object))
    selected: _SelectedVariants = {}
    for gene, common_index, variant_id in zip(
        genes, calls["common_index"], calls["variant_id"], strict=True
    ):
        selected.setdefault(gene, {})[common_index] = variant_id
    return selected


def _fraction_true(values: list[bool]) -> float:
    return float(np.mean(values)) if values else np.nan
