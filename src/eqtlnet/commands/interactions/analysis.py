"""The steps of an interaction analysis in order, from opened inputs to tables in a folder."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.commands.interactions.candidates import Candidates, Listed
from eqtlnet.commands.interactions.group_tests import BlockOutcome, GroupTests
from eqtlnet.commands.interactions.methods import Method, SlopeMethod, StateModel, state_model
from eqtlnet.commands.interactions.null_calibration import calibrated_on_null
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.input_types import PathLike
from eqtlnet.io.states import JOINT_TEST
from eqtlnet.models.interaction.design import MIN_INFORMATIVE_DONORS
from eqtlnet.models.interaction.reduced import InteractionFit
from eqtlnet.models.protocol import MIN_DF
from eqtlnet.results.individual import GroupFit, IndividualData
from eqtlnet.results.pair_writer import PairLabels, keep_only_parts
from eqtlnet.results.record import TransCounts
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
    conditions_of,
)
from eqtlnet.results.tables.declaration import Table
from eqtlnet.scan.interactions.score_tests import PAIR_STATUSES
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.settings import REPORTED_FDR, InteractionSettings
from eqtlnet.stats.fdr import benjamini_hochberg
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.new_folder import Writer
from eqtlnet.workflow.scanning.disk_space import require_disk_space
from eqtlnet.workflow.scanning.gene_table import (
    gene_table,
    lead_labels,
    qvalue_columns,
    strongest_egenes,
)
from eqtlnet.workflow.scanning.groups import GroupOutcome, GroupRunner, PreparedGroup
from eqtlnet.workflow.scanning.inputs import GenotypePanel, InputSources, OpenedInputs, Perturbation
from eqtlnet.workflow.scanning.loading import (
    count_analysed_donors,
    keep_genotype_object,
    loaded_study,
    require_variants,
    study_record,
)
from eqtlnet.workflow.scanning.perturbation import on_perturbed_cells, perturbed_genotypes
from eqtlnet.workflow.scanning.runner import run_scan

_MOST_STATES = 50
_FEWEST_BLOCKS = 32


def map_interactions(
    sources: InputSources,
    settings: InteractionSettings,
    out: PathLike | None,
    *,
    perturbation: Perturbation | None = None,
) -> Results:
    """Test genotype × state, and write a results folder."""

    def writer_for(inputs: OpenedInputs) -> Writer:
        return lambda folder, job: InteractionAnalysis(inputs, settings, folder, job).run()

    return run_scan("interact", writer_for, sources, settings, out, perturbation=perturbation)


@dataclass(frozen=True)
class InteractionAnalysis:
    inputs: OpenedInputs
    settings: InteractionSettings
    out: Path
    job: Job

    def run(self) -> dict[str, Any]:
        """Write every table, and return what ``run.json`` says of the study and its groups."""
        inputs, out, job, conditions = self.inputs, self.out, self.job, conditions_of(self.settings)
        for table in self._pair_tables():
            (out / table.file).mkdir(exist_ok=True)
        with (
            job.scratch(job.memory.genotypes, out) as scratch,
            loaded_study(inputs, job, out, scratch) as (study, genome),
        ):
            listed = inputs.pairs and Listed.match(*inputs.pairs, inputs.genes["gene_id"], genome)
            expected = require_disk_space(inputs, study, genome, out, job)
            keep_genotype_object(inputs, genome, out)
            published = self.settings.method == "airqtl"
            groups = GroupRunner(inputs, study, genome, is_batch_random=not published, job=job)
            tested = perturbed_genotypes(genome, inputs.perturbation)
            test = partial(self._test_group, genome=tested, listed=listed, out=out)
            work = on_perturbed_cells(test, inputs.perturbation, out)
            fitted = groups.run("Testing interactions", work, normalise_states=published)
            record: dict[str, Any] = study_record(inputs, study, genome) | {"expected": expected}
        record["n_analysed_donors"] = count_analysed_donors(fitted)
        require_variants(fitted, inputs, job.settings)
        record["removed"]["pairs"] = listed.unknown if listed else {}
        tables = [
            gene_table(inputs.genes, group, Tables.genes.schema(*conditions)) for group in fitted
        ]
        pq.write_table(pa.concat_tables(tables), out / Tables.genes.file)
        for table in self._pair_tables():
            keep_only_parts(
                out / table.file,
                table.schema(*conditions),
                {file for group in fitted for file in group.files},
            )
        return {"study": record, "groups": [group.record for group in fitted]}

    def _pair_tables(self) -> list[Table]:
        """Return the tables that blocks of genes write in parts."""
        tables = [Tables.interactions]
        if self.settings.trans:
            tables.append(Tables.trans_interactions)
        if self.settings.method == "nathan":
            tables.append(Tables.fits)
        return tables

    def _test_group(
        self,
        ready: PreparedGroup,
        advance: Advance,
        *,
        genome: GenotypePanel,
        listed: Listed | None,
        out: Path,
    ) -> None:
        settings, fitted = self.settings, ready.outcome
        candidates = Candidates(
            genome,
            fitted.donors,
            listed.of_group(fitted.name, ready.study.metadata.group_names) if listed else None,
            window=settings.window,
            keep=VariantFilter(settings.maf, settings.max_missing),
        )
        model, wanted = state_model(ready, settings.method), ready.genes_to_fit
        method = self._method(ready, model, candidates, out)
        if method is None:
            return
        if not settings.trans:
            unpaired = np.array(
                [len(candidates.of(gene)) == 0 for gene in ready.measured_genes[wanted]]
            )
            fitted.status[ready.measured_genes[wanted[unpaired]]] = "not_listed" if listed else "ok"
            wanted = wanted[~unpaired]
        coded = {"state": pa.array([*model.names, JOINT_TEST]), "status": pa.array(PAIR_STATUSES)}
        gene_ids = pa.array(self.inputs.genes["gene_id"].tolist(), pa.string())
        genotypes = genome.genotypes
        labels = PairLabels(gene_ids, pa.array(genotypes.chromosomes), genotypes.labels, coded)
        with Scratch(self.job.memory.trans_rows, out) as scratch:
            group, blocks, held = (fitted.number, fitted.name), [], []
            tests = GroupTests(
                method, candidates, ready.measured_genes, settings, group, labels, out
            )
            most = max(8, len(wanted) // _FEWEST_BLOCKS)
            for block in model.blocks.stream("testing", tests.run, wanted, most):
                fitted.status[block.genes] = block.status
                fitted.files.append(tests.file(block.genes))
                candidates.note(block.verdicts)
                held += [scratch.store(rows, rows.nbytes) for rows in block.trans]
                blocks.append(replace(block, trans=[], verdicts=block.verdicts[:0]))
                advance(len(block.genes) / len(wanted))
            self._summarise(fitted, blocks, candidates)
            if settings.trans:
                n_tests = sum(block.n_trans_tests for block in blocks)
                fitted.files.append(file := tests.file(ready.measured_genes))
                fitted.record |= _write_trans(tests, held, n_tests, file)
        self._keep_states(ready, model, out)
        if settings.method == "slopes":
            _keep_scores(ready, blocks, genome, out)

    def _method(
        self, ready: PreparedGroup, model: StateModel, candidates: Candidates, out: Path
    ) -> Method | None:
        fitted, design, count = ready.outcome, model.design, len(model.states)
        asked = [
            design.names[place - 1]
            for place in design.column_indices(ready.study.metadata.state_names)
        ]
        fitted.record["states"] = model.names
        fitted.record["untested_states"] = [name for name in asked if name not in model.names]
        if count > _MOST_STATES:
            raise InputError(
                f"--state gives {count} states or levels, and the most is {_MOST_STATES}"
            )
        if count == 0:
            fitted.skip(f"no state varies in at least {MIN_INFORMATIVE_DONORS} donors")
            return None
        if self.settings.method == "airqtl":
            return calibrated_on_null(ready, model, candidates, out)
        method = SlopeMethod(model, ready.structure.kinship)
        if method.design.rank - count - 1 < MIN_DF:
            fitted.skip(
                f"{count} states are too many for {len(fitted.donors)} donors and their covariates"
            )
            return None
        return method

    def _summarise(
        self, fitted: GroupOutcome, blocks: list[BlockOutcome], candidates: Candidates
    ) -> None:
        n_genes, columns = len(fitted.status), fitted.columns
        lead, columns["n_variants"] = np.full(n_genes, -1), np.zeros(n_genes, int)
        logs, columns["af"] = np.full((n_genes, 3), np.nan), np.full(n_genes, np.nan)
        columns["effects"], columns["covariance"] = np.full((2, n_genes), None, object)
        for block in blocks:
            for gene, own in zip(block.genes, block.outcomes, strict=True):
                if own.estimates is not None:
                    lead[gene], columns["n_variants"][gene] = own.tally.lead, own.tally.n_variants
                    logs[gene], columns["af"][gene] = own.tally.log_pvalues, own.af
                    columns["effects"][gene], columns["covariance"][gene] = (
                        each.ravel() for each in own.estimates
                    )
        columns["pvalue"], columns["total_pvalue"], columns["pvalue_nominal"] = np.exp(logs).T
        columns["mlog10p"] = np.abs(logs[:, 0]) / np.log(10)
        columns["total_qvalue"] = benjamini_hochberg(columns["total_pvalue"])
        columns |= qvalue_columns(columns["pvalue"]) | lead_labels(lead, candidates.genome)
        statuses = Counter(fitted.status)
        fitted.record["removed"] |= {"genes": statuses, "variants": candidates.removed}
        fitted.record |= {
            "n_genes": statuses.pop("ok", 0),
            "n_variants": candidates.n_tested(),
            "n_tested_genes": int((lead >= 0).sum()),
            "n_tests": int(columns["n_variants"].sum()),
            "n_interacting": int((columns["qvalue"] <= REPORTED_FDR).sum()),
            "top_egenes": strongest_egenes(self.inputs.genes, fitted),
        }

    def _keep_states(self, ready: PreparedGroup, model: StateModel, out: Path) -> None:
        """Store what per-cell effects need: the states as given, and any map of the cells."""
        expression, rows = (
            self.inputs.expression,
            ready.group.rows[ready.group.quality.is_cell_kept],
        )
        units = model.units(model.states)
        states = model.design.matrix[:, model.states] * units.unit + units.origin
        ids = expression.cells.index[rows]
        maps = {name: values[rows] for name, values in expression.plot_embeddings.items()}
        IndividualData(out).save_states(ready.outcome.number, ids, states, maps)


def _keep_scores(
    ready: PreparedGroup, blocks: list[BlockOutcome], genome: GenotypePanel, out: Path
) -> None:
    kept = {
        gene: own.reduced
        for block in blocks
        for gene, own in zip(block.genes, block.outcomes, strict=True)
        if own.reduced is not None
        and np.count_nonzero(own.reduced.weights) - len(own.reduced.factors) > MIN_DF
    }
    genes, ids = np.array(list(kept), int), ready.study.metadata.donor_ids[ready.outcome.donors]
    fit = GroupFit(ids.to_numpy(), genes, genome.tss[genes], InteractionFit(list(kept.values())))
    store = IndividualData(out)
    store.save_fit(ready.outcome.number, fit)
    leads = {
        gene: outcome.tally.lead
        for block in blocks
        for gene, outcome in zip(block.genes, block.outcomes, strict=True)
    }
    variants, place = np.unique(np.array([leads[gene] for gene in genes], int), return_inverse=True)
    dosages = genome.genotypes.dosages(variants)[
        np.ix_(place, genome.donor_columns[ready.outcome.donors])
    ]
    store.save_lead_dosages(ready.outcome.number, dosages)


def _write_trans(
    tests: GroupTests, fetchers: list[Callable[[], Associations]], n_tests: int, file: str
) -> TransCounts:
    """Write the pairs with the q-value of their joint test on its row."""
    joint = len(tests.method.model.states)
    pvalues = [(c := fetch().columns)["pvalue"][c["state"] == joint] for fetch in fetchers]
    qvalues = benjamini_hochberg(np.concatenate([[], *pvalues]), n_tests)
    writer, done = tests.writer(Tables.trans_interactions, file), 0
    for fetch, own in zip(fetchers, pvalues, strict=True):
        rows = fetch()
        column = np.full(len(rows), np.nan)
        column[rows.columns["state"] == joint] = qvalues[done : done + len(own)]
        done = done + len(own)
        writer.add(
            tests.group[1], Associations(rows.variant, rows.gene, rows.columns | {"qvalue": column})
        )
    writer.close()
    return {
        "n_trans_tests": n_tests,
        "n_trans_rows": len(qvalues),
        "n_trans_significant": int((qvalues <= REPORTED_FDR).sum()),
    }
