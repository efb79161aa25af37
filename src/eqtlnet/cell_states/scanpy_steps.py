"""The steps that are left to scanpy: choosing variable genes, and diffusion pseudotime."""

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Floats, Indices, Mask, indices_by_label

# Both were chosen by judgement, not tuned. A smaller batch would add a list of genes that is mostly
# noise, and loess cannot fit the many ties among genes with a read or two.
_MIN_CELLS_PER_BATCH = 100
_MIN_DETECTING_CELLS = 3


def variable_genes(counts: sparse.csr_array, batch: Indices, n_genes: int) -> Mask:
    """Mark the genes that are among the ``n_genes`` most variable in some batch.

    Genes are ranked as in Seurat v3. Small batches are ignored, or pooled if all are small.
    """
    import scanpy

    cells_by_batch = indices_by_label(batch).values()
    cell_sets = [cells for cells in cells_by_batch if len(cells) >= _MIN_CELLS_PER_BATCH]
    if not cell_sets:
        cell_sets = [np.arange(len(batch))]
    is_variable = np.zeros(counts.shape[1], bool)
    for cells in cell_sets:
        # Selecting all cells, or all genes, would copy the matrix for nothing.
        batch_counts = sparse.csr_matrix(counts if len(cells) == len(batch) else counts[cells])
        genes = np.flatnonzero(_count_detecting_cells(batch_counts) >= _MIN_DETECTING_CELLS)
        if len(genes) > n_genes:
            has_all_genes = len(genes) == len(is_variable)
            data = scanpy.AnnData(batch_counts if has_all_genes else batch_counts[:, genes])
            scanpy.pp.highly_variable_genes(data, flavor="seurat_v3", n_top_genes=n_genes)
            genes = genes[data.var["highly_variable"].to_numpy()]
        is_variable[genes] = True
    return is_variable


def pseudotime(scores: Floats, is_root: Mask, seed: int) -> Floats:
    """Return each cell's diffusion pseudotime, from its states ``scores`` (cells, states).

    Time starts at the root cell nearest the roots' mean. Cells with no path to that cell get NaN.
    """
    import scanpy

    # Cells with the same states count once: among themselves, the kernel would have no width.
    _, first_cells, state_of_cell = np.unique(
        scores, axis=0, return_index=True, return_inverse=True
    )
    distinct_cells = np.sort(first_cells)
    row_of_cell = distinct_cells.searchsorted(first_cells[state_of_cell])
    data = scanpy.AnnData(scores[distinct_cells])
    distances = np.linalg.norm(scores[is_root] - scores[is_root].mean(axis=0), axis=1)
    data.uns["iroot"] = row_of_cell[is_root][distances.argmin()]
    scanpy.pp.neighbors(data, n_pcs=0, method="gauss", random_state=seed % 2**31)
    scanpy.tl.diffmap(data, random_state=seed % 2**31)
    scanpy.tl.dpt(data)
    times = data.obs["dpt_pseudotime"].to_numpy(float)[row_of_cell]
    return np.where(np.isfinite(times), times, np.nan)


def _count_detecting_cells(counts: sparse.csr_matrix) -> Floats:
    """Count each gene's cells with a read, without the 64-bit indices that SciPy would copy."""
    is_detected = sparse.csr_array((counts.data > 0, counts.indices, counts.indptr), counts.shape)
    return np.ones(counts.shape[0], np.float32) @ is_detected
