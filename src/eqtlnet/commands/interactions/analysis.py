"""``eqtlnet interact``: load the study, test each group, and put the tables together."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.commands.interactions.candidates import ListedPairs
from eqtlnet.commands.interactions.group_analysis import InteractionGroupAnalysis
from eqtlnet.execute.progress import Advance
from eqtlnet.input_types import PathLike
from eqtlnet.results.pair_writer import keep_only_parts
from eqtlnet.results.results import Results
from eqtlnet.results.tables import Tables, conditions_of
from eqtlnet.results.tables.declaration import Table
from eqtlnet.settings import InteractionSettings
from eqtlnet.study.study import Study
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.new_folder import Writer
from eqtlnet.workflow.scanning.disk_space import require_disk_space
from eqtlnet.workflow.scanning.gene_table import gene_table
from eqtlnet.workflow.scanning.group_runner import GroupRunner
from eqtlnet.workflow.scanning.groups import GroupOutcome, PreparedGroup
from eqtlnet.workflow.scanning.inputs import GenotypePanel, InputSources, OpenedInputs, Perturbation
from eqtlnet.workflow.scanning.loading import (
    count_analysed_donors,
    loaded_study,
    require_variants,
    save_in_memory_genotypes,
    study_record,
)
from eqtlnet.workflow.scanning.perturbation import on_perturbed_cells, perturbed_genotypes
from eqtlnet.workflow.scanning.runner import run_scan


def map_interactions(
    sources: InputSources,
    settings: InteractionSettings,
    out: PathLike | None,
    *,
    perturbation: Perturbation | None = None,
) -> Results:
    """Test genotype × state, and write a results folder.

    `calibrate` passes a ``perturbation``, which changes the data so that no interaction is left.
    """

    def writer_for(inputs: OpenedInputs) -> Writer:
        return lambda folder, job: InteractionAnalysis(inputs, settings, folder, job).run()

    return run_scan("interact", writer_for, sources, settings, out, perturbation=perturbation)


@dataclass(frozen=True)
class InteractionAnalysis:
    """One run of `interact`, from opened inputs to the tables in ``folder``."""

    inputs: OpenedInputs
    settings: InteractionSettings
    folder: Path
    job: Job

    def run(self) -> dict[str, Any]:
        """Write every table, and return what ``run.json`` says of the study and its groups."""
        inputs = self.inputs
        folder = self.folder
        job = self.job
        for table in self._partitioned_tables():
            (folder / table.file).mkdir(exist_ok=True)
        with (
            job.scratch(job.memory.genotypes, folder) as scratch,
            loaded_study(inputs, job, folder, scratch) as (study, panel),
        ):
            listed_pairs = self._match_listed_pairs(panel)
            expected_output = require_disk_space(inputs, study, panel, folder, job)
            save_in_memory_genotypes(inputs, panel, folder)
            groups = self._test_groups(study, panel, listed_pairs)
            record = study_record(inputs, study, panel)
        record["expected"] = expected_output
        record["n_analysed_donors"] = count_analysed_donors(groups)
        require_variants(groups, inputs, job.settings)
        record["removed"]["pairs"] = {} if listed_pairs is None else listed_pairs.n_unknown
        self._finish_tables(groups)
        return {"study": record, "groups": [group.record for group in groups]}

    def _partitioned_tables(self) -> list[Table]:
        """Return the tables that are folders, to which groups and blocks of genes add parts."""
        tables = [Tables.interactions]
        if self.settings.trans:
            tables.append(Tables.trans_interactions)
        if self.settings.method == "nathan":
            tables.append(Tables.fits)
        return tables

    def _match_listed_pairs(self, panel: GenotypePanel) -> ListedPairs | None:
        """Look up the ids of ``--pairs``, if the option was given."""
        if self.inputs.pairs is None:
            return None
        source, pairs = self.inputs.pairs
        return ListedPairs.match(source, pairs, self.inputs.genes["gene_id"], panel)

    def _test_groups(
        self, study: Study, panel: GenotypePanel, listed_pairs: ListedPairs | None
    ) -> list[GroupOutcome]:
        """Test each group in turn, on perturbed data if `calibrate` asked for that."""
        inputs = self.inputs
        # airqtl's model has batches as fixed effects, and normalises with the states as covariates.
        is_airqtl = self.settings.method == "airqtl"
        runner = GroupRunner(inputs, study, panel, is_batch_random=not is_airqtl, job=self.job)
        tested_panel = perturbed_genotypes(panel, inputs.perturbation)

        def test_group(group: PreparedGroup, advance: Advance) -> None:
            analysis = InteractionGroupAnalysis(
                group, inputs, tested_panel, listed_pairs, self.settings, self.folder
            )
            analysis.run(advance)

        work = on_perturbed_cells(test_group, inputs.perturbation, self.folder)
        return runner.run("Testing interactions", work, normalise_states=is_airqtl)

    def _finish_tables(self, groups: list[GroupOutcome]) -> None:
        """Write the table of genes, and remove the parts that an earlier attempt left behind."""
        conditions = conditions_of(self.settings)
        gene_schema = Tables.genes.schema(*conditions)
        gene_tables = [gene_table(self.inputs.genes, group, gene_schema) for group in groups]
        pq.write_table(pa.concat_tables(gene_tables), self.folder / Tables.genes.file)
        part_names = {name for group in groups for name in group.part_files}
        for table in self._partitioned_tables():
            keep_only_parts(self.folder / table.file, table.schema(*conditions), part_names)
