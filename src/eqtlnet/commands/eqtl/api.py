"""The public functions that lead from files to eQTLs."""

from typing import Literal

from eqtlnet.commands.declaration import Results, Topic, command, summary_of
from eqtlnet.commands.networks.api import network
from eqtlnet.commands.networks.options import NetworkMethod, NetworkOptions
from eqtlnet.input_types import ExpressionLike, GenotypesLike, Names, PathLike, TableLike
from eqtlnet.options import refuse_unused
from eqtlnet.settings import KinshipRule, ModelName, Normalization, Scheduler, Settings


@command(Topic.EQTLS, summary_of())
def demo(
    out: PathLike = "eqtlnet-demo",
    *,
    seed: int = 0,
    threads: int | None = None,
    quiet: bool = False,
) -> Results:
    """Simulate a single-cell cohort, analyse it, and say how much of the truth was found.

    Parameters
    ----------
    out
        The results folder. The inputs and their truth are left in its demo_inputs, as examples of
        the formats.
    seed
        Seed of the simulation.

    Returns
    -------
    Results
        Those of `run`. Their ``summary()`` compares the eGenes and edges with the truth.

    Examples
    --------
    >>> results = eqtlnet.demo(quiet=True)
    >>> "true genes with a cis-eQTL" in results.summary()
    True
    >>> (results.path / "demo_inputs" / "true_eqtls.tsv").exists()
    True
    """
    settings = Settings(seed=seed, threads=threads, quiet=quiet)

    from eqtlnet.commands.eqtl.demo import run_demo

    return run_demo(out, settings)


@command(Topic.EQTLS, summary_of())
def map(
    expression: ExpressionLike,
    genotypes: GenotypesLike | None = None,
    genes: TableLike | None = None,
    *,
    out: PathLike | None = None,
    covariates: TableLike | None = None,
    kinship: KinshipRule | TableLike = "auto",
    samples: TableLike | None = None,
    layer: str | None = None,
    donor: str = Settings.donor,
    by: Names | None = None,
    adjust: Names | None = None,
    batch: str | None = None,
    categorical: Names | None = None,
    model: ModelName = Settings.model,
    normalize: Normalization = Settings.normalize,
    depth: str | None = None,
    window: int = Settings.window,
    maf: float = Settings.maf,
    max_missing: float = Settings.max_missing,
    min_r2: float = Settings.min_r2,
    keep_failed: bool = False,
    no_qc: bool = False,
    min_genes: int = Settings.min_genes,
    min_reads: int = Settings.min_reads,
    min_cells: int = Settings.min_cells,
    min_gene_cells: int = Settings.min_gene_cells,
    min_gene_cell_share: float = Settings.min_gene_cell_share,
    min_gene_donor_share: float = Settings.min_gene_donor_share,
    genotype_pcs: int | Literal["auto"] = Settings.genotype_pcs,
    factors: int = Settings.factors,
    cis_only: bool = False,
    trans_p: float = Settings.trans_p,
    permutations: int = Settings.permutations,
    dominance: bool = False,
    threads: int | None = None,
    memory: str | None = None,
    device: str = Settings.device,
    scheduler: Scheduler | None = None,
    seed: int = Settings.seed,
    dry_run: bool = False,
    overwrite: bool = False,
    quiet: bool = False,
) -> Results:
    """Find cis and trans eQTLs, by testing every variant against every gene.

    Parameters
    ----------
    genotypes
        PLINK 1 or 2, VCF, BCF or BGEN, in one file or several; or a table of variant_id, chrom,
        pos and a column per donor.
    out
        The results folder. Python does not need one: a temporary folder then lasts as long as the
        returned object.

    Returns
    -------
    Results
        With the tables ``genes``, ``cis`` and ``trans``.

    Examples
    --------
    >>> inputs = eqtlnet.demo(quiet=True).path / "demo_inputs"
    >>> results = eqtlnet.map(
    ...     inputs / "cells.h5ad",
    ...     inputs / "genotypes.bed",
    ...     inputs / "genes.tsv",
    ...     window=100_000,
    ...     cis_only=True,
    ...     quiet=True,
    ... )
    >>> egenes = results.genes.query("qvalue <= 0.05")
    >>> len(egenes) > 100
    True
    """
    settings = Settings.from_arguments(locals())

    from eqtlnet.commands.eqtl.analysis import map_eqtls
    from eqtlnet.workflow.scanning.inputs import InputSources

    sources = InputSources(expression, genotypes, genes, covariates, kinship, samples=samples)
    return map_eqtls(sources, settings, out)


