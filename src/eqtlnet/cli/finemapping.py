"""The commands for causal variants, and for what they say of traits and the genome."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import eqtlnet
from eqtlnet.cli.flags import (
    LOCAL,
    RESOURCES,
    SLURM,
    MovedGenotypes,
    ResourceFlags,
    SchedulerFlags,
    SeveralFiles,
    SlurmFlags,
    app,
    flattened,
)
from eqtlnet.settings import EVIDENCE_P, FinemapMethod, GeneRegion, SizeRule

_GROUP = "Causal variants"
_Interacting = Annotated[
    Path | None,
    Parameter(help="Results of interact, to compare interacting genes with the others."),
]


@app.command(group=_GROUP, sort_key=0)
def finemap(
    results: Path,
    /,
    *,
    method: FinemapMethod = "posterior",
    max_p: float = EVIDENCE_P,
    region: GeneRegion = "tss",
    window: int | None = None,
    given: str | None = None,
    size: SizeRule = "ebic",
    penalties: tuple[float, float] | None = None,
    genotypes: MovedGenotypes = None,
    seed: int = 0,
    resources: ResourceFlags = RESOURCES,
    scheduler: SchedulerFlags = LOCAL,
    slurm: SlurmFlags = SLURM,
) -> None:
    """Find each gene's causal variants, from the results of map or interact.

    Parameters
    ----------
    results
        The results folder.
    method
        Posterior gives probabilities and credible sets. L0l1 is CausalEQTL's sparse regression,
        which gives one set and no uncertainty.
    max_p
        Fine-map the eGenes, and other genes with a gene-level p-value up to this.
    region
        What the window surrounds.
    window
        Default: the scan's around the TSS, and 0 around the body.
    given
        Ids of variants to condition on, comma-separated. Only genes near one are fine-mapped.
    size
        For l0l1: by extended BIC, or by the published rule, which calls variants in null genes too.
    penalties
        For l0l1: λ and γ, in place of a rule.
    seed
        Seed of the sampler, or of the folds.
    """
    print(eqtlnet.finemap(**flattened(locals())).summary("finemap"))


@app.command(group=_GROUP, sort_key=1)
def signals(
    results: Path,
    /,
    *,
    given: str | None = None,
    genotypes: MovedGenotypes = None,
    resources: ResourceFlags = RESOURCES,
) -> None:
    """Find the eGenes' independent signals, by conditioning.

    Parameters
    ----------
    results
        The results folder.
    given
        Ids of variants to condition on, comma-separated. The genes near them are tested in full.
    """
    print(eqtlnet.signals(**flattened(locals())).summary("signals"))


@app.command(group=_GROUP, sort_key=2)
def coloc(
    results: Path,
    /,
    *,
    gwas: SeveralFiles = None,
    hits: Path | None = None,
    interacting: _Interacting = None,
    case_control: bool = False,
    trait_sd: float | None = None,
    p12: float = 1e-5,
    r2: float = 0.5,
    genotypes: MovedGenotypes = None,
    resources: ResourceFlags = RESOURCES,
) -> None:
    """Colocalise each signal with traits, and find overlaps with their hits by LD.

    Parameters
    ----------
    results
        The results folder.
    gwas
        Summary statistics in GWAS-SSF's, fastGWA's or PLINK's format, a file per trait.
    hits
        A table of trait and variant_id, for overlaps with further traits.
    case_control
        Betas are log odds. This is assumed for files that have odds ratios.
    trait_sd
        Of quantitative traits. Default: estimated from sample sizes and frequencies.
    p12
        The prior that a variant acts on both.
    r2
        The LD from which a hit overlaps a lead.
    """
    print(eqtlnet.coloc(**flattened(locals())).summary("coloc"))


@app.command(group=_GROUP, sort_key=3)
def enrich(
    results: Path,
    /,
    *,
    annotations: SeveralFiles = None,
    interacting: _Interacting = None,
    fasta: Path | None = None,
    motifs: Path | None = None,
    gene_sets: SeveralFiles = None,
    obo: Path | None = None,
    gaf: Path | None = None,
    min_pip: float = 0.5,
    permutations: int = 1000,
    seed: int = 0,
    threads: int | None = None,
    quiet: bool = False,
) -> None:
    """Test causal variants for annotations and motifs, or a network for gene sets.

    Parameters
    ----------
    results
        A results folder on which finemap or network has run.
    annotations
        BED or bedGraph files.
    fasta
        The genome, for motifs.
    motifs
        Matrices in JASPAR's format.
    gene_sets
        GMT files, to test on a network's targets and modules, and on patterns.
    obo
        The Gene Ontology, for the same.
    gaf
        Its annotations.
    min_pip
        Use the genes that have a variant with this probability.
    permutations
        Of the annotations' null.
    seed
        Seed of those.
    """
    found, of_genes = eqtlnet.enrich(**locals()), bool(gene_sets or obo)
    of_variants = bool(annotations or fasta or interacting) or not of_genes
    print(found.summary(*["enrich"] * of_variants, *["gene_sets"] * of_genes))


@app.command(group=_GROUP, sort_key=4)
def compare(
    results: list[Path],
    /,
    *,
    out: Path,
    groups: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    genotypes: SeveralFiles = None,
    seed: int = 0,
    overwrite: bool = False,
    resources: ResourceFlags = RESOURCES,
) -> None:
    """Compare and pool the groups of one or several scans.

    Parameters
    ----------
    results
        Folders that map wrote.
    out
        The folder to write.
    groups
        The groups to use. Default: all.
    genotypes
        Each scan's, if they have moved.
    seed
        Seed of the fine-mapping.
    overwrite
        Replace an earlier comparison of other scans.
    """
    print(eqtlnet.compare(**flattened(locals())).summary())
