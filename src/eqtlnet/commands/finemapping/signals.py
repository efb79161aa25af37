"""``eqtlnet signals``: finds each gene's independent eQTLs, by stepwise conditioning."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from eqtlnet.arrays import Indices
from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.finemapping.stepwise import ConditionalTests, Signal
from eqtlnet.input_types import GenotypesLike, Names
from eqtlnet.results.pair_writer import PairWriter, single_file_writer
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import SignalCounts, SignalsRecord
from eqtlnet.results.tables import Tables
from eqtlnet.scan.pairs import Associations
from eqtlnet.settings import Settings
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.steps import later_step
from eqtlnet.workflow.reopening.stored_study import StoredGene, StoredGroup


def find_signals(
    results: ResultsLike,
    conditioning_ids: Names | None,
    genotypes: GenotypesLike | None,
    settings: Settings,
) -> Results:
    """Write ``signals.parquet`` and, with variants to condition on, ``conditional.parquet``."""
    with (
        later_step(results) as step,
        start_job(settings) as job,
        step.reopen_study(genotypes, job) as study,
    ):
        conditioning_variants = study.find_variants(conditioning_ids)
        rows: list[dict[str, Any]] = []
        counts: dict[str, SignalCounts] = {}
        path = step.draft(Tables.conditional.file)
        with single_file_writer(path, Tables.conditional.schema(), study.labels) as writer:
            for group in study.groups():
                group_rows, counts[group.name] = _group_signals(
                    group, conditioning_variants, writer
                )
                rows += group_rows
        if len(conditioning_variants) == 0:
            step.drafts.pop(Tables.conditional.file)  # it is empty, and is not to be kept
        step.save_rows(Tables.signals, study.with_variant_labels(rows))
        record: SignalsRecord = {
            "given": conditioning_ids,
            "groups": counts,
            "seconds": job.progress.seconds,
        }
        return step.finish("signals", record)


def _group_signals(
    group: StoredGroup, conditioning_variants: Indices, writer: PairWriter
) -> tuple[list[dict[str, Any]], SignalCounts]:
    """Return the rows and counts of a group's signals, and write its conditional tests."""
    genes = group.genes_near(conditioning_variants) if len(conditioning_variants) else group.egenes
    work = partial(_gene_signals, conditioning_variants=conditioning_variants)
    rows = []
    signals_per_gene = []
    for gene in group.map_genes(work, genes, "Conditioning"):
        rows += gene.signal_rows
        signals_per_gene.append(len(gene.signal_rows))
        if gene.conditional_pairs is not None:
            writer.add(group.name, gene.conditional_pairs)
    counts: SignalCounts = {
        "level": group.egene_threshold,
        "n_genes": len(signals_per_gene),
        "n_signals": len(rows),
        "n_with_several": sum(n_signals > 1 for n_signals in signals_per_gene),
    }
    return rows, counts


@dataclass(frozen=True)
class _GeneSignals:
    """One gene's signals and, if the user named variants, all its pairs tested given those."""

    signal_rows: list[dict[str, Any]]
    conditional_pairs: Associations | None


def _gene_signals(gene: StoredGene, conditioning_variants: Indices) -> _GeneSignals:
    """Find a gene's signals, given those of the named variants that are in its window."""
    in_window = np.intersect1d(conditioning_variants, gene.group.variants(gene.row))
    basis = gene.conditioning_basis(in_window)
    rows = [
        {**gene.key_columns, "signal": number, **_lead_columns(signal)}
        for number, signal in enumerate(gene.signals(basis), 1)
    ]
    if len(conditioning_variants) == 0:
        return _GeneSignals(rows, None)
    tests = ConditionalTests.from_basis(gene.locus, gene.scores, basis)
    variants = tests.locus.variants
    gene_index = np.full(len(variants), gene.row.Index)
    return _GeneSignals(rows, Associations(variants, gene_index, tests.columns()))


def _lead_columns(signal: Signal) -> dict[str, Any]:
    """Return the tests of a signal's lead and of its gene, given the gene's other signals."""
    tests = signal.conditional
    columns = {name: values[signal.lead] for name, values in tests.columns().items()}
    return {**columns, "variant": signal.variant, "gene_pvalue": np.exp(tests.gene_log_pvalue)}
