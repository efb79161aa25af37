"""Measures the user's cohort, for `simulate` to mimic."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices
from eqtlnet.errors import InputError
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.scan.variants import TESTED, VariantFilter
from eqtlnet.simulation.template import CohortTemplate
from eqtlnet.study.design import Design
from eqtlnet.study.study import Study
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.inputs import GenotypePanel, OpenedInputs

_VARIANTS_AT_ONCE = 8192  # bounds the memory of centred dosages


@dataclass(frozen=True, kw_only=True)
class RealCohort:
    """The cells, genes and variants that pass the filters, with what was measured on them."""

    template: CohortTemplate
    states: dict[str, Floats]  # (cells,) by name, in the user's units
    genes: pd.DataFrame  # the template's genes, as rows of the input genes
    tss: Indices  # (genes,): the loci of their starts
    panel: GenotypePanel
    variants: Indices  # (variants,): their indices in ``genome``
    calls: Array  # (variants, donors)


def measure_cohort(
    inputs: OpenedInputs, study: Study, panel: GenotypePanel, job: Job
) -> RealCohort:
    """Measure a study whose cells all form one group."""
    (group,) = study.groups
    measured_genes = np.flatnonzero(group.quality.gene_status == "ok")
    has_position = inputs.genes["status"].to_numpy()[measured_genes] == "ok"
    if not has_position.any():
        raise InputError(
            f"{inputs.expression.source}: no gene passes the filters and has a position"
        )
    genes = measured_genes[has_position]

    cells, design = study.model_input(group, is_batch_random=False, workers=job.workers)
    state_columns = design.column_indices(study.metadata.state_names)
    states = _in_original_units(design, state_columns)
    # The reshape gives the matrix (cells, states) its rows even where there are no states.
    state_matrix = np.array(list(states.values())).reshape(len(states), len(cells.donor)).T
    template = CohortTemplate.measure(
        cells.matrix.keep_genes(has_position), cells.donor, state_matrix, job.workers
    )
    del cells, design  # frees them before the genotypes are read

    donor_columns = panel.donor_columns[study.donor_indices(group)]
    variants, calls = _filtered_calls(panel.genotypes, donor_columns, job)
    return RealCohort(
        template=template,
        states=states,
        genes=inputs.genes.iloc[genes],
        tss=panel.tss[genes],
        panel=panel,
        variants=variants,
        calls=calls,
    )


def _in_original_units(design: Design, column_indices: Indices) -> dict[str, Floats]:
    """Return columns of the design by name, with their centring and scaling undone."""
    values_by_name = {}
    for index in column_indices:
        column = design.columns[index - 1]  # the matrix starts with the intercept
        values_by_name[column.name] = design.matrix[:, index] * column.unit + column.origin
    return values_by_name


def _filtered_calls(
    genotypes: Genotypes, donor_columns: Indices, job: Job
) -> tuple[Indices, Array]:
    """Return the variants that pass the filters, and their dosages rounded to calls.

    A missing call gets the variant's rounded mean.
    """
    # A call takes a byte, and is held twice while the chunks are joined.
    job.memory.require(2 * genotypes.n_variants * len(donor_columns), "the genotypes")
    variant_filter = VariantFilter(job.settings.maf, job.settings.max_missing)
    variant_chunks = []
    call_chunks = []
    for chunk in chunk_slices(genotypes.n_variants, _VARIANTS_AT_ONCE):
        variants = np.arange(chunk.start, chunk.stop)
        centred, af, statuses = variant_filter.apply(genotypes.dosages(variants), donor_columns)
        variant_chunks.append(variants[statuses == TESTED])
        call_chunks.append(np.rint(centred + 2 * af[:, None]).astype(np.int8))
    if all(len(variants) == 0 for variants in variant_chunks):
        raise InputError(f"{genotypes.source}: no variant passes --maf and --max-missing")
    return np.concatenate(variant_chunks), np.concatenate(call_chunks)
