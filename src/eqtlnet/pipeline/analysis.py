"""The steps of a scan in order, from opened inputs to tables in a folder."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.arrays import offsets_of, slices_by_weight
from eqtlnet.execute.scratch import Scratch
from eqtlnet.pipeline.fitting import fit_group
from eqtlnet.pipeline.gene_table import gene_table, strongest_egenes, summarise_genes
from eqtlnet.pipeline.groups import FittedGroup, Groups
from eqtlnet.pipeline.inputs import Genome, Inputs
from eqtlnet.pipeline.job import Job
from eqtlnet.pipeline.loading import describe, keep_genotype_object, loaded_study, require_variants
from eqtlnet.pipeline.perturbing import perturbed_genome
from eqtlnet.pipeline.scanning import GenomePass, Target, trans_nbytes
from eqtlnet.results import folder
from eqtlnet.results.columns import gene_schema, pair_schema
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.pair_writer import ensure_readable
from eqtlnet.scan.scanner import Scanner
from eqtlnet.scan.tiles.tile import Tile


@dataclass(frozen=True)
class Analysis:
    inputs: Inputs
    out: Path
    tile: Tile
    job: Job

    def run(self) -> dict[str, Any]:
        """Write every table, and return what ``run.json`` says of the study and its groups."""
        settings = self.job.settings
        for table in (folder.CIS, folder.TRANS):
            (self.out / table).mkdir()
        with Scratch(self.job.memory.genotypes, self.out) as scratch:
            genome, groups, study = self._fit(scratch)
            fitted = [group for group in groups if not group.record["skipped"]]
            for number, wave in enumerate(self._waves(fitted, genome)):
                self._scan(wave, genome, f"{number:03}")
        require_variants(fitted, self.inputs, settings)
        tables = [gene_table(self.inputs.genes, group, gene_schema(settings)) for group in groups]
        pq.write_table(pa.concat_tables(tables), self.out / folder.GENES)
        for table in (folder.CIS, folder.TRANS):
            ensure_readable(self.out / table, pair_schema(settings, trans=table == folder.TRANS))
        return {"study": study, "groups": [group.record for group in groups]}

    def _fit(self, for_genotypes: Scratch) -> tuple[Genome, list[FittedGroup], dict[str, Any]]:
        """Do all that needs cells, so that their memory is free before the scan."""
        inputs, job = self.inputs, self.job
        with loaded_study(inputs, job, self.out, for_genotypes) as (study, genome):
            keep_genotype_object(inputs, genome, self.out)
            groups = Groups(inputs, study, genome, random_batch=study.model != "linear", job=job)
            fit = partial(fit_group, genome=genome, store=IndividualData(self.out))
            tested = perturbed_genome(genome, inputs.perturbation)
            return tested, groups.each("Fitting genes", fit), describe(inputs, study, genome)

    def _waves(self, groups: list[FittedGroup], genome: Genome) -> list[list[FittedGroup]]:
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
            groups[wave] for wave in slices_by_weight(offsets_of(sizes), memory.working - trans)
        ]

    def _scan(self, groups: list[FittedGroup], genome: Genome, name: str) -> None:
        job, genes = self.job, self.inputs.genes
        with job.progress.step("Scoring donors"):
            targets = {group.name: self._targets(group, genome) for group in groups}
        everything = [target for own in targets.values() for target in own]
        gene_ids = pa.array(genes["gene_id"].tolist(), pa.string())
        trans = GenomePass(everything, genome, gene_ids, out=self.out, name=name, job=job).run()
        with job.progress.step("Summarising genes"):
            for group in groups:
                leads = summarise_genes(group, targets[group.name], genome, job.workers)
                IndividualData(self.out).save_lead_dosages(group.number, leads)
                group.record |= trans[group.name] | {"top_egenes": strongest_egenes(genes, group)}

    def _targets(self, group: FittedGroup, genome: Genome) -> list[Target]:
        fit, targets = IndividualData(self.out).fit(group.number), []
        for each in fit.model.score_sets(self.job.workers):
            columns, tss = genome.columns[group.donors[each.donors]], fit.tss[each.genes]
            scanner = Scanner(each.scores, columns, tss, settings=self.job.settings, tile=self.tile)
            genes = fit.genes[each.genes].astype(np.int32)
            targets.append(Target(group.name, genes, scanner, scanner.new_tally()))
        return targets
