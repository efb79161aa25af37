"""The steps of a scan in order, from opened inputs to tables in a folder."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.arrays import offsets_from_sizes, weighted_chunk_slices
from eqtlnet.commands.eqtl.fitting import fit_group
from eqtlnet.commands.eqtl.gene_summary import summarise_genes
from eqtlnet.commands.eqtl.genome_pass import GeneBatch, GenomePass, trans_nbytes
from eqtlnet.execute.scratch import Scratch
from eqtlnet.input_types import PathLike
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.pair_writer import keep_only_parts
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
    conditions_of,
)
from eqtlnet.scan.backends.choice import choose_backend
from eqtlnet.scan.backends.interface import ProductBackend
from eqtlnet.scan.scanner import Scanner
from eqtlnet.settings import Settings
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.new_folder import LaterSteps, Writer
from eqtlnet.workflow.scanning.disk_space import require_disk_space
from eqtlnet.workflow.scanning.gene_table import gene_table, strongest_egenes
from eqtlnet.workflow.scanning.groups import GroupOutcome, GroupRunner
from eqtlnet.workflow.scanning.inputs import (
    GenotypePanel,
    InputSources,
    OpenedInputs,
    Perturbation,
    load_genotypes,
)
from eqtlnet.workflow.scanning.loading import (
    count_analysed_donors,
    keep_genotype_object,
    loaded_study,
    require_variants,
    study_record,
)
from eqtlnet.workflow.scanning.perturbation import perturbed_genotypes
from eqtlnet.workflow.scanning.runner import run_scan


def map_eqtls(
    sources: InputSources,
    settings: Settings,
    out: PathLike | None,
    *,
    perturbation: Perturbation | None = None,
    later_steps: LaterSteps | None = None,
) -> Results:
    """Test every variant against every gene, and write a results folder."""

    def writer_for(inputs: OpenedInputs) -> Writer:
        tile = choose_backend(settings.device, len(inputs.metadata.donor_ids))
        return lambda folder, job: EqtlAnalysis(inputs, tile, folder, job).run()

    return run_scan(
        "map",
        writer_for,
        sources,
        settings,
        out,
        perturbation=perturbation,
        later_steps=later_steps,
    )


@dataclass(frozen=True)
class EqtlAnalysis:
    inputs: OpenedInputs
    tile: ProductBackend
    out: Path
    job: Job

    def run(self) -> dict[str, Any]:
        """Write every table, and return what ``run.json`` says of the study and its groups."""
        settings = self.job.settings
        for table in (Tables.cis, Tables.trans):
            (self.out / table.file).mkdir(exist_ok=True)
        with self.job.scratch(self.job.memory.genotypes, self.out) as scratch:
            genome, groups, study = self._fit(scratch)
            fitted = [group for group in groups if not group.record["skipped"]]
            files = {n for wave in self._waves(fitted, genome) for n in self._scan(wave, genome)}
        study["n_analysed_donors"] = count_analysed_donors(fitted)
        require_variants(fitted, self.inputs, settings)
        tables = [
            gene_table(self.inputs.genes, group, Tables.genes.schema(*conditions_of(settings)))
            for group in groups
        ]
        pq.write_table(pa.concat_tables(tables), self.out / Tables.genes.file)
        for table in (Tables.cis, Tables.trans):
            keep_only_parts(self.out / table.file, table.schema(*conditions_of(settings)), files)
        return {
            "study": study,
            "groups": [group.record for group in groups],
            "resources": {"tile": self.tile.name},
        }

    def _fit(
        self, for_genotypes: Scratch
    ) -> tuple[GenotypePanel, list[GroupOutcome], dict[str, Any]]:
        """Do all that needs cells, so that their memory is free before the scan."""
        inputs, job, genomes = self.inputs, self.job, []

        def fit_groups() -> tuple[list[GroupOutcome], dict[str, Any]]:
            with loaded_study(inputs, job, self.out, for_genotypes) as (study, genome):
                genomes.append(genome)
                record = study_record(inputs, study, genome)
                record["expected"] = require_disk_space(inputs, study, genome, self.out, job)
                keep_genotype_object(inputs, genome, self.out)
                groups = GroupRunner(
                    inputs, study, genome, is_batch_random=study.model.takes_counts, job=job
                )
                fit = partial(fit_group, genome=genome, store=IndividualData(self.out))
                return groups.run("Fitting genes", fit), record

        groups, record = job.workers.once("fits", fit_groups)
        if not genomes:  # an earlier attempt needed the cells for the last time
            with job.progress.step("Reading") as advance:
                genomes.append(load_genotypes(inputs, for_genotypes, advance, job.settings))
        return perturbed_genotypes(genomes[0], inputs.perturbation), groups, record

    def _waves(self, groups: list[GroupOutcome], genome: GenotypePanel) -> list[list[GroupOutcome]]:
        """Put as many groups into each pass over the genotypes as memory allows."""
        settings, memory = self.job.settings, self.job.memory
        n_genes = np.array([(group.status == "ok").sum() for group in groups])
        # Permutations keep each gene's maxima, and the shuffled scores in three forms.
        per_permutation = 8 * n_genes + [20 * len(group.donors) for group in groups]
        sizes = per_permutation * settings.permutations + [group.scores_nbytes for group in groups]
        memory.require(int(sizes.max()), "one group's donor scores")
        trans_p = 0 if settings.cis_only else settings.trans_p
        trans = trans_nbytes(int(n_genes.max()), genome.genotypes.n_variants, trans_p)
        memory.require(int(sizes.max()) + trans, f"the pairs under --trans-p {trans_p:g}")
        return [
            groups[wave]
            for wave in weighted_chunk_slices(offsets_from_sizes(sizes), memory.working - trans)
        ]

    def _scan(self, groups: list[GroupOutcome], genome: GenotypePanel) -> list[str]:
        """Return the names of the files that may have been written."""
        job, genes = self.job, self.inputs.genes
        name = f"{groups[0].number:03}-{groups[-1].number:03}"
        with job.progress.step("Scoring donors"):
            targets = {group.name: self._targets(group, genome) for group in groups}
        everything = [target for own in targets.values() for target in own]
        gene_ids = pa.array(genes["gene_id"].tolist(), pa.string())
        scan = GenomePass(everything, genome, gene_ids, out=self.out, name=name, job=job)
        trans = scan.run()
        with job.progress.step("Summarising genes"):
            for group in groups:
                leads = summarise_genes(group, targets[group.name], genome, job.workers)
                IndividualData(self.out).save_lead_dosages(group.number, leads)
                group.record |= trans[group.name]
                group.record["top_egenes"] = strongest_egenes(genes, group)
        return scan.files

    def _targets(self, group: GroupOutcome, genome: GenotypePanel) -> list[GeneBatch]:
        fit, targets = IndividualData(self.out).fit(group.number), []
        sets = fit.model.score_sets(self.job.workers)
        windows = genome.windows(self.job.settings.window)
        largest = max(sets, key=lambda score_set: len(score_set.genes))
        for score_set in sets:
            columns = genome.donor_columns[group.donors[score_set.donors]]
            genes = fit.genes[score_set.genes].astype(np.int32)
            scanner = Scanner(
                score_set.scores,
                columns,
                windows.take(genes),
                settings=self.job.settings,
                backend=self.tile,
            )
            targets.append(
                GeneBatch(group.name, genes, scanner, scanner.new_totals(), score_set is largest)
            )
        return targets
