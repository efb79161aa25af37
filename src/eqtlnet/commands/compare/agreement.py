"""How alike two cohorts' eQTLs are: their signs, and the variants that each calls causal."""

from collections import defaultdict
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.commands.compare.cohorts import Cohort
from eqtlnet.finemapping.anova import genotype_anova
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.study.matching.genes import strip_ensembl_versions
from eqtlnet.workflow.reopening.stored_study import StoredGene

_ANOVA_LEVEL = 0.05


class Agreement:
    """Gathers, gene by gene, each cohort's lead and selected variants in every other cohort."""

    def __init__(self, cohorts: list[Cohort]) -> None:
        self._cohorts, self._selected = cohorts, {each.name: _selected(each) for each in cohorts}

    def of_gene(self, gene: str, opened: dict[Cohort, StoredGene]) -> tuple[list[Any], list[Any]]:
        """Return (first, second, whether the signs agree) of leads, and the rows of ANOVAs."""
        signs, anovas = [], []
        common = {c: c.link.numbers[own.locus.variants] for c, own in opened.items()}
        effects = {
            c: np.sign(own.locus.r) * c.link.signs[own.locus.variants] for c, own in opened.items()
        }
        for first, second in permutations(
            [c for c in opened if opened[c].row.qvalue <= REPORTED_FDR], 2
        ):
            lead = opened[first].lead
            for row in np.flatnonzero(common[second] == common[first][lead]):
                signs.append(
                    (first.name, second.name, effects[first][lead] == effects[second][row])
                )
        for first in opened:
            for number, name in (self._selected[first.name] or {}).get(gene, {}).items():
                for second, own in opened.items():
                    for variant in own.locus.variants[common[second] == number]:
                        dosages = second.group.study.genotypes.dosages(np.array([variant]))[
                            0, own.donors
                        ]
                        keys = {
                            "group": first.name,
                            "gene_id": opened[first].row.gene_id,
                            "variant_id": name,
                        }
                        anovas.append(
                            keys | {"tested_in": second.name} | genotype_anova(own.scores, dosages)
                        )
        return signs, anovas

    def rows(self, signs: list[Any], anovas: list[dict[str, Any]]) -> list[dict[str, Any]]:
        agreeing, passing = defaultdict(list), defaultdict(list)
        for first, second, agrees in signs:
            agreeing[first, second].append(agrees)
        for row in anovas:
            passing[row["group"], row["tested_in"]].append(row.get("pvalue", 1) < _ANOVA_LEVEL)
        return [
            {
                "group": first.name,
                "other": second.name,
                "n_leads": len(agreeing[first.name, second.name]),
            }
            | {"same_sign": _mean(agreeing[first.name, second.name])}
            | {"anova_share": _mean(passing[first.name, second.name])}
            | self._similarity(first, second)
            for first, second in permutations(self._cohorts, 2)
        ]

    def _similarity(self, first: Cohort, second: Cohort) -> dict[str, float]:
        ours, theirs = self._selected[first.name], self._selected[second.name]
        if ours is None or theirs is None:
            return {}
        genes = sorted((ours.keys() | theirs.keys()) & first.genes.keys() & second.genes.keys())
        sets = [(ours.get(gene, {}).keys(), theirs.get(gene, {}).keys()) for gene in genes]
        both, sizes = (
            np.array([(2 * len(a & b), len(a) + len(b)) for a, b in sets]).reshape(-1, 2).T
        )
        return (
            {"f1": both.sum() / sizes.sum(), "f1_by_gene": np.mean(both / sizes)} if genes else {}
        )


def _selected(cohort: Cohort) -> dict[str, dict[int, str]] | None:
    """Return each gene's selected variants, as common numbers and ids; None if not fine-mapped."""
    study = cohort.group.study
    if "finemap" not in study.results.record:
        return None
    calls = study.results.selected_variants(cohort.group.name)
    numbers, _ = study.genotypes.find_by_id(calls["variant_id"].unique())
    calls = calls.merge(
        study.genotypes.label_frame(numbers).assign(number=cohort.link.numbers[numbers])
    )
    found = defaultdict[str, dict[int, str]](dict)
    for gene, number, name in zip(
        strip_ensembl_versions(pd.Index(calls["gene_id"], object)),
        calls["number"],
        calls["variant_id"],
        strict=True,
    ):
        found[gene][number] = name
    return dict(found)


def _mean(values: list[bool]) -> float:
    return float(np.mean(values)) if values else np.nan
