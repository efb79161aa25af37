"""P-values, against arbitrary precision and against known nulls."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from cohorts import bulk, single_cell
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from eqtlnet.stats.beta_approximation import permutation_pvalues
from eqtlnet.stats.fdr import benjamini_hochberg, storey_pi0
from eqtlnet.stats.linalg.batched import cholesky_whiten, solve_batched
from eqtlnet.stats.tail import chi2_log_pvalues, critical_r2, log_pvalues


@given(df=st.sampled_from([5, 30, 250]), k=st.integers(1, 50), r2=st.floats(1e-6, 0.999))
def test_the_tail_of_several_effects_is_that_of_f(df, k, r2):
    expected = mpmath.log(mpmath.betainc(df / 2, k / 2, 0, 1 - r2, regularized=True))
    assert log_pvalues(np.array([r2]), df, k)[0] == pytest.approx(float(expected), 1e-6, 1e-6)


@given(k=st.integers(1, 50), statistic=st.floats(0, 1e5))
def test_the_chi_square_tail_stays_finite(k, statistic):
    expected = mpmath.log(mpmath.gammainc(k / 2, statistic / 2, regularized=True))
    assert chi2_log_pvalues(np.array(statistic), k) == pytest.approx(float(expected), 1e-6, 1e-9)


@given(size=st.integers(1, 9), seed=st.integers(0, 99))
def test_small_systems_agree_with_lapack(size, seed):
    matrices, sides = np.random.default_rng(seed).normal(size=(2, 5, size, size))
    np.testing.assert_allclose(
        solve_batched(matrices, sides), np.linalg.solve(matrices, sides), 1e-6
    )
    covariances = matrices @ matrices.mT + np.eye(size)
    roots, white = cholesky_whiten(covariances, sides[..., 0])
    np.testing.assert_allclose(roots, np.linalg.cholesky(covariances), atol=1e-10)
    np.testing.assert_allclose(roots @ white[..., None], sides[..., :1], atol=1e-10)


@given(df=st.sampled_from([4, 18, 97, 998, 20_000]), logit=st.floats(-30, 30))
def test_log_tail_is_exact_also_where_p_underflows(df, logit):
    r2 = 1 / (1 + np.exp(-logit))
    with mpmath.workdps(40):
        rest, half = 1 - mpmath.mpf(r2), mpmath.mpf(df) / 2
        # Substituting t = rest·exp(-s/half) in the incomplete beta integral leaves a smooth decay.
        integral = mpmath.quad(
            lambda s: mpmath.exp(-s) / mpmath.sqrt(1 - rest * mpmath.exp(-s / half)),
            [0, 1e-9, 1e-6, 1e-3, 1, 10, 100],
        )
        expected = float(
            half * mpmath.log(rest) + mpmath.log(integral / half / mpmath.beta(half, 0.5))
        )
    assert log_pvalues(np.array([r2]), df)[0] == pytest.approx(expected, rel=1e-9, abs=1e-8)


@given(df=st.integers(4, 50_000), exponent=st.floats(0.001, 20))
def test_critical_r2_inverts_the_tail(df, exponent):
    found = log_pvalues(np.array([critical_r2(10**-exponent, df)]), df)[0]
    assert found == pytest.approx(-exponent * np.log(10), rel=1e-6)


@given(st.lists(st.floats(0, 1) | st.just(np.nan), max_size=30))
def test_benjamini_hochberg_skips_missing_pvalues(values):
    pvalues = np.array(values)
    known, qvalues = ~np.isnan(pvalues), benjamini_hochberg(pvalues)
    np.testing.assert_array_equal(np.isnan(qvalues), ~known)
    np.testing.assert_allclose(
        qvalues[known], stats.false_discovery_control(pvalues[known]), atol=1e-300
    )


@pytest.mark.parametrize("pvalues", [[], [0.9] * 11, [1e-9] * 500])
def test_storey_falls_back_to_benjamini_hochberg(pvalues):
    assert storey_pi0(np.array(pvalues)) == 1


def test_beta_approximation_recovers_the_minimum_of_independent_tests():
    null = np.random.default_rng(0).beta(0.5, 49, (20, 2000, 50)).max(axis=2).astype(np.float32)
    nominal = np.geomspace(1e-5, 0.05, 20)
    result = permutation_pvalues(stats.beta.isf(nominal, 0.5, 49), null, 98)
    assert np.abs(result.log_pvalue - np.log(1 - (1 - nominal) ** 50)).mean() < 0.1
    assert np.median(result.shape1) == pytest.approx(1, abs=0.05)


def test_a_failed_beta_fit_gives_the_empirical_pvalue():
    result = permutation_pvalues(np.array([0.5]), np.full((1, 199), 0.1, np.float32), 30)
    assert np.exp(result.log_pvalue[0]) == pytest.approx(1 / 200)
    assert np.isnan(result.shape1[0])


def test_a_pvalue_that_underflows_keeps_its_logarithm():
    data = bulk(n_donors=3000, n_genes=3, n_variants=30, n_chromosomes=1, chromosome_length=900)
    data.genotypes.loc[0, data.donors] = 1
    dosages = np.random.default_rng(0).uniform(0, 2, 3000)
    data.genotypes = data.genotypes.astype(dict.fromkeys(data.donors, float))
    data.genotypes.loc[0, data.donors], data.expression.iloc[0] = dosages, dosages
    results = data.map()
    top, gene = results.cis.sort_values("mlog10p").iloc[-1], results.genes.iloc[0]
    assert top["pvalue"] == gene["pvalue"] == 0
    assert 1000 < top["mlog10p"] < np.inf
    assert gene["mlog10p"] == pytest.approx(top["mlog10p"] - np.log10(gene["n_variants"]))


def tail_ratio(results, level):
    tests = sum(group["n_trans_tests"] for group in results.record["groups"])
    return (results.trans["pvalue"] < level).sum() / tests / level


NULL = {
    "n_genes": 300,
    "n_variants": 30_000,
    "ld_length": 1,
    "egene_share": 0,
    "chromosome_length": 10**9,
}


@pytest.mark.parametrize("kind", ["cells", "outliers", "mostly_zero"])
def test_the_tail_is_calibrated(kind):
    rng = np.random.default_rng(0)
    data = (
        single_cell(n_donors=100, n_cells=5000, **NULL)
        if kind == "cells"
        else bulk(n_donors=100, **NULL)
    )
    if kind == "outliers":
        data.expression += rng.standard_cauchy((300, 100)) ** 3
    elif kind == "mostly_zero":
        data.expression *= rng.random((300, 100)) < 0.06
    covariates = pd.DataFrame(rng.normal(size=(100, 4)), data.donors).add_prefix("c")
    assert 0.7 < tail_ratio(data.map(covariates=covariates, no_qc=True), 1e-4) < 1.3


def test_rare_genes_are_calibrated_when_donors_have_very_unequal_cells():
    data = single_cell(n_donors=400, n_cells=8000, reads_per_gene=0.02, **NULL)
    rng = np.random.default_rng(0)
    shares = rng.lognormal(0, 1.2, 400)
    data.expression.obs["donor"] = rng.choice(data.donors, 8000, p=shares / shares.sum())
    # The first variants go with the number of cells, and with nothing else.
    sizes = (
        data.expression.obs["donor"]
        .value_counts()
        .reindex(data.donors, fill_value=0)
        .rank(pct=True)
    )
    data.genotypes.loc[:99, data.donors] = rng.binomial(2, sizes, (100, 400)).astype(np.int8)
    results = data.map(no_qc=True, depth="none", trans_p=1e-2)
    assert 0.7 < tail_ratio(results, 1e-4) < 1.3
    assert (
        results.trans["variant_id"].isin(data.genotypes["variant_id"][:100]).sum()
        < 0.02 * 100 * 300
    )


@pytest.mark.parametrize("permutations", [0, 500])
def test_gene_level_pvalues_are_uniform_under_ld(permutations):
    data = bulk(
        n_donors=80,
        n_genes=3000,
        n_variants=20_000,
        ld_length=20,
        egene_share=0,
        chromosome_length=10**8,
    )
    genes = data.map(cis_only=True, permutations=permutations).genes
    assert 0.035 < (genes["pvalue"] < 0.05).mean() < 0.07
    if permutations:
        assert stats.kstest(genes["pvalue"], "uniform").statistic < 0.04
        assert (genes["pvalue"] - genes["pvalue_empirical"]).abs().mean() < 0.015
