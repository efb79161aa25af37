"""No tile loses a pair, however dosages, weights and shapes are chosen."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eqtlnet.execute.workers import Workers
from eqtlnet.expression.moments import DonorMoments
from eqtlnet.models.linear import LinearModel
from eqtlnet.models.scores.rank_normalisation import robust_scores
from eqtlnet.scan.backends.cpu import BlasBackend, ByteBackend
from eqtlnet.scan.backends.instructions import SUPPORTED_ISAS
from eqtlnet.scan.pairs import PreparedVariants, associate
from eqtlnet.scan.permutations import Permutations, permuted_scores
from eqtlnet.scan.screen import Screen
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.scan.windows import CisWindows
from tests.helpers.cohorts import family_kinship

TILES = ["blas", "torch", *(isa.name for isa in SUPPORTED_ISAS)]


@pytest.fixture(params=TILES, scope="module")
def tile(request):
    if request.param == "torch":
        pytest.importorskip("torch")
        from eqtlnet.scan.backends.gpu import TorchBackend

        return TorchBackend(
            "cuda" if sys.modules["torch"].cuda.is_available() else "cpu", products_at_once=9000
        )
    return BlasBackend() if request.param == "blas" else ByteBackend(request.param)


@st.composite
def problems(draw):
    """Return donor scores and variants, some of which are truly associated."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n_donors = draw(st.sampled_from([20, 21, 37, 64, 130, 259]))
    n_genes = draw(st.sampled_from([1, 5, 63, 64, 65, 400]))
    n_variants = draw(st.sampled_from([1, 6, 7, 95, 500]))
    frequency = rng.choice([0.005, 0.03, 0.3, 0.99], (n_variants, 1))
    dosages = rng.binomial(2, frequency, (n_variants, n_donors)).astype(float)
    dosages[0] = np.arange(n_donors) % 3
    if draw(st.booleans()):
        dosages += (1 - dosages) * rng.random(dosages.shape) ** 4
    dosages[1:][rng.random(dosages[1:].shape) < 0.02] = -9
    n_cells = np.ceil(draw(st.sampled_from([1, 30, 10**5])) ** rng.random(n_donors)).astype(int)
    means = rng.standard_t(3, (n_genes, n_donors)) + dosages[0] * rng.exponential(1, (n_genes, 1))
    covariates = np.column_stack([np.ones(n_donors), rng.normal(size=(n_donors, 2))])
    within_gram = np.diag([0, 0, float((n_cells - 1).sum())])
    moments = DonorMoments(
        n_cells, means, covariates, np.ones(n_genes), np.zeros((n_genes, 3)), within_gram
    )
    kinship = (
        family_kinship(n_donors + 1 & ~1)[:n_donors, :n_donors] if draw(st.booleans()) else None
    )
    ratios = 10 ** rng.uniform(-7, 3, n_genes) * (
        rng.random(n_genes) < draw(st.sampled_from([0, 0.9]))
    )
    scores = LinearModel(moments, kinship, Workers()).scores(ratios)
    keep = VariantFilter(maf=0, max_missing=1)
    return scores, PreparedVariants.prepare(
        dosages, np.arange(n_donors), scores=scores, variant_filter=keep
    )


def unscreened(scores, variants):
    variant, gene = np.indices((len(variants.dosages), len(scores.norm)), np.int32).reshape(2, -1)
    return associate(scores, variants, variant, gene)


@given(problem=problems(), share=st.sampled_from([0, 1e-3, 0.02, 0.5]))
def test_the_screen_keeps_exactly_the_pairs_of_an_unscreened_scan(tile, problem, share):
    everything = unscreened(*problem)
    pvalues = everything.columns["pvalue"]
    # A threshold just above some pair's own p-value leaves the bound no room.
    threshold = np.quantile(pvalues, share, method="lower") * (1 + 1e-9)
    expected = everything.take(pvalues < threshold)
    screened = Screen(problem[0], tile).significant_pairs(problem[1], threshold)
    assert len(expected) > 0
    np.testing.assert_array_equal(screened.variant, expected.variant)
    np.testing.assert_array_equal(screened.gene, expected.gene)


@given(problem=problems())
def test_floors_lie_under_every_variance(problem):
    scores, variants = problem
    covariance = scores.covariance
    floor = scores.floor
    for gene in range(0, len(scores.norm), 7):
        lowest = covariance.row_variances(variants.rotated, floor.rows[floor.band[gene]])
        variances = covariance.row_variances(variants.rotated, scores.row[gene])
        assert (variances >= floor.ratio[gene] * lowest * (1 - 1e-7)).all()


@given(problem=problems(), count=st.sampled_from([3, 70, 1030]))
def test_permutation_maxima_are_those_of_all_products(tile, problem, count):
    scores, variants = problem
    rng = np.random.default_rng(count)
    covariance = scores.covariance
    tss = rng.integers(1000, size=len(scores.norm))
    loci = rng.integers(1000, size=len(variants.dosages))
    if len(covariance.weights) > 1:
        tss[8:] += 10**6  # genes with rows of their own are slow
    permutations = Permutations(
        scores, CisWindows(tss, tss, 150), tile, n_permutations=count, seed=1
    )
    genes, maxima = permutations.maxima(variants, loci)
    cis = np.abs(tss[:, None] - loci) <= 150
    np.testing.assert_array_equal(genes, np.flatnonzero(cis.any(axis=1)))
    shuffles = permuted_scores(variants.dosages.shape[1], count, seed=1)
    for gene, gene_maxima in list(zip(genes, maxima, strict=True))[:: len(genes) // 8 + 1]:
        row = int(scores.row[gene])
        null = robust_scores(covariance.project(shuffles, row), covariance, row)
        r2 = (variants.dosages @ null.T) ** 2 / covariance.row_variances(variants.rotated, row)[
            :, None
        ]
        np.testing.assert_allclose(gene_maxima, r2[cis[gene]].max(axis=0), rtol=1e-6, atol=1e-12)
