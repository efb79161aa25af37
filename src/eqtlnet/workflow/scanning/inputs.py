"""Opens a scan's inputs and joins them by id, so that mistakes show before the long reads.

The genotypes are then read by `load_genotypes`, and the whole study by `loading`.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices, Mask, evenly_spaced_indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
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
from eqtlnet.results.record import Fingerprints
from eqtlnet.scan.windows import CisWindows, encode_loci
from eqtlnet.settings import Check, InteractionSettings, KinshipRule, Settings
from eqtlnet.study.joining.covariates import StateRequest, parse_names
from eqtlnet.study.joining.metadata import StudyMetadata, join_metadata
from eqtlnet.study.joining.sample_sheet import join_sample_sheet
from eqtlnet.study.matching.genes import annotate_genes, number_chromosomes, tss_loci
from eqtlnet.study.measurements.model_choice import require_compatible_model
from eqtlnet.workflow.fingerprints import fingerprint_input

_KINSHIP_RULES = get_args(KinshipRule)
_SUPPLIED_KINSHIP = "given"  # the rule that is recorded when the user supplies a matrix
# The settings whose values name columns of the cells or of the sample sheet.
_COLUMN_SETTINGS = ("donor", "by", "adjust", "batch", "depth", "categorical", "state")
# The rows of a sample sheet whose values help to recognise the expression's sample ids.
_N_SAMPLE_SHEET_ROWS = 10_000
# A donor counts as not genotyped if their call rate, in a sample of the variants, is under this
# fraction of the best donor's. It is meant for empty columns, not as quality control. Both numbers
# were chosen by judgement, not tuned.
_MIN_RELATIVE_CALL_RATE = 0.1
_N_VARIANTS_FOR_CALL_RATE = 1000


@dataclass(frozen=True)
class InputSources:
    """A scan's inputs as the user gave them: files or Python objects."""

    expression: ExpressionLike
    genotypes: GenotypesLike | None  # None if they are in the expression's airqtl folder
    genes: TableLike | None = None
    covariates: TableLike | None = None
    kinship: TableLike = "auto"  # a matrix, or the name of a rule
    state_file: ExpressionLike | None = None
    pairs: TableLike | None = None
    samples: TableLike | None = None


@dataclass(frozen=True)
class Perturbation:
    """A request from `calibrate` to change the loaded data so that the null hypothesis holds."""

    check: Check
    seed: int
    variant_ids: list[str]  # the only variants that the check "trans" keeps


class PairsInput(NamedTuple):
    """The pairs of a gene and a variant that ``--pairs`` lists."""

    source: str  # names the input in messages
    table: pd.DataFrame


@dataclass(frozen=True)
class OpenedInputs:
    """Inputs whose ids agree. Nothing large has been read yet, except a table of expression.

    Attributes
    ----------
    metadata
        The donor, group and covariates of each row of the expression.
    genes
        A row per gene of the expression, with its position. Its ``status`` is "ok", or says why
        the gene has no usable position.
    kinship_rule
        One of `KinshipRule`, or "given" if the user supplied a matrix.
    fingerprints
        What identifies each input's files in ``run.json``.
    """

    expression: Expression
    genotypes: GenotypeFile
    metadata: StudyMetadata
    genes: pd.DataFrame
    kinship_rule: str
    fingerprints: Fingerprints
    pairs: PairsInput | None
    perturbation: Perturbation | None = None


@dataclass(frozen=True)
class GenotypePanel:
    """The loaded genotypes, and the genes' loci on the same numbering of chromosomes.

    Attributes
    ----------
    has_calls
        Which donors of `OpenedInputs.metadata` have genotypes, and not just a name in the file.
    donor_columns
        The genotypes' column for each donor who has calls.
    chromosome_numbers
        The number of each of the genotypes' chromosomes, as used in loci.
    tss, last_tss
        (genes,): the first and last locus at which a gene's transcription can start. They differ
        where its strand is unknown.
    """

    genotypes: Genotypes
    has_calls: Mask
    donor_columns: Indices
    chromosome_numbers: Indices
    tss: Indices
    last_tss: Indices

    def windows(self, window: int) -> CisWindows:
        """Return the cis windows of all input genes, which reach ``window`` bases either way."""
        return CisWindows(self.tss, self.last_tss, window)

    def loci(self, variants: Indices) -> Indices:
        """Return each variant's chromosome and position as one integer."""
        labels = self.genotypes.labels(variants)
        chromosomes = self.chromosome_numbers[labels["chrom"].to_numpy()]
        return encode_loci(chromosomes, labels["pos"].to_numpy())


def open_inputs(sources: InputSources, settings: Settings) -> OpenedInputs:
    """Open every input, read its labels, and join the inputs by id."""
    require_compatible_model(settings)
    states = None
    if isinstance(settings, InteractionSettings):
        states = StateRequest(settings.state, sources.state_file)
    kinship_rule = _kinship_rule(sources.kinship)
    kinship_matrix = sources.kinship if kinship_rule == _SUPPLIED_KINSHIP else None

    site_filter = SiteFilter(settings.min_r2, settings.keep_failed)
    genotypes = open_genotypes(_genotype_source(sources), site_filter)
    expression = _open_expression(sources, settings, genotypes.samples)
    positions, positions_source = _read_gene_positions(sources.genes, expression)
    metadata = join_metadata(
        expression,
        genotypes,
        covariates=sources.covariates,
        kinship=kinship_matrix,
        states=states,
        settings=settings,
    )
    fingerprints = _fingerprint_inputs(sources, kinship_matrix, expression, genotypes)
    genes = annotate_genes(expression.gene_ids, positions, positions_source)
    pairs = None if sources.pairs is None else PairsInput(*read_pairs(sources.pairs))
    return OpenedInputs(expression, genotypes, metadata, genes, kinship_rule, fingerprints, pairs)


