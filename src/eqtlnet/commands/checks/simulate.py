"""``eqtlnet simulate``: a cohort like the user's, with known eQTLs."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.commands.checks.placeholder_inputs import with_placeholders
from eqtlnet.commands.checks.real_cohort import RealCohort, measure_cohort
from eqtlnet.errors import InputError
from eqtlnet.execute.scratch import Scratch
from eqtlnet.input_types import ExpressionLike, GenotypesLike, PathLike, TableLike
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.models.protocol import MIN_DONORS
from eqtlnet.options import require_range
from eqtlnet.results.storage.outputs import new_output_folder
from eqtlnet.settings import Settings
from eqtlnet.simulation.copied_genetics import CopiedGenotypes, plant_cis_eqtls
from eqtlnet.simulation.mimic import CohortSize, TemplateSample, assemble_cohort, resample_indices
from eqtlnet.simulation.recipes import EqtlRecipe
from eqtlnet.simulation.simulated_cohort import SimulatedCohort
from eqtlnet.workflow.job import Job, start_job
from eqtlnet.workflow.scanning.inputs import open_inputs
from eqtlnet.workflow.scanning.loading import loaded_study

# The smallest and largest sizes that may be asked for. The largest only guard against slips.
_SIZE_RANGES = {
    "n_donors": (MIN_DONORS, 10**5),
    "n_cells": (1, 10**8),
    "n_genes": (1, 10**6),
    "n_variants": (1, 10**8),
}
_BYTES_PER_CELL = 100  # a rough allowance for a cell's id, indices and states
_GENE_COLUMNS = ["gene_id", "chrom", "start", "end", "strand"]


@dataclass(frozen=True)
class Simulation:
    """A simulated cohort on disk.

    Attributes
    ----------
    inputs
        The paths of its expression, genotypes and genes, as arguments of `map` and `interact`.
    true_eqtls, true_interactions
        Its true effects, as natural-log fold changes.
    """

    inputs: dict[str, Path]
    true_eqtls: pd.DataFrame = field(repr=False)
    true_interactions: pd.DataFrame = field(repr=False)

    def summary(self) -> str:
        """Count the true effects, and give the inputs as flags."""
        flags = " ".join(f"--{role} {path}" for role, path in self.inputs.items())
        return (
            f"Simulated {len(self.true_eqtls):,} eQTLs and {len(self.true_interactions):,} "
            f"interactions, whose tables are beside these inputs:\n{flags}"
        )


def mimic_cohort(
    expression: ExpressionLike,
    genotypes: GenotypesLike | None,
    genes: TableLike | None,
    *,
    out: PathLike,
    recipe: EqtlRecipe,
    size: CohortSize,
    keep_ld: bool,
    settings: Settings,
) -> Simulation:
    """Measure a real cohort, and write one like it with known effects."""
    for option, count in asdict(size).items():
        if count is not None:
            require_range(option, count, *_SIZE_RANGES[option])
    rng = np.random.default_rng(settings.seed)
    out = Path(out).expanduser()

    with start_job(settings) as job, new_output_folder(out) as draft:
        sources = with_placeholders(expression, genotypes, genes, settings=settings, rng=rng)
        inputs = open_inputs(sources, settings)
        with (
            Scratch(job.memory.genotypes, draft) as scratch,
            loaded_study(inputs, job, draft, scratch) as (study, genome),
            job.progress.step("Simulating"),
        ):
            real = measure_cohort(inputs, study, genome, job)
            cohort = _draw_cohort(real, size, recipe=recipe, keep_ld=keep_ld, job=job, rng=rng)
            del real  # frees the real calls before the reads are drawn and written
            draft_paths = write_cohort(cohort, draft)
    paths = {role: out / path.name for role, path in draft_paths.items()}
    return Simulation(paths, cohort.true_eqtls, cohort.true_interactions)


def _draw_cohort(
    real: RealCohort,
    size: CohortSize,
    *,
    recipe: EqtlRecipe,
    keep_ld: bool,
    job: Job,
    rng: np.random.Generator,
) -> SimulatedCohort:
    """Resample the real cohort's donors, cells, genes and variants, and plant eQTLs."""
    n_real_variants, n_real_donors = real.calls.shape
    n_donors = size.n_donors or n_real_donors
    if size.n_cells is not None and size.n_cells < n_donors:
        raise InputError("--n-cells must be at least the number of donors")
    sample = TemplateSample.draw(real.template, size, rng)
    copied_variants = resample_indices(n_real_variants, size.n_variants, rng)

    # A donor has a byte per call and, for each gene, two floats of levels and a slope per state.
    bytes_per_donor = len(copied_variants) + 8 * len(sample.genes) * (2 + len(real.states))
    n_bytes = n_donors * bytes_per_donor + _BYTES_PER_CELL * len(sample.cells)
    job.memory.require(n_bytes, "a cohort of this size")

    genotypes = CopiedGenotypes.draw(
        real.calls, copied_variants, n_donors, keep_ld=keep_ld, rng=rng
    )
    reads, eqtls = plant_cis_eqtls(
        real.template,
        sample,
        genotypes,
        loci=real.panel.loci(real.variants)[copied_variants],
        tss=real.tss,
        window=job.settings.window,
        recipe=recipe,
        rng=rng,
    )
    variants = real.panel.genotypes.label_frame(real.variants).iloc[copied_variants]
    genes = real.genes.iloc[sample.genes][_GENE_COLUMNS]
    return assemble_cohort(
        reads,
        eqtls,
        genes=_with_distinct_ids(genes, "gene_id"),
        variants=_with_distinct_ids(variants, "variant_id"),
        dosages=genotypes.calls,
        states={name: values[sample.cells] for name, values in real.states.items()},
    )


def _with_distinct_ids(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Add _copy1, _copy2 and so on to the ids of rows that were drawn more than once."""
    table = table.reset_index(drop=True)
    copy_number = table.groupby(column, sort=False).cumcount()
    is_repeat = copy_number > 0
    ids = table[column].astype(object)
    ids[is_repeat] += "_copy" + copy_number[is_repeat].astype(str).astype(object)
    return table.assign(**{column: ids})
