"""The commands for cell states, and for what depends on them."""

from pathlib import Path

import eqtlnet
from eqtlnet.cli.flags import (
    RESOURCES,
    SLURM,
    FileFlags,
    InteractionFlags,
    OptionalFile,
    ResourceFlags,
    SlurmFlags,
    app,
    flattened,
)
from eqtlnet.settings import StateMethod

_GROUP = "Cell states"


@app.command(group=_GROUP, sort_key=0)
def states(
    *,
    expression: Path,
    out: Path,
    method: StateMethod = "pca",
    n_states: int = 20,
    batch: str | None = None,
    protein: str = "protein",
    n_variable: int = 1000,
    exclude: str | None = None,
    root: str | None = None,
    reference: Path | None = None,
    layer: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    resources: ResourceFlags = RESOURCES,
) -> None:
    """Find continuous cell states, for interact.

    Parameters
    ----------
    expression
        An .h5ad file of raw counts.
    out
        The .h5ad file to write.
    method
        Principal components, or the RNA side of RNA-protein canonical variates.
    n_states
        How many.
    batch
        Cell columns, comma-separated, whose effects Harmony removes.
    protein
        The entry of obsm with the proteins' counts.
    n_variable
        Variable genes per level of the batch column with the fewest levels.
    exclude
        Genes, comma-separated, to leave out, such as those to be tested.
    root
        A cell's id, or column=value, from which a pseudotime starts.
    reference
        Earlier output, on whose states these cells are projected.
    layer
        The layer to use instead of X.
    seed
        Seed of Harmony and the pseudotime.
    overwrite
        Replace the file if it exists.
    """
    found = eqtlnet.states(**flattened(locals()))
    name, scores = min(found.obsm.items(), key=lambda item: item[0])
    print(
        f"Found {scores.shape[1]} states of {found.n_obs:,} cells from {found.n_vars:,} genes. Use "
        f"them in interact with --state-file {out} --state {name}:{min(scores.shape[1], 5)}"
        + ", or with --state pseudotime"
        * (root is not None)
    )


@app.command(group=_GROUP, sort_key=1)
def interact(
    *,
    files: FileFlags,
    settings: InteractionFlags,
    state_file: OptionalFile = None,
    pairs: OptionalFile = None,
    slurm: SlurmFlags = SLURM,
) -> None:
    """Find eQTLs that depend on a state of the cell or donor.

    Parameters
    ----------
    state_file
        An .h5ad or a table by cell, where states are looked for first.
    pairs
        A table of gene_id and variant_id, to test in place of the cis pairs.
    """
    print(eqtlnet.interact(**flattened(locals())).summary())


@app.command(group=_GROUP, sort_key=2)
def effects(
    results: Path, /, *, out: Path, genes: str | None = None, overwrite: bool = False
) -> None:
    """Write each cell's own eQTL effects, from the results of interact.

    Parameters
    ----------
    results
        The results folder.
    out
        The .h5ad file to write.
    genes
        Ids or names, comma-separated. Default: the 50 strongest of the genes that interact.
    overwrite
        Replace the file if it exists.
    """
    found = eqtlnet.effects(results, genes, out=out, overwrite=overwrite)
    print(f"The effects of {found.n_vars:,} genes in {found.n_obs:,} cells are in {out}")


@app.command(group=_GROUP, sort_key=3)
def patterns(
    results: Path,
    /,
    *,
    min_states: int = 2,
    resolution: float = 1,
    seed: int = 0,
    quiet: bool = False,
) -> None:
    """Cluster genes by how their eQTLs change with the states, from the results of interact.

    Parameters
    ----------
    results
        The results folder.
    min_states
        Keep genes with this many states significant, after Bonferroni's correction.
    resolution
        A larger one gives more patterns.
    seed
        Seed of the clustering.
    quiet
        Show no progress bar.
    """
    print(eqtlnet.patterns(**locals()).summary())
