"""The public functions for causal variants, and for what they say of traits and the genome."""

from eqtlnet.commands.declaration import Arguments, Results, ResultsLike, Topic, command, summary_of
from eqtlnet.commands.finemapping.options import (
    ColocOptions,
    FinemapMethod,
    FinemapOptions,
    GeneRegion,
    SizeRule,
)
from eqtlnet.errors import InputError
from eqtlnet.input_types import GenotypesLike, Names, PathLike, TableLike, TablesLike
from eqtlnet.options import refuse_unused, require_range
from eqtlnet.settings import MAX_PERMUTATIONS, Scheduler, Settings


@command(Topic.CAUSAL_VARIANTS, summary_of("finemap"))
def finemap(
    results: ResultsLike,
    *,
    method: FinemapMethod = FinemapOptions.method,
    max_p: float = FinemapOptions.max_p,
    region: GeneRegion = FinemapOptions.region,
    window: int | None = None,
    given: Names | None = None,
    size: SizeRule = FinemapOptions.size,
    penalties: tuple[float, float] | None = None,
    genotypes: GenotypesLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: str | None = None,
    scheduler: Scheduler | None = None,
    quiet: bool = False,
) -> Results:
    """Find each gene's causal variants, from the results of map or interact.

    Parameters
    ----------
    results
        The results of map or interact.
    method
        With "posterior", variants get probabilities and credible sets. The other, "l0l1", is
        CausalEQTL's sparse regression, which gives one set of variants and no uncertainty.
    max_p
        Fine-map the eGenes, and other genes with a gene-level p-value up to this.
    region
        What the window surrounds: the TSS, or the whole gene.
    window
        In bases. Default: the scan's around the TSS, and 0 around the gene's body.
    given
        Ids of variants to condition on, comma-separated. Only genes near one are fine-mapped.
    size
        For "l0l1": choose the number of variants by extended BIC, or by the published
        cross-validation, which calls variants in null genes too.
    penalties
        For "l0l1": λ and γ, in place of a rule for the size.
    seed
        Seed of the sampler, or of the folds.

    Returns
    -------
    Results
        With the tables ``finemap`` and ``credible_sets`` added.

    Examples
    --------
    Fine-map the strongest genes again, within 50 kb of their TSS:

    >>> results = eqtlnet.demo(quiet=True)
    >>> results = eqtlnet.finemap(results, max_p=0.001, window=50_000, quiet=True)
    >>> sets = results.credible_sets
    >>> bool((sets["coverage"] >= 0.95).all())
    True
    >>> likely_causal = results.finemap.query("pip > 0.9")
    >>> "gene1" in set(likely_causal["gene_id"])
    True
    """
    options = FinemapOptions(
        method=method,
        max_p=max_p,
        region=region,
        window=window,
        given=given,
        size=size,
        penalties=penalties,
        seed=seed,
    )
    settings = Settings(
        window=window or 0,
        seed=seed,
        threads=threads,
        memory=memory,
        scheduler=scheduler,
        quiet=quiet,
    )

    from eqtlnet.commands.finemapping.finemap import fine_map

    return fine_map(results, options, genotypes, settings)


@command(Topic.CAUSAL_VARIANTS, summary_of("signals"))
def signals(
    results: ResultsLike,
    *,
    given: Names | None = None,
    genotypes: GenotypesLike | None = None,
    threads: int | None = None,
    memory: str | None = None,
    quiet: bool = False,
) -> Results:
    """Find the eGenes' independent signals, by conditioning.

    Parameters
    ----------
    results
        The results of map or interact.
    given
        Ids of variants to condition on, comma-separated. The genes are then those with one in
        their window, and all of their cis pairs are tested again.

    Returns
    -------
    Results
        With the table ``signals`` added and, with ``given``, the table ``conditional``.

    Examples
    --------
    >>> results = eqtlnet.demo(quiet=True)
    >>> signals = eqtlnet.signals(results, quiet=True).signals
    >>> lead = signals.query("gene_id == 'gene1' and signal == 1")["variant_id"].item()

    Test the nearby pairs again given that lead, which then has no test of its own:

    >>> conditional = eqtlnet.signals(results, given=[lead], quiet=True).conditional
    >>> lead in set(conditional["variant_id"])
    False
    """
    settings = Settings(threads=threads, memory=memory, quiet=quiet)

    from eqtlnet.commands.finemapping.signals import find_signals

    return find_signals(results, given, genotypes, settings)