@command(Topic.EQTLS, summary_of(), shares_parameters_with=(network, map))
def run(
    expression: ExpressionLike,
    genotypes: GenotypesLike | None = None,
    genes: TableLike | None = None,
    *,
    out: PathLike | None = None,
    covariates: TableLike | None = None,
    kinship: KinshipRule | TableLike = "auto",
    samples: TableLike | None = None,
    method: NetworkMethod = "iv",
    fdr: float | None = None,
    bootstrap: int = 0,
    layer: str | None = None,
    donor: str = Settings.donor,
    by: Names | None = None,
    adjust: Names | None = None,
    batch: str | None = None,
    categorical: Names | None = None,
    model: ModelName = Settings.model,
    normalize: Normalization = Settings.normalize,
    depth: str | None = None,
    window: int = Settings.window,
    maf: float = Settings.maf,
    max_missing: float = Settings.max_missing,
    min_r2: float = Settings.min_r2,
    keep_failed: bool = False,
    no_qc: bool = False,
    min_genes: int = Settings.min_genes,
    min_reads: int = Settings.min_reads,
    min_cells: int = Settings.min_cells,
    min_gene_cells: int = Settings.min_gene_cells,
    min_gene_cell_share: float = Settings.min_gene_cell_share,
    min_gene_donor_share: float = Settings.min_gene_donor_share,
    genotype_pcs: int | Literal["auto"] = Settings.genotype_pcs,
    factors: int = Settings.factors,
    cis_only: bool = False,
    trans_p: float = Settings.trans_p,
    permutations: int = Settings.permutations,
    dominance: bool = False,
    threads: int | None = None,
    memory: str | None = None,
    device: str = Settings.device,
    scheduler: Scheduler | None = None,
    seed: int = Settings.seed,
    dry_run: bool = False,
    overwrite: bool = False,
    quiet: bool = False,
) -> Results:
    """Find eQTLs, their causal variants and the network, and write the report.

    This is map, finemap, network and report in one go.

    Parameters
    ----------
    seed
        Seed of the permutations, the fine-mapping and the network's resamples.

    Returns
    -------
    Results
        With the tables of all four steps, and ``report.html`` in their folder.

    Examples
    --------
    Analyse the first 30 genes of the demo's cohort:

    >>> import anndata
    >>> inputs = eqtlnet.demo(quiet=True).path / "demo_inputs"
    >>> cells = anndata.read_h5ad(inputs / "cells.h5ad")[:, :30].copy()
    >>> results = eqtlnet.run(
    ...     cells,
    ...     inputs / "genotypes.bed",
    ...     inputs / "genes.tsv",
    ...     out="study",
    ...     window=100_000,
    ...     no_qc=True,
    ...     quiet=True,
    ... )
    >>> len(results.credible_sets) > 0
    True
    >>> (results.path / "report.html").exists()
    True
    """
    settings = Settings.from_arguments(locals())
    is_airqtl = method == "airqtl"
    refuse_unused(
        "cannot go with --method airqtl, which needs trans pairs", cis_only=cis_only and is_airqtl
    )
    network_options = NetworkOptions.checked(method, fdr, bootstrap, seed)

    from eqtlnet.commands.eqtl.run import run_all_steps
    from eqtlnet.workflow.scanning.inputs import InputSources

    sources = InputSources(expression, genotypes, genes, covariates, kinship, samples=samples)
    return run_all_steps(sources, settings, network_options, out)
