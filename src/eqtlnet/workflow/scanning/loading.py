"""From opened inputs to a filtered study, which is how every analysis of cells begins."""

from collections.abc import Iterator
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
from eqtlnet.scan.windows import chromosome_of
from eqtlnet.settings import Settings
from eqtlnet.study.population.sex import find_donors_with_one_x
from eqtlnet.study.study import Study, build_study
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.groups import GroupOutcome
from eqtlnet.workflow.scanning.inputs import GenotypePanel, OpenedInputs, load_inputs


@contextmanager
def loaded_study(
    inputs: OpenedInputs, job: Job, folder: Path, for_genotypes: Scratch
) -> Iterator[tuple[Study, GenotypePanel]]:
    """The cells last as long as the block, and spill into ``folder``."""
    job.memory.require(9 * len(inputs.metadata.donor_ids) * len(inputs.genes), "quality control")
    with job.scratch(job.memory.cells, folder) as for_cells:
        cells, genome = load_inputs(inputs, job, for_cells=for_cells, for_genotypes=for_genotypes)
        roster = inputs.metadata
        if not genome.has_calls.all():
            roster = roster.keep_donors(genome.has_calls, "no_calls", inputs.genotypes.source)
            cells = cells.keep_rows(roster.group_index >= 0)
        with job.progress.step("Quality control"):
            roster = replace(
                roster, has_one_x=find_donors_with_one_x(genome.genotypes, genome.donor_columns)
            )
            study = build_study(
                inputs.expression, roster, cells, settings=job.settings, workers=job.workers
            )
        yield study, genome


def keep_genotype_object(inputs: OpenedInputs, genome: GenotypePanel, folder: Path) -> None:
    if inputs.fingerprints["genotypes"] is None:
        rows = np.arange(genome.genotypes.n_variants)
        dosages = genome.genotypes.dosages(rows)[:, genome.donor_columns]
        IndividualData(folder).save_genotypes(
            genome.genotypes.label_frame(rows), inputs.metadata.donor_ids[genome.has_calls], dosages
        )


def study_record(inputs: OpenedInputs, study: Study, genome: GenotypePanel) -> dict[str, Any]:
    """Return the part ``study`` of ``run.json``."""
    genes, genotypes = inputs.genes, genome.genotypes
    elsewhere = ~np.isin(chromosome_of(genome.tss), genome.chromosome_numbers)
    return {
        "model": study.model.name,
        "normalization": None if study.model.takes_counts else study.normalization,
        "values": study.model_choice.scale.value,
        "single_cell": study.filter_rules.is_single_cell,
        "has_dosages": genotypes.has_dosages,
        "n_rows": len(study.metadata.group_index),
        "n_genes": len(genes),
        "n_genes_off_chromosomes": int((elsewhere & (genes["status"] == "ok")).sum()),
        "n_variants": genotypes.n_variants + genotypes.exclusion_counts.total(),
        "has_x": bool((match_chromosomes(genotypes.chromosomes, ["X"]) == 0).any()),
        "alt_is_minor": _alt_is_minor(genotypes),
        "n_genotyped": len(inputs.genotypes.samples),
        "n_donors": len(study.metadata.donor_ids),
        "removed": study.metadata.n_removed | {"variants": dict(genotypes.exclusion_counts)},
    }


def _alt_is_minor(genotypes: Genotypes) -> bool:
    """In a reference genome's own order, alt is the commoner allele at about one site in five."""
    sample = evenly_spaced_indices(genotypes.n_variants, 500)
    means = np.ma.masked_less(genotypes.dosages(sample), 0).mean(axis=1).filled(0)
    return bool(
        ".bed" in genotypes.source and (means > 0.1).sum() > 100 * (1 + (means > 1.2).sum())
    )


def count_analysed_donors(groups: list[GroupOutcome]) -> int:
    """Count the donors that the filters left in any group that was analysed."""
    return len({donor for group in groups if not group.record["skipped"] for donor in group.donors})


def require_variants(groups: list[GroupOutcome], inputs: OpenedInputs, settings: Settings) -> None:
    records = [group.record for group in groups if not group.record["skipped"]]
    if any(record["n_variants"] for record in records):
        return
    causes = format_exclusion_counts(records[0]["removed"]["variants"])
    raise InputError(
        f"{inputs.genotypes.source}: no variant can be tested ({causes or 'none is near a gene'}) "
        f"with --maf {settings.maf:g} and --max-missing {settings.max_missing:g}"
    )
