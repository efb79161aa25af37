"""Exports each gene's effects, signals and LD, as R's coloc takes them."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.finemapping.stepwise import Signal
from eqtlnet.io.export.files import ExportChunk, ExportFolder
from eqtlnet.stats.colocalisation import QUANTITATIVE_PRIOR_SD, log_bayes_factors
from eqtlnet.workflow.reopening.stored_study import StoredGene, StoredStudy

_LD_DECIMALS = 4  # keeps the square matrices' files small


class _GeneTables(NamedTuple):
    """What is exported of one gene."""

    gene_id: str
    dataset: pd.DataFrame  # a row per variant
    ld: pd.DataFrame | None


def coloc_chunks(
    study: StoredStudy, gene_ids: list[str] | None, folder: ExportFolder, *, with_ld: bool
) -> Iterator[ExportChunk]:
    """Yield the files of each named gene, or else of each eGene, in a folder for each group."""
    tabulate = partial(_gene_tables, with_ld=with_ld)
    for group in study.groups():
        if gene_ids is None:
            rows = group.egenes
        else:
            rows = group.cis_genes[group.cis_genes["gene_id"].isin(gene_ids)]
        genes = map(group.open_gene, rows.itertuples())
        for tables in study.job.workers.stream(tabulate, genes):
            stem = f"{folder.safe_stem(group.name)}/{folder.safe_stem(tables.gene_id)}"
            yield ExportChunk(f"{stem}.tsv", tables.dataset)
            if tables.ld is not None:
                yield ExportChunk(f"{stem}.ld.tsv.gz", tables.ld)


def _gene_tables(gene: StoredGene, *, with_ld: bool) -> _GeneTables:
    """Return a gene's tests under the names of a coloc dataset, and its LD if that is asked for."""
    locus = gene.locus
    labels = gene.group.study.genotypes.label_frame(locus.variants)
    variant_ids = _make_unique(labels["variant_id"].astype(object))
    beta, se = locus.effects()
    columns = {
        "snp": variant_ids,
        "position": labels["pos"],
        "beta": beta,
        "varbeta": se**2,
        "type": "quant",
        "N": len(gene.donor_columns),
        "MAF": np.minimum(locus.af, 1 - locus.af),
        "sdY": gene.scores.sd,
        "chrom": labels["chrom"],
        "ref": labels["ref"],
        "alt": labels["alt"],
    }
    for number, signal in enumerate(gene.signals(), start=1):
        columns[f"lbf_variable{number}"] = _signal_log_bayes_factors(gene, signal)
    ld = pd.DataFrame(_correlations(gene), columns=variant_ids) if with_ld else None
    return _GeneTables(gene.row.gene_id, pd.DataFrame(columns), ld)


def _make_unique(ids: pd.Series) -> pd.Series:
    """Add ":1", ":2" and so on to the ids that several variants have."""
    is_repeated = ids.duplicated(keep=False)
    if not is_repeated.any():
        return ids
    occurrence = 1 + ids.groupby(ids).cumcount()
    return ids.mask(is_repeated, ids + occurrence.map(":{}".format))


def _signal_log_bayes_factors(gene: StoredGene, signal: Signal) -> Floats:
    """Return each cis variant's log Bayes factor, given the gene's other signals.

    A variant that those signals explain cannot be tested, and gets 0.
    """
    conditional_locus = signal.conditional.locus
    beta, se = conditional_locus.effects()
    prior_sd = QUANTITATIVE_PRIOR_SD * gene.scores.sd
    tested_rows = gene.locus.variants.searchsorted(conditional_locus.variants)
    log_factors = np.zeros(len(gene.locus.variants))
    log_factors[tested_rows] = log_bayes_factors(beta, se, prior_sd)
    return log_factors


def _correlations(gene: StoredGene) -> Floats:
    """Return the signed correlations (variants, variants) of the cis dosages."""
    unit_dosages = gene.unit_dosages()
    return (unit_dosages @ unit_dosages.T).round(_LD_DECIMALS).astype(np.float32)
