"""Principal and canonical axes of z-scored expression, from sums over chunks of cells."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from eqtlnet.arrays import Floats, slices

_LARGEST_Z = 10
_VALUES_AT_ONCE = 1 << 23


def log_normalised(counts: sparse.csr_array, totals: Floats) -> sparse.csr_array:
    return (sparse.diags_array(1e4 / totals.clip(1)) @ counts).log1p().tocsr()


@dataclass(frozen=True)
class Axes:
    """A cell's scores are ``z @ loadings - centre``, with z of unit length if ``is_cosine``."""

    mean: Floats
    sd: Floats
    loadings: Floats
    centre: Floats
    is_cosine: bool

    @classmethod
    def principal(cls, values: sparse.csr_array, count: int) -> "Axes":
        axes = cls._unfitted(values, is_cosine=True)
        mean, covariance, _ = axes._moments(values, np.empty((values.shape[0], 0)))
        top = len(mean) - count, len(mean) - 1
        return axes._with(linalg.eigh(covariance, subset_by_index=top)[1][:, ::-1], mean)

    @classmethod
    def canonical(cls, values: sparse.csr_array, proteins: Floats, count: int) -> "Axes":
        """Return the RNA side of the canonical correlation with counts of proteins."""
        logs = np.log1p(proteins / np.exp(np.log1p(proteins).mean(axis=1, keepdims=True)))
        logs = (logs - logs.mean(axis=0)) / logs.std(axis=0)
        axes = cls._unfitted(values, is_cosine=False)
        mean, covariance, cross = axes._moments(values, logs)
        # Without this, a few thousand genes would fit the proteins of a few thousand cells exactly.
        ridge = np.eye(len(mean)) * (len(mean) / len(logs))
        fitted = linalg.solve(covariance + ridge, cross, assume_a="pos")
        of_proteins = logs.T @ logs / len(logs) + 1e-9 * np.eye(logs.shape[1])
        loadings = fitted @ linalg.eigh(cross.T @ fitted, of_proteins)[1][:, ::-1][:, :count]
        return axes._with(loadings / np.sqrt(np.diag(loadings.T @ covariance @ loadings)), mean)

    def scores(self, values: sparse.csr_array, present: Floats | float = 1) -> Floats:
        """``present`` is 0 for a gene that these cells were not measured for."""
        parts = [z @ self.loadings for _, z in self._chunks(values, present)]
        return np.concatenate(parts) - self.centre

    @classmethod
    def _unfitted(cls, values: sparse.csr_array, is_cosine: bool) -> "Axes":
        mean = values.mean(axis=0)
        sd = np.sqrt((values.power(2).mean(axis=0) - mean**2).clip(1e-12))
        return cls(mean, sd, np.empty(0), np.empty(0), is_cosine)

    def _with(self, loadings: Floats, mean: Floats) -> "Axes":
        # An axis has no sign of its own, so its largest loading is made positive.
        loadings = loadings * np.sign(
            loadings[np.abs(loadings).argmax(axis=0), range(loadings.shape[1])]
        )
        return Axes(self.mean, self.sd, loadings, mean @ loadings, self.is_cosine)

    def _moments(self, values: sparse.csr_array, others: Floats) -> tuple[Floats, Floats, Floats]:
        n_cells, n_genes = values.shape
        mean, products = np.zeros(n_genes), np.zeros((n_genes, n_genes))
        cross = np.zeros((n_genes, others.shape[1]))
        for cells, z in self._chunks(values, 1):
            mean += z.sum(axis=0, dtype=float) / n_cells
            products += z.T @ z
            cross += z.T @ others[cells].astype(np.float32)
        return mean, products / n_cells - np.outer(mean, mean), cross / n_cells

    def _chunks(
        self, values: sparse.csr_array, present: Floats | float
    ) -> Iterator[tuple[slice, Floats]]:
        for cells in slices(values.shape[0], _VALUES_AT_ONCE // values.shape[1]):
            z = values[cells].astype(np.float32).toarray()
            z -= self.mean.astype(np.float32)
            z *= (present / self.sd).astype(np.float32)
            np.minimum(z, _LARGEST_Z, out=z)
            if self.is_cosine:
                z /= np.linalg.norm(z, axis=1, keepdims=True).clip(1e-12)
            yield cells, z
