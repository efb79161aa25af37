"""``eqtlnet finemap``: which of a gene's variants are causal."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from eqtlnet.arrays import Indices
from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.finemapping.options import MAX_FINEMAPPED_PVALUE, FinemapOptions
from eqtlnet.commands.finemapping.selection import VariantSelector
from eqtlnet.execute.checkpoints import RemoteWorkers
from eqtlnet.execute.scratch import Scratch
from eqtlnet.finemapping.locus import Locus
from eqtlnet.finemapping.posterior import FinemapCalls, posterior_calls, size_posterior
from eqtlnet.finemapping.prior import SizePrior
from eqtlnet.finemapping.sparse_fit import sparse_calls
from eqtlnet.finemapping.stepwise import lead_row
from eqtlnet.input_types import GenotypesLike
from eqtlnet.results.pair_writer import single_file_writer
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.scan.pairs import Associations
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.workflow.reopening.steps import later_step
from eqtlnet.workflow.reopening.stored_study import Region, StoredGene, StoredGroup

_PILOT_GENES = 200


def fine_map(
    results: ResultsLike,
    options: FinemapOptions,
    genotypes: GenotypesLike | None,
    settings: Settings,
    cluster: RemoteWorkers | None = None,
) -> Results:
    """Write ``finemap.parquet`` and ``credible_sets.parquet``."""
    method, max_p, region, window = options.method, options.max_p, options.region, options.window
    given, size, penalties, seed = options.given, options.size, options.penalties, options.seed
    with (
        later_step(results) as step,
        step.resumable(settings, "finemap", asdict(options), genotypes, cluster) as job,
        step.reopen_study(genotypes, job) as study,
    ):
        default = 0 if region == "body" else study.cis_region.window
        near = Region(default if window is None else window, region == "body")
        named, sets, counts = study.find_variants(given), list[dict[str, Any]](), {}
        with single_file_writer(
            step.draft(Tables.finemap.file), Tables.finemap.schema(), study.labels
        ) as writer:
            for group in study.groups():
                genes = group.genes_near(named, near) if len(named) else group.cis_genes
                genes = genes[(genes["pvalue"] <= max_p) | (genes["qvalue"] <= REPORTED_FDR)]
                call, learnt = partial(sparse_calls, size=penalties or size, seed=seed), {}
                n_causal = 0.0
                if method == "posterior":
                    prior = _learn_prior(group, near, seed)
                    n_causal = prior.mean_size * len(group.pvalues) * (len(named) == 0)
                    call = partial(posterior_calls, prior=prior, seed=seed)
                    learnt = {"prior": asdict(prior)}
                with Scratch(job.memory.trans_rows, step.private) as scratch:
                    held = VariantSelector(scratch, by_probability=method == "posterior")
                    work = partial(_map_gene, call=call, named=named, region=near)
                    for pairs, has_evidence, own in filter(
                        None, group.map_genes(work, genes, "Fine-mapping", near)
                    ):
                        held.add(pairs, has_evidence)
                        sets += own
                    counts[group.name] = held.write(writer, group.name, n_causal) | learnt
        table = Tables.credible_sets.from_rows(study.with_variant_labels(sets))
        step.save(Tables.credible_sets, [table])
        found = {"window": near.window, "groups": counts, "seconds": job.progress.seconds}
        return step.finish("finemap", options.as_recorded() | found)


def _learn_prior(group: StoredGroup, region: Region, seed: int) -> SizePrior:
    first, genes = (
        SizePrior.from_gene_pvalues(group.pvalues),
        group.cis_genes.query(f"pvalue <= {MAX_FINEMAPPED_PVALUE}"),
    )
    some = genes.sort_values("gene_id").iloc[2 :: max(3, len(genes) // _PILOT_GENES)]
    sizes = group.map_genes(
        lambda gene: size_posterior(gene.locus, first, seed), some, "Counting signals", region
    )
    return first.updated(list(sizes))


def _map_gene(
    gene: StoredGene, call: Callable[[Locus], FinemapCalls], named: Indices, region: Region
) -> tuple[Associations, bool, list[dict[str, Any]]] | None:
    """Return the gene's rows, whether it has evidence of an eQTL, and its credible sets."""
    locus, row = gene.locus, gene.row
    if len(named):
        locus = locus.condition_on(
            gene.conditioning_basis(np.intersect1d(named, gene.group.variants(row, region)))
        )
    if len(locus.variants) == 0:
        return None
    calls = call(locus)
    columns = {"af": locus.af, **calls.columns}
    return (
        Associations(locus.variants, np.full(len(calls.pip), row.Index), columns),
        row.pvalue <= MAX_FINEMAPPED_PVALUE or row.qvalue <= REPORTED_FDR,
        [_credible_set(gene, locus, calls, n) for n in range(len(calls.set_statistics))],
    )


def _credible_set(
    gene: StoredGene, locus: Locus, calls: FinemapCalls, number: int
) -> dict[str, Any]:
    members = np.flatnonzero(calls.credible_set == number + 1)
    lead = members[lead_row(calls.pip[members], gene.tss_distances(locus.variants[members]))]
    coverage, purity = calls.set_statistics[number]
    return gene.keys | {
        "credible_set": number + 1,
        "variant": locus.variants[lead],
        "pip": calls.pip[lead],
        "n_variants": len(members),
        "coverage": coverage,
        "purity": purity,
    }
