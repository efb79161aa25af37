"""``eqtlnet states``: find continuous cell states, for `interact`."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from threadpoolctl import threadpool_limits

from eqtlnet.arrays import Floats, Mask
from eqtlnet.cell_states.axes import StateAxes, log_normalise
from eqtlnet.cell_states.batch_correction import correct_with_harmony
from eqtlnet.cell_states.scanpy_steps import pseudotime, variable_genes
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.files import atomic_write
from eqtlnet.expression.matrix import CellMatrix, ExpressionTile, tile_from_counts
from eqtlnet.expression.value_scale import ValueScale, are_whole_counts, infer_value_scale
from eqtlnet.input_types import ExpressionLike, Names, PathLike
from eqtlnet.io.expression import Expression, open_expression
from eqtlnet.io.h5ad_writer import write_h5ad
from eqtlnet.io.state_reference import StateReference
from eqtlnet.io.tables.columns import as_ids, require_unique
from eqtlnet.results.storage.outputs import check_output_file
from eqtlnet.settings import Settings
from eqtlnet.study.joining.covariates import parse_names, require_cell_columns
from eqtlnet.study.measurements.model_choice import needs_counts_error
from eqtlnet.workflow.job import Job, start_job

_OPTIONAL_PACKAGES = ("scanpy", "skmisc", "harmonypy")

# The canonical variates leave out both of these, as those of Nathan et al. (2022) do. A T cell's
# receptor genes mark its clone and not its state, and a control antibody measures only background.
_T_CELL_RECEPTOR_GENES = r"TR[ABDG][VDJC](\d.*)?"
_CONTROL_ANTIBODIES = r"(?i)isotype|control|ctrl"

_MIN_CELLS = 50  # chosen by judgement, not tuned; the axes of fewer cells would be mostly noise
_BYTES_PER_COUNT = 16  # a 4-byte value and index, held twice while the blocks are stacked


@dataclass(frozen=True, kw_only=True)
class StateOptions:
    """The options of `eqtlnet.states` that decide the states. Its docstring describes them."""

    method: str
    n_states: int
    batch: Names | None
    protein: str
    n_variable: int
    exclude: Names | None
    root: str | None
    reference: PathLike | AnnData | None


class _FittedStates(NamedTuple):
    """The cells' states, and the model that gives them."""

    model: StateReference
    scores: Floats  # (cells, states)
    uncorrected_scores: Floats  # the very same array if no batches were corrected


def find_states(
    expression: ExpressionLike, out: PathLike | None, options: StateOptions, settings: Settings
) -> AnnData:
    """Return the cells' states, and write them to ``out`` if it is given."""
    _require_optional_packages()
    path = None
    if out is not None:
        path = check_output_file(out, ".h5ad", settings.overwrite, [expression, options.reference])
    data = open_expression(expression, settings.layer, pd.Index([]))
    cells = _cell_table(data, options.batch)
    batches = cells.loc[:, cells.nunique() > 1]
    is_root = None if options.root is None else _find_root_cells(data, options.root)
    reference = None if options.reference is None else StateReference.read(options.reference)
    with (
        start_job(settings) as job,
        threadpool_limits(job.workers.count),
        job.progress.step("Finding states"),
    ):
        counts = _read_counts(data, job)
        if reference is None:
            states = _fit_states(data, counts, batches, options, job)
        else:
            states = _project_on_reference(data, counts, batches, reference)
        if is_root is not None:
            cells["pseudotime"] = pseudotime(states.scores, is_root, settings.seed)
    cell_states = states.model.to_anndata(cells, states.scores, states.uncorrected_scores)
    if path is not None:
        with atomic_write(path) as draft:
            write_h5ad(draft, cell_states)
    return cell_states


def _require_optional_packages() -> None:
    """Refuse to start without the packages of the extra "states"."""
    for package in _OPTIONAL_PACKAGES:
        if not find_spec(package):
            raise InputError(
                f'states needs {package}; install the extra with pip install ".[states]"'
            )


def _cell_table(data: Expression, batch: Names | None) -> pd.DataFrame:
    """Check that the ids are unique, and return the cells' batch columns as categoricals."""
    cells = pd.DataFrame(index=as_ids(data.cells.index))
    require_unique(cells.index, "cell", data.source)
    require_unique(data.gene_ids, "gene", data.source)
    for name in require_cell_columns(data, "batch", batch):
        cells[name] = pd.Categorical(as_ids(data.cells[name]))
    return cells


def _find_root_cells(data: Expression, root: str) -> Mask:
    """Mark the cells that ``--root`` names, by an id or as column=value."""
    is_root = as_ids(data.cells.index) == root
    column, _, value = root.partition("=")
    if column in data.cells:
        is_root |= as_ids(data.cells[column]) == value
    if not is_root.any():
        raise InputError(
            f"{data.source}: --root {root!r} is no cell's id, and no column=value of a cell"
        )
    return is_root


