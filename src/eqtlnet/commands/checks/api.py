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

_EGENE_SHARE = 0.3
_EFFECT_SD = 0.3


def _verdict(results: Results, arguments: Arguments) -> str:
    return results.verdict(arguments["check"])


@command(Topic.CHECKS, _verdict)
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
    egene_share: float = _EGENE_SHARE,
    effect_sd: float = _EFFECT_SD,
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
            egene_share=egene_share != _EGENE_SHARE,
            effect_sd=effect_sd != _EFFECT_SD,
        )

    from eqtlnet.commands.checks.simulate import mimic_cohort
    from eqtlnet.simulation.recipes import AirqtlRecipe, SparseRecipe

    return mimic_cohort(
        expression,
        genotypes,
        genes,
        out=out,
        recipe=SparseRecipe(egene_share, effect_sd) if recipe == "sparse" else AirqtlRecipe(),
        sizes={"donors": n_donors, "cells": n_cells, "genes": n_genes, "variants": n_variants},
        keep_ld=keep_ld,
        settings=settings,
    )
