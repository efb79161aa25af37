"""``eqtlnet coloc``: eQTL signals that are also a trait's."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.finemapping.interacting_genes import InteractingGenes
from eqtlnet.commands.finemapping.overlap import Hits, interaction_tests
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.finemapping.locus import Locus
from eqtlnet.input_types import GenotypesLike, TableLike, TablesLike
from eqtlnet.io.gwas.summary_statistics import GwasFile, open_gwas_files, read_hits
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.settings import Settings
from eqtlnet.stats import colocalisation
from eqtlnet.stats.tail import chi2_log_pvalues
from eqtlnet.study.matching.variants import VariantMatcher
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.steps import later_step, with_qvalues
from eqtlnet.workflow.reopening.stored_study import StoredGene, StoredStudy

_GENOME_WIDE_P, _CALLED = 5e-8, 0.5
Rows = list[dict[str, Any]]


def colocalise(
    results: ResultsLike,
    genotypes: GenotypesLike | None,
    settings: Settings,
    *,
    gwas: TablesLike | None,
    hits: TableLike | None,
    interacting: ResultsLike | None,
    case_control: bool,
    trait_sd: float | None,
    p12: float,
    r2: float,
) -> Results:
    """Write the tables of colocalisation, and of overlaps with traits' hits."""
    files = open_gwas_files(gwas)
    listed = None if hits is None else read_hits(hits)
    with (
        later_step(results) as step,
        start_job(settings) as job,
        step.reopen_study(genotypes, job) as study,
    ):
        labels = None if interacting is None else InteractingGenes(interacting, step.scan)
        matcher = VariantMatcher(study.genotypes, study.variant_index, study.chromosome_numbers)
        with job.progress.step("Matching variants"):
            traits = [_Trait.read(file, matcher, case_control, trait_sd) for file in files]
            by_trait, n_unknown = _listed_hits(study, *listed) if listed else ({}, 0)
            by_trait |= {trait.name: trait.hits() for trait in traits}
            known = Hits(study, by_trait, r2)
        tables, counts = list[tuple[Rows, Rows, Rows]](), {}
        for group in study.groups():
            work = partial(_of_gene, traits=traits, p12=p12)
            outcomes = list(group.map_genes(work, group.egenes, "Colocalising"))
            signals, pairs = ([row for own in outcomes for row in own[k]] for k in (0, 1))
            overlaps, touched = known.overlaps(signals)
            found = {"interacting_overlap": {row["gene_id"] for row in overlaps}}
            shared = {row["gene_id"] for row in pairs if row.get("h4", 0) > _CALLED}
            found |= {"interacting_coloc": shared} if traits else {}
            tests = with_qvalues(known.trait_tests(touched))
            if labels:
                tests += interaction_tests(labels, group.number, group.egenes["gene_id"], found)
            tables.append((pairs, overlaps, [row | {"group": group.name} for row in tests]))
            counts[group.name] = {
                "n_signals": len(signals),
                "n_colocalised_genes": len(shared),
                "n_overlapping_genes": len(found["interacting_overlap"]),
            }
        pairs, overlaps, tests = ([row for own in tables for row in own[k]] for k in range(3))
        shared_ids = study.with_variant_labels(
            [{"variant": row.get("shared", row["variant"])} for row in pairs]
        )
        for row, own in zip(pairs, shared_ids, strict=True):
            row["shared_variant_id"] = own["variant_id"] if "shared" in row else None
        for table, rows in (
            (Tables.coloc, study.with_variant_labels(pairs)),
            (Tables.overlap, study.with_variant_labels(overlaps)),
            (Tables.overlap_tests, tests),
        ):
            step.save_rows(table, rows)
        record = {"p12": p12, "r2": r2, "traits": {each.name: each.record for each in traits}}
        record |= {"n_unknown_hits": n_unknown, "groups": counts, "seconds": job.progress.seconds}
        return step.finish("coloc", record)


