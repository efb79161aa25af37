"""Signals that are in LD with a trait's hits, and Fisher's tests of how often."""

from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.commands.finemapping.interacting_genes import InteractingGenes
from eqtlnet.scan.variants import PERMISSIVE_FILTER, TESTED
from eqtlnet.stats.contingency import fisher_test, quintile_strata, stratified_fisher_pvalue
from eqtlnet.workflow.reopening.stored_study import StoredStudy

_REACH = 1_000_000


class Hits:
    """Each trait's variants, strongest first. LD is that of the study's donors."""

    def __init__(self, study: StoredStudy, by_trait: dict[str, Indices], least_r2: float) -> None:
        self._study, self._least_r2 = study, least_r2
        self._by_trait = {trait: own for trait, own in by_trait.items() if len(own)}
        traits = np.repeat(
            np.array(list(self._by_trait), object), [len(v) for v in self._by_trait.values()]
        )
        variants = np.concatenate([np.empty(0, int), *self._by_trait.values()])
        order = np.argsort(study.variant_index.loci[variants], kind="stable")
        self._trait, self._variant = traits[order], variants[order]
        self._loci = study.variant_index.loci[self._variant]
        self._is_index = self._clump(order)

    def overlaps(self, signals: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], Mask]:
        """Return a row per signal and trait that it overlaps, and which hits are overlapped."""
        rows, touched = [], np.zeros(len(self._variant), bool)
        for signal in signals:
            near, r2 = self._linked(signal["variant"])
            touched[near] = True
            best = {self._trait[near[k]]: k for k in np.argsort(r2, kind="stable")}
            ids = self._study.with_variant_labels(
                [{"variant": self._variant[near[k]]} for k in best.values()]
            )
            rows += [
                signal | {"trait": trait, "hit_id": hit["variant_id"], "r2": r2[k]}
                for (trait, k), hit in zip(best.items(), ids, strict=True)
            ]
        return rows, touched

    def trait_tests(self, touched: Mask) -> list[dict[str, Any]]:
        """Test each trait's independent hits against those of all others."""
        trait, has = self._trait[self._is_index], touched[self._is_index]
        return [
            {"test": "trait", "trait": name} | fisher_test(trait == name, has)
            for name in self._by_trait
        ]

    def _linked(self, variant: int) -> tuple[Indices, Floats]:
        locus = self._study.variant_index.loci[variant]
        near = np.arange(*np.searchsorted(self._loci, [locus - _REACH, locus + _REACH + 1]))
        if len(near) == 0:
            return near, np.empty(0)
        distinct, place = np.unique(np.append(self._variant[near], variant), return_inverse=True)
        dosages = self._study.genotypes.dosages(distinct)
        x, _, verdicts = PERMISSIVE_FILTER.apply(dosages, np.arange(dosages.shape[1]))
        unit = np.zeros(dosages.shape)
        unit[verdicts == TESTED] = x / np.linalg.norm(x, axis=1, keepdims=True)
        r2 = ((unit @ unit[place[-1]]) ** 2).clip(max=1)[place[:-1]]
        return near[r2 >= self._least_r2 - 1e-9], r2[r2 >= self._least_r2 - 1e-9]

    def _clump(self, order: Indices) -> Mask:
        """Mark the hits that no stronger one of their trait is in LD with."""
        is_index, taken = np.zeros((2, len(order)), bool)
        for hit in np.argsort(order):
            if not taken[hit]:
                near, is_index[hit] = self._linked(self._variant[hit])[0], True
                taken[near[self._trait[near] == self._trait[hit]]] = True
        return is_index


def interaction_tests(
    interacting: InteractingGenes, group: int, gene_ids: pd.Series, found: dict[str, set[str]]
) -> list[dict[str, Any]]:
    """Test interacting against other eGenes, for each named set of genes."""
    labels, levels = interacting.labels_and_levels(group, gene_ids)
    known, rows = ~np.isnan(labels), []
    for name, genes in found.items():
        inside, has = labels[known] == 1, gene_ids.isin(genes).to_numpy()[known]
        matched = stratified_fisher_pvalue(inside, has, quintile_strata(levels[known]))
        rows.append({"test": name, "matched_pvalue": matched} | fisher_test(inside, has))
    return rows
