"""``eqtlnet states``: continuous cell states, for `interact`."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from eqtlnet.arrays import Floats, Mask
from eqtlnet.cell_states.axes import StateAxes, log_normalise
from eqtlnet.cell_states.batch_correction import correct_with_harmony
from eqtlnet.cell_states.scanpy_steps import pseudotime, variable_genes
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.files import atomic_write
from eqtlnet.expression.matrix import CellMatrix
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
from eqtlnet.workflow.scanning.replaced_counts import tile_from_counts

if TYPE_CHECKING:
    from anndata import AnnData

_RECEPTOR_GENES = r"TR[ABDG][VDJC](\d.*)?"
_CONTROLS = r"(?i)isotype|control|ctrl"
_FEWEST_CELLS = 50


def find_states(
    expression: ExpressionLike,
    out: PathLike | None,
    settings: Settings,
    *,
    method: str,
    n_states: int,
    batch: Names | None,
    protein: str,
    n_variable: int,
    exclude: Names | None,
    root: str | None,
    reference: "PathLike | AnnData | None",
) -> "AnnData":
    """Return the cells' states, and write them to ``out``."""
    seed = settings.seed
    if missing := [name for name in ("scanpy", "skmisc", "harmonypy") if not find_spec(name)]:
        raise InputError(
            f'states needs {missing[0]}; install the extra with pip install ".[states]"'
        )
    path = (
        None
        if out is None
        else check_output_file(out, ".h5ad", settings.overwrite, [expression, reference])
    )
    opened = open_expression(expression, settings.layer, pd.Index([]))
    cells = pd.DataFrame(index=as_ids(opened.cells.index))
    require_unique(cells.index, "cell", opened.source)
    require_unique(opened.gene_ids, "gene", opened.source)
    for name in require_cell_columns(opened, "batch", batch):
        cells[name] = pd.Categorical(as_ids(opened.cells[name]))
    batches = cells.loc[:, cells.nunique() > 1]
    roots = None if root is None else _roots(opened, root)
    model = None if reference is None else StateReference.read(reference)
    with (
        start_job(settings) as job,
        threadpool_limits(job.workers.count),
        job.progress.step("Finding states"),
    ):
        counts = _counts(opened, job)
        if model is None:
            genes = _genes(opened, counts, batches, (method, n_variable, exclude))
            values = log_normalise(counts[:, genes], counts.sum(axis=1))
            axes = _axes(opened, values, n_states, protein if method == "cca" else None)
            scores = raw = axes.project(values)
            clusters = None
            if batches.shape[1]:
                scores, clusters = correct_with_harmony(raw, batches, seed, job.workers.count)
            model = StateReference(opened.gene_ids[genes], axes, clusters)
        else:
            scores = raw = _projected(opened, counts, model)
            if model.clusters is not None:
                scores = model.clusters.correct_batches(raw, batches)
        if roots is not None:
            cells["pseudotime"] = pseudotime(scores, roots, seed)
    cell_states = model.to_anndata(cells, scores, raw)
    if path is not None:
        with atomic_write(path) as draft:
            write_h5ad(draft, cell_states)
    return cell_states


def _counts(opened: Expression, job: Job) -> sparse.csr_array:
    if len(opened.cells) < _FEWEST_CELLS:
        raise InputError(
            f"{opened.source}: has {len(opened.cells)} cells, and states need {_FEWEST_CELLS}"
        )
    parts, by_gene, size = [], False, 0
    for block in opened.blocks():
        values = block.values.data
        if not ((values >= 0) & np.isfinite(values)).all():
            raise needs_counts_error(opened, "states")
        size, by_gene = size + 16 * len(values), by_gene or block.first_gene > 0
        job.memory.require(size, "the counts")
        parts.append(block.values.astype(np.float32, copy=False))
    counts = (sparse.hstack if by_gene else sparse.vstack)(parts, "csr")
    if not are_whole_counts(counts.data):
        matrix = CellMatrix.from_tiles(
            [lambda: tile_from_counts(counts, np.arange(counts.shape[0]))], *counts.shape
        )
        if (
            infer_value_scale(matrix, has_negative=False, workers=job.workers)
            is not ValueScale.COUNTS
        ):
            raise needs_counts_error(opened, "states")
    return counts


def _genes(
    opened: Expression,
    counts: sparse.csr_array,
    batches: pd.DataFrame,
    choice: tuple[str, int, str | list[str] | None],
) -> Mask:
    (method, count, exclude), ids = choice, opened.gene_ids
    excluded = pd.Index(parse_names(exclude, ids), object)
    if len(unknown := excluded.difference(ids)):
        raise InputError(f"{opened.source}: has no gene {quote_examples(unknown)} for --exclude")
    batch = np.zeros(len(batches), int)
    if batches.shape[1]:
        batch = batches[batches.nunique().idxmin()].cat.codes.to_numpy()
    genes = variable_genes(counts, batch, count) & ~ids.isin(excluded)
    # These mark a T cell's clone, not its state.
    return genes & ~ids.str.fullmatch(_RECEPTOR_GENES) if method == "cca" else genes


def _axes(
    opened: Expression, values: sparse.csr_array, count: int, protein: str | None
) -> StateAxes:
    if min(values.shape) <= count:
        raise InputError(
            f"{opened.source}: {values.shape[0]:,} cells and {values.shape[1]:,} variable genes "
            f"are too few for --n-states {count}"
        )
    if protein is None:
        return StateAxes.fit_pca(values, count)
    if protein not in opened.embeddings:
        raise InputError(
            f"{opened.source}: has no {protein!r} in obsm for --protein; it has "
            f"{quote_examples(opened.embeddings, 9)}"
        )
    held = opened.embeddings[protein]()
    table = pd.DataFrame(held.toarray() if sparse.issparse(held) else held)
    table = table.loc[:, ~table.columns.astype(str).str.contains(_CONTROLS) & (table.nunique() > 1)]
    proteins = table.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if proteins.shape[1] < 2 or not (np.isfinite(proteins) & (proteins >= 0)).all():
        raise InputError(
            f"{opened.source}: obsm {protein!r} must hold counts of two or more proteins"
        )
    return StateAxes.fit_cca(values, proteins, count)


def _projected(opened: Expression, counts: sparse.csr_array, model: StateReference) -> Floats:
    places = opened.gene_ids.get_indexer(model.genes)
    if 2 * (places >= 0).sum() < len(places):
        raise InputError(
            f"{opened.source}: lacks most of the reference's genes, such as "
            f"{quote_examples(model.genes[places < 0])}"
        )
    return model.axes.project(log_normalise(counts[:, places], counts.sum(axis=1)), places >= 0)


def _roots(opened: Expression, root: str) -> Mask:
    column, _, value = root.partition("=")
    roots = as_ids(opened.cells.index) == root
    if column in opened.cells:
        roots |= as_ids(opened.cells[column]) == value
    if not roots.any():
        raise InputError(
            f"{opened.source}: --root {root!r} is no cell's id, and no column=value of a cell"
        )
    return roots
