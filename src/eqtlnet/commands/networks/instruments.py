"""Finds the instruments of a stored group, for the methods ``iv`` and ``2spls``."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.finemapping.locus import Locus
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.networks.genes import NetworkGenes
from eqtlnet.networks.instrument_choice import (
    EXTRA_SIGNAL_Z_MARGIN,
    MIN_INSTRUMENT_F,
    instrument_z_threshold,
    lead_z_margin,
    second_signal_chi2,
    summed_dosages,
)
from eqtlnet.networks.instruments import Instruments
from eqtlnet.results.individual import IndividualData
from eqtlnet.scan.variants import PERMISSIVE_FILTER
from eqtlnet.workflow.reopening.stored_study import StoredGene, StoredGroup

_STEP_NAME = "Finding instruments"
# A gene gets a stepwise search if, given its lead alone, some variant has this fraction of the χ²
# that a further signal needs. The slack is for signals that grow given the others. It trades missed
# signals against time, and was chosen by judgement.
_SCREENING_FRACTION = 0.8


@dataclass(frozen=True)
class _SummedInstrument:
    """An instrument that sums several of a gene's signals."""

    gene_label: int  # the gene's label in the table of genes
    signal_dosages: Array  # (signals, donors)
    dosages: Floats  # their sum (donors,)
    beta: float  # the sum's effect on the gene
    se: float


def find_instruments(group: StoredGroup) -> Instruments:
    """Return an instrument for each eGene whose lead is strong enough.

    It is the lead, or else a sum if the gene has several strong signals.
    """
    lead_dosages = IndividualData(group.study.results.path).lead_dosages(group.number)
    genes = NetworkGenes(group.score_sets, group.windows, lead_dosages)
    regulator = _choose_regulators(group)
    regulator_table = group.fitted_genes.iloc[regulator]

    lead_p = regulator_table["pvalue_nominal"].to_numpy()
    z_threshold = instrument_z_threshold(
        group.egene_threshold,
        regulator_table["pvalue"].to_numpy(),
        lead_p,
        regulator_table["n_variants"].to_numpy(),
    )
    beta = regulator_table["beta"].to_numpy(copy=True)
    se = regulator_table["se"].to_numpy(copy=True)
    z_margin = lead_z_margin(np.abs(beta / se), lead_p, z_threshold)

    min_chi2 = (z_threshold + EXTRA_SIGNAL_Z_MARGIN) ** 2
    summed_instruments = _find_summed_instruments(group, genes, regulator, min_chi2)
    dosages = lead_dosages[regulator].astype(float)
    signal_dosages = {}
    for summed in summed_instruments:
        row = regulator_table.index.get_loc(summed.gene_label)
        dosages[row] = summed.dosages
        beta[row] = summed.beta
        se[row] = summed.se
        signal_dosages[row] = summed.signal_dosages
    return Instruments(genes, regulator, dosages, beta, se, z_margin, signal_dosages)


def _choose_regulators(group: StoredGroup) -> Indices:
    """Return the indices, among the fitted genes, of eGenes with strong leads, in genomic order."""
    genes = group.fitted_genes
    is_egene = genes.index.isin(group.egenes.index)
    is_strong = (genes["beta"] / genes["se"]) ** 2 > MIN_INSTRUMENT_F
    regulator = np.flatnonzero(is_egene & is_strong)
    return regulator[np.argsort(group.windows.tss[regulator], kind="stable")]


def _find_summed_instruments(
    group: StoredGroup, genes: NetworkGenes, regulator: Indices, min_chi2: Floats
) -> list[_SummedInstrument]:
    """Return an instrument for each regulator that has several signals above its ``min_chi2``."""
    regulator_table = group.fitted_genes.iloc[regulator]
    with group.study.job.progress.step(_STEP_NAME):
        chi2 = _second_signal_chi2(group, genes, regulator)
    promising_genes = regulator_table[chi2 > _SCREENING_FRACTION * min_chi2]
    min_chi2_by_label = dict(zip(regulator_table.index, min_chi2, strict=True))

    def search_gene(gene: StoredGene) -> _SummedInstrument | None:
        return _sum_signals(gene, min_chi2_by_label[gene.row.Index])

    outcomes = group.map_genes(search_gene, promising_genes, _STEP_NAME)
    return [summed for summed in outcomes if summed is not None]


def _second_signal_chi2(group: StoredGroup, genes: NetworkGenes, regulator: Indices) -> Floats:
    """Return each regulator's largest cis χ² conditional on its lead."""
    study = group.study
    chi2 = np.zeros(len(genes.tss))
    for score_set in group.score_sets:
        rows = np.flatnonzero(np.isin(score_set.genes, regulator))
        if len(rows) == 0:
            continue
        samples = group.donor_columns[score_set.donors]
        chi2[score_set.genes[rows]] = second_signal_chi2(
            score_set,
            genes,
            rows,
            loci=study.variant_index.loci,
            read_dosages=partial(_read_dosages, study.genotypes, samples),
            variant_filter=study.variant_filter,
            workers=study.job.workers,
        )
    return chi2[regulator]


def _read_dosages(genotypes: Genotypes, samples: Indices, variants: Indices) -> Array:
    return genotypes.dosages(variants).take(samples, axis=1)


def _sum_signals(gene: StoredGene, min_chi2: float) -> _SummedInstrument | None:
    """Sum a gene's signals whose conditional χ² is above ``min_chi2``, if there are several."""
    effect_of_variant = {}
    for signal in gene.signals():
        beta, se = signal.conditional.locus.effects()
        if (beta[signal.lead] / se[signal.lead]) ** 2 > min_chi2:
            effect_of_variant[signal.variant] = beta[signal.lead]
    if len(effect_of_variant) < 2:
        return None
    variants = np.sort(list(effect_of_variant))
    effects = np.array([effect_of_variant[variant] for variant in variants])
    samples = gene.group.donor_columns
    study_dosages = gene.group.study.genotypes.dosages(variants)
    signal_dosages = study_dosages[:, samples]
    dosages = summed_dosages(effects, signal_dosages)

    # The sum is fitted as if it were a variant, and a variant has a column for every sample.
    pseudo_variant = np.zeros((1, study_dosages.shape[1]))
    pseudo_variant[0, samples] = dosages
    locus = Locus.from_dosages(
        gene.scores, variants[:1], pseudo_variant, gene.donor_columns, PERMISSIVE_FILTER
    )
    beta, se = locus.effects()
    return _SummedInstrument(gene.row.Index, signal_dosages, dosages, beta[0], se[0])