def _kinship_rule(kinship: TableLike) -> str:
    """Return the rule that ``--kinship`` names, or "given" if it is a file or a table."""
    if not isinstance(kinship, str):
        return _SUPPLIED_KINSHIP
    if kinship in _KINSHIP_RULES:
        return kinship
    if not Path(kinship).expanduser().exists():
        raise InputError(
            f"--kinship must be a file or one of {', '.join(_KINSHIP_RULES)}, not {kinship!r}"
        )
    return _SUPPLIED_KINSHIP


def _genotype_source(sources: InputSources) -> GenotypesLike:
    """Return ``--genotypes``, or else the folder of airqtl's inputs that holds the expression."""
    if sources.genotypes is not None:
        return sources.genotypes
    if isinstance(sources.expression, str | Path):
        airqtl_folder = find_airqtl_folder(Path(sources.expression).expanduser())
        if airqtl_folder is not None:
            return airqtl_folder
    raise InputError("--genotypes is needed, unless --expression is one of airqtl's folders")


def _open_expression(
    sources: InputSources, settings: Settings, genotyped_ids: pd.Index
) -> Expression:
    """Open the expression, and add the columns of any sample sheet to those of its cells."""
    column_names = [
        name
        for setting in _COLUMN_SETTINGS
        for name in parse_names(getattr(settings, setting, None), pd.Index([]))
    ]
    if sources.samples is None:
        expression = open_expression(sources.expression, settings.layer, genotyped_ids)
        return _respell_cell_columns(expression, column_names)

    sheet_source, sheet = read_frame(sources.samples, "samples")
    sheet_values = as_ids(sheet.head(_N_SAMPLE_SHEET_ROWS).to_numpy().ravel())
    possible_ids = genotyped_ids.append(sheet_values)
    expression = open_expression(sources.expression, settings.layer, possible_ids)
    expression = _respell_cell_columns(expression, column_names)
    sheet = sheet.set_axis(match_letter_case(sheet.columns, column_names), axis=1)
    return join_sample_sheet(expression, sheet_source, sheet, genotyped_ids, settings.donor)


def _respell_cell_columns(expression: Expression, names: list[str]) -> Expression:
    """Give the cells' columns the letter case in which the user wrote their ``names``."""
    columns = match_letter_case(expression.cells.columns, names)
    if columns.equals(expression.cells.columns):
        return expression
    return replace(expression, cells=expression.cells.set_axis(columns, axis=1))


def _read_gene_positions(
    genes: TableLike | None, expression: Expression
) -> tuple[pd.DataFrame, str]:
    """Return the positions in ``--genes`` or else in the expression, and a name for messages."""
    if genes is not None:
        source = str(genes) if isinstance(genes, str | Path) else "genes"
        return read_genes(genes), source
    if expression.gene_positions is None:
        raise InputError(f"{expression.source}: has no gene positions; give them with --genes")
    return expression.gene_positions, expression.source


def _fingerprint_inputs(
    sources: InputSources,
    kinship_matrix: TableLike | None,
    expression: Expression,
    genotypes: GenotypeFile,
) -> Fingerprints:
    """Return the fingerprints of each input that the user gave, by its role."""
    fingerprints: Fingerprints = {}
    for role, source in {**vars(sources), "kinship": kinship_matrix}.items():
        if source is None or role in ("expression", "genotypes"):
            continue
        paths = [Path(source).expanduser()] if isinstance(source, str | Path) else []
        fingerprints[role] = fingerprint_input(paths)
    # These two may consist of several files, which only their readers know.
    fingerprints["expression"] = fingerprint_input(expression.paths)
    fingerprints["genotypes"] = fingerprint_input(genotypes.paths)
    return fingerprints


def load_genotypes(
    inputs: OpenedInputs, scratch: Scratch, advance: Advance, settings: Settings
) -> GenotypePanel:
    """Read the genotypes of the study's donors into ``scratch``, and place the genes among them."""
    # Samples are read in the file's order, so a donor's column is the rank of their index there.
    sample_indices = inputs.genotypes.samples.get_indexer(inputs.metadata.donor_ids)
    genotypes = inputs.genotypes.load(np.sort(sample_indices), scratch, advance)
    donor_columns = np.argsort(np.argsort(sample_indices))

    chromosome_numbers, gene_chromosomes = number_chromosomes(
        genotypes.chromosomes,
        inputs.genes["chrom"],
        source=genotypes.source,
        needs_cis=settings.cis_only,
    )
    has_calls = _find_donors_with_calls(genotypes, donor_columns)
    tss, last_tss = tss_loci(inputs.genes, gene_chromosomes)
    return GenotypePanel(
        genotypes, has_calls, donor_columns[has_calls], chromosome_numbers, tss, last_tss
    )


def _find_donors_with_calls(genotypes: Genotypes, donor_columns: Indices) -> Mask:
    """Mark the donors whose column of the genotypes is not all but empty."""
    variants = evenly_spaced_indices(genotypes.n_variants, _N_VARIANTS_FOR_CALL_RATE)
    is_called = genotypes.dosages(variants) >= 0
    call_rates = is_called.mean(axis=0)[donor_columns]
    return call_rates >= _MIN_RELATIVE_CALL_RATE * call_rates.max()
