"""``eqtlnet simulate``: a cohort like the user's, with known eQTLs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices
from eqtlnet.commands.checks.placeholder_inputs import with_stand_ins
from eqtlnet.errors import InputError
from eqtlnet.execute.scratch import Scratch
from eqtlnet.input_types import ExpressionLike, GenotypesLike, PathLike, TableLike
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.models.protocol import MIN_DONORS
from eqtlnet.options import require_range
from eqtlnet.results.storage.outputs import filling_folder
from eqtlnet.scan.variants import TESTED, VariantFilter
from eqtlnet.settings import Settings
from eqtlnet.simulation.mimic import (
    TemplateSample,
    assemble_cohort,
    draw_read_model,
    resample_indices,
)
from eqtlnet.simulation.recipes import EqtlRecipe, GeneEqtls
from eqtlnet.simulation.simulated_cohort import SimulatedCohort
from eqtlnet.simulation.template import CohortTemplate
from eqtlnet.study.study import Study
from eqtlnet.workflow.job import Job, start_job
from eqtlnet.workflow.scanning.inputs import GenotypePanel, OpenedInputs, open_inputs
from eqtlnet.workflow.scanning.loading import loaded_study

_LARGEST = {"donors": 10**5, "cells": 10**8, "genes": 10**6, "variants": 10**8}
_VARIANTS_AT_ONCE = 8192


@dataclass(frozen=True)
class Simulation:
    """A simulated cohort on disk. ``inputs`` are arguments of `map` and `interact`."""

    inputs: dict[str, Path]
    true_eqtls: pd.DataFrame = field(repr=False)
    true_interactions: pd.DataFrame = field(repr=False)

    def summary(self) -> str:
        flags = " ".join(f"--{name} {path}" for name, path in self.inputs.items())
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
    sizes: dict[str, int | None],
    keep_ld: bool,
    settings: Settings,
) -> Simulation:
    """Measure a real cohort, and write one like it with known effects."""
    for name, size in sizes.items():
        if size is not None:
            require_range(f"n_{name}", size, MIN_DONORS if name == "donors" else 1, _LARGEST[name])
    rng, out = np.random.default_rng(settings.seed), Path(out).expanduser()
    with start_job(settings) as job, filling_folder(out) as draft:
        sources = with_stand_ins(expression, genotypes, genes, settings=settings, rng=rng)
        inputs = open_inputs(sources, settings)
        with (
            Scratch(job.memory.genotypes, draft) as scratch,
            loaded_study(inputs, job, draft, scratch) as (study, genome),
            job.progress.step("Simulating"),
        ):
            cohort = _Mimic(inputs, study, genome, job).draw(sizes, recipe, keep_ld, rng)
            paths = write_cohort(cohort, draft)
    placed = {name: out / path.name for name, path in paths.items()}
    return Simulation(placed, cohort.true_eqtls, cohort.true_interactions)


class _Mimic:
    def __init__(self, inputs: OpenedInputs, study: Study, genome: GenotypePanel, job: Job) -> None:
        (group,), settings = study.groups, job.settings
        measured = np.flatnonzero(group.quality.gene_status == "ok")
        placed = inputs.genes["status"].to_numpy()[measured] == "ok"
        if not placed.any():
            raise InputError(
                f"{inputs.expression.source}: no gene passes the filters and has a position"
            )
        cells, design = study.model_input(group, is_batch_random=False, workers=job.workers)
        places = design.column_indices(study.metadata.state_names)
        self._states = {
            (c := design.columns[k - 1]).name: design.matrix[:, k] * c.unit + c.origin
            for k in places
        }
        states = np.array(list(self._states.values())).reshape(len(places), len(cells.donor)).T
        self._template = CohortTemplate.measure(
            cells.matrix.keep_genes(placed), cells.donor, states, job.workers
        )
        self._genes, self._tss = inputs.genes.iloc[measured[placed]], genome.tss[measured[placed]]
        self._genome, self._job, self._columns = (
            genome,
            job,
            genome.donor_columns[study.donor_indices(group)],
        )
        self._filter = VariantFilter(settings.maf, settings.max_missing)

    def draw(
        self,
        sizes: dict[str, int | None],
        recipe: EqtlRecipe,
        keep_ld: bool,
        rng: np.random.Generator,
    ) -> SimulatedCohort:
        template, real = self._template, self._real_calls()
        if (sizes["cells"] or _LARGEST["cells"]) < (sizes["donors"] or len(self._columns)):
            raise InputError("--n-cells must be at least the number of donors")
        sample = TemplateSample.draw(template, sizes, rng)
        n_donors = int(sample.donor[-1]) + 1
        chosen = resample_indices(len(real[0]), sizes["variants"], rng)
        needs = n_donors * (len(chosen) + 8 * len(sample.genes) * (2 + len(self._states)))
        self._job.memory.require(needs + 100 * len(sample.cells), "a cohort of this size")
        donors = rng.permutation(resample_indices(len(self._columns), n_donors, rng))
        dosages = real[1][np.ix_(chosen, donors)]
        if not keep_ld:
            rng.permuted(dosages, axis=1, out=dosages)
        loci, eqtls = self._genome.loci(real[0])[chosen], {}
        order, window = np.argsort(loci, kind="stable"), self._job.settings.window

        def genetics() -> Iterator[tuple[int, GeneEqtls, Floats]]:
            for new, gene in enumerate(sample.genes):
                edges = self._tss[gene] + np.array([-window, window + 1])
                near = order[slice(*np.searchsorted(loci, edges, sorter=order))]
                own = near[recipe.choose_variants(np.abs(loci[near] - self._tss[gene]), rng)]
                if len(own):
                    found = recipe.draw_effects(template, gene, _centred(real[1][chosen[own]]), rng)
                    eqtls[new] = GeneEqtls(own, *found)
                    yield new, eqtls[new], _centred(dosages[own])

        reads = draw_read_model(template, sample, genetics(), recipe=recipe, rng=rng)
        variants = self._genome.genotypes.label_frame(real[0]).iloc[chosen]
        genes = self._genes.iloc[sample.genes][["gene_id", "chrom", "start", "end", "strand"]]
        return assemble_cohort(
            reads,
            eqtls,
            genes=_with_distinct(genes, "gene_id"),
            variants=_with_distinct(variants, "variant_id"),
            dosages=dosages,
            states={name: values[sample.cells] for name, values in self._states.items()},
        )

    def _real_calls(self) -> tuple[Indices, Array]:
        """Return the variants that pass the filters, and their dosages rounded to calls."""
        genotypes, numbers, calls = self._genome.genotypes, [], []
        self._job.memory.require(2 * genotypes.n_variants * len(self._columns), "the genotypes")
        for part in chunk_slices(genotypes.n_variants, _VARIANTS_AT_ONCE):
            own = np.arange(part.start, part.stop)
            x, af, verdicts = self._filter.apply(genotypes.dosages(own), self._columns)
            numbers.append(own[verdicts == TESTED])
            calls.append(np.rint(x + 2 * af[:, None]).astype(np.int8))
        if not any(map(len, numbers)):
            raise InputError(f"{genotypes.source}: no variant passes --maf and --max-missing")
        return np.concatenate(numbers), np.concatenate(calls)


def _centred(calls: Array) -> Floats:
    return calls - calls.mean(axis=1, keepdims=True)


def _with_distinct(table: pd.DataFrame, column: str) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    copy = table.groupby(column, sort=False).cumcount()
    ids = table[column].astype(object)
    ids[copy > 0] += "_copy" + copy[copy > 0].astype(str).astype(object)
    return table.assign(**{column: ids})