@command(Topic.CAUSAL_VARIANTS, summary_of("coloc"))
def coloc(
    results: ResultsLike,
    gwas: TablesLike | None = None,
    *,
    hits: TableLike | None = None,
    interacting: ResultsLike | None = None,
    case_control: bool = False,
    trait_sd: float | None = None,
    p12: float = ColocOptions.p12,
    r2: float = ColocOptions.r2,
    genotypes: GenotypesLike | None = None,
    threads: int | None = None,
    memory: str | None = None,
    quiet: bool = False,
) -> Results:
    """Colocalise each signal with traits, and find overlaps with their hits by LD.

    Parameters
    ----------
    results
        The results of map or interact.
    gwas
        Summary statistics, a file per trait, as GWAS-SSF or the common GWAS programs write them.
    hits
        A table of trait and variant_id, for overlaps with further traits.
    case_control
        Betas are log odds. This is assumed for files that have odds ratios.
    trait_sd
        The standard deviation of quantitative traits. Default: estimated from sample sizes and
        allele frequencies.
    p12
        The prior probability that a variant acts on both expression and the trait.
    r2
        The LD from which a trait's hit overlaps a signal's lead.

    Returns
    -------
    Results
        With the tables ``coloc``, ``overlap`` and ``overlap_tests`` added.

    Examples
    --------
    A made-up GWAS with the effects of one gene's eQTL colocalises with that gene:

    >>> results = eqtlnet.demo(quiet=True)
    >>> gwas = results.cis.query("gene_id == 'gene1'")[["variant_id", "alt", "ref", "beta", "se"]]
    >>> gwas = gwas.rename(columns={"alt": "effect_allele", "ref": "other_allele"})
    >>> results = eqtlnet.coloc(results, {"asthma": gwas}, case_control=True, quiet=True)
    >>> best = results.coloc.sort_values("h4", ascending=False).iloc[0]
    >>> print(best["gene_id"], best["trait"], best["h4"] > 0.9)
    gene1 asthma True
    """
    options = ColocOptions(case_control=case_control, trait_sd=trait_sd, p12=p12, r2=r2)
    settings = Settings(threads=threads, memory=memory, quiet=quiet)
    has_gwas = bool(gwas) if isinstance(gwas, list | dict) else gwas is not None
    if not has_gwas and hits is None:
        raise InputError("coloc needs --gwas, --hits or both")
    refuse_unused("cannot go with --case-control", trait_sd=case_control and trait_sd is not None)
    if not has_gwas:
        is_p12_set = p12 != ColocOptions.p12
        refuse_unused("needs --gwas", case_control=case_control, trait_sd=trait_sd, p12=is_p12_set)

    from eqtlnet.commands.finemapping.coloc import colocalise

    return colocalise(
        results, options, genotypes, settings, gwas=gwas, hits=hits, interacting=interacting
    )


def _enrichment_steps(arguments: Arguments) -> list[str]:
    """Return the steps that `enrich` runs: of variants, of gene sets, or both."""
    tests_gene_sets = any(arguments[name] for name in ("gene_sets", "obo", "gaf"))
    if not tests_gene_sets:
        return ["enrich"]
    if all(arguments[name] is None for name in ("annotations", "fasta", "interacting")):
        return ["gene_sets"]
    return ["enrich", "gene_sets"]


def _enrichment_summary(results: Results, arguments: Arguments) -> str:
    return results.summary(*_enrichment_steps(arguments))


@command(Topic.CAUSAL_VARIANTS, _enrichment_summary)
def enrich(
    results: ResultsLike,
    annotations: TablesLike | None = None,
    *,
    interacting: ResultsLike | None = None,
    fasta: PathLike | None = None,
    motifs: PathLike | None = None,
    gene_sets: PathLike | list[PathLike] | None = None,
    obo: PathLike | None = None,
    gaf: PathLike | None = None,
    min_pip: float = 0.5,
    permutations: int = 1000,
    seed: int = 0,
    threads: int | None = None,
    quiet: bool = False,
) -> Results:
    """Test causal variants for annotations and motifs, or a network for gene sets.

    Parameters
    ----------
    results
        Results on which finemap has run or, for gene sets, network or patterns.
    annotations
        BED or bedGraph files.
    fasta
        The genome's sequence, for motifs.
    motifs
        Matrices in JASPAR's format.
    gene_sets
        GMT files, to test on a network's targets and modules, and on patterns. With these alone,
        variants are not tested.
    obo
        The Gene Ontology, to test likewise.
    gaf
        The Gene Ontology's annotations of genes.
    min_pip
        Use the genes that have a variant with at least this probability of being causal.
    permutations
        How many circular shifts of an annotation give its null distribution.
    seed
        Seed of those shifts.

    Returns
    -------
    Results
        With the tables ``enrichment``, ``motifs`` or ``gene_sets`` added.

    Examples
    --------
    Test made-up peaks that lie on the credible sets' leads. Promoters are always tested too.

    >>> results = eqtlnet.demo(quiet=True)
    >>> leads = results.credible_sets
    >>> peaks = leads[["chrom"]].assign(start=leads["pos"] - 100, end=leads["pos"] + 100)
    >>> tests = eqtlnet.enrich(results, {"peaks": peaks}, quiet=True).enrichment
    >>> tests["annotation"].tolist()
    ['promoter', 'peaks']
    >>> bool(tests.set_index("annotation").loc["peaks", "qvalue"] < 0.05)
    True
    """
    # The defaults of min_pip and permutations are those of Nathan et al. (2022).
    steps = _enrichment_steps(locals())
    require_range("min_pip", min_pip, 0, 1)
    require_range("permutations", permutations, 100, MAX_PERMUTATIONS)
    settings = Settings(seed=seed, threads=threads, quiet=quiet)
    if (fasta is None) != (motifs is None):
        raise InputError("--fasta and --motifs go together")

    from eqtlnet.commands.finemapping.enrich import enrich_variants
    from eqtlnet.commands.networks.gene_sets import enrich_gene_sets

    if "gene_sets" in steps:
        results = enrich_gene_sets(results, gene_sets, obo, gaf)
        if "enrich" not in steps:
            return results
    return enrich_variants(
        results,
        settings,
        annotations=annotations,
        interacting=interacting,
        fasta=fasta,
        motifs=motifs,
        min_pip=min_pip,
        n_permutations=permutations,
    )
