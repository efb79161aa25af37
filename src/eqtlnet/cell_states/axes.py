"""Principal and canonical axes of z-scored expression, from sums over chunks of cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from eqtlnet.arrays import Floats, chunk_slices

# Both as in Nathan et al. (2022).
_READS_PER_CELL = 1e4
_MAX_Z_SCORE = 10

_VALUES_PER_CHUNK = 1 << 23


def log_normalise(counts: sparse.csr_array, totals: Floats) -> sparse.csr_array:
    """Return ln(1 + 10⁴ · count / total), for ``counts`` (cells, genes) and the cells' totals."""
    return (sparse.diags_array(_READS_PER_CELL / totals.clip(1)) @ counts).log1p().tocsr()


class _ZScoreMoments(NamedTuple):
    """The moments over cells of the genes' z-scores."""

    mean: Floats  # (genes,): not quite 0, because of clipping and scaling to unit length
    covariance: Floats  # (genes, genes)
    cross_covariance: Floats  # (genes, features): with other, centred features of the cells


@dataclass(frozen=True)
class StateAxes:
    """A linear map from log expression to states, which can be applied to new cells.

    A cell's states are ``z @ loadings - centre``, where z holds its genes' z-scores. Arguments
    called ``values`` are log-normalised expression, (cells, genes). The fields' names are keys in
    the files that `states` writes.
    """

    mean: Floats  # (genes,)
    sd: Floats  # (genes,)
    loadings: Floats  # (genes, states)
    centre: Floats  # (states,)
    is_cosine: bool  # whether each cell's z is scaled to unit length

    @classmethod
    def fit_pca(cls, values: sparse.csr_array, n_axes: int) -> "StateAxes":
        """Return the leading principal components of the cells' unit-length z-scores."""
        scaler = cls._without_loadings(values, is_cosine=True)
        n_cells, n_genes = values.shape
        moments = scaler._moments(values, features=np.empty((n_cells, 0)))
        largest = (n_genes - n_axes, n_genes - 1)
        _, eigenvectors = linalg.eigh(moments.covariance, subset_by_index=largest)
        return scaler._with_loadings(eigenvectors[:, ::-1], moments.mean)

    @classmethod
    def fit_cca(cls, values: sparse.csr_array, proteins: Floats, n_axes: int) -> "StateAxes":
        """Return the RNA side of the canonical variates of RNA and protein, with unit variance.

        ``proteins`` are counts, (cells, proteins).
        """
        protein_z = _standardise_proteins(proteins)
        n_cells, n_proteins = protein_z.shape
        n_genes = values.shape[1]
        scaler = cls._without_loadings(values, is_cosine=False)
        mean, covariance, cross_covariance = scaler._moments(values, protein_z)

        # Without this, a few thousand genes would fit the proteins of a few thousand cells exactly.
        ridge = np.eye(n_genes) * (n_genes / n_cells)
        coefficients = linalg.solve(covariance + ridge, cross_covariance, assume_a="pos")
        protein_covariance = protein_z.T @ protein_z / n_cells + 1e-9 * np.eye(n_proteins)
        _, protein_axes = linalg.eigh(cross_covariance.T @ coefficients, protein_covariance)
        loadings = coefficients @ protein_axes[:, ::-1][:, :n_axes]
        state_sd = np.sqrt(np.diag(loadings.T @ covariance @ loadings))
        return scaler._with_loadings(loadings / state_sd, mean)

    def project(self, values: sparse.csr_array, is_measured: Floats | float = 1) -> Floats:
        """Return the cells' states, (cells, states).

        A gene for which ``is_measured`` is 0 gets a z-score of 0 in every cell.
        """
        parts = [z @ self.loadings for _, z in self._z_score_chunks(values, is_measured)]
        return np.concatenate(parts) - self.centre

    @classmethod
    def _without_loadings(cls, values: sparse.csr_array, is_cosine: bool) -> "StateAxes":
        """Return a record that can only z-score the genes."""
        mean = values.mean(axis=0)
        variance = values.power(2).mean(axis=0) - mean**2
        return cls(mean, np.sqrt(variance.clip(1e-12)), np.empty(0), np.empty(0), is_cosine)

    def _with_loadings(self, loadings: Floats, mean_z: Floats) -> "StateAxes":
        """Complete the record. An axis's sign is arbitrary, so its largest loading is positive."""
        largest = loadings[np.abs(loadings).argmax(axis=0), range(loadings.shape[1])]
        loadings = loadings * np.sign(largest)
        return replace(self, loadings=loadings, centre=mean_z @ loadings)

    def _moments(self, values: sparse.csr_array, features: Floats) -> _ZScoreMoments:
        """Accumulate the z-scores' moments. ``features`` (cells, features) must be centred."""
        n_cells, n_genes = values.shape
        mean = np.zeros(n_genes)
        products = np.zeros((n_genes, n_genes))
        cross_products = np.zeros((n_genes, features.shape[1]))
        for cells, z_scores in self._z_score_chunks(values, is_measured=1):
            mean += z_scores.sum(axis=0, dtype=float) / n_cells
            products += z_scores.T @ z_scores
            cross_products += z_scores.T @ features[cells].astype(np.float32)
        covariance = products / n_cells - np.outer(mean, mean)
        return _ZScoreMoments(mean, covariance, cross_products / n_cells)

    def _z_score_chunks(
        self, values: sparse.csr_array, is_measured: Floats | float
    ) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of cells with their z-scores, dense and in float32."""
        n_cells, n_genes = values.shape
        for cells in chunk_slices(n_cells, _VALUES_PER_CHUNK // n_genes):
            z_scores = values[cells].astype(np.float32).toarray()
            z_scores -= self.mean.astype(np.float32)
            z_scores *= (is_measured / self.sd).astype(np.float32)
            np.minimum(z_scores, _MAX_Z_SCORE, out=z_scores)
            if self.is_cosine:
                z_scores /= np.linalg.norm(z_scores, axis=1, keepdims=True).clip(1e-12)
            yield cells, z_scores


def _standardise_proteins(counts: Floats) -> Floats:
    """Take centred log ratios within each cell, and then z-score each protein."""
    geometric_mean = np.exp(np.log1p(counts).mean(axis=1, keepdims=True))
    log_ratios = np.log1p(counts / geometric_mean)
    return (log_ratios - log_ratios.mean(axis=0)) / log_ratios.std(axis=0)
