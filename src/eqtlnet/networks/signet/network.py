"""The steps of SIGNET's network, from expression and genotypes to edges and their bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.signet.instruments import (
    CandidateInstrument,
    choose_instruments,
    draw_permutations,
    find_candidates,
    minor_allele_counts,
)
from eqtlnet.networks.signet.lasso import draw_folds
from eqtlnet.networks.signet.stages import centre_rows, ridge_fits, signet_effects
from eqtlnet.stats.ancestry import genotype_pcs
from eqtlnet.stats.linalg.basis import orthonormal

# Both are SIGNET's: the genotype PCs that its search for instruments adjusts for, and the bootstrap
# frequencies at which it counts genes and edges.
_N_GENOTYPE_PCS = 3
_FREQUENCY_CUTOFFS = (0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 1)
_GENES_PER_BLOCK = 64


class SignetExpression(NamedTuple):
    """SIGNET's two matrices of centred residuals (genes, donors)."""

    for_network: Floats  # adjusted for the covariates
    for_instruments: Floats  # adjusted for genotype PCs too


class GeneGenotypes(NamedTuple):
    """The variants in and around one gene."""

    variants: Indices
    loci: Indices
    dosages: Array  # (variants, donors)


@dataclass(frozen=True)
class SignetInstruments:
    """One instrument for each gene that has any.

    Attributes
    ----------
    regulators
        The indices of these genes.
    values
        The instruments (regulators, donors).
    n_combined
        How many common variants and burdens each instrument combines.
    """

    regulators: Indices
    values: Floats
    n_combined: Indices

    def varying_in(self, resamples: list[Indices]) -> "SignetInstruments":
        """Return the instruments that are constant neither in the data nor in any resample."""
        is_varying = np.ptp(self.values, axis=1) > 0
        for donors in resamples:
            is_varying &= np.ptp(self.values[:, donors], axis=1) > 0
        return SignetInstruments(
            self.regulators[is_varying], self.values[is_varying], self.n_combined[is_varying]
        )


def adjust_expression(expression: Floats, covariates: Floats, grm: Floats) -> SignetExpression:
    """Regress covariates (donors, covariates) out of expression (genes, donors).

    A missing value becomes its gene's mean. ``grm`` is the donors' genetic relationship matrix.
    """
    gene_means = np.nanmean(expression, axis=1, keepdims=True)
    expression = np.where(np.isnan(expression), gene_means, expression)
    pcs = genotype_pcs(grm, covariates, _N_GENOTYPE_PCS)
    return SignetExpression(
        for_network=_residuals(expression, covariates),
        for_instruments=_residuals(expression, np.hstack([covariates, pcs])),
    )


def find_signet_instruments(
    expression: SignetExpression,
    read_genotypes: Callable[[int], GeneGenotypes],
    rng: np.random.Generator,
    workers: Workers,
) -> SignetInstruments:
    """Test each gene's variants, and combine the best few into its instrument.

    ``read_genotypes`` takes a gene's row in ``expression``.
    """
    n_donors = expression.for_network.shape[1]
    chosen_by_gene = choose_instruments(
        _test_all_genes(expression.for_instruments, read_genotypes, rng, workers)
    )
    values = np.empty((len(chosen_by_gene), n_donors))
    for k, (gene, chosen) in enumerate(chosen_by_gene.items()):
        values[k] = _combine(chosen, expression.for_network[[gene]])
    n_combined = np.array([len(chosen) for chosen in chosen_by_gene.values()], int)
    return SignetInstruments(np.array(list(chosen_by_gene), int), values, n_combined)


def find_signet_edges(
    y: Floats,
    instruments: SignetInstruments,
    resamples: list[Indices],
    rng: np.random.Generator,
    workers: Workers,
    advance: Advance,
) -> Edges:
    """Fit every gene of ``y`` (genes, donors) on the regulators, of which there must be some.

    The edges are those of the data as they are, and any in 80% of the bootstrap ``resamples``.
    Effects come from the data as they are, so a frequent edge can have an effect of 0.
    """
    n_donors = y.shape[1]
    regulators = instruments.regulators
    folds = draw_folds(n_donors, rng)
    draws = [np.arange(n_donors), *resamples]
    fits = signet_effects(y, instruments.values, regulators, folds, draws, workers, advance)
    effects = next(fits)
    frequencies = sparse.csr_array(effects.shape)
    for resampled_effects in fits:
        frequencies = frequencies + (resampled_effects != 0)
    frequencies.data /= max(len(resamples), 1)

    is_edge = (effects != 0) + (frequencies >= min(_FREQUENCY_CUTOFFS))
    target, instrument = is_edge.nonzero()
    regulator = regulators[instrument]
    columns: dict[str, Array] = {
        "n_instruments": instruments.n_combined[instrument],
        "effect": _entries(effects, target, instrument),
    }
    record: dict[str, Any] = {"n_instruments": len(regulators)}
    if resamples:
        columns["frequency"] = _entries(frequencies, target, instrument)
        record["by_frequency"] = _counts_by_frequency(regulator, target, columns["frequency"])
    return Edges(regulator, target, columns, record=record)


def _residuals(expression: Floats, covariates: Floats) -> Floats:
    """Return each gene's centred least-squares residuals."""
    basis = orthonormal(covariates)
    return centre_rows(expression - expression @ basis @ basis.T)


def _test_all_genes(
    y: Floats,
    read_genotypes: Callable[[int], GeneGenotypes],
    rng: np.random.Generator,
    workers: Workers,
) -> dict[int, list[CandidateInstrument]]:
    """Return the candidate instruments of each row of y."""
    permutations = draw_permutations(y.shape[1], rng)

    def test_gene(gene: int) -> list[CandidateInstrument]:
        variants, loci, dosages = read_genotypes(gene)
        x, rows = minor_allele_counts(dosages, loci)
        return find_candidates(x, variants[rows], y[gene], permutations)

    def test_block(block: slice) -> dict[int, list[CandidateInstrument]]:
        return {gene: test_gene(gene) for gene in range(block.start, block.stop)}

    candidates = {}
    for block_candidates in workers.run(test_block, chunk_slices(len(y), _GENES_PER_BLOCK)):
        candidates.update(block_candidates)
    return candidates


def _combine(candidates: list[CandidateInstrument], y: Floats) -> Floats:
    """Return a gene's one candidate, or the ridge fit of its expression (1, donors) on several."""
    values = np.array([candidate.values for candidate in candidates], float)
    return values[0] if len(values) == 1 else ridge_fits(values, y)[0]


def _entries(matrix: sparse.csr_array, rows: Indices, columns: Indices) -> Floats:
    """Return entries of a sparse matrix as a dense vector, even if none is asked for."""
    return matrix[rows, columns] if len(rows) else np.empty(0)


def _counts_by_frequency(
    regulator: Indices, target: Indices, frequency: Floats
) -> dict[str, dict[str, int]]:
    """Count the edges that reach each of SIGNET's cutoffs, and the genes that they join."""
    counts = {}
    for cutoff in _FREQUENCY_CUTOFFS:
        is_frequent = frequency >= cutoff
        genes = np.union1d(target[is_frequent], regulator[is_frequent])
        counts[str(cutoff)] = {"n_edges": int(is_frequent.sum()), "n_genes": len(genes)}
    return counts
