"""Reduces one gene's results to what its figures draw."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.finemapping.stepwise import ConditionalTests
from eqtlnet.models.registry import MODELS
from eqtlnet.plot.gene_panels import MIN_DONORS_PER_GENOTYPE
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.scan.interactions.effect_curve import effect_curve, strongest_state
from eqtlnet.workflow.reopening.stored_study import StoredGene


def locus_variants(gene: StoredGene) -> pd.DataFrame:
    """Return the labels of a gene's cis variants, with ``r2``, ``mlog10p`` and ``credible_set``.

    ``r2`` is with the lead variant, among the gene's donors.
    """
    genotypes = gene.group.study.genotypes
    variants = gene.locus.variants
    unit_dosages = gene.unit_dosages()
    table = genotypes.label_frame(variants)
    table["r2"] = (unit_dosages @ unit_dosages[gene.lead_index]) ** 2

    empty_basis = gene.conditioning_basis(variants[:0])
    marginal_tests = ConditionalTests.from_basis(gene.locus, gene.scores, empty_basis)
    table["mlog10p"] = marginal_tests.columns()["mlog10p"]

    set_members = gene.group.credible_set_members
    set_members = set_members[set_members["gene_id"] == gene.row.gene_id]
    return table.merge(set_members.drop(columns="gene_id"), how="left")


def expression_by_genotype(gene: StoredGene) -> pd.DataFrame:
    """Summarise expression, adjusted for the covariates, in each genotype of the lead variant.

    A donor's adjusted expression is the lead's fitted effect plus that donor's residual.

    Returns
    -------
    DataFrame
        Rows for 0, 1 and 2 copies of alt, with the donors' ``count``, ``mean`` and ``std``. The row
        of a genotype with too few donors is NaN.
    """
    locus = gene.locus
    lead = gene.lead_index
    genotypes = gene.group.study.genotypes
    dosages = genotypes.dosages(locus.variants[[lead]])[0, gene.donor_columns].astype(float)
    # The locus holds expression at unit length, so its residuals are scaled back.
    unit_residuals = locus.y - locus.r[lead] * locus.x[lead]
    residuals = unit_residuals * gene.scores.sd * np.sqrt(len(dosages))
    beta = locus.r[lead] * locus.effect_scale[lead]
    adjusted = residuals + beta * (dosages - 2 * locus.af[lead])

    summary = pd.Series(adjusted).groupby(np.rint(dosages)).agg(["count", "mean", "std"])
    return summary[summary["count"] >= MIN_DONORS_PER_GENOTYPE].reindex(range(3))


def is_on_natural_log_scale(results: Results) -> bool:
    """Tell whether a scan's effects are in natural logs, as those of the models of counts are."""
    return MODELS[results.scan_record["study"]["model"]].takes_counts


class StateEffect(NamedTuple):
    """A lead variant's effect along one state."""

    curve: pd.DataFrame  # value, beta and se; empty if no interaction was estimated
    state: str


def effect_along_state(results: Results, gene: pd.Series, state: str | None) -> StateEffect:
    """Return the effect of a gene's lead along a state, by default the one it interacts with most.

    ``gene`` is a row of the table of genes.
    """
    results.require(FolderKind.INTERACT, "an effect along a state")
    group_numbers = {name: number for number, name in results.analysed_groups.items()}
    group_number = group_numbers[gene["group"]]
    state_names = results.scan_record["groups"][group_number]["states"]
    if state is not None and state not in state_names:
        raise InputError(
            f"{results.path}: has no state {state!r}; it has {quote_examples(state_names, 9)}"
        )
    effects = np.asarray(gene["effects"], float)
    if np.isnan(effects).any():
        return StateEffect(pd.DataFrame(), state_names[0])

    covariance = np.reshape(gene["covariance"], (len(effects), -1))
    _, states, _ = IndividualData(results.path).states(group_number)
    index = strongest_state(effects, covariance) if state is None else state_names.index(state)
    curve = effect_curve(effects, covariance, states, state_names, index)
    return StateEffect(pd.DataFrame(curve._asdict()), state_names[index])
