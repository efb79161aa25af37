"""Opens and joins the inputs, then reads each large one once."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices, Mask, evenly_spaced_indices
from eqtlnet.errors import InputError
from eqtlnet.execute.scratch import Scratch
from eqtlnet.input_types import ExpressionLike, GenotypesLike, TableLike
from eqtlnet.io.airqtl import find_airqtl_folder
from eqtlnet.io.expression import Expression, open_expression
from eqtlnet.io.genes import read_genes
from eqtlnet.io.genotypes.base import GenotypeFile, Genotypes
from eqtlnet.io.genotypes.formats import open_genotypes
from eqtlnet.io.genotypes.site_filter import SiteFilter
from eqtlnet.io.pairs import read_pairs
from eqtlnet.io.tables.columns import as_ids, match_letter_case, read_frame
from eqtlnet.results.storage.provenance import fingerprint
from eqtlnet.scan.windows import CisWindows, encode_loci
from eqtlnet.settings import InteractionSettings, KinshipRule, Settings
from eqtlnet.study.joining.covariates import StateRequest, parse_names
from eqtlnet.study.joining.metadata import StudyMetadata, join_metadata
from eqtlnet.study.joining.sample_sheet import join_sample_sheet
from eqtlnet.study.matching.genes import annotate_genes, number_chromosomes, tss_loci
from eqtlnet.study.measurements.loading import LoadedCells, load_cells
from eqtlnet.study.measurements.model_choice import require_compatible_model
from eqtlnet.workflow.job import Job

KINSHIP_RULES = get_args(KinshipRule)
_SAMPLED_VARIANTS = 1000
_LEAST_CALL_RATE = 0.1


@dataclass(frozen=True)
class InputSources:
    """Files or objects, as the user gave them."""

    expression: ExpressionLike
    genotypes: GenotypesLike | None
    genes: TableLike | None = None
    covariates: TableLike | None = None
    kinship: TableLike = "auto"
    state_file: ExpressionLike | None = None
    pairs: TableLike | None = None
    samples: TableLike | None = None


@dataclass(frozen=True)
class Perturbation:
    """The check of `calibrate` for which the loaded data are to be changed.

    The check "trans" keeps only the variants with these ids.
    """

    check: str
    seed: int
    variant_ids: list[str]


@dataclass(frozen=True)
class OpenedInputs:
    """Inputs whose labels agree. Nothing large has been read yet, but for a table of expression.

    ``kinship_rule`` is one of KINSHIP_RULES, or "given". A fingerprint is None for an object.
    """

    expression: Expression
    genotypes: GenotypeFile
    metadata: StudyMetadata
    genes: pd.DataFrame
    kinship_rule: str
    fingerprints: dict[str, Any]
    pairs: tuple[str, pd.DataFrame] | None
    perturbation: Perturbation | None = None


@dataclass(frozen=True)
class GenotypePanel:
    """The variants, and the genes' loci on the same numbering of chromosomes.

    Attributes
    ----------
    has_calls
        Which of the roster's donors have genotypes, and not just a name in the file.
    donor_columns
        Those donors' places among the genotypes' samples.
    tss, last_tss
        The first and last locus at which a gene can start. They differ where its strand is unknown.
    """

    genotypes: Genotypes
    has_calls: Mask
    donor_columns: Indices
    chromosome_numbers: Indices
    tss: Indices
    last_tss: Indices

    def windows(self, window: int) -> CisWindows:
        return CisWindows(self.tss, self.last_tss, window)

    def loci(self, variants: Indices) -> Indices:
        labels = self.genotypes.labels(variants)
        return encode_loci(
            self.chromosome_numbers[labels["chrom"].to_numpy()], labels["pos"].to_numpy()
        )


def open_inputs(sources: InputSources, settings: Settings) -> OpenedInputs:
    require_compatible_model(settings)
    kinship, genes = sources.kinship, sources.genes
    states = None
    if isinstance(settings, InteractionSettings):
        states = StateRequest(settings.state, sources.state_file)
    rule = kinship if isinstance(kinship, str) and kinship in KINSHIP_RULES else "given"
    matrix = kinship if rule == "given" else None
    if isinstance(matrix, str) and not Path(matrix).expanduser().exists():
        raise InputError(
            f"--kinship must be a file or one of {', '.join(KINSHIP_RULES)}, not {matrix!r}"
        )
    genotype_file = open_genotypes(
        _genotypes_of(sources), SiteFilter(settings.min_r2, settings.keep_failed)
    )
    opened = _open_expression(sources, settings, genotype_file.samples)
    positions = opened.gene_positions if genes is None else read_genes(genes)
    if positions is None:
        raise InputError(f"{opened.source}: has no gene positions; give them with --genes")
    roster = join_metadata(
        opened,
        genotype_file,
        covariates=sources.covariates,
        kinship=matrix,
        states=states,
        settings=settings,
    )
    source = (
        opened.source if genes is None else str(genes) if isinstance(genes, str | Path) else "genes"
    )
    given = vars(sources) | {"kinship": matrix, "genotypes": None, "expression": None}
    fingerprints: dict[str, Any] = {
        role: [fingerprint(Path(each).expanduser())] if isinstance(each, str | Path) else None
        for role, each in given.items()
        if each is not None
    }
    for role, paths in (("expression", opened.paths), ("genotypes", genotype_file.paths)):
        fingerprints[role] = list(map(fingerprint, paths)) or None
    placed = annotate_genes(opened.gene_ids, positions, source)
    pairs = None if sources.pairs is None else read_pairs(sources.pairs)
    return OpenedInputs(opened, genotype_file, roster, placed, rule, fingerprints, pairs)


def _genotypes_of(sources: InputSources) -> GenotypesLike:
    if sources.genotypes is not None:
        return sources.genotypes
    given = sources.expression
    if isinstance(given, str | Path) and (folder := find_airqtl_folder(Path(given).expanduser())):
        return folder
    raise InputError("--genotypes is needed, unless --expression is one of airqtl's folders")


def _open_expression(sources: InputSources, settings: Settings, genotyped: pd.Index) -> Expression:
    options = "donor", "by", "adjust", "batch", "depth", "categorical", "state"
    named = [
        k for name in options for k in parse_names(getattr(settings, name, None), pd.Index([]))
    ]
    known, table = genotyped, None
    if sources.samples is not None:
        source, table = read_frame(sources.samples, "samples")
        known = genotyped.append(as_ids(table.head(10_000).to_numpy().ravel()))
    opened = open_expression(sources.expression, settings.layer, known)
    if not (columns := match_letter_case(opened.cells.columns, named)).equals(opened.cells.columns):
        opened = replace(opened, cells=opened.cells.set_axis(columns, axis=1))
    if table is None:
        return opened
    table = table.set_axis(match_letter_case(table.columns, named), axis=1)
    return join_sample_sheet(opened, source, table, genotyped, settings.donor)


def load_inputs(
    inputs: OpenedInputs, job: Job, *, for_cells: Scratch, for_genotypes: Scratch
) -> tuple[LoadedCells, GenotypePanel]:
    """Read cells and genotypes side by side; the first error stops both."""
    stop = threading.Event()
    with job.progress.step("Reading") as report:

        def advance(amount: float) -> None:
            if stop.is_set():
                raise CancelledError
            report(amount)

        def guarded(read: Callable[[], Any]) -> Any:
            try:
                return read()
            except CancelledError:
                return None
            except BaseException:
                stop.set()
                raise

        readers = (
            lambda: load_genotypes(inputs, for_genotypes, advance, job.settings),
            lambda: load_cells(inputs.expression, inputs.metadata, for_cells, advance),
        )
        try:
            genome, cells = job.workers.run(guarded, readers)
        finally:
            stop.set()
    return cells, genome


def load_genotypes(
    inputs: OpenedInputs, scratch: Scratch, advance: Callable[[float], None], settings: Settings
) -> GenotypePanel:
    places = inputs.genotypes.samples.get_indexer(inputs.metadata.donor_ids)
    genotypes = inputs.genotypes.load(np.sort(places), scratch, advance)
    of_variants, of_genes = number_chromosomes(
        genotypes.chromosomes,
        inputs.genes["chrom"],
        source=genotypes.source,
        needs_cis=settings.cis_only,
    )
    columns = np.argsort(np.argsort(places))
    sample = genotypes.dosages(evenly_spaced_indices(genotypes.n_variants, _SAMPLED_VARIANTS))
    call_rates = (sample >= 0).mean(axis=0)[columns]
    has_calls = call_rates >= _LEAST_CALL_RATE * call_rates.max()
    tss, last_tss = tss_loci(inputs.genes, of_genes)
    return GenotypePanel(genotypes, has_calls, columns[has_calls], of_variants, tss, last_tss)
