"""The steps of ``eqtlnet map`` in order, from opened inputs to tables in a folder.

Each group's null models are fitted and stored first, and the cells are then released. The scan
needs only the donors' scores, so one pass over the genotypes can serve several groups.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.arrays import offsets_from_sizes, weighted_chunk_slices
from eqtlnet.commands.eqtl.fitting import fit_group
from eqtlnet.commands.eqtl.gene_batches import gene_batches
from eqtlnet.commands.eqtl.gene_summary import summarise_genes
from eqtlnet.commands.eqtl.genome_pass import GenomePass, trans_nbytes
from eqtlnet.execute.scratch import Scratch
from eqtlnet.input_types import PathLike
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.pair_writer import keep_only_parts
from eqtlnet.results.record import StudyRecord
from eqtlnet.results.results import Results
from eqtlnet.results.tables import Tables, conditions_of
from eqtlnet.scan.backends.choice import choose_backend
from eqtlnet.scan.backends.interface import ProductBackend
from eqtlnet.settings import Settings
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.new_folder import LaterStepsRunner, Writer
from eqtlnet.workflow.scanning.disk_space import require_disk_space
from eqtlnet.workflow.scanning.gene_table import gene_table, strongest_egenes
from eqtlnet.workflow.scanning.group_runner import GroupRunner
from eqtlnet.workflow.scanning.groups import GroupOutcome
from eqtlnet.workflow.scanning.inputs import (
    GenotypePanel,
    InputSources,
    OpenedInputs,
    Perturbation,
    load_genotypes,
)
from eqtlnet.workflow.scanning.loading import (
    count_analysed_donors,
    loaded_study,
    require_variants,
    save_in_memory_genotypes,
    study_record,
)
from eqtlnet.workflow.scanning.perturbation import perturbed_genotypes
from eqtlnet.workflow.scanning.runner import run_scan

_PAIR_TABLES = (Tables.cis, Tables.trans)  # each is a folder of parts

# Each permutation keeps every gene's maximum, and the donors' shuffled scores in three forms.
_PERMUTATION_BYTES_PER_GENE = 8
_PERMUTATION_BYTES_PER_DONOR = 20


def map_eqtls(
    sources: InputSources,
    settings: Settings,
    out: PathLike | None,
    *,
    perturbation: Perturbation | None = None,
    later_steps: LaterStepsRunner | None = None,
) -> Results:
    """Test every variant against every gene, and write a results folder.

    `calibrate` passes a ``perturbation`` of the data, and `run` passes its ``later_steps``.
    """

    def writer_for(inputs: OpenedInputs) -> Writer:
        backend = choose_backend(settings.device, len(inputs.metadata.donor_ids))
        return lambda folder, job: EqtlAnalysis(inputs, backend, folder, job).run()

    return run_scan(
        "map",
        writer_for,
        sources,
        settings,
        out,
        perturbation=perturbation,
        later_steps=later_steps,
    )


class _FittedStudy(NamedTuple):
    """What stays in memory once the null models are stored."""

    panel: GenotypePanel
    groups: list[GroupOutcome]
    record: StudyRecord


@dataclass(frozen=True)
class EqtlAnalysis:
    """One run of `map`, which writes into the folder ``out``."""

    inputs: OpenedInputs
    backend: ProductBackend
    out: Path
    job: Job

    def run(self) -> dict[str, Any]:
        """Write every table, and return what ``run.json`` says of the study and its groups."""
        for table in _PAIR_TABLES:
            (self.out / table.file).mkdir(exist_ok=True)

        part_files: set[str] = set()
        with self.job.scratch(self.job.memory.genotypes, self.out) as genotype_scratch:
            panel, groups, study = self._fit_null_models(genotype_scratch)
            fitted_groups = [group for group in groups if not group.record["skipped"]]
            for pass_groups in self._groups_by_pass(fitted_groups, panel):
                part_files.update(self._scan(pass_groups, panel))

        study["n_analysed_donors"] = count_analysed_donors(fitted_groups)
        require_variants(fitted_groups, self.inputs, self.job.settings)
        self._finish_tables(groups, part_files)
        return {
            "study": study,
            "groups": [group.record for group in groups],
            "resources": {"tile": self.backend.name},
        }

    def _fit_null_models(self, genotype_scratch: Scratch) -> _FittedStudy:
        """Do all the work that needs cells, so that their memory is free before the scan."""
        inputs = self.inputs
        job = self.job
        panel: GenotypePanel | None = None

        def fit_groups() -> tuple[list[GroupOutcome], StudyRecord]:
            """Read the inputs and fit the groups. A checkpoint saves all but the genotypes."""
            nonlocal panel
            with loaded_study(inputs, job, self.out, genotype_scratch) as (study, panel):
                record = study_record(inputs, study, panel)
                record["expected"] = require_disk_space(inputs, study, panel, self.out, job)
                save_in_memory_genotypes(inputs, panel, self.out)
                runner = GroupRunner(
                    inputs, study, panel, is_batch_random=study.model.takes_counts, job=job
                )
                fit = partial(fit_group, panel=panel, store=IndividualData(self.out))
                return runner.run("Fitting genes", fit), record

        groups, record = job.workers.run_once("fits", fit_groups)
        if panel is None:  # the fits came from a checkpoint, so nothing has been read
            with job.progress.step("Reading") as advance:
                panel = load_genotypes(inputs, genotype_scratch, advance, job.settings)
        return _FittedStudy(perturbed_genotypes(panel, inputs.perturbation), groups, record)

    def _groups_by_pass(
        self, groups: list[GroupOutcome], panel: GenotypePanel
    ) -> list[list[GroupOutcome]]:
        """Put as many groups into each pass over the genotypes as memory allows."""
        settings = self.job.settings
        memory = self.job.memory
        n_genes = np.array([(group.gene_status == "ok").sum() for group in groups])
        n_donors = np.array([len(group.donors) for group in groups])
        score_bytes = np.array([group.scores_nbytes for group in groups])
        bytes_per_permutation = (
            _PERMUTATION_BYTES_PER_GENE * n_genes + _PERMUTATION_BYTES_PER_DONOR * n_donors
        )
        group_bytes = bytes_per_permutation * settings.permutations + score_bytes
        max_group_bytes = int(group_bytes.max())
        memory.require(max_group_bytes, "one group's donor scores")

        # Trans q-values are computed for one group at a time.
        trans_p = 0 if settings.cis_only else settings.trans_p
        trans_bytes = trans_nbytes(int(n_genes.max()), panel.genotypes.n_variants, trans_p)
        memory.require(max_group_bytes + trans_bytes, f"the pairs under --trans-p {trans_p:g}")
        passes = weighted_chunk_slices(
            offsets_from_sizes(group_bytes), memory.working - trans_bytes
        )
        return [groups[pass_slice] for pass_slice in passes]

    def _scan(self, groups: list[GroupOutcome], panel: GenotypePanel) -> list[str]:
        """Scan some groups in one pass, and fill in their genes' columns and their records.

        Returns the names of the parts of the cis and trans tables that may have been written.
        """
        job = self.job
        genes = self.inputs.genes
        store = IndividualData(self.out)
        with job.progress.step("Scoring donors"):
            batches_by_group = {
                group.name: gene_batches(group, panel, store=store, backend=self.backend, job=job)
                for group in groups
            }

        genome_pass = GenomePass(
            [batch for batches in batches_by_group.values() for batch in batches],
            panel,
            pa.array(genes["gene_id"].tolist(), pa.string()),
            out=self.out,
            name=f"{groups[0].number:03}-{groups[-1].number:03}",
            job=job,
        )
        trans_counts = genome_pass.run()

        with job.progress.step("Summarising genes"):
            for group in groups:
                batches = batches_by_group[group.name]
                lead_dosages = summarise_genes(group, batches, panel, job.workers)
                store.save_lead_dosages(group.number, lead_dosages)
                group.record |= trans_counts[group.name]
                group.record["top_egenes"] = strongest_egenes(genes, group)
        return genome_pass.file_names

    def _finish_tables(self, groups: list[GroupOutcome], part_files: set[str]) -> None:
        """Write the table of genes, and delete parts of pairs that an earlier attempt left."""
        conditions = conditions_of(self.job.settings)
        schema = Tables.genes.schema(*conditions)
        gene_tables = [gene_table(self.inputs.genes, group, schema) for group in groups]
        pq.write_table(pa.concat_tables(gene_tables), self.out / Tables.genes.file)
        for table in _PAIR_TABLES:
            keep_only_parts(self.out / table.file, table.schema(*conditions), part_files)
