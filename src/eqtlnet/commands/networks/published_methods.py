"""The published procedures, neither of which controls an error rate."""

from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse

from eqtlnet.arrays import Floats, Indices, chunk_slices
from eqtlnet.errors import InputError
from eqtlnet.models.protocol import ScanFit
from eqtlnet.networks.airqtl import CIS_THRESHOLD, exclusive_instruments, median_ratios
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.genes import centre_dosages
from eqtlnet.networks.signet import instruments as rules
from eqtlnet.networks.signet.lasso import draw_folds
from eqtlnet.networks.signet.stages import centre_rows, ridge_fits, signet_effects
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.results.tables.declaration import Table
from eqtlnet.stats.ancestry import genotype_pcs
from eqtlnet.stats.linalg.basis import orthonormal
from eqtlnet.study.population.relatedness import Relatedness
from eqtlnet.workflow.reopening.stored_study import Region, StoredGroup

_CUTOFFS = (0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 1)
_SIGNET_PCS = 3


def airqtl_network(group: StoredGroup) -> Edges:
    study, record = group.study, group.study.results.scan_record
    if record["parameters"]["cis_only"]:
        raise InputError(f"{study.results.path}: --method airqtl needs a scan without --cis-only")
    cis, trans = _pairs(group, Tables.cis, CIS_THRESHOLD), _pairs(group, Tables.trans, 1)
    instruments = exclusive_instruments(cis, record["groups"][group.number]["n_cis_tests"])
    n_cis = group.windows.count_cis_genes(
        study.variant_index.loci[instruments["variant"].to_numpy(int)]
    ).sum()

    def kinds(variants: Indices) -> Indices:
        x = centre_dosages(study.genotypes.dosages(variants)[:, group.donor_columns]).round(6)
        first = x[np.arange(len(x)), (x != 0).argmax(axis=1)]
        return np.unique(x * np.sign(first)[:, None] + 0.0, axis=0, return_inverse=True)[1].ravel()

    edges = median_ratios(
        instruments, trans, len(instruments) * trans["gene"].nunique() - n_cis, kinds
    )
    columns = {name: edges[name].to_numpy() for name in ("effect", "variability", "n_instruments")}
    found = {"n_instruments": instruments["gene"].nunique()}
    return Edges(
        edges["gene_cis"].to_numpy(int), edges["gene"].to_numpy(int), columns, record=found
    )


def _pairs(group: StoredGroup, table: Table, pvalue: float) -> pd.DataFrame:
    """Return pairs with their genes and variants as numbers. Ids alone may repeat."""
    study, keys = group.study, ["variant_id", "pos", "ref", "alt"]
    rows = [("group", "=", group.name), ("pvalue", "<=", pvalue)]
    pairs = study.results.read(table, columns=["gene_id", *keys, "beta", "pvalue"], filters=rows)
    numbers = study.genotypes.find_by_id(pairs["variant_id"].unique())[0]
    known = study.genotypes.label_frame(numbers)
    pairs = pairs.merge(known.assign(variant=numbers).drop_duplicates(keys), on=keys)
    return pairs[["variant", "beta", "pvalue"]].assign(
        gene=pd.Index(group.fitted_genes["gene_id"]).get_indexer(pairs["gene_id"])
    )


