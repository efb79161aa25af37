"""The commands that read a network, and those that prepare bulk data for one."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import eqtlnet
from eqtlnet.cli.flags import RESOURCES, OneOrMoreFiles, ResourceFlags, SeveralFiles, app, flattened
from eqtlnet.settings import BulkRecipe


@app.command(group="Networks", sort_key=0)
def modules(
    results: Path,
    /,
    *,
    tfs: Path | None = None,
    min_frequency: float = 0,
    greedy: bool = False,
    seed: int = 0,
    quiet: bool = False,
) -> None:
    """Find a network's components, modules and master regulators.

    Parameters
    ----------
    results
        A results folder on which network has run.
    tfs
        Transcription factors' ids or names, one a line.
    min_frequency
        Use only the edges with at least this bootstrap frequency.
    greedy
        Use SIGNET's greedy search, which is slower than Louvain's.
    seed
        Seed of Louvain's.
    quiet
        Show no progress bar.
    """
    print(eqtlnet.modules(**locals()).summary("modules"))


@app.command(group="Networks", sort_key=1)
def validate(
    results: Path,
    /,
    *,
    string: Path | None = None,
    string_names: Path | None = None,
    knockdowns: Path | None = None,
    binding: SeveralFiles = None,
    distance: int = 10_000,
    quiet: bool = False,
) -> None:
    """Check a network against protein links, knock-downs and binding sites.

    Parameters
    ----------
    results
        A results folder on which network has run.
    string
        STRING's protein.links file.
    string_names
        Its protein.info file.
    knockdowns
        A table of regulator and target, optionally with effect and qvalue.
    binding
        BED files of binding sites, each named after its regulator.
    distance
        A gene is bound if its TSS is this near to a site.
    quiet
        Show no progress bar.
    """
    print(eqtlnet.validate(**locals()).summary("validate"))


@app.command(group="Preparing", sort_key=0)
def prepare(
    *,
    recipe: BulkRecipe,
    expression: Path,
    genotypes: OneOrMoreFiles,
    genes: Path,
    out: Path,
    tpm: Path | None = None,
    chromosomes: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    max_missing: float = 0.1,
    hwe: float = 1e-4,
    min_mac: int = 5,
    resources: ResourceFlags = RESOURCES,
) -> None:
    """Filter and normalise a GTEx or TCGA table and its genotypes, as SIGNET does.

    Parameters
    ----------
    recipe
        Gtex normalises by TMM, and tcga by DESeq2's VST.
    expression
        For gtex, one tissue's GCT of counts. For tcga, Xena's table of log2(count + 1).
    genotypes
        As in map.
    genes
        As in map. If they have types, only protein-coding ones are kept.
    out
        A new or empty folder.
    tpm
        For gtex, the GCT of TPM.
    chromosomes
        Keep only the genes on these.
    max_missing
        Largest share of missing calls in a variant, and in a donor.
    hwe
        Least p-value of the exact Hardy-Weinberg test.
    min_mac
        Fewest minor alleles.
    """
    print(eqtlnet.prepare(**flattened(locals())).summary())


@app.command(group="Preparing", sort_key=1)
def impute(
    *,
    genotypes: OneOrMoreFiles,
    panel: OneOrMoreFiles,
    out: Path,
    typed_only: bool = False,
    genetic_map: Path | None = None,
    region_size: int = 5_000_000,
    beagle: str = "beagle",
    seed: int = 0,
    threads: int | None = None,
    memory: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> None:
    """Impute genotypes with Beagle, in parallel over regions.

    Parameters
    ----------
    genotypes
        As in map, with the panel's build and reference alleles.
    panel
        Phased VCF files with no missing calls.
    out
        The .vcf.gz file to write.
    typed_only
        Fill in missing calls, and add none of the panel's other variants.
    genetic_map
        A PLINK map in centimorgans. Default: 1 per Mb.
    region_size
        Bases per run of Beagle.
    beagle
        The program, or its .jar file.
    memory
        A cap such as 16G, which the runs of Beagle share.
    """
    print(eqtlnet.impute(**locals()).summary())
