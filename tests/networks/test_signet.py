"""SIGNET's lasso, ridge fits and instruments, against glmnet and plain versions."""

import numpy as np
import pytest
from scipy import stats

from eqtlnet.networks.signet import instruments, lasso, stages
from tests.helpers.paths import STORED


@pytest.mark.parametrize("standardise", [True, False])
def test_lasso_paths_match_glmnet(standardise):
    data = np.insert(np.loadtxt(STORED / "lasso_data.tsv.gz"), 0, 1, axis=1)
    expected = np.loadtxt(STORED / "lasso_paths.tsv.gz")
    expected = expected[expected[:, 0] == standardise, 1:]
    grid, coefficients, _ = lasso.lasso_path(data.T @ data, np.ones(12), standardise)
    np.testing.assert_allclose(np.column_stack([grid, coefficients]), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_lasso_paths_are_optimal_where_predictors_are_alike_or_many(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(40, 5)) @ rng.normal(size=(5, 10 + 2 * seed)) + rng.normal(
        0, 0.2, (40, 10 + 2 * seed)
    )
    x[:, 1] = x[:, 0]
    y = x[:, 2] + rng.normal(size=40)
    data = np.column_stack([np.ones(40), x, y])
    x = x - x.mean(axis=0)
    y = y - y.mean()
    for penalty, beta in zip(
        *lasso.lasso_path(data.T @ data, np.ones(len(x.T)), False)[:2], strict=True
    ):
        pull = x.T @ (y - x @ beta) / 40
        assert np.abs(pull).max() < penalty * (1 + 1e-5)
        np.testing.assert_allclose(pull[beta != 0], penalty * np.sign(beta[beta != 0]), rtol=1e-5)


def plain_path(x, y, standardise):
    data = np.column_stack([np.ones(len(y)), x, y])
    grid, coefficients, _ = lasso.lasso_path(data.T @ data, np.ones(len(x.T)), standardise)
    return grid, lambda penalties: np.array(
        [np.interp(penalties, grid[::-1], path[::-1]) for path in coefficients.T]
    )


def plain_errors(x, y, is_held_out, beta):
    fitted = (x[is_held_out] - x[~is_held_out].mean(axis=0)) @ beta + y[~is_held_out].mean()
    return ((y[is_held_out, None] - fitted) ** 2).mean(axis=0)


def plain_cv(x, y, folds):
    grid, path = plain_path(x, y, True)
    errors = 0
    for is_held_out in (folds == k for k in range(10)):
        errors += plain_errors(
            x, y, is_held_out, plain_path(x[~is_held_out], y[~is_held_out], True)[1](grid)
        )
    return path(grid[errors.argmin()]), grid


def test_the_adaptive_lasso_is_that_of_its_description():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 8))
    folds = lasso.draw_folds(80, rng)
    y = x[:, :3] @ [1, -0.5, 0.3] + rng.normal(size=80)
    first, grid = plain_cv(x, y, folds[0])
    errors = 0
    for k, is_held_out in enumerate(folds[1] == k for k in range(10)):
        scaled = x * np.abs(
            plain_cv(x[~is_held_out], y[~is_held_out], folds[2 + k][~is_held_out])[0]
        )
        errors += plain_errors(
            scaled,
            y,
            is_held_out,
            plain_path(scaled[~is_held_out], y[~is_held_out], False)[1](grid),
        )
    expected = plain_path(x * np.abs(first), y, False)[1](grid[errors.argmin()]) * np.abs(first)
    np.testing.assert_allclose(
        lasso.adaptive_lasso(np.column_stack([np.ones(80), x, y]), folds), expected, atol=1e-8
    )


@pytest.mark.parametrize("count", [5, 29, 60])
def test_ridge_fits_are_those_of_one_gene_at_a_time(count):
    rng = np.random.default_rng(count)
    z = rng.normal(size=(count, 30))
    y = stages.centre_rows(rng.normal(size=(4, 30)))
    x = stats.zscore(z.T)
    hats = [
        x @ np.linalg.pinv(x.T @ x + ridge * np.eye(count), 1e-11) @ x.T
        for ridge in np.arange(101) / 1000
    ]
    for response, fit in zip(y, stages.ridge_fits(z, y), strict=True):
        hat = min(
            hats,
            key=lambda hat: ((response - hat @ response) ** 2).sum() / (30 - np.trace(hat)) ** 2,
        )
        np.testing.assert_allclose(fit, hat @ response, atol=1e-6)


def test_the_adaptive_sum_is_near_nominal_and_finds_signs():
    rng = np.random.default_rng(0)
    x = stages.centre_rows(rng.binomial(2, 0.03, (20, 400)) * 1.0)
    orders = np.argsort(rng.random((100, 400)))
    null = [
        instruments.adaptive_sum_test(x, y, orders)[0]
        for y in stages.centre_rows(rng.normal(size=(1000, 400)))
    ]
    assert 0.03 < np.mean(np.less(null, 0.05)) < 0.085
    signs = np.resize([1, -1], 20)
    y = rng.normal(size=400)
    pvalue, estimated_signs = instruments.adaptive_sum_test(
        x, 1.5 * signs @ x + y - y.mean(), orders
    )
    assert pvalue < 1e-4 and (estimated_signs == signs).mean() > 0.85


def test_the_top_three_are_uncorrelated_and_taken_once():
    values = np.random.default_rng(0).normal(size=(6, 300))
    values[1] = values[0] + values[1] / 2
    candidates = [
        instruments.CandidateInstrument((k,), True, k / 1000, values[k]) for k in range(6)
    ]
    chosen = instruments.choose_instruments(
        {0: candidates[:5], 1: candidates[3:4], 2: candidates[3:]}
    )
    assert {gene: [c.variants[0] for c in cs] for gene, cs in chosen.items()} == {
        0: [0, 2, 3],
        2: [4, 5],
    }
