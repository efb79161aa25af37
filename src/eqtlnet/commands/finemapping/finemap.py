"""``eqtlnet finemap``: finds which of each gene's variants are causal."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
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
from eqtlnet.finemapping.posterior import CredibleSet, FinemapCalls, posterior_calls, size_posterior
from eqtlnet.finemapping.prior import SizePrior
from eqtlnet.finemapping.sparse_fit import sparse_calls
from eqtlnet.finemapping.stepwise import lead_row
from eqtlnet.input_types import GenotypesLike
from eqtlnet.results.pair_writer import PairWriter, single_file_writer
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import SelectionCounts
from eqtlnet.results.tables import Tables
from eqtlnet.scan.pairs import Associations
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.workflow.reopening.steps import later_step
from eqtlnet.workflow.reopening.stored_study import Region, StoredGene, StoredGroup, StoredStudy

# The prior is learnt from a pilot: every third gene with evidence of an eQTL or, if there are many,
# about this number. Both were chosen by judgement, and trade time against the prior's precision.
_N_PILOT_GENES = 200
_MIN_PILOT_STRIDE = 3


def fine_map(
    results: ResultsLike,
    options: FinemapOptions,
    genotypes: GenotypesLike | None,
    settings: Settings,
    cluster: RemoteWorkers | None = None,
) -> Results:
    """Write ``finemap.parquet`` and ``credible_sets.parquet``."""
    with (
        later_step(results) as step,
        step.resumable(settings, "finemap", asdict(options), genotypes, cluster) as job,
        step.reopen_study(genotypes, job) as study,
    ):
        region = _finemapped_region(options, study)
        conditioning_variants = study.find_variants(options.given)
        set_rows: list[dict[str, Any]] = []
        counts: dict[str, SelectionCounts] = {}
        path = step.draft(Tables.finemap.file)
        with single_file_writer(path, Tables.finemap.schema(), study.labels) as writer:
            for group in study.groups():
                with Scratch(job.memory.trans_rows, step.private_folder) as scratch:
                    group_set_rows, counts[group.name] = _finemap_group(
                        group, options, region, conditioning_variants, scratch, writer
                    )
                set_rows += group_set_rows
        step.save_rows(Tables.credible_sets, study.with_variant_labels(set_rows))
        record = {
            **options.as_recorded(),
            "window": region.window,
            "groups": counts,
            "seconds": job.progress.seconds,
        }
        return step.finish("finemap", record)


def _finemapped_region(options: FinemapOptions, study: StoredStudy) -> Region:
    """Return the region of each gene whose variants are candidates."""
    is_around_body = options.region == "body"
    window = options.window
    if window is None:
        window = 0 if is_around_body else study.cis_region.window
    return Region(window, is_around_body)


def _finemap_group(
    group: StoredGroup,
    options: FinemapOptions,
    region: Region,
    conditioning_variants: Indices,
    scratch: Scratch,
    writer: PairWriter,
) -> tuple[list[dict[str, Any]], SelectionCounts]:
    """Fine-map a group and write its variants. Return its credible sets' rows, and its counts."""
    is_conditional = len(conditioning_variants) > 0
    genes = group.genes_near(conditioning_variants, region) if is_conditional else group.cis_genes
    genes = genes[(genes["pvalue"] <= options.max_p) | (genes["qvalue"] <= REPORTED_FDR)]
    prior = _learn_prior(group, region, options.seed) if options.method == "posterior" else None
    work = partial(
        _finemap_gene,
        call_variants=_variant_caller(options, prior),
        conditioning_variants=conditioning_variants,
        region=region,
    )

    selector = VariantSelector(scratch, by_probability=prior is not None)
    set_rows = []
    for gene in group.map_genes(work, genes, "Fine-mapping", region):
        if gene is not None:
            selector.add(gene.pairs, gene.has_evidence)
            set_rows += gene.set_rows

    # The prior counts the causal variants of the whole group, of which a conditional run sees few.
    n_causal = 0.0 if prior is None or is_conditional else prior.mean_size * len(group.pvalues)
    counts = selector.write(writer, group.name, n_causal)
    if prior is not None:
        counts["prior"] = asdict(prior)
    return set_rows, counts


def _learn_prior(group: StoredGroup, region: Region, seed: int) -> SizePrior:
    """Learn the prior on a gene's number of signals, from the group's p-values and a pilot."""
    initial_prior = SizePrior.from_gene_pvalues(group.pvalues)
    genes = group.cis_genes[group.cis_genes["pvalue"] <= MAX_FINEMAPPED_PVALUE]
    stride = max(_MIN_PILOT_STRIDE, len(genes) // _N_PILOT_GENES)
    # Sorted by id, so that the pilot does not depend on the order of the input.
    pilot_genes = genes.sort_values("gene_id").iloc[_MIN_PILOT_STRIDE - 1 :: stride]
    size_posteriors = group.map_genes(
        lambda gene: size_posterior(gene.locus, initial_prior, seed),
        pilot_genes,
        "Counting signals",
        region,
    )
    return initial_prior.updated(list(size_posteriors))


def _variant_caller(
    options: FinemapOptions, prior: SizePrior | None
) -> Callable[[Locus], FinemapCalls]:
    """Return the Bayesian method if there is a prior, and otherwise the sparse regression."""
    if prior is None:
        return partial(sparse_calls, size=options.penalties or options.size, seed=options.seed)
    return partial(posterior_calls, prior=prior, seed=options.seed)


@dataclass(frozen=True)
class _FinemappedGene:
    """The outcome of fine-mapping one gene."""

    pairs: Associations
    has_evidence: bool  # of an eQTL, by its gene-level test
    set_rows: list[dict[str, Any]]


def _finemap_gene(
    gene: StoredGene,
    call_variants: Callable[[Locus], FinemapCalls],
    conditioning_variants: Indices,
    region: Region,
) -> _FinemappedGene | None:
    """Fine-map one gene. Return None if conditioning leaves it no variant."""
    locus = gene.locus
    if len(conditioning_variants):
        in_region = np.intersect1d(conditioning_variants, gene.group.variants(gene.row, region))
        locus = locus.condition_on(gene.conditioning_basis(in_region))
    if len(locus.variants) == 0:
        return None
    calls = call_variants(locus)
    gene_index = np.full(len(locus.variants), gene.row.Index)
    return _FinemappedGene(
        pairs=Associations(locus.variants, gene_index, {"af": locus.af, **calls.columns}),
        has_evidence=gene.row.pvalue <= MAX_FINEMAPPED_PVALUE or gene.row.qvalue <= REPORTED_FDR,
        set_rows=[_set_row(gene, locus, credible_set) for credible_set in calls.credible_sets()],
    )


def _set_row(gene: StoredGene, locus: Locus, credible_set: CredibleSet) -> dict[str, Any]:
    """Return a set's row. Its lead has the highest PIP, and of tied ones is nearest the TSS."""
    variants = locus.variants[credible_set.members]
    lead = lead_row(credible_set.pip, gene.tss_distances(variants))
    return {**gene.key_columns, "variant": variants[lead], **credible_set.columns(lead)}
