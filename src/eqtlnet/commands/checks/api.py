"""The public functions that tell whether results can be believed."""

from typing import TYPE_CHECKING, Literal

from eqtlnet.commands.declaration import Arguments, Results, ResultsLike, Topic, command, summary_of
from eqtlnet.input_types import (
    ExpressionLike,
    GenotypesLike,
    Names,
    PathLike,
    TableLike,
    class_proxy,
)
from eqtlnet.options import refuse_unused, require_range
from eqtlnet.settings import Check, InteractionSettings, Scheduler, Settings

if TYPE_CHECKING:
    from eqtlnet.commands.checks.simulate import Simulation
else:
    Simulation = class_proxy("eqtlnet.commands.checks.simulate", "Simulation")

SimulationRecipe = Literal["sparse", "airqtl"]

# The defaults of the sparse recipe: plausible values, as in the demo, not fitted to data.
_DEFAULT_EGENE_SHARE = 0.3
_DEFAULT_EFFECT_SD = 0.3


def _verdict_text(results: Results, arguments: Arguments) -> str:
    """Return what the shell prints: the verdict of the check that was asked for."""
    return results.verdict(arguments["check"])


@command(Topic.CHECKS, _verdict_text)
def calibrate(
    results: ResultsLike,
    *,
    check: Check = "genotypes",
    seed: int = 0,
    expression: ExpressionLike | None = None,
    genotypes: GenotypesLike | None = None,
    genes: TableLike | None = None,
    covariates: TableLike | None = None,
    samples: TableLike | None = None,
    kinship: TableLike | None = None,
    state_file: ExpressionLike | None = None,
    pairs: TableLike | None = None,
    threads: int | None = None,
    memory: str | None = None,
    scheduler: Scheduler | None = None,
    quiet: bool = False,
) -> Results:
    """Rerun map or interact where there is nothing to find, and judge the p-values.

    The inputs are those of the results. Give one only if it has moved, or was a Python object.

    Parameters
    ----------
    results
        The results of map or interact.
    check
        What is changed: "genotypes" shuffles them among donors. For map, "trans" tests variants
        with no cis effect on distant genes. For interact, "state" shuffles it within donors,
        "bootstrap" draws reads from the null fit, and "thinning" lowers expression along a
        shuffled state.
    seed
        Seed of the shuffles and draws.
    expression
        The expression of the scan, if it has moved.
    genes
        The genes' positions, if they have moved.
    covariates
        The covariates, if they have moved.
    samples
        The table of samples, if it has moved.
    kinship
        The kinship matrix, if it has moved.
    state_file
        The file of states, if it has moved.
    pairs
        The table of pairs, if it has moved.

    Returns
    -------
    Results
        With the check's row in ``calibration``, its ``verdict()``, and a QQ plot in the folder.

    Examples
    --------
    >>> results = eqtlnet.calibrate(eqtlnet.demo(quiet=True), quiet=True)
    >>> results.record["calibration"]["genotypes"]["verdict"]
    'calibrated'
    >>> (results.path / "calibration" / "genotypes.png").exists()
    True
    """
    settings = Settings(seed=seed, threads=threads, memory=memory, scheduler=scheduler, quiet=quiet)
    moved_inputs = {
        "expression": expression,
        "genotypes": genotypes,
        "genes": genes,
        "covariates": covariates,
        "samples": samples,
        "kinship": kinship,
        "state_file": state_file,
        "pairs": pairs,
    }

    from eqtlnet.commands.checks.calibrate import check_calibration

    return check_calibration(results, check, moved_inputs, settings)


@command(Topic.CHECKS, summary_of())
def simulate(
    expression: ExpressionLike,
    genotypes: GenotypesLike | None = None,
    genes: TableLike | None = None,
    *,
    out: PathLike,
    recipe: SimulationRecipe = "sparse",
    state: Names | None = None,
    n_donors: int | None = None,
    n_cells: int | None = None,
    n_genes: int | None = None,
    n_variants: int | None = None,
    egene_share: float = _DEFAULT_EGENE_SHARE,
    effect_sd: float = _DEFAULT_EFFECT_SD,
    keep_ld: bool = False,
    layer: str | None = None,
    donor: str = Settings.donor,
    adjust: Names | None = None,
    batch: str | None = None,
    categorical: Names | None = None,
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
    seed: int = Settings.seed,
    threads: int | None = None,
    memory: str | None = None,
    quiet: bool = False,
) -> Simulation:
    """Write a cohort that mimics yours, with the tables of its true effects.

    Parameters
    ----------
    expression
        Raw counts, in any format that map takes.
    genotypes
        As in map. Default: made up.
    genes
        As in map. Default: made up, if the genotypes are too.
    out
        A new or empty folder.
    recipe
        With "sparse", each gene keeps its measured noise, and some get one eQTL. With "airqtl",
        half of the cis pairs are eQTLs, and the noise is fixed.
    state
        States to copy, as in interact. Half of the eQTLs then interact with them.
    n_donors
        Donors to simulate. Default: as many as pass quality control.
    n_cells
        Cells to simulate. Default: as many as pass quality control.
    n_genes
        Genes to simulate. Default: as many as pass quality control.
    n_variants
        Variants to simulate. Default: as many as pass quality control.
    egene_share
        For "sparse": the fraction of genes with an eQTL.
    effect_sd
        For "sparse": the standard deviation of effects, in natural logs.
    keep_ld
        Copy whole genomes, and do not shuffle each variant. The result then identifies the donors.
    seed
        Seed of the simulation.

    Returns
    -------
    Simulation
        Its ``inputs`` are arguments of `map`; ``true_eqtls`` and ``true_interactions`` are the
        truth.

    Examples
    --------
    >>> inputs = eqtlnet.demo(quiet=True).path / "demo_inputs"
    >>> simulation = eqtlnet.simulate(
    ...     inputs / "cells.h5ad", out="simulated", n_donors=500, n_genes=50, quiet=True
    ... )
    >>> list(simulation.inputs)
    ['expression', 'genotypes', 'genes']
    >>> simulation.true_eqtls.columns.tolist()
    ['gene_id', 'variant_id', 'beta']
    """
    # The template is measured on all cells together, with each cell's total as its depth.
    arguments = {**locals(), "model": "count", "depth": "total"}
    settings_type = InteractionSettings if state else Settings
    settings = settings_type.from_arguments(arguments)
    require_range("egene_share", egene_share, 0, 1)
    require_range("effect_sd", effect_sd, 0, 5)
    if recipe != "sparse":
        refuse_unused(
            "is for --recipe sparse",
            egene_share=egene_share != _DEFAULT_EGENE_SHARE,
            effect_sd=effect_sd != _DEFAULT_EFFECT_SD,
        )

    from eqtlnet.commands.checks.simulate import mimic_cohort
    from eqtlnet.simulation.mimic import CohortSize
    from eqtlnet.simulation.recipes import AirqtlRecipe, SparseRecipe

    return mimic_cohort(
        expression,
        genotypes,
        genes,
        out=out,
        recipe=SparseRecipe(egene_share, effect_sd) if recipe == "sparse" else AirqtlRecipe(),
        size=CohortSize(n_donors, n_cells, n_genes, n_variants),
        keep_ld=keep_ld,
        settings=settings,
    )
