"""Tests one group for interactions: chooses the method, runs its blocks, and sums them up."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from eqtlnet.arrays import Array, Indices
from eqtlnet.commands.interactions.block_outcomes import GeneOutcome, PartFiles
from eqtlnet.commands.interactions.block_tests import BlockScoreTests
from eqtlnet.commands.interactions.candidates import CandidateVariants, ListedPairs
from eqtlnet.commands.interactions.full_fits import BlockFullFits
from eqtlnet.commands.interactions.methods import RandomSlopeMethod, ScoreTestMethod
from eqtlnet.commands.interactions.null_calibration import calibrate_airqtl
from eqtlnet.commands.interactions.state_model import StateModel, build_state_model
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.states import JOINT_TEST
from eqtlnet.models.interaction.design import MIN_INFORMATIVE_DONORS
from eqtlnet.models.interaction.reduced import GeneInteractionScores, InteractionFit
from eqtlnet.models.protocol import MIN_DF
from eqtlnet.results.individual import GroupFit, IndividualData
from eqtlnet.results.pair_writer import PairLabels
from eqtlnet.results.tables import Tables, conditions_of
from eqtlnet.scan.interactions.score_tests import PAIR_STATUSES
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.settings import REPORTED_FDR, InteractionSettings
from eqtlnet.stats.fdr import PooledQvalues, benjamini_hochberg
from eqtlnet.workflow.scanning.gene_table import lead_labels, qvalue_columns, strongest_egenes
from eqtlnet.workflow.scanning.groups import PreparedGroup
from eqtlnet.workflow.scanning.inputs import GenotypePanel, OpenedInputs

# Chosen by judgement, not tuned. Work and memory grow with at least the square of the states.
_MAX_STATES = 50

# Where there are enough genes, blocks are made small enough to keep many threads busy.
_MIN_BLOCKS = 32
_MIN_GENES_PER_BLOCK = 8


class _MergedBlocks(NamedTuple):
    """What remains of a group's blocks once their cis rows are on disk."""

    genes: dict[int, GeneOutcome]  # by index among the input genes, ascending
    trans_fetchers: list[Callable[[], Associations]]  # each returns a part of the trans rows
    n_trans_tests: int


