"""The commands that tell whether results can be believed."""

from pathlib import Path

import eqtlnet
from eqtlnet.cli.flags import (
    LOCAL,
    RESOURCES,
    SLURM,
    MovedGenotypes,
    OptionalFile,
    ResourceFlags,
    SchedulerFlags,
    SeveralFiles,
    SlurmFlags,
    app,
    flattened,
)
from eqtlnet.settings import Check, SimulationRecipe

_GROUP = "Checks"


@app.command(group=_GROUP, sort_key=0)
def calibrate(
    results: Path,
    /,
    *,
    check: Check = "genotypes",
    seed: int = 0,
    expression: OptionalFile = None,
    genotypes: MovedGenotypes = None,
    genes: OptionalFile = None,
    covariates: OptionalFile = None,
    samples: OptionalFile = None,
    kinship: OptionalFile = None,
    state_file: OptionalFile = None,
    pairs: OptionalFile = None,
    resources: ResourceFlags = RESOURCES,
    scheduler: SchedulerFlags = LOCAL,
    slurm: SlurmFlags = SLURM,
) -> None:
    """Rerun map or interact where there is nothing to find, and judge the p-values.

    The inputs are those of the results. Give a file only if it has moved.

    Parameters
    ----------
    results
        The results folder.
    check
        Genotypes shuffles them among donors. For map, trans tests variants with no cis effect on
        distant genes. For interact, state shuffles it within donors, bootstrap draws reads from
        the null fit, and thinning lowers expression along a shuffled state.
    seed
        Seed of the shuffles and draws.
    """
    found = eqtlnet.calibrate(**flattened(locals()))
    print(found.verdict(check))


@app.command(group=_GROUP, sort_key=1)
def simulate(
    *,
    expression: Path,
    out: Path,
    genotypes: SeveralFiles = None,
    genes: Path | None = None,
    recipe: SimulationRecipe = "sparse",
    state: str | None = None,
    n_donors: int | None = None,
    n_cells: int | None = None,
    n_genes: int | None = None,
    n_variants: int | None = None,
    egene_share: float = 0.3,
    effect_sd: float = 0.3,
    keep_ld: bool = False,
    layer: str | None = None,
    donor: str = "donor",
    no_qc: bool = False,
    seed: int = 0,
    resources: ResourceFlags = RESOURCES,
) -> None:
    """Write a cohort that mimics yours, with the tables of its true effects.

    Sizes default to those of the inputs, after quality control.

    Parameters
    ----------
    expression
        Raw counts, as in map.
    out
        A new or empty folder.
    genotypes
        As in map. Default: made up.
    genes
        As in map. Default: made up, if the genotypes are too.
    recipe
        Sparse keeps each gene's measured noise, and gives some genes one eQTL. Airqtl makes half
        of the cis pairs eQTLs, and has fixed noise.
    state
        States to copy, as in interact. Half of the eQTLs then interact with them.
    egene_share
        For sparse, the share of genes with an eQTL.
    effect_sd
        For sparse, the spread of effects in natural logs.
    keep_ld
        Copy whole genomes, and do not shuffle each variant. The result then identifies the donors.
    layer
        The layer to use instead of X.
    donor
        The cell column that holds donor ids.
    no_qc
        Keep all cells, genes and donors.
    seed
        Seed of the simulation.
    """
    print(eqtlnet.simulate(**flattened(locals())).summary())
