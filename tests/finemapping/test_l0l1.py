"""The L0 + L1 solver against exhaustive search."""

from itertools import combinations, product

import numpy as np

from eqtlnet.finemapping.gram import new_gram
from eqtlnet.finemapping.l0l1 import fit_path
from eqtlnet.finemapping.sparse_fit import fit_at_penalties
from eqtlnet.simulation.genotypes import simulate_dosages


def problem(seed, count=8):
    rng = np.random.default_rng(seed)
    x = simulate_dosages(count, np.zeros(80, int), ld_length=10, fst=0, rng=rng).astype(float)
    x += rng.normal(0, 0.05, x.shape)
    y = rng.normal(size=3) @ x[rng.choice(count, 3, replace=False)] + rng.normal(size=80)
    x, y = (values - values.mean(axis=-1, keepdims=True) for values in (x, y))
    x, y = (values / np.linalg.norm(values, axis=-1, keepdims=True) for values in (x, y))
    return x, y, (10 ** rng.uniform(-2.5, -1.3), 10 ** rng.uniform(-3, -1))


def loss(x, y, beta, penalties):
    fit = ((y - beta @ x) ** 2).sum() / 2
    return fit + penalties[0] * np.count_nonzero(beta) + penalties[1] * np.abs(beta).sum()


def exhaustive(x, y, penalties):
    """The optimum is the stationary point of some support and signs."""
    best = 0.5
    for size in range(1, len(x) + 1):
        signs = np.array(list(product([-1, 1], repeat=size)))
        for support in combinations(range(len(x)), size):
            selected = x[list(support)]
            betas = np.linalg.solve(
                selected @ selected.T, (selected @ y - penalties[1] * signs).T
            ).T
            for beta in betas[(np.sign(betas) == signs).all(axis=1)]:
                best = min(best, loss(selected, y, beta, penalties))
    return best


def best_swap(x, y, beta, penalties):
    best = np.inf
    for out, into in product(np.flatnonzero(beta), np.flatnonzero(beta == 0)):
        new = beta.copy()
        new[out] = 0
        z = x[into] @ (y - new @ x)
        new[into] = np.sign(z) * max(abs(z) - penalties[1], 0)
        best = min(best, loss(x, y, new, penalties))
    return best


def test_small_problems_reach_the_optimum_and_no_swap_helps():
    reached = []
    for x, y, penalties in map(problem, range(150)):
        beta = fit_at_penalties(new_gram(x.astype(np.float32), 0), x @ y, penalties)
        fitted_loss = loss(x, y, beta, penalties)
        assert best_swap(x, y, beta, penalties) > fitted_loss - 1e-6
        reached.append(fitted_loss < exhaustive(x, y, penalties) + 1e-6)
    assert np.mean(reached) >= 0.95


def test_no_swap_helps_anywhere_on_a_path_whose_rows_are_computed_as_needed():
    for seed, refit in product(range(3), (False, True)):
        x, y, (_, gamma) = problem(seed, count=300)
        gram = new_gram(x.astype(np.float32), 2)
        path = fit_path(gram, x @ y, gamma / 10, np.empty(0), 6, refit)
        assert np.count_nonzero(path[2][0]) == 0 and np.count_nonzero(path[2][-1]) >= 3
        for l0_penalty, variants, values in zip(*path, strict=True):
            beta = np.bincount(variants, values, 300)
            penalties = (l0_penalty, gamma / 10)
            assert best_swap(x, y, beta, penalties) > loss(x, y, beta, penalties) - 1e-6
