"""``eqtlnet signals``: each gene's independent eQTLs, by conditioning."""

from typing import Any

import numpy as np

from eqtlnet.arrays import Indices
from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.finemapping.stepwise import ConditionalTests
from eqtlnet.input_types import GenotypesLike, Names
from eqtlnet.results.pair_writer import single_file_writer
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.scan.pairs import Associations
from eqtlnet.settings import Settings
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.steps import later_step
from eqtlnet.workflow.reopening.stored_study import StoredGene


def find_signals(
    results: ResultsLike, given: Names | None, genotypes: GenotypesLike | None, settings: Settings
) -> Results:
    """Write ``signals.parquet`` and, with variants to condition on, ``conditional.parquet``."""
    with (
        later_step(results) as step,
        start_job(settings) as job,
        step.reopen_study(genotypes, job) as study,
    ):
        named, rows, counts = study.find_variants(given), list[dict[str, Any]](), {}
        path, schema = step.draft(Tables.conditional.file), Tables.conditional.schema()
        with single_file_writer(path, schema, study.labels) as writer:
            for group in study.groups():
                genes, sizes = group.genes_near(named) if len(named) else group.egenes, []
                for own, pairs in group.map_genes(
                    lambda gene: _of_gene(gene, named), genes, "Conditioning"
                ):
                    rows += own
                    sizes.append(len(own))
                    if pairs is not None:
                        writer.add(group.name, pairs)
                counts[group.name] = {
                    "level": group.egene_threshold,
                    "n_genes": len(sizes),
                    "n_signals": sum(sizes),
                    "n_with_several": sum(size > 1 for size in sizes),
                }
        if len(named) == 0:
            step.drafts.pop(Tables.conditional.file)
        step.save_rows(Tables.signals, study.with_variant_labels(rows))
        return step.finish(
            "signals", {"given": given, "groups": counts, "seconds": job.progress.seconds}
        )


def _of_gene(gene: StoredGene, named: Indices) -> tuple[list[dict[str, Any]], Associations | None]:
    axes, rows = gene.conditioning_basis(np.intersect1d(named, gene.group.variants(gene.row))), []
    for number, signal in enumerate(gene.signals(axes), 1):
        found = signal.conditional
        own = {name: values[signal.lead] for name, values in found.columns().items()}
        own |= {
            "signal": number,
            "variant": signal.variant,
            "gene_pvalue": np.exp(found.gene_log_pvalue),
        }
        rows.append(gene.keys | own)
    if len(named) == 0:
        return rows, None
    found = ConditionalTests.from_basis(gene.locus, gene.scores, axes)
    variants = found.locus.variants
    return rows, Associations(variants, np.full(len(variants), gene.row.Index), found.columns())
