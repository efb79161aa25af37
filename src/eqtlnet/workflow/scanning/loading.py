"""Reads opened inputs into a filtered study, which is how every analysis of cells begins.

It also describes that study for ``run.json``.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eqtlnet.arrays import evenly_spaced_indices
from eqtlnet.errors import InputError, format_exclusion_counts
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.record import StudyRecord
from eqtlnet.scan.windows import chromosome_of
from eqtlnet.settings import Settings
from eqtlnet.study.measurements.loading import LoadedCells, load_cells
from eqtlnet.study.population.sex import find_donors_with_one_x
from eqtlnet.study.study import Study, build_study
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.groups import GroupOutcome
from eqtlnet.workflow.scanning.inputs import GenotypePanel, OpenedInputs, load_genotypes

_QC_BYTES_PER_GENE_AND_DONOR = 9
# These decide only whether the summary remarks that alt is always the minor allele. They were
# chosen by judgement, not tuned.
_N_VARIANTS_FOR_ALLELE_ORDER = 500
_COMMON_MEAN_DOSAGE = 0.1  # an alt frequency of 5%
_MAJOR_MEAN_DOSAGE = 1.2  # one of 60%, which leaves a margin for a subset of the file's donors
_MIN_COMMON_PER_MAJOR = 100


@contextmanager
def loaded_study(
    inputs: OpenedInputs, job: Job, folder: Path, genotype_scratch: Scratch
) -> Iterator[tuple[Study, GenotypePanel]]:
    """Read the cells and genotypes, run quality control, and yield the study and its genotypes.

    The cells last only as long as the block, and spill into ``folder`` if memory is short. The
    genotypes last as long as ``genotype_scratch``.
    """
    metadata = inputs.metadata
    qc_bytes = _QC_BYTES_PER_GENE_AND_DONOR * len(metadata.donor_ids) * len(inputs.genes)
    job.memory.require(qc_bytes, "quality control")
    with job.scratch(job.memory.cells, folder) as cell_scratch:
        cells, panel = _read_cells_and_genotypes(inputs, job, cell_scratch, genotype_scratch)
        if not panel.has_calls.all():
            metadata = metadata.keep_donors(panel.has_calls, "no_calls", inputs.genotypes.source)
            cells = cells.keep_rows(metadata.group_index >= 0)
        with job.progress.step("Quality control"):
            has_one_x = find_donors_with_one_x(panel.genotypes, panel.donor_columns)
            metadata = replace(metadata, has_one_x=has_one_x)
            study = build_study(
                inputs.expression, metadata, cells, settings=job.settings, workers=job.workers
            )
        yield study, panel


def _read_cells_and_genotypes(
    inputs: OpenedInputs, job: Job, cell_scratch: Scratch, genotype_scratch: Scratch
) -> tuple[LoadedCells, GenotypePanel]:
    """Read the two large inputs in parallel. An error in one reader stops the other."""
    stop = threading.Event()
    with job.progress.step("Reading") as advance:

        def advance_or_stop(amount: float) -> None:
            """Report a reader's progress, which is also when it learns that it must stop."""
            if stop.is_set():
                raise CancelledError
            advance(amount)

        def run_reader(read: Callable[[], Any]) -> Any:
            """Run a reader. One that is stopped ends quietly, so the first error is raised."""
            try:
                return read()
            except CancelledError:
                return None
            except BaseException:
                stop.set()
                raise

        readers = (
            lambda: load_genotypes(inputs, genotype_scratch, advance_or_stop, job.settings),
            lambda: load_cells(inputs.expression, inputs.metadata, cell_scratch, advance_or_stop),
        )
        try:
            panel, cells = job.workers.run(run_reader, readers)
        finally:
            stop.set()  # as after Ctrl-C, which reaches only this thread
    return cells, panel


def save_in_memory_genotypes(inputs: OpenedInputs, panel: GenotypePanel, folder: Path) -> None:
    """Copy genotypes that came as a Python object into the results, for later steps to read."""
    if inputs.fingerprints["genotypes"] is not None:
        return
    variants = np.arange(panel.genotypes.n_variants)
    dosages = panel.genotypes.dosages(variants)[:, panel.donor_columns]
    labels = panel.genotypes.label_frame(variants)
    donor_ids = inputs.metadata.donor_ids[panel.has_calls]
    IndividualData(folder).save_genotypes(labels, donor_ids, dosages)


def study_record(inputs: OpenedInputs, study: Study, panel: GenotypePanel) -> StudyRecord:
    """Return what ``run.json`` says of the inputs, before any group is analysed."""
    genotypes = panel.genotypes
    has_position = inputs.genes["status"] == "ok"
    is_off_chromosomes = ~np.isin(chromosome_of(panel.tss), panel.chromosome_numbers)
    is_x = match_chromosomes(genotypes.chromosomes, ["X"]) == 0
    return {
        "model": study.model.name,
        "normalization": None if study.model.takes_counts else study.normalization,
        "values": study.model_choice.scale.value,
        "single_cell": study.filter_rules.is_single_cell,
        "has_dosages": genotypes.has_dosages,
        "n_rows": len(study.metadata.group_index),
        "n_genes": len(inputs.genes),
        "n_genes_off_chromosomes": int((is_off_chromosomes & has_position).sum()),
        "n_variants": genotypes.n_variants + genotypes.exclusion_counts.total(),
        "has_x": bool(is_x.any()),
        "alt_is_minor": _is_alt_always_minor(genotypes),
        "n_genotyped": len(inputs.genotypes.samples),
        "n_donors": len(study.metadata.donor_ids),
        "removed": {**study.metadata.n_removed, "variants": dict(genotypes.exclusion_counts)},
    }


def _is_alt_always_minor(genotypes: Genotypes) -> bool:
    """Tell whether a PLINK 1 file's alleles are ordered by frequency, as PLINK 1.9 orders them.

    In a reference genome's order, alt is the commoner allele at about one site in five.
    """
    if ".bed" not in genotypes.source:
        return False
    variants = evenly_spaced_indices(genotypes.n_variants, _N_VARIANTS_FOR_ALLELE_ORDER)
    mean_dosages = np.ma.masked_less(genotypes.dosages(variants), 0).mean(axis=1).filled(0)
    n_common = (mean_dosages > _COMMON_MEAN_DOSAGE).sum()
    n_major = (mean_dosages > _MAJOR_MEAN_DOSAGE).sum()
    return bool(n_common > _MIN_COMMON_PER_MAJOR * (1 + n_major))


def count_analysed_donors(groups: list[GroupOutcome]) -> int:
    """Count the donors that the filters left in any group that was analysed."""
    analysed_groups = [group for group in groups if not group.record["skipped"]]
    return len({donor for group in analysed_groups for donor in group.donors})


def require_variants(groups: list[GroupOutcome], inputs: OpenedInputs, settings: Settings) -> None:
    """Refuse a scan in which no group tested any variant, and say what excluded the variants."""
    records = [group.record for group in groups if not group.record["skipped"]]
    if any(record["n_variants"] for record in records):
        return
    causes = format_exclusion_counts(records[0]["removed"]["variants"]) or "none is near a gene"
    raise InputError(
        f"{inputs.genotypes.source}: no variant can be tested ({causes}) "
        f"with --maf {settings.maf:g} and --max-missing {settings.max_missing:g}"
    )
