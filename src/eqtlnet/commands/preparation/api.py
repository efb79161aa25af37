"""The public functions that make bulk data ready for a scan."""

from typing import TYPE_CHECKING, Literal

from eqtlnet.commands.declaration import Topic, command, summary_of
from eqtlnet.errors import InputError
from eqtlnet.input_types import GenotypesLike, PathLike, TableLike, class_proxy
from eqtlnet.options import require_range
from eqtlnet.settings import Settings

if TYPE_CHECKING:
    from eqtlnet.commands.preparation.impute import Imputed
    from eqtlnet.commands.preparation.prepare import Prepared
else:
    Imputed = class_proxy("eqtlnet.commands.preparation.impute", "Imputed")
    Prepared = class_proxy("eqtlnet.commands.preparation.prepare", "Prepared")

BulkRecipe = Literal["gtex", "tcga"]


@command(Topic.PREPARING, summary_of())
def prepare(
    expression: TableLike,
    genotypes: GenotypesLike,
    genes: TableLike,
    *,
    recipe: BulkRecipe,
    out: PathLike,
    tpm: TableLike | None = None,
    chromosomes: list[str] | None = None,
    max_missing: float = 0.1,
    hwe: float = 1e-4,
    min_mac: int = 5,
    threads: int | None = None,
    memory: str | None = None,
    quiet: bool = False,
) -> Prepared:
    """Filter and normalise a GTEx or TCGA table and its genotypes, as SIGNET does.

    Parameters
    ----------
    expression
        For "gtex", one tissue's GCT of counts. For "tcga", Xena's table of log2(count + 1).
    genotypes
        As in map.
    genes
        As in map. If the genes have types, only protein-coding ones are kept.
    recipe
        Either "gtex", which normalises by TMM, or "tcga", which uses DESeq2's VST.
    out
        A new or empty folder.
    tpm
        For "gtex", the GCT of TPM.
    chromosomes
        Keep only the genes on these.
    max_missing
        Largest fraction of missing calls in a variant, and in a donor.
    hwe
        Lowest p-value of the exact Hardy-Weinberg test.
    min_mac
        Lowest minor allele count.

    Returns
    -------
    Prepared
        Its ``inputs`` are arguments of `map`, and its ``record`` counts what was left out.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> donors = [f"GTEX-{i}" for i in range(40)]
    >>> genes = pd.DataFrame({"gene_id": [f"gene{i}" for i in range(50)], "chrom": "1"})
    >>> genes["start"] = 10_000 * (1 + genes.index)
    >>> reads = rng.poisson(100, (50, 40))
    >>> counts = pd.DataFrame(reads, genes["gene_id"], [f"{donor}-0126" for donor in donors])
    >>> genotypes = pd.DataFrame(rng.binomial(2, 0.3, (200, 40)), columns=donors).assign(
    ...     variant_id=[f"snp{i}" for i in range(200)], chrom="1", pos=range(1, 400_000, 2000)
    ... )
    >>> tpm = 1e6 * counts / counts.sum()
    >>> prepared = eqtlnet.prepare(
    ...     counts, genotypes, genes, recipe="gtex", tpm=tpm, out="lung", quiet=True
    ... )
    >>> [path.name for path in prepared.inputs.values()]
    ['expression.tsv', 'genotypes.bed', 'genes.tsv']
    """
    require_range("hwe", hwe, 0, 1)
    require_range("min_mac", min_mac, 0, 10**6)
    settings = Settings(max_missing=max_missing, threads=threads, memory=memory, quiet=quiet)
    if (recipe == "gtex") != (tpm is not None):
        raise InputError("--tpm is needed for --recipe gtex, and for no other")

    from eqtlnet.commands.preparation.prepare import prepare_bulk

    return prepare_bulk(
        expression,
        genotypes,
        genes,
        recipe=recipe,
        out=out,
        tpm=tpm,
        chromosomes=chromosomes,
        hwe=hwe,
        min_mac=min_mac,
        settings=settings,
    )


@command(Topic.PREPARING, summary_of())
def impute(
    genotypes: GenotypesLike,
    panel: PathLike | list[PathLike],
    *,
    out: PathLike,
    typed_only: bool = False,
    genetic_map: PathLike | None = None,
    region_size: int = 5_000_000,
    beagle: PathLike = "beagle",
    seed: int = 0,
    threads: int | None = None,
    memory: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Imputed:
    """Impute genotypes with Beagle, in parallel over regions, into one VCF.

    Parameters
    ----------
    genotypes
        As in map, with the panel's build and reference alleles. Dosages are rounded to calls.
    panel
        Phased VCF files with no missing calls, such as one per chromosome.
    out
        The .vcf.gz file to write.
    typed_only
        Fill in missing calls, and add none of the panel's other variants.
    genetic_map
        A PLINK map in centimorgans, with the genotypes' chromosome names. Default: 1 cM per Mb.
    region_size
        Bases per run of Beagle. Regions overlap by 250,000 on either side.
    beagle
        The program, or its .jar file.
    seed
        Seed of Beagle.
    memory
        A cap such as 16G, which the runs of Beagle share.
    overwrite
        Replace the file if it exists.

    Returns
    -------
    Imputed
        The ``path`` of the VCF, and ``counts`` of the variants by what became of them.

    Examples
    --------
    The panel has three variants, and the study has typed the outer two:

    >>> import pandas as pd
    >>> lines = [
    ...     "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b",
    ...     "1 100 rs1 A G . . . GT 0|1 1|0",
    ...     "1 200 rs2 A G . . . GT 0|1 1|0",
    ...     "1 300 rs3 A G . . . GT 0|1 1|0",
    ... ]
    >>> with open("panel.vcf", "w") as panel:
    ...     for line in lines:
    ...         print(*line.split(), sep="\\t", file=panel)
    >>> typed = pd.DataFrame({"variant_id": ["rs1", "rs3"], "chrom": "1", "pos": [100, 300]})
    >>> typed = typed.assign(ref="A", alt="G", donor1=[0, 0], donor2=[1, 1])
    >>> imputed = eqtlnet.impute(typed, "panel.vcf", out="imputed.vcf.gz", quiet=True)
    >>> imputed.counts["added"] > 0
    True
    """
    settings = Settings(seed=seed, threads=threads, memory=memory, overwrite=overwrite, quiet=quiet)

    from eqtlnet.commands.preparation.impute import impute_genotypes

    return impute_genotypes(
        genotypes,
        panel if isinstance(panel, list) else [panel],
        out=out,
        typed_only=typed_only,
        genetic_map=genetic_map,
        region_size=region_size,
        beagle=beagle,
        settings=settings,
    )
