"""Which values are taken for counts, for their logarithms, or as normalised."""

import numpy as np
import pytest
from scipy import sparse

from tests.helpers.cohorts import bulk_counts, stateful


def n_egenes(results):
    return results.record["groups"][0]["n_egenes"]


@pytest.mark.parametrize(
    "change",
    [
        lambda counts, rng: counts + 0.5 * (np.arange(counts.size).reshape(counts.shape) == 7),
        lambda counts, rng: np.expm1(np.log1p(counts.astype(np.float32))),
        lambda counts, rng: counts + rng.random(counts.shape).round(3),
        lambda counts, rng: counts * rng.uniform(0.95, 0.99, counts.shape),
    ],
    ids=["one value", "expm1", "shared reads", "ambient"],
)
def test_counts_that_are_not_whole_give_the_effects_of_whole_ones(change):
    data = bulk_counts()
    whole = data.map(cis_only=True)
    results = data.map(expression=change(data.expression, np.random.default_rng(1)), cis_only=True)
    assert results.record["study"]["model"] == "count"
    np.testing.assert_allclose(results.cis["beta"], whole.cis["beta"], atol=0.01)
    assert n_egenes(results) >= 0.95 * n_egenes(whole) > 40


@pytest.mark.parametrize("model", ["count", "nb", "linear"])
def test_cells_corrected_for_ambient_reads_are_counts(model):
    data = stateful()
    options = {"model": model, "no_qc": True, "cis_only": True}
    whole = data.map(**options).cis
    data.expression.X = data.expression.X * 0.97
    assert np.corrcoef(data.map(**options).cis["beta"], whole["beta"])[0, 1] > 0.995


def test_logs_of_raw_counts_are_adjusted_for_depth():
    data = bulk_counts()
    logs = np.log2(1 + data.expression)
    results = data.map(expression=logs, cis_only=True)
    assert results.record["groups"][0]["covariates"] == ["depth"]
    assert n_egenes(results) >= 0.9 * n_egenes(data.map(cis_only=True))
    assert n_egenes(data.map(expression=logs, normalize="none", cis_only=True)) < 10


@pytest.mark.parametrize("transform", [lambda x: x, np.log1p], ids=["per million", "logged"])
def test_normalised_values_are_used_as_they_are(transform):
    samples = bulk_counts()
    cells = stateful()
    samples.expression = transform(1e6 * samples.expression / samples.expression.sum())
    counts = cells.expression.X.toarray()
    cells.expression.X = sparse.csr_matrix(transform(1e4 * counts / counts.sum(axis=1)[:, None]))
    for data in (samples, cells):
        record = data.map(cis_only=True, no_qc=True).record
        assert record["study"]["values"] == "normalised" and not record["groups"][0]["covariates"]
