"""``eqtlnet finemap``: which of a gene's variants are causal."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.scratch import Scratch
from eqtlnet.finemapping.locus import Locus
from eqtlnet.finemapping.posterior import Calls, posterior_calls, size_posterior
from eqtlnet.finemapping.prior import SizePrior
from eqtlnet.finemapping.sparse_fit import sparse_calls
from eqtlnet.finemapping.stepwise import lead_row
from eqtlnet.io.genotypes.formats import GenotypesLike
from eqtlnet.options import checked
from eqtlnet.pipeline.calls import CallTable
from eqtlnet.pipeline.steps import step_on, table_of
from eqtlnet.pipeline.stored import OpenGene, Region, StoredGroup
from eqtlnet.results import layout
from eqtlnet.results.columns import CREDIBLE_SET_SCHEMA, FINEMAP_SCHEMA
from eqtlnet.results.pair_writer import one_file_of_pairs
from eqtlnet.results.results import Results
from eqtlnet.results.summary import REPORTED_FDR
from eqtlnet.scan.pairs import Associations
from eqtlnet.settings import (
    EVIDENCE_P,
    FinemapMethod,
    GeneRegion,
    Settings,
    SizeRule,
    require_choice,
    require_range,
)

_PILOT_GENES = 200


@checked
def finemap(
    results: str | Path | Results,
    *,
    method: FinemapMethod = "posterior",
    max_p: float = EVIDENCE_P,
    region: GeneRegion = "tss",
    window: int | None = None,
    given: str | list[str] | None = None,
    size: SizeRule = "ebic",
    penalties: tuple[float, float] | None = None,
    genotypes: GenotypesLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: str | None = None,
    scheduler: Any = None,
    quiet: bool = False,
) -> Results:
    """Find each gene's causal variants, and write ``finemap.parquet``.

    Parameters
    ----------
    results
        A folder that `map` or `interact` wrote, or the object that it returned.
    method
        "posterior" gives probabilities and credible sets; "l0l1" is CausalEQTL's sparse regression.
    max_p
        Fine-map the eGenes, and other genes with a gene-level p-value up to this.
    region, window
        Variants within ``window`` of the "tss" (default: the scan's), or of the gene's "body" (0).
    given
        Ids of variants to condition on. Only genes with one in their region are fine-mapped.
    size, penalties
        For "l0l1": the size by extended BIC, by the published "cv", or from these λ and γ.
    genotypes
        Those of the scan, if they have moved.
    seed, threads, memory, scheduler, quiet
        As in `eqtlnet.Settings`.
    """
    require_choice("method", method, get_args(FinemapMethod))
    require_choice("region", region, get_args(GeneRegion))
    require_choice("size", size, get_args(SizeRule))
    require_range("max_p", max_p, 0, 1)
    for penalty in penalties or ():
        require_range("penalties", penalty, 0, 1)
    if (penalties or size != "ebic") and method != "l0l1":
        raise InputError("--size and --penalties are for --method l0l1")
    if penalties and (len(penalties) != 2 or size != "ebic"):
        raise InputError("--penalties are two numbers, λ and γ, and take the place of --size")
    settings = Settings(
        window=window or 0,
        seed=seed,
        threads=threads,
        memory=memory,
        scheduler=scheduler,
        quiet=quiet,
    )
    options: dict[str, Any] = {
        "method": method,
        "max_p": max_p,
        "region": region,
        "given": given,
        "seed": seed,
    }
    with (
        step_on(results) as step,
        step.resumable(
            settings, "finemap", options | {"more": [window, size, penalties]}, genotypes
        ) as job,
        step.reopened(genotypes, job) as study,
    ):
        default = 0 if region == "body" else study.cis.window
        near = Region(default if window is None else window, region == "body")
        named, sets, counts = study.named(given), list[dict[str, Any]](), {}
        with one_file_of_pairs(step.draft(layout.FINEMAP), FINEMAP_SCHEMA, study.labels) as writer:
            for group in study.groups():
                genes = group.holding(named, near) if len(named) else group.genes
                genes = genes[(genes["pvalue"] <= max_p) | (genes["qvalue"] <= REPORTED_FDR)]
                call, learnt = partial(sparse_calls, size=penalties or size, seed=seed), {}
                n_causal = 0.0
                if method == "posterior":
                    prior = _learn_prior(group, near, seed)
                    n_causal = prior.mean_size * len(group.pvalues) * (len(named) == 0)
                    call = partial(posterior_calls, prior=prior, seed=seed)
                    learnt = {"prior": asdict(prior)}
                with Scratch(job.memory.trans_rows, step.private) as scratch:
                    held = CallTable(scratch, by_probability=method == "posterior")
                    work = partial(_map_gene, call=call, named=named, region=near)
                    for pairs, has_evidence, own in filter(
                        None, group.each(work, genes, "Fine-mapping", near)
                    ):
                        held.add(pairs, has_evidence)
                        sets += own
                    counts[group.name] = held.write(writer, group.name, n_causal) | learnt
        table = table_of(study.describe(sets), CREDIBLE_SET_SCHEMA)
        step.save(layout.CREDIBLE_SETS, CREDIBLE_SET_SCHEMA, [table])
        options |= {"size": penalties or size} if method == "l0l1" else {}
        found = {"window": near.window, "groups": counts, "seconds": job.progress.seconds}
        return step.finish("finemap", options | found)


def _learn_prior(group: StoredGroup, region: Region, seed: int) -> SizePrior:
    first, genes = SizePrior.of(group.pvalues), group.genes.query(f"pvalue <= {EVIDENCE_P}")
    some = genes.sort_values("gene_id").iloc[2 :: max(3, len(genes) // _PILOT_GENES)]
    sizes = group.each(
        lambda gene: size_posterior(gene.locus, first, seed), some, "Counting signals", region
    )
    return first.updated(list(sizes))


def _map_gene(
    gene: OpenGene, call: Callable[[Locus], Calls], named: Indices, region: Region
) -> tuple[Associations, bool, list[dict[str, Any]]] | None:
    """Return the gene's rows, whether it has evidence of an eQTL, and its credible sets."""
    locus, row = gene.locus, gene.row
    if len(named):
        locus = locus.given(gene.axes(np.intersect1d(named, gene.group.variants(row, region))))
    if len(locus.variants) == 0:
        return None
    calls = call(locus)
    columns = {"af": locus.af, **calls.columns}
    return (
        Associations(locus.variants, np.full(len(calls.pip), row.Index), columns),
        row.pvalue <= EVIDENCE_P or row.qvalue <= REPORTED_FDR,
        [_credible_set(gene, locus, calls, n) for n in range(len(calls.sets))],
    )


def _credible_set(gene: OpenGene, locus: Locus, calls: Calls, number: int) -> dict[str, Any]:
    members = np.flatnonzero(calls.credible_set == number + 1)
    lead = members[lead_row(calls.pip[members], gene.offsets(locus.variants[members]))]
    coverage, purity = calls.sets[number]
    return gene.keys | {
        "credible_set": number + 1,
        "variant": locus.variants[lead],
        "pip": calls.pip[lead],
        "n_variants": len(members),
        "coverage": coverage,
        "purity": purity,
    }
