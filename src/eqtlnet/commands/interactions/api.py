"""The public functions for cell states, and for the eQTLs that depend on them."""

from typing import Literal

from eqtlnet.commands.declaration import Arguments, Results, ResultsLike, Topic, command, summary_of
from eqtlnet.commands.eqtl.api import map
from eqtlnet.errors import InputError
from eqtlnet.input_types import AnnData, ExpressionLike, GenotypesLike, Names, PathLike, TableLike
from eqtlnet.options import refuse_unused, require_range
from eqtlnet.settings import (
    InteractionMethod,
    InteractionSettings,
    KinshipRule,
    ModelName,
    Normalization,
    Scheduler,
    Settings,
)

StateMethod = Literal["pca", "cca"]


def _how_to_use_states(cell_states: AnnData, arguments: Arguments) -> str:
    """Say what `states` found, and with which flags `interact` takes it."""
    embedding = min(cell_states.obsm)  # "PC" or "CV", which sorts before its uncorrected twin
    n_states = cell_states.obsm[embedding].shape[1]
    text = (
        f"Found {n_states} states of {cell_states.n_obs:,} cells from {cell_states.n_vars:,} "
        f"genes. Use them in interact with --state-file {arguments['out']} "
        f"--state {embedding}:{min(n_states, 5)}"
    )
    if arguments["root"] is not None:
        text += ", or with --state pseudotime"
    return text