def _read_counts(data: Expression, job: Job) -> sparse.csr_array:
    """Read the whole matrix (cells, genes) into memory, and refuse it unless it holds counts."""
    if len(data.cells) < _MIN_CELLS:
        raise InputError(
            f"{data.source}: has {len(data.cells)} cells, and states need {_MIN_CELLS}"
        )
    blocks = []
    is_split_by_gene = False
    n_bytes = 0
    for block in data.blocks():
        values = block.values.data
        if not ((values >= 0) & np.isfinite(values)).all():
            raise needs_counts_error(data, "states")
        if block.first_gene > 0:
            is_split_by_gene = True
        n_bytes += _BYTES_PER_COUNT * len(values)
        job.memory.require(n_bytes, "the counts")
        blocks.append(block.values.astype(np.float32, copy=False))
    stack = sparse.hstack if is_split_by_gene else sparse.vstack
    counts = stack(blocks, "csr")
    if not _are_counts(counts, job):
        raise needs_counts_error(data, "states")
    return counts


def _are_counts(values: sparse.csr_array, job: Job) -> bool:
    """Return whether values that are not negative are counts, whole or fractional."""
    if are_whole_counts(values.data):
        return True
    n_cells, n_genes = values.shape

    def as_tile() -> ExpressionTile:
        return tile_from_counts(values, np.arange(n_cells))

    matrix = CellMatrix.from_tiles([as_tile], n_cells, n_genes)
    return infer_value_scale(matrix, has_negative=False, workers=job.workers) is ValueScale.COUNTS


def _fit_states(
    data: Expression,
    counts: sparse.csr_array,
    batches: pd.DataFrame,
    options: StateOptions,
    job: Job,
) -> _FittedStates:
    """Fit axes to the variable genes, and remove the batches' effects from the cells' scores."""
    is_used = _select_genes(data, counts, batches, options)
    log_expression = log_normalise(counts[:, is_used], counts.sum(axis=1))
    axes = _fit_axes(data, log_expression, options)
    uncorrected_scores = axes.project(log_expression)
    scores = uncorrected_scores
    clusters = None
    if len(batches.columns):
        scores, clusters = correct_with_harmony(
            uncorrected_scores, batches, job.settings.seed, job.workers.count
        )
    model = StateReference(data.gene_ids[is_used], axes, clusters)
    return _FittedStates(model, scores, uncorrected_scores)


def _select_genes(
    data: Expression, counts: sparse.csr_array, batches: pd.DataFrame, options: StateOptions
) -> Mask:
    """Mark the genes that define the states: those variable in some batch, and not excluded."""
    gene_ids = data.gene_ids
    excluded_ids = pd.Index(parse_names(options.exclude, gene_ids), object)
    unknown_ids = excluded_ids.difference(gene_ids)
    if len(unknown_ids):
        raise InputError(f"{data.source}: has no gene {quote_examples(unknown_ids)} for --exclude")
    batch = np.zeros(len(batches), int)
    if len(batches.columns):
        coarsest_column = batches.nunique().idxmin()
        batch = batches[coarsest_column].cat.codes.to_numpy()
    is_used = variable_genes(counts, batch, options.n_variable) & ~gene_ids.isin(excluded_ids)
    if options.method == "cca":
        return is_used & ~gene_ids.str.fullmatch(_T_CELL_RECEPTOR_GENES)
    return is_used


def _fit_axes(
    data: Expression, log_expression: sparse.csr_array, options: StateOptions
) -> StateAxes:
    """Return the principal components or canonical variates of (cells, variable genes)."""
    n_cells, n_genes = log_expression.shape
    if min(n_cells, n_genes) <= options.n_states:
        raise InputError(
            f"{data.source}: {n_cells:,} cells and {n_genes:,} variable genes "
            f"are too few for --n-states {options.n_states}"
        )
    if options.method == "cca":
        proteins = _read_proteins(data, options.protein)
        return StateAxes.fit_cca(log_expression, proteins, options.n_states)
    return StateAxes.fit_pca(log_expression, options.n_states)


def _read_proteins(data: Expression, key: str) -> Floats:
    """Return the counts (cells, proteins) in ``obsm``, without controls or constant proteins."""
    if key not in data.embeddings:
        raise InputError(
            f"{data.source}: has no {key!r} in obsm for --protein; it has "
            f"{quote_examples(data.embeddings, 9)}"
        )
    entry = data.embeddings[key]()
    table = pd.DataFrame(entry.toarray() if sparse.issparse(entry) else entry)
    is_control = table.columns.astype(str).str.contains(_CONTROL_ANTIBODIES)
    table = table.loc[:, ~is_control & (table.nunique() > 1)]
    proteins = table.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if proteins.shape[1] < 2 or not (np.isfinite(proteins) & (proteins >= 0)).all():
        raise InputError(f"{data.source}: obsm {key!r} must hold counts of two or more proteins")
    return proteins


def _project_on_reference(
    data: Expression, counts: sparse.csr_array, batches: pd.DataFrame, reference: StateReference
) -> _FittedStates:
    """Give the cells a reference's states. At least half of its genes must have been measured."""
    columns = data.gene_ids.get_indexer(reference.genes)
    is_measured = columns >= 0
    if 2 * is_measured.sum() < len(columns):
        raise InputError(
            f"{data.source}: lacks most of the reference's genes, such as "
            f"{quote_examples(reference.genes[~is_measured])}"
        )
    # An absent gene's index of -1 selects the last column, whose values `project` then ignores.
    uncorrected_scores = reference.axes.project(
        log_normalise(counts[:, columns], counts.sum(axis=1)), is_measured
    )
    scores = uncorrected_scores
    if reference.clusters is not None:
        scores = reference.clusters.correct_batches(uncorrected_scores, batches)
    return _FittedStates(reference, scores, uncorrected_scores)
