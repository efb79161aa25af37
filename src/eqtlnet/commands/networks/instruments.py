"""Finds a stored group's instruments."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats
from eqtlnet.finemapping.locus import Locus
from eqtlnet.networks.genes import NetworkGenes, centre_dosages
from eqtlnet.networks.instruments import (
    EXTRA_SIGNAL_Z_MARGIN,
    MIN_INSTRUMENT_F,
    Instruments,
    instrument_z_threshold,
    second_signal_chi2,
)
from eqtlnet.results.individual import IndividualData
from eqtlnet.scan.variants import PERMISSIVE_FILTER
from eqtlnet.stats.contingency import abs_z_scores
from eqtlnet.workflow.reopening.stored_study import StoredGene, StoredGroup


@dataclass(frozen=True)
class _Sum:
    label: int
    parts: Array
    dosages: Floats
    beta: float
    se: float


def instruments_of(group: StoredGroup) -> Instruments:
    study, table = group.study, group.fitted_genes
    leads = IndividualData(study.results.path).lead_dosages(group.number)
    genes = NetworkGenes(group.score_sets, group.windows, leads)
    gene = np.flatnonzero(
        table.index.isin(group.egenes.index)
        & ((table["beta"] / table["se"]) ** 2 > MIN_INSTRUMENT_F)
    )
    gene = gene[np.argsort(genes.tss[gene], kind="stable")]
    own = table.iloc[gene]
    beta, se, gene_p, lead_p, count = (
        own[name].to_numpy(copy=True)
        for name in ("beta", "se", "pvalue", "pvalue_nominal", "n_variants")
    )
    least, strength = (
        instrument_z_threshold(group.egene_threshold, gene_p, lead_p, count),
        np.abs(beta / se),
    )
    # Either test could have failed it, and that of ranks says nothing of how strong it is.
    margin = (
        np.where(
            lead_p < 1e-12,
            strength,
            np.minimum(strength, abs_z_scores(np.log(lead_p.clip(1e-12)))),
        )
        - least
    )
    needed = dict(zip(own.index, (least + EXTRA_SIGNAL_Z_MARGIN) ** 2, strict=True))
    with study.job.progress.step("Finding instruments"):
        promising = own[_second_signals(group, genes, gene) > 0.8 * np.array(list(needed.values()))]
    dosages, parts = leads[gene].astype(float), {}
    for found in filter(
        None,
        group.map_genes(
            lambda g: _summed(g, needed[g.row.Index]), promising, "Finding instruments"
        ),
    ):
        row = own.index.get_loc(found.label)
        dosages[row] = found.dosages
        beta[row] = found.beta
        se[row] = found.se
        parts[row] = found.parts
    return Instruments(genes, gene, dosages, beta, se, margin, parts)


def _second_signals(group: StoredGroup, genes: NetworkGenes, wanted: Array) -> Floats:
    study, found = group.study, np.zeros(len(genes.tss))
    numbers = np.arange(study.genotypes.n_variants)
    for each in group.score_sets:
        if len(own := np.flatnonzero(np.isin(each.genes, wanted))):
            columns = group.donor_columns[each.donors]
            variants = (
                numbers,
                study.variant_index.loci,
                lambda rows, c=columns: study.genotypes.dosages(rows).take(c, axis=1),
            )
            found[each.genes[own]] = second_signal_chi2(
                each, genes, own, variants, study.variant_filter, study.job.workers
            )
    return found[wanted]


def _summed(gene: StoredGene, needed: float) -> _Sum | None:
    effects = {}
    for signal in gene.signals():
        beta, se = (each[signal.lead] for each in signal.conditional.locus.effects())
        if (beta / se) ** 2 > needed:
            effects[signal.variant] = beta
    if len(effects) < 2:
        return None
    variants, columns = np.sort(list(effects)), gene.group.donor_columns
    parts = gene.group.study.genotypes.dosages(variants)
    fitted = np.array([effects[variant] for variant in variants]) @ centre_dosages(
        parts[:, columns]
    )
    dosages = 2 * (fitted - fitted.min()) / np.ptp(fitted)
    everyone = np.zeros((1, parts.shape[1]))
    everyone[0, columns] = dosages
    beta, se = Locus.from_dosages(
        gene.scores, variants[:1], everyone, gene.donors, PERMISSIVE_FILTER
    ).effects()
    return _Sum(gene.row.Index, parts[:, columns], dosages, beta[0], se[0])