@command(Topic.STATES, _how_to_use_states)
def states(
    expression: ExpressionLike,
    *,
    out: PathLike | None = None,
    method: StateMethod = "pca",
    n_states: int = 20,
    batch: Names | None = None,
    protein: str = "protein",
    n_variable: int = 1000,
    exclude: Names | None = None,
    root: str | None = None,
    reference: PathLike | AnnData | None = None,
    layer: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> AnnData:
    """Find continuous cell states, for interact.

    Parameters
    ----------
    expression
        Raw counts of cells, in any format that map takes.
    out
        The .h5ad file to write.
    method
        Either "pca" for principal components, or "cca" for the RNA side of RNA-protein canonical
        variates.
    n_states
        The number of states. There are no more canonical variates than proteins.
    batch
        Cell columns, comma-separated, whose effects Harmony removes.
    protein
        The entry of obsm with the proteins' counts.
    n_variable
        Variable genes per level of the batch column with the fewest levels.
    exclude
        Genes to leave out, comma-separated, such as those to be tested.
    root
        A cell's id, or column=value, from which the cell column pseudotime starts.
    reference
        Earlier output of states, on whose axes these cells are projected.
    seed
        Seed of Harmony and the pseudotime.
    overwrite
        Replace the file if it exists.

    Returns
    -------
    AnnData
        A small object with the cells' states as the embedding ``PC`` or ``CV``.

    Examples
    --------
    Three principal components of made-up counts, in which half of the genes follow a gradient:

    >>> import anndata
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> gradient = np.linspace(-1, 1, 300)
    >>> means = 5 * np.exp(np.outer(gradient, np.arange(40) % 2))
    >>> cell_states = eqtlnet.states(anndata.AnnData(rng.poisson(means)), n_states=3, quiet=True)
    >>> first_pc = cell_states.obsm["PC"][:, 0]
    >>> bool(abs(np.corrcoef(first_pc, gradient)[0, 1]) > 0.9)
    True
    """
    require_range("n_states", n_states, 1, 500)
    require_range("n_variable", n_variable, 10, 10_000)
    refuse_unused("is for --method cca", protein=protein != "protein" and method != "cca")
    if reference is not None:
        refuse_unused("cannot go with --reference, whose states are used", exclude=exclude)
    settings = Settings(
        layer=layer, seed=seed, threads=threads, memory=memory, overwrite=overwrite, quiet=quiet
    )

    from eqtlnet.commands.interactions.states import StateOptions, find_states

    options = StateOptions(
        method=method,
        n_states=n_states,
        batch=batch,
        protein=protein,
        n_variable=n_variable,
        exclude=exclude,
        root=root,
        reference=reference,
    )
    return find_states(expression, out, options, settings)


@command(Topic.STATES, summary_of(), shares_parameters_with=(map, InteractionSettings))
def interact(
    expression: ExpressionLike,
    genotypes: GenotypesLike | None = None,
    genes: TableLike | None = None,
    *,
    state: Names,
    state_file: ExpressionLike | None = None,
    pairs: TableLike | None = None,
    out: PathLike | None = None,
    covariates: TableLike | None = None,
    kinship: KinshipRule | TableLike = "auto",
    samples: TableLike | None = None,
    method: InteractionMethod = InteractionSettings.method,
    trans: bool = False,
    all_tests: bool = False,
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
    trans_p: float = Settings.trans_p,
    threads: int | None = None,
    memory: str | None = None,
    scheduler: Scheduler | None = None,
    seed: int = Settings.seed,
    dry_run: bool = False,
    overwrite: bool = False,
    quiet: bool = False,
) -> Results:
    """Find eQTLs that depend on a state of the cell or donor.

    Genotype × state is tested on every cis pair, whatever its main effect.

    Parameters
    ----------
    state_file
        An .h5ad or a table by cell, where states are looked for first.
    pairs
        A table of gene_id and variant_id, to test in place of the cis pairs.

    Returns
    -------
    Results
        With the tables ``genes`` and ``interactions``; also ``trans_interactions`` with ``trans``,
        and ``fits`` with the method "nathan".

    Examples
    --------
    In this simulated cohort, the eQTLs depend on the first of two states:

    >>> from pathlib import Path
    >>> from eqtlnet.io.cohort_writer import write_cohort
    >>> from eqtlnet.simulation.scenario import Scenario, simulate_cohort
    >>> scenario = Scenario(
    ...     n_cells=4000, n_genes=60, n_variants=2000, n_regulators=0,
    ...     n_states=2, interacting_share=1, interaction_size=0.3,
    ... )
    >>> inputs = write_cohort(simulate_cohort(scenario, seed=0), Path("cohort"))
    >>> results = eqtlnet.interact(**inputs, state="state1,state2", no_qc=True, quiet=True)
    >>> rows = results.interactions
    >>> single_states = rows[rows["n_effects"] == 1]
    >>> single_states.nsmallest(1, "pvalue")["state"].item()
    'state1'
    """
    settings = InteractionSettings.from_arguments(locals())
    if pairs is not None and trans:
        raise InputError("--trans cannot go with --pairs, which may list any variant itself")
    if method != "slopes":
        if not isinstance(kinship, str) or kinship not in ("auto", "none"):
            raise InputError(f"--method {method} has no place for --kinship")
        kinship = "none"

    from eqtlnet.commands.interactions.analysis import map_interactions
    from eqtlnet.workflow.scanning.inputs import InputSources

    sources = InputSources(
        expression, genotypes, genes, covariates, kinship, state_file, pairs, samples
    )
    return map_interactions(sources, settings, out)


def _where_effects_are(cell_effects: AnnData, arguments: Arguments) -> str:
    """Say how many effects `effects` wrote, and where."""
    n_cells, n_genes = cell_effects.shape
    return f"The effects of {n_genes:,} genes in {n_cells:,} cells are in {arguments['out']}"


@command(Topic.STATES, _where_effects_are)
def effects(
    results: ResultsLike,
    genes: Names | None = None,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> AnnData:
    """Give each lead variant's effect in every cell, from the results of interact.

    Parameters
    ----------
    results
        The results of interact.
    genes
        Ids or names, comma-separated. Default: the 50 strongest of the genes that interact.
    out
        The .h5ad file to write.
    overwrite
        Replace the file if it exists.

    Returns
    -------
    AnnData
        The effects as cells × genes, with their standard errors in the layer ``se``.

    Examples
    --------
    In this simulated cohort, the eQTLs depend on the first of two states:

    >>> from pathlib import Path
    >>> from eqtlnet.io.cohort_writer import write_cohort
    >>> from eqtlnet.simulation.scenario import Scenario, simulate_cohort
    >>> scenario = Scenario(
    ...     n_cells=4000, n_genes=60, n_variants=2000, n_regulators=0,
    ...     n_states=2, interacting_share=1, interaction_size=0.3,
    ... )
    >>> inputs = write_cohort(simulate_cohort(scenario, seed=0), Path("cohort"))
    >>> results = eqtlnet.interact(**inputs, state="state1,state2", no_qc=True, quiet=True)
    >>> cell_effects = eqtlnet.effects(results)
    >>> list(cell_effects.obs.columns)
    ['state1', 'state2', 'group']
    >>> cell_effects.layers["se"].shape == cell_effects.shape
    True
    """
    from eqtlnet.commands.interactions.effects import effects_per_cell

    return effects_per_cell(results, genes, out=out, overwrite=overwrite)


@command(Topic.STATES, summary_of())
def patterns(
    results: ResultsLike,
    *,
    min_states: int = 2,
    resolution: float = 1,
    seed: int = 0,
    quiet: bool = False,
) -> Results:
    """Cluster genes by how their eQTLs change with the states, from the results of interact.

    Parameters
    ----------
    results
        The results of interact, with several states.
    min_states
        Keep the genes with at least this many significant states, after Bonferroni's correction.
    resolution
        The resolution of Louvain's method. A larger one gives more patterns.
    seed
        Seed of the clustering.

    Returns
    -------
    Results
        With the table ``patterns`` added.

    Examples
    --------
    In this simulated cohort, the eQTLs depend on the first of two states:

    >>> from pathlib import Path
    >>> from eqtlnet.io.cohort_writer import write_cohort
    >>> from eqtlnet.simulation.scenario import Scenario, simulate_cohort
    >>> scenario = Scenario(
    ...     n_cells=4000, n_genes=60, n_variants=2000, n_regulators=0,
    ...     n_states=2, interacting_share=1, interaction_size=0.3,
    ... )
    >>> inputs = write_cohort(simulate_cohort(scenario, seed=0), Path("cohort"))
    >>> results = eqtlnet.interact(**inputs, state="state1,state2", no_qc=True, quiet=True)
    >>> table = eqtlnet.patterns(results, min_states=1, quiet=True).patterns
    >>> list(table.columns)
    ['group', 'gene_id', 'variant_id', 'pattern', 'profile']
    >>> table["pattern"].nunique() > 1  # that state strengthens some eQTLs, and weakens others
    True
    """
    require_range("min_states", min_states, 0, 50)
    require_range("resolution", resolution, 0.01, 100)
    settings = Settings(seed=seed, quiet=quiet)

    from eqtlnet.commands.interactions.patterns import find_patterns

    return find_patterns(results, settings, min_states=min_states, resolution=resolution)
