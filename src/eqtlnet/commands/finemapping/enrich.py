"""``eqtlnet enrich`` for variants: tests of where in the genome the causal ones lie."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.finemapping.annotations import annotation_tests, named_annotations
from eqtlnet.commands.finemapping.interacting_genes import InteractingGenes
from eqtlnet.commands.finemapping.motifs import motif_tests, position_sets, require_same_build
from eqtlnet.errors import InputError
from eqtlnet.execute.workers import Workers
from eqtlnet.input_types import PathLike, TablesLike
from eqtlnet.io.annotations.sequences import Motif, open_fasta, read_motifs, require_motif_libraries
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import EnrichRecord
from eqtlnet.results.tables import Tables
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.stats.enrichment import InteractionLabels
from eqtlnet.stats.fdr import with_qvalues
from eqtlnet.study.matching.intervals import Annotation
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.steps import later_step

_LOCUS_COLUMNS = ["group", "gene_id"]


def enrich_variants(
    results: ResultsLike,
    settings: Settings,
    *,
    annotations: TablesLike | None,
    interacting: ResultsLike | None,
    fasta: PathLike | None,
    motifs: PathLike | None,
    min_pip: float,
    n_permutations: int,
) -> Results:
    """Write ``enrichment.parquet`` and, with motifs, ``motifs.parquet``."""
    matrices: list[Motif] = []
    if motifs is not None:
        require_motif_libraries()
        matrices = read_motifs(motifs)
    with (
        later_step(results) as step,
        start_job(settings) as job,
        open_fasta(fasta) if fasta else nullcontext() as genome,
    ):
        scan = step.scan
        variants = _confident_loci(scan, min_pip)
        interacting_genes = None if interacting is None else InteractingGenes(interacting, scan)
        chromosomes = list(scan.genes["chrom"].dropna().unique())
        annotation_by_name = named_annotations(annotations, chromosomes)
        if fasta:
            require_same_build(genome, fasta, variants)

        rng = np.random.default_rng(settings.seed)
        annotation_rows: list[dict[str, Any]] = []
        motif_rows: list[dict[str, Any]] = []
        with job.progress.step("Testing enrichment"):
            for number, name in scan.analysed_groups.items():
                group_variants = variants[variants["group"] == name]
                group = _GroupLoci(number, name, group_variants, interacting_genes)
                annotation_rows += group.annotation_rows(annotation_by_name, n_permutations, rng)
                if fasta:
                    motif_rows += group.motif_rows(
                        scan, matrices, genome, min_pip, rng, job.workers
                    )

        step.save_rows(Tables.enrichment, annotation_rows)
        if fasta:
            step.save_rows(Tables.motifs, motif_rows)
        record: EnrichRecord = {
            "min_pip": min_pip,
            "permutations": n_permutations,
            "seed": settings.seed,
            "n_loci": variants.groupby(_LOCUS_COLUMNS).ngroups,
            "n_annotations": len(annotation_rows),
            "n_enriched_annotations": _count_significant(annotation_rows),
            "n_motifs": len(motif_rows),
            "n_enriched_motifs": _count_significant(motif_rows),
        }
        return step.finish("enrich", record)


@dataclass(frozen=True)
class _GroupLoci:
    """One of the scan's groups, with its rows of `_confident_loci` as ``variants``."""

    number: int
    name: str
    variants: pd.DataFrame
    interacting_genes: InteractingGenes | None

    def annotation_rows(
        self, annotations: dict[str, Annotation], n_permutations: int, rng: np.random.Generator
    ) -> list[dict[str, Any]]:
        """Return the group's rows of the table ``enrichment``, with q-values over all of them."""
        labels = self._labels(self.variants["gene_id"].drop_duplicates())
        tests = annotation_tests(self.variants, annotations, labels, n_permutations, rng)
        return [{"group": self.name, **test} for test in with_qvalues(tests)]

    def motif_rows(
        self,
        scan: Results,
        motifs: list[Motif],
        genome: Any,
        min_pip: float,
        rng: np.random.Generator,
        workers: Workers,
    ) -> list[dict[str, Any]]:
        """Return the group's rows of the table ``motifs``, with q-values by kind of sequence."""
        genes = scan.genes[scan.genes["group"] == self.name].dropna(subset="qvalue")
        labels = self._labels(genes["gene_id"])
        rows: list[dict[str, Any]] = []
        for position_set in position_sets(self.variants, genes, labels, min_pip, rng):
            tests = motif_tests(motifs, genome, position_set, workers)
            rows += [{"group": self.name, **test} for test in with_qvalues(tests)]
        return rows

    def _labels(self, gene_ids: pd.Series) -> InteractionLabels | None:
        """Label genes by their interactions, if the user gave those."""
        if self.interacting_genes is None:
            return None
        return self.interacting_genes.labels(self.number, gene_ids)


def _confident_loci(scan: Results, min_pip: float) -> pd.DataFrame:
    """Return all fine-mapped variants of the genes whose best PIP is at least ``min_pip``.

    The rows gain their gene's ``tss``, and are in order of group, gene and position.
    """
    variants = scan.finemap
    best_pip = variants["pip"].groupby([variants[name] for name in _LOCUS_COLUMNS]).transform("max")
    variants = variants[(best_pip >= min_pip) & (best_pip > 0)]
    if variants.empty:
        raise InputError(
            f"{scan.path}: no variant has a probability of {min_pip:g}; lower --min-pip"
        )
    tss = scan.genes.query("status == 'ok'")[[*_LOCUS_COLUMNS, "tss"]]
    sort_columns = [*_LOCUS_COLUMNS, "pos", "variant_id"]
    return variants.merge(tss).sort_values(sort_columns, ignore_index=True)


def _count_significant(rows: list[dict[str, Any]]) -> int:
    return sum(row["qvalue"] <= REPORTED_FDR for row in rows)
