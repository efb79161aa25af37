"""Runs airqtl's and SIGNET's procedures on a stored group. Neither controls an error rate."""

from typing import cast

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError
from eqtlnet.models.protocol import ScanFit
from eqtlnet.networks.airqtl import (
    CIS_THRESHOLD,
    exclusive_instruments,
    label_identical_variants,
    median_ratios,
)
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.signet.instruments import GENE_FLANK
from eqtlnet.networks.signet.network import (
    GeneGenotypes,
    SignetExpression,
    adjust_expression,
    find_signet_edges,
    find_signet_instruments,
)
from eqtlnet.results.tables import Tables
from eqtlnet.results.tables.declaration import Table
from eqtlnet.results.tables.shared_columns import VARIANT_KEYS
from eqtlnet.study.population.relatedness import Relatedness
from eqtlnet.workflow.reopening.stored_study import Region, StoredGroup


def airqtl_network(group: StoredGroup) -> Edges:
    """Find edges by airqtl's procedure, from the scan's tables of cis and trans pairs."""
    study = group.study
    if study.results.settings.cis_only:
        raise InputError(f"{study.results.path}: --method airqtl needs a scan without --cis-only")
    cis = _read_pairs(group, Tables.cis, max_pvalue=CIS_THRESHOLD)
    trans = _read_pairs(group, Tables.trans, max_pvalue=1)
    n_cis_tests = study.results.scan_record["groups"][group.number]["n_cis_tests"]
    instruments = exclusive_instruments(cis, n_cis_tests)

    instrument_loci = study.variant_index.loci[instruments["variant"].to_numpy(int)]
    n_cis_pairs = group.windows.count_cis_genes(instrument_loci).sum()
    n_trans_tests = len(instruments) * trans["gene"].nunique() - n_cis_pairs

    def label_identical(variants: Indices) -> Indices:
        return label_identical_variants(study.genotypes.dosages(variants)[:, group.donor_columns])

    edges = median_ratios(instruments, trans, n_trans_tests, label_identical)
    columns = {name: edges[name].to_numpy() for name in ("effect", "variability", "n_instruments")}
    return Edges(
        regulator=edges["gene_cis"].to_numpy(int),
        target=edges["gene"].to_numpy(int),
        columns=columns,
        record={"n_instruments": instruments["gene"].nunique()},
    )


def _read_pairs(group: StoredGroup, table: Table, max_pvalue: float) -> pd.DataFrame:
    """Return a group's stored pairs, with ``variant`` and ``gene`` as indices."""
    genotypes = group.study.genotypes
    pairs = group.study.results.read(
        table,
        columns=["gene_id", *VARIANT_KEYS, "beta", "pvalue"],
        filters=[("group", "=", group.name), ("pvalue", "<=", max_pvalue)],
    )
    variants, _ = genotypes.find_by_id(pairs["variant_id"].unique())
    labels = genotypes.label_frame(variants).assign(variant=variants)
    pairs = pairs.merge(labels.drop_duplicates(VARIANT_KEYS), on=VARIANT_KEYS)
    gene = pd.Index(group.fitted_genes["gene_id"]).get_indexer(pairs["gene_id"])
    return pairs[["variant", "beta", "pvalue"]].assign(gene=gene)


def signet_network(group: StoredGroup, resamples: list[Indices], rng: np.random.Generator) -> Edges:
    """Find edges by SIGNET's procedure. ``rng`` draws its permutations and its folds."""
    study = group.study
    job = study.job
    expression = _signet_expression(group)
    genes = list(group.fitted_genes.itertuples())

    def read_genotypes(gene: int) -> GeneGenotypes:
        """Read the variants of a gene's body and flanks, for the group's donors."""
        variants = group.variants(genes[gene], Region(GENE_FLANK, is_gene_body=True))
        dosages = study.genotypes.dosages(variants).take(group.donor_columns, axis=1)
        return GeneGenotypes(variants, study.variant_index.loci[variants], dosages)

    with job.progress.step("Finding instruments"):
        instruments = find_signet_instruments(expression, read_genotypes, rng, job.workers)
    instruments = instruments.varying_in(resamples)
    if len(instruments.regulators) == 0:
        no_genes = np.empty(0, int)
        return Edges(no_genes, no_genes, {}, record={"n_instruments": 0})
    with job.progress.step("Fitting targets", 1 + len(resamples)) as advance:
        return find_signet_edges(
            expression.for_network, instruments, resamples, rng, job.workers, advance
        )


def _signet_expression(group: StoredGroup) -> SignetExpression:
    """Adjust expression for the scan's covariates, with SIGNET's genotype PCs for the scan's."""
    study = group.study
    fit = cast(ScanFit, group.fit.model)  # networks follow `map` alone
    expression, covariates = fit.phenotypes
    # The covariates end with the genotype PCs, and then the hidden factors.
    n_pcs = study.results.scan_record["groups"][group.number]["ancestry"]["genotype_pcs"]
    first_factor = covariates.shape[1] - study.results.settings.factors
    covariates = np.delete(covariates, range(first_factor - n_pcs, first_factor), axis=1)
    relatedness = Relatedness(
        study.genotypes, group.donor_columns, study.chromosome_numbers, study.job.workers
    )
    return adjust_expression(expression, covariates, relatedness.sampled_grm)