def signet_network(group: StoredGroup, resamples: list[Indices], rng: np.random.Generator) -> Edges:
    """Edges are those of the data as they are, and any in 80% of the resamples."""
    job, (y, y_cis) = group.study.job, _phenotypes(group)
    with job.progress.step("Finding instruments"):
        chosen = _instruments(group, y_cis, rng)
        values = {
            gene: np.array([each.values for each in own], float) for gene, own in chosen.items()
        }
        z = np.array(
            [
                own[0] if len(own) == 1 else ridge_fits(own, y[[gene]])[0]
                for gene, own in values.items()
            ]
        )
    z, regulators = z.reshape(len(chosen), y.shape[1]), np.array(list(chosen), int)
    varies = np.all(
        [np.ptp(z[:, donors], axis=1) > 0 for donors in [np.arange(y.shape[1]), *resamples]], axis=0
    )
    z, regulators, folds = z[varies], regulators[varies], draw_folds(y.shape[1], rng)
    record: dict[str, Any] = {"n_instruments": len(regulators)}
    if len(regulators) == 0:
        return Edges(regulators, regulators, {}, record=record)
    with job.progress.step("Fitting targets", 1 + len(resamples)) as advance:
        draws = [np.arange(y.shape[1]), *resamples]
        found = signet_effects(y, z, regulators, folds, draws, job.workers, advance)
        effects = next(found)
        counts = sum((each != 0 for each in found), sparse.csr_array(effects.shape))
    counts.data /= max(len(resamples), 1)
    target, row = ((effects != 0) + (counts >= _CUTOFFS[0])).nonzero()
    columns = {"n_instruments": np.array([len(chosen[gene]) for gene in regulators])[row]}
    for name, matrix in {"effect": effects, **({"frequency": counts} if resamples else {})}.items():
        columns[name] = matrix[target, row] if len(row) else np.empty(0)
    if resamples:
        kept = {cutoff: columns["frequency"] >= cutoff for cutoff in _CUTOFFS}
        record |= {
            "by_frequency": {
                str(cutoff): {
                    "n_edges": own.sum(),
                    "n_genes": len(np.union1d(target[own], regulators[row[own]])),
                }
                for cutoff, own in kept.items()
            }
        }
    return Edges(regulators[row], target, columns, record=record)


def _phenotypes(group: StoredGroup) -> tuple[Floats, Floats]:
    """Return expression less the covariates, and less three genotype PCs too."""
    study, record = group.study, group.study.results.scan_record
    means, covariates = cast(ScanFit, group.fit.model).phenotypes  # networks follow `map` alone
    n_pcs = record["groups"][group.number]["ancestry"]["genotype_pcs"]
    last = len(covariates.T) - record["parameters"]["factors"]
    covariates = np.delete(covariates, range(last - n_pcs, last), axis=1)
    means = np.where(np.isnan(means), np.nanmean(means, axis=1, keepdims=True), means)
    similarity = Relatedness(
        study.genotypes, group.donor_columns, study.chromosome_numbers, study.job.workers
    ).sampled_grm
    with_pcs = np.hstack([covariates, genotype_pcs(similarity, covariates, _SIGNET_PCS)])
    y, y_cis = (
        centre_rows(means - means @ axes @ axes.T)
        for axes in map(orthonormal, (covariates, with_pcs))
    )
    return y, y_cis


def _instruments(
    group: StoredGroup, y: Floats, rng: np.random.Generator
) -> dict[int, list[rules.CandidateInstrument]]:
    study, rows = group.study, list(group.fitted_genes.itertuples())
    orders = rng.permuted(np.tile(np.arange(y.shape[1]), (rules.N_PERMUTATIONS, 1)), axis=1)

    def of_gene(gene: int) -> list[rules.CandidateInstrument]:
        variants = group.variants(rows[gene], Region(rules.GENE_FLANK, body=True))
        x = study.genotypes.dosages(variants).take(group.donor_columns, axis=1).astype(float)
        called = x >= 0
        is_major = (x * called).sum(axis=1) > called.sum(axis=1)
        x = (
            np.where(is_major[:, None], 2 - x, x) * called
        )  # a missing call counts as no minor allele
        order = np.argsort(study.variant_index.loci[variants], kind="stable")
        order = order[x.sum(axis=1)[order] >= rules.MIN_MINOR_ALLELE_COUNT]
        return rules.find_candidates(x[order], variants[order], y[gene], orders)

    parts = study.job.workers.run(
        lambda part: [of_gene(k) for k in range(part.start, part.stop)], chunk_slices(len(rows), 64)
    )
    return rules.choose_instruments(dict(enumerate(own for part in parts for own in part)))