class InteractionGroupAnalysis:
    """Tests a prepared group, writes its files into ``folder``, and fills in its outcome."""

    def __init__(
        self,
        group: PreparedGroup,
        inputs: OpenedInputs,
        panel: GenotypePanel,
        listed_pairs: ListedPairs | None,
        settings: InteractionSettings,
        folder: Path,
    ) -> None:
        self._group = group
        self._outcome = group.outcome
        self._inputs = inputs
        self._panel = panel
        self._settings = settings
        self._folder = folder
        listed_variants = None
        if listed_pairs is not None:
            group_names = group.study.metadata.group_names
            listed_variants = listed_pairs.variants_by_gene(group.outcome.name, group_names)
        self._candidates = CandidateVariants(
            panel,
            group.outcome.donors,
            listed_variants,
            window=settings.window,
            variant_filter=VariantFilter(settings.maf, settings.max_missing),
        )

    def run(self, advance: Advance) -> None:
        """Test the group, or mark it as skipped. ``advance`` takes fractions of the work."""
        model = build_state_model(self._group, self._settings.method)
        self._record_states(model)
        method = self._choose_method(model)
        if method is None:
            return
        files = self._part_files(model)
        with Scratch(self._group.job.memory.trans_rows, self._folder) as scratch:
            merged = self._test_blocks(method, files, scratch, advance)
            self._summarise(merged.genes)
            if self._settings.trans:
                self._write_trans_rows(merged, files, joint_code=len(model.states))
        self._save_states(model)
        if self._settings.method == "slopes":
            self._save_scores(merged.genes)

    def _record_states(self, model: StateModel) -> None:
        """Record which of the requested states are tested, and which vary in too few donors."""
        design = model.design
        columns = design.column_indices(self._group.study.metadata.state_names)
        requested_names = [design.names[column - 1] for column in columns]
        untested_names = [name for name in requested_names if name not in model.state_names]
        self._outcome.record["states"] = model.state_names
        self._outcome.record["untested_states"] = untested_names

    def _choose_method(self, model: StateModel) -> ScoreTestMethod | None:
        """Return the group's score tests, or skip the group and return None if it can have none.

        The method "nathan" also gets the default score tests, to find each gene's lead.
        """
        n_states = len(model.states)
        if n_states > _MAX_STATES:
            raise InputError(
                f"--state gives {n_states} states or levels, and the most is {_MAX_STATES}"
            )
        if n_states == 0:
            self._outcome.skip(f"no state varies in at least {MIN_INFORMATIVE_DONORS} donors")
            return None
        if self._settings.method == "airqtl":
            return calibrate_airqtl(self._group, model, self._candidates, self._folder)
        method = RandomSlopeMethod(model, self._group.structure.kinship)
        if method.design.rank - n_states - 1 < MIN_DF:
            n_donors = len(self._outcome.donors)
            self._outcome.skip(
                f"{n_states} states are too many for {n_donors} donors and their covariates"
            )
            return None
        return method

    def _part_files(self, model: StateModel) -> PartFiles:
        """Describe this group's parts of the tables, with the labels of their coded columns."""
        genotypes = self._panel.genotypes
        gene_ids = pa.array(self._inputs.genes["gene_id"].tolist(), pa.string())
        coded_columns = {
            "state": pa.array([*model.state_names, JOINT_TEST]),
            "status": pa.array(PAIR_STATUSES),
        }
        labels = PairLabels(
            gene_ids, pa.array(genotypes.chromosomes), genotypes.labels, coded_columns
        )
        conditions = conditions_of(self._settings)
        return PartFiles(self._folder, self._outcome.number, self._outcome.name, labels, conditions)

    def _select_genes(self) -> Indices:
        """Return the genes that have a variant to test, as columns of the cells' matrix.

        With ``--pairs``, the other genes get the status "not_listed".
        """
        columns = self._group.genes_to_fit
        if self._settings.trans:
            return columns
        genes = self._group.measured_genes[columns]
        has_variants = np.array([len(self._candidates.for_gene(gene)) > 0 for gene in genes])
        if self._candidates.are_listed:
            self._outcome.gene_status[genes[~has_variants]] = "not_listed"
        return columns[has_variants]

    def _test_blocks(
        self, method: ScoreTestMethod, files: PartFiles, scratch: Scratch, advance: Advance
    ) -> _MergedBlocks:
        """Test the genes a block at a time. Trans rows wait in ``scratch`` for their q-values."""
        runner_type = BlockFullFits if self._settings.method == "nathan" else BlockScoreTests
        runner = runner_type(
            method, self._candidates, self._group.measured_genes, self._settings, files
        )
        columns = self._select_genes()
        max_genes = max(_MIN_GENES_PER_BLOCK, len(columns) // _MIN_BLOCKS)
        gene_outcomes: dict[int, GeneOutcome] = {}
        trans_fetchers = []
        n_trans_tests = 0
        for block in method.model.blocks.stream("testing", runner.run, columns, max_genes):
            self._outcome.gene_status[block.genes] = block.status
            self._outcome.part_files.append(files.name(block.genes))
            self._candidates.merge_status_runs(block.variant_status_runs)
            gene_outcomes.update(zip(block.genes, block.gene_outcomes, strict=True))
            trans_fetchers += [scratch.store(rows, rows.nbytes) for rows in block.trans_rows]
            n_trans_tests += block.n_trans_tests
            advance(len(block.genes) / len(columns))
        return _MergedBlocks(gene_outcomes, trans_fetchers, n_trans_tests)

    def _summarise(self, gene_outcomes: dict[int, GeneOutcome]) -> None:
        """Fill in the group's columns of ``genes``, and its counts in ``run.json``."""
        outcome = self._outcome
        outcome.gene_columns |= _gene_columns(gene_outcomes, len(outcome.gene_status), self._panel)
        n_by_status = Counter(outcome.gene_status)
        record = outcome.record
        record["n_genes"] = n_by_status.pop("ok", 0)
        record["removed"]["genes"] = n_by_status
        record["removed"]["variants"] = self._candidates.exclusion_counts()
        record["n_variants"] = self._candidates.n_tested()
        record["n_tested_genes"] = int(np.count_nonzero(outcome.gene_columns["n_variants"]))
        record["n_tests"] = int(outcome.gene_columns["n_variants"].sum())
        record["n_interacting"] = int((outcome.gene_columns["qvalue"] <= REPORTED_FDR).sum())
        record["top_egenes"] = strongest_egenes(self._inputs.genes, outcome)

    def _write_trans_rows(self, merged: _MergedBlocks, files: PartFiles, joint_code: int) -> None:
        """Write the group's trans pairs, with a q-value on the row of each joint test.

        ``joint_code`` is the value of the column ``state`` in those rows.
        """
        joint_pvalues = []
        for fetch in merged.trans_fetchers:
            columns = fetch().columns
            joint_pvalues.append(columns["pvalue"][columns["state"] == joint_code])
        pooled = PooledQvalues.from_parts(joint_pvalues, merged.n_trans_tests)

        part_name = files.name(self._group.measured_genes)
        writer = files.open_writer(Tables.trans_interactions, part_name)
        for index, fetch in enumerate(merged.trans_fetchers):
            rows = fetch()
            qvalues = np.full(len(rows), np.nan)
            qvalues[rows.columns["state"] == joint_code] = pooled.part(index)
            columns = rows.columns | {"qvalue": qvalues}
            writer.add(files.group_name, Associations(rows.variant, rows.gene, columns))
        writer.close()

        self._outcome.part_files.append(part_name)
        record = self._outcome.record
        record["n_trans_tests"] = merged.n_trans_tests
        record["n_trans_rows"] = len(pooled.qvalues)
        record["n_trans_significant"] = pooled.n_discoveries(REPORTED_FDR)

    def _save_states(self, model: StateModel) -> None:
        """Store what `effects` needs: the states in the user's units, and embeddings to plot on."""
        expression = self._inputs.expression
        unfiltered = self._group.group
        cell_rows = unfiltered.rows[unfiltered.quality.is_cell_kept]
        units = model.column_units(model.states)
        states = model.design.matrix[:, model.states] * units.unit + units.origin
        cell_ids = expression.cells.index[cell_rows]
        embeddings = {
            name: coordinates[cell_rows] for name, coordinates in expression.plot_embeddings.items()
        }
        IndividualData(self._folder).save_states(self._outcome.number, cell_ids, states, embeddings)

    def _save_scores(self, gene_outcomes: dict[int, GeneOutcome]) -> None:
        """Store the donor scores and lead dosages of the genes that later steps can fine-map."""
        scores_by_gene = {
            gene: outcome.scores
            for gene, outcome in gene_outcomes.items()
            if outcome.scores is not None and _residual_df(outcome.scores) > MIN_DF
        }
        genes = np.array(list(scores_by_gene), int)
        donors = self._outcome.donors
        donor_ids = self._group.study.metadata.donor_ids[donors].to_numpy()
        fit = InteractionFit(list(scores_by_gene.values()))
        store = IndividualData(self._folder)
        store.save_fit(
            self._outcome.number, GroupFit(donor_ids, genes, self._panel.tss[genes], fit)
        )

        leads = np.array([gene_outcomes[gene].totals.lead for gene in genes], int)
        dosages = self._panel.genotypes.dosages_in_any_order(leads)
        lead_dosages = dosages.take(self._panel.donor_columns[donors], axis=1)
        store.save_lead_dosages(self._outcome.number, lead_dosages)


def _residual_df(scores: GeneInteractionScores) -> int:
    """Count the donors who inform a gene's interaction, less the directions of its design."""
    return int(np.count_nonzero(scores.weights)) - len(scores.factors)


def _gene_columns(
    gene_outcomes: dict[int, GeneOutcome], n_genes: int, panel: GenotypePanel
) -> dict[str, Array]:
    """Return a group's columns of ``genes``, in which a gene with no tests has missing values."""
    leads = np.full(n_genes, -1)
    log_pvalues = np.full((n_genes, 3), np.nan)  # as in `InteractionTotals.log_pvalues`
    columns: dict[str, Array] = {
        "n_variants": np.zeros(n_genes, int),
        "af": np.full(n_genes, np.nan),
        "effects": np.full(n_genes, None, object),
        "covariance": np.full(n_genes, None, object),
    }
    for gene, outcome in gene_outcomes.items():
        if outcome.lead is None:
            continue
        leads[gene] = outcome.totals.lead
        log_pvalues[gene] = outcome.totals.log_pvalues
        columns["n_variants"][gene] = outcome.totals.n_variants
        columns["af"][gene] = outcome.lead.af
        columns["effects"][gene] = outcome.lead.effects.ravel()
        columns["covariance"][gene] = outcome.lead.covariance.ravel()
    columns["pvalue"], columns["total_pvalue"], columns["pvalue_nominal"] = np.exp(log_pvalues).T
    columns["mlog10p"] = np.abs(log_pvalues[:, 0]) / np.log(10)
    columns["total_qvalue"] = benjamini_hochberg(columns["total_pvalue"])
    columns |= qvalue_columns(columns["pvalue"])
    columns |= lead_labels(leads, panel)
    return columns