@dataclass(frozen=True)
class _Trait:
    name: str
    rows: pd.DataFrame
    prior_sd: float
    record: dict[str, Any]

    @classmethod
    def read(
        cls, file: GwasFile, matcher: VariantMatcher, case_control: bool, sd: float | None
    ) -> "_Trait":
        matched = matcher.match_gwas(file)
        is_binary = case_control or file.has_ratios
        if sd is None and not is_binary:
            known = matched.statistics.dropna(subset=["frequency", "n"]).query(
                "0 < frequency < 1 and n > 0"
            )
            if known.empty:
                raise InputError(
                    f"{file.source}: has no sample sizes and allele frequencies to give the "
                    "trait's scale; give --trait-sd (1 if it was standardised) or --case-control"
                )
            sd = colocalisation.estimate_trait_sd(*known[["se", "frequency", "n"]].to_numpy().T)
        prior_sd = (
            colocalisation.LOG_ODDS_PRIOR_SD
            if is_binary
            else colocalisation.QUANTITATIVE_PRIOR_SD * (sd or 1)
        )
        record = {
            "matched_by": matched.matched_by,
            "n_matched": len(matched.statistics),
            "dropped": matched.n_dropped,
        }
        rows = matched.statistics[["beta", "se", "is_sure"]]
        return cls(file.trait, rows, prior_sd, record | {"trait_sd": None if is_binary else sd})

    def hits(self) -> Indices:
        strength = (self.rows["beta"] / self.rows["se"]) ** 2
        strength = strength[chi2_log_pvalues(strength.to_numpy(), 1) < np.log(_GENOME_WIDE_P)]
        return strength.sort_values(ascending=False, kind="stable").index.to_numpy()

    def colocalise(self, locus: Locus, expression_sd: float, p12: float) -> dict[str, Any]:
        numbers = self.rows.index.to_numpy()
        place = numbers.searchsorted(locus.variants).clip(max=len(numbers) - 1)
        both = numbers[place] == locus.variants
        found = {"trait": self.name, "n_variants": both.sum(), "expression_sd": expression_sd}
        if not both.any():
            return found
        (beta, se), theirs = (each[both] for each in locus.effects()), self.rows.iloc[place[both]]
        trait_beta, trait_se = theirs["beta"].to_numpy(), theirs["se"].to_numpy()
        first = colocalisation.log_bayes_factors(
            beta, se, colocalisation.QUANTITATIVE_PRIOR_SD * expression_sd
        )
        second = colocalisation.log_bayes_factors(trait_beta, trait_se, self.prior_sd)
        chances = colocalisation.posterior_probabilities(
            first, second, (*colocalisation.PRIORS[:2], p12)
        )
        best, sure = np.argmax(first + second), np.flatnonzero(theirs["is_sure"])
        found |= {f"h{k}": chance for k, chance in enumerate(chances)}
        if len(sure):
            own = sure[np.argmax((first + second)[sure])]
            found["direction"] = int(np.sign(beta[own] * trait_beta[own]))
        strongest = ((trait_beta / trait_se) ** 2).max()
        return found | {
            "shared": locus.variants[both][best],
            "trait_mlog10p": abs(float(chi2_log_pvalues(strongest, 1))) / np.log(10),
        }


def _of_gene(gene: StoredGene, traits: list[_Trait], p12: float) -> tuple[Rows, Rows]:
    signals, pairs = [], []
    for number, signal in enumerate(gene.signals(), 1):
        signals.append(gene.keys | {"signal": number, "variant": signal.variant})
        locus = signal.conditional.locus
        pairs += [signals[-1] | trait.colocalise(locus, gene.scores.sd, p12) for trait in traits]
    return signals, pairs


def _listed_hits(
    study: StoredStudy, source: str, hits: pd.DataFrame
) -> tuple[dict[str, Indices], int]:
    numbers, ids = study.genotypes.find_by_id(hits["variant_id"].unique())
    if len(numbers) == 0:
        raise InputError(
            f"{source}: none of its variants ({quote_examples(hits['variant_id'])}) is genotyped"
        )
    known = hits.merge(pd.DataFrame({"variant_id": pd.Index(ids, object), "variant": numbers}))
    by_trait = {trait: own.to_numpy() for trait, own in known.groupby("trait")["variant"]}
    return by_trait, int((~hits["variant_id"].isin(ids)).sum())
