"""Each gene's effects, signals and LD, as R's coloc takes them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from eqtlnet.input_types import GenotypesLike
from eqtlnet.io.export.files import ExportChunk, ExportFolder
from eqtlnet.networks.genes import centre_dosages, unit_rows
from eqtlnet.results.results import Results
from eqtlnet.stats.colocalisation import QUANTITATIVE_PRIOR_SD, log_bayes_factors
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.reopening.stored_study import StoredGene, reopen_study


def coloc_tables(
    results: Results,
    options: tuple[list[str] | None, bool, GenotypesLike | None],
    files: ExportFolder,
    job: Job,
) -> Iterator[ExportChunk]:
    wanted, ld, genotypes = options
    with reopen_study(results, genotypes, job) as study:
        for group in study.groups():
            genes = (
                group.egenes
                if wanted is None
                else group.cis_genes[group.cis_genes["gene_id"].isin(wanted)]
            )
            opened = map(group.open_gene, genes.itertuples())
            for gene, found in job.workers.stream(partial(_tables, ld=ld), opened):
                for suffix, table in found.items():
                    yield f"{files.safe_stem(group.name)}/{files.safe_stem(gene)}.{suffix}", table


def _tables(gene: StoredGene, ld: bool) -> tuple[str, dict[str, pd.DataFrame]]:
    locus, source = gene.locus, gene.group.study.genotypes
    (beta, se), labels = locus.effects(), source.label_frame(locus.variants)
    ids = labels["variant_id"].astype(object)
    if (repeated := ids.duplicated(keep=False)).any():
        ids = ids.mask(repeated, ids + (1 + ids.groupby(ids).cumcount()).map(":{}".format))
    columns = {"snp": ids, "position": labels["pos"], "beta": beta, "varbeta": se**2}
    columns |= {"type": "quant", "N": len(gene.donors), "MAF": np.minimum(locus.af, 1 - locus.af)}
    columns |= {"sdY": gene.scores.sd} | {name: labels[name] for name in ("chrom", "ref", "alt")}
    for number, signal in enumerate(gene.signals(), 1):
        own, factors = signal.conditional.locus, np.zeros(len(ids))
        factors[locus.variants.searchsorted(own.variants)] = log_bayes_factors(
            *own.effects(), QUANTITATIVE_PRIOR_SD * gene.scores.sd
        )
        columns[f"lbf_variable{number}"] = factors
    found = {"tsv": pd.DataFrame(columns)}
    if ld:
        x = unit_rows(centre_dosages(source.dosages(locus.variants).take(gene.donors, axis=1)))
        found["ld.tsv.gz"] = pd.DataFrame((x @ x.T).round(4).astype(np.float32), columns=ids)
    return gene.row.gene_id, found
