"""Confounding, main effects and outliers make no false interactions."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.helpers.cohorts import loci, stateful
from tests.helpers.results import joint_tests


def assert_uniform(pvalues):
    assert 0.038 < (pvalues < 0.05).mean() < 0.065 and (pvalues < 0.001).mean() < 0.0025


@pytest.mark.parametrize("model", ["count", "nb", "linear"])
def test_donors_own_slopes_make_no_false_hits_but_in_the_published_test(model):
    data = stateful(slope_sd=0.2, n_genes=300, n_variants=1500, ld_length=1)
    rows = data.interact(model=model).interactions
    for state in ("joint", "state1"):
        assert_uniform(rows["pvalue"][rows["state"] == state])
    assert_uniform(rows["alone_pvalue"].dropna())
    published = data.interact(model=model, method="nathan", pairs=rows.sample(60, random_state=0))
    assert (joint_tests(published)["pvalue"] < 0.05).mean() > 0.2


@pytest.mark.parametrize("state", ["state1", "rare", "ill", "kind,ill"])
def test_strong_main_effects_make_no_interactions(state):
    data = stateful(
        n_genes=2500, n_variants=4000, egene_share=1, cis_sd=0.8, reads_per_gene=0.3, n_states=1
    )
    obs = data.expression.obs
    obs["rare"] = obs["state1"] > 1.5
    obs["ill"] = data.cohort.donor_of_cell % 3 == 0
    obs["kind"] = pd.cut(obs["state1"], [-9, -1, 0.5, 9], labels=list("abc"))
    assert_uniform(joint_tests(data.interact(state, pairs=data.cohort.true_eqtls))["pvalue"])


def test_ancestry_that_changes_the_response_is_no_interaction():
    data = stateful(n_donors=100, n_variants=3000, fst=0.2, ld_length=1, n_states=1, egene_share=0)
    shift = np.outer(
        data.cohort.ancestry[data.cohort.donor_of_cell] * data.expression.obs["state1"],
        [0.3, -0.3] * 75,
    )
    data.expression.X = sparse.csr_matrix(np.random.default_rng(0).poisson(np.exp(shift)))
    assert_uniform(joint_tests(data.interact("state1"))["pvalue"])
    assert (joint_tests(data.interact("state1", genotype_pcs=0))["pvalue"] < 0.05).mean() > 0.3


def test_relatives_who_respond_alike_are_no_interaction():
    data = stateful(n_donors=120, n_states=1, ld_length=1, n_variants=1500)
    rng = np.random.default_rng(0)
    data.genotypes[data.donors] = data.dosages[:, ::2].repeat(2, axis=1)  # twins
    slopes = rng.normal(0, 0.3, (60, 150))[data.cohort.donor_of_cell // 2]
    data.expression.X = sparse.csr_matrix(
        rng.poisson(np.exp(1 + slopes * data.expression.obs[["state1"]].to_numpy()))
    )
    twins = pd.DataFrame(np.kron(np.eye(60), np.ones((2, 2))), data.donors, data.donors)
    assert_uniform(joint_tests(data.interact("state1", kinship=twins, genotype_pcs=0))["pvalue"])
    assert (
        joint_tests(data.interact("state1", kinship="none", genotype_pcs=0))["pvalue"] < 0.05
    ).mean() > 0.1


@pytest.mark.parametrize("noise_of_extremes", [0.3, 1, 3])
def test_a_few_donors_of_extreme_state_make_no_false_interactions(noise_of_extremes):
    data = loci(n_donors=150, n_genes=300, width=40, effects=())
    rng = np.random.default_rng(5)
    data.genotypes[data.donors] = rng.binomial(2, 0.08, (12_000, 150))
    data.expression.iloc[:, :3] *= noise_of_extremes
    state = pd.DataFrame({"score": [15, 20, 25, *rng.exponential(1, 147)]}, data.donors)
    results = data.interact("score", covariates=state)
    pvalues = joint_tests(results)["pvalue"]
    assert 0.01 < (pvalues < 0.05).mean() < 0.06 and (pvalues < 1e-3).mean() < 1.5e-3
    assert results.record["groups"][0]["n_interacting"] <= 1
