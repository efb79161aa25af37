"""The steps that scanpy does: variable genes, and diffusion pseudotime."""

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Floats, Indices, Mask, positions_by_label

_FEWEST_CELLS = 100  # for a batch's own list of genes


def variable_genes(counts: sparse.csr_array, batch: Indices, count: int) -> Mask:
    """Mark the genes that are among the ``count`` most variable in some batch."""
    import scanpy

    large = [cells for cells in positions_by_label(batch).values() if len(cells) >= _FEWEST_CELLS]
    chosen = np.zeros(counts.shape[1], bool)
    for cells in large or [np.arange(len(batch))]:
        own = sparse.csr_matrix(counts if len(cells) == len(batch) else counts[cells])
        # Loess cannot fit the many ties among genes with a read or two.
        genes = np.flatnonzero(_detections(own) >= 3)
        if len(genes) > count:
            data = scanpy.AnnData(own if len(genes) == len(chosen) else own[:, genes])
            scanpy.pp.highly_variable_genes(data, flavor="seurat_v3", n_top_genes=count)
            genes = genes[data.var["highly_variable"].to_numpy()]
        chosen[genes] = True
    return chosen


def _detections(counts: sparse.csr_matrix) -> Floats:
    # SciPy's own count makes a 64-bit copy of the indices.
    ones = sparse.csr_array((counts.data > 0, counts.indices, counts.indptr), counts.shape)
    return np.ones(counts.shape[0], np.float32) @ ones


def pseudotime(scores: Floats, roots: Mask, seed: int) -> Floats:
    """Start at the root nearest the roots' mean. Cells with no path to it get NaN."""
    import scanpy

    data = scanpy.AnnData(scores)
    distances = np.linalg.norm(scores[roots] - scores[roots].mean(axis=0), axis=1)
    data.uns["iroot"] = np.flatnonzero(roots)[distances.argmin()]
    scanpy.pp.neighbors(data, n_pcs=0, method="gauss", random_state=seed % 2**31)
    scanpy.tl.diffmap(data, random_state=seed % 2**31)
    scanpy.tl.dpt(data)
    found = data.obs["dpt_pseudotime"].to_numpy(float)
    return np.where(np.isfinite(found), found, np.nan)
