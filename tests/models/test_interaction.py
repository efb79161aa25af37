"""The default model of interactions, against dense models and the truth."""

import anndata
import numpy as np
import pandas as pd
import pytest

from tests.helpers import mixed_reference as dense
from tests.helpers.cohorts import bulk, loci, stateful
from tests.helpers.results import joint_tests


def test_effects_are_those_of_a_dense_model_with_random_slopes():
    data = stateful(n_cells=600, n_genes=3, n_states=1, n_batches=6)
    rng = np.random.default_rng(0)
    obs = data.expression.obs
    donor = data.cohort.donor_of_cell
    state = 2 * obs["state1"].to_numpy() + 5
    age = rng.normal(size=60)
    obs["state1"] = state
    obs["mito"] = rng.normal(size=600) + state / 2
    centred = state - pd.Series(state).groupby(donor).mean().mean()
    parts = [
        np.eye(600),
        dense.same_label(donor),
        dense.same_label(donor) * np.outer(centred, centred),
        dense.same_label(obs["batch"]),
    ]
    data.expression.X = rng.multivariate_normal(
        np.zeros(600), np.tensordot([1, 0.5, 0.05, 0.3], parts, 1), 3
    ).T
    options = {
        "adjust": "mito",
        "batch": "batch",
        "covariates": pd.DataFrame({"age": age}, data.donors),
    }
    tests = joint_tests(data.interact("state1", genotype_pcs=0, **options))
    fixed = np.column_stack([np.ones(600), state, obs["mito"], age[donor], age[donor] * state])
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    for gene, y in zip(data.genes["gene_id"], data.expression.X.T, strict=True):
        covariance = dense.restricted_fit(y, fixed, 0, parts)
        rows = tests[tests["gene_id"] == gene].head(12)
        terms = (dosages.loc[v].to_numpy()[donor, None] * fixed[:, :2] for v in rows["variant_id"])
        beta, se = np.array(
            [dense.generalised_fit(y, fixed, covariance, tested) for tested in terms]
        ).swapaxes(0, 1)
        assert np.abs((rows[["main_beta", "beta"]] - beta) / se).max(axis=None) < 0.2
        np.testing.assert_allclose((rows[["main_se", "se"]] / se).median(), 1, atol=0.12)


def test_with_samples_it_is_least_squares():
    data = bulk(n_donors=200, n_genes=6)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.normal(3, 2, 200)}, data.donors)
    tests = joint_tests(data.interact("dose", covariates=table, genotype_pcs=0))
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    fixed = np.insert(table.to_numpy(), 0, 1, axis=1)
    ratios = []
    for row in tests.itertuples():
        design = np.hstack([fixed, dosages.loc[row.variant_id].to_numpy()[:, None] * fixed])
        beta, squares = np.linalg.lstsq(design, data.expression.loc[row.gene_id])[:2]
        assert (row.main_beta, row.beta) == pytest.approx(beta[2:], rel=1e-3, abs=1e-5)
        ratios.append(row.se / np.sqrt(squares[0] / 196 * np.linalg.inv(design.T @ design)[3, 3]))
    assert len(ratios) > 50 and np.median(ratios) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("level", ["cell", "donor"])
def test_sparse_genes_keep_their_whole_effects(level):
    data = loci(n_genes=200, width=1, effects=())
    rng = np.random.default_rng(1)
    data.genotypes[data.donors] = rng.binomial(2, 0.4, (200, 300))
    donor = np.arange(300).repeat(15)
    state = rng.normal(size=4500) if level == "cell" else rng.normal(size=300)[donor]
    effects = (0.5 + 0.2 * state[:, None]) * (data.dosages.T[donor] - 0.8)
    counts = rng.poisson(np.exp(-2.5 + 0.6 * data.expression.to_numpy().T[donor] + effects))
    obs = pd.DataFrame({"donor": data.donors[donor], "s": state}).rename(index="c{}".format)
    cells = anndata.AnnData(counts, obs, data.expression[[]])
    tests = joint_tests(data.interact("s", expression=cells, depth="none"))
    assert tests["main_beta"].mean() == pytest.approx(0.5, rel=0.06)
    assert tests["beta"].mean() == pytest.approx(0.2, rel=0.08)
