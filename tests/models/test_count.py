"""The count models of map, against dense mixed models and the truth of simulations."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import eqtlnet
from eqtlnet.models.glmm.families import _log_gamma_terms
from tests.helpers import mixed_reference as dense
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import family_kinship, single_cell, stateful
from tests.helpers.results import all_pairs

EVERY_PAIR = {"no_qc": True, "trans_p": 1, "genotype_pcs": 0}


def with_counts(data, log_means, seed=0):
    data.expression.X = sparse.csr_matrix(np.random.default_rng(seed).poisson(np.exp(log_means)))
    return data


@pytest.mark.parametrize("effect", ["plain", "batch", "kinship"])
def test_effects_and_errors_are_those_of_a_dense_model(effect):
    data = single_cell(n_donors=60, n_cells=360, n_genes=4)
    rng = np.random.default_rng(1)
    obs = data.expression.obs
    donor = data.cohort.donor_of_cell
    kinship = family_kinship(60)
    obs["mito"] = rng.normal(size=360)
    obs["pool"] = (donor + (rng.random(360) < 0.1)) % 12
    age = pd.DataFrame({"age": rng.normal(size=60)}, data.donors)
    parts = [dense.same_label(donor)]
    options = {"kinship": "none"}
    if effect == "batch":
        parts = [*parts, dense.same_label(obs["pool"])]
        options["batch"] = "pool"
    elif effect == "kinship":
        parts.append(kinship[np.ix_(donor, donor)])
        options["kinship"] = pd.DataFrame(kinship, data.donors, data.donors)
    shared = rng.multivariate_normal(np.zeros(360), 0.01 * parts[0] + 0.1 * parts[-1], 4).T
    with_counts(data, shared + np.array([0.5, 1, 2, 3]) + 0.3 * obs[["mito"]].to_numpy())
    results = data.map(adjust="mito", covariates=age, depth="none", **EVERY_PAIR, **options)
    pairs = all_pairs(results)
    gains = np.load(results.path / "individual_level/fit-0.npz")["gain"]
    fixed = np.column_stack([np.ones(360), obs["mito"], age["age"].to_numpy()[donor]])
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    for gene, counts in zip(data.genes["gene_id"], data.expression.X.toarray().T, strict=True):
        gene_pairs = pairs.loc["all", gene]
        y, covariance = dense.poisson_working_model(counts, fixed, parts)
        x = dosages.loc[gene_pairs.index].to_numpy()[:, donor]
        p = dense.projection(covariance, fixed)
        variance = np.einsum("vc,vc->v", x @ p, x)
        # The dense model shrinks the effects of genes with few reads, which ours undoes.
        gain = gains[data.genes["gene_id"] == gene][0]
        assert 0.85 < gain < 1.03
        gene_pairs = gene_pairs[["beta", "se"]] * gain
        assert np.sqrt(np.mean((gene_pairs["beta"] - x @ p @ y / variance) ** 2 * variance)) < 0.25
        # Errors take their scale from the donors' residuals.
        z = np.eye(60)[donor]
        scale = y @ p @ z @ np.linalg.pinv(z.T @ p @ z, 1e-9) @ z.T @ p @ y / 58
        assert np.median(gene_pairs["se"] * np.sqrt(variance / scale)) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("model", ["count", "nb"])
@pytest.mark.parametrize("n_cells, reads", [(6000, 0.5), (100, 40)], ids=["cells", "samples"])
def test_effects_are_log_fold_changes_and_nulls_are_uniform(model, n_cells, reads):
    sizes = {"n_donors": 100, "n_cells": n_cells, "n_genes": 800, "n_variants": 800, "ld_length": 1}
    data = single_cell(
        **sizes, egene_share=1, reads_per_gene=reads, cell_sd=0.5 if reads < 1 else 0.0
    )
    results = data.map(model=model, **EVERY_PAIR)
    eqtls = results.cis.merge(data.cohort.true_eqtls, on=["gene_id", "variant_id"])
    level = data.expression.to_df().sum()[eqtls["gene_id"]].to_numpy()
    for _, half in eqtls.groupby(level > np.median(level)):
        assert np.polyfit(half["beta_y"], half["beta_x"], 1)[0] == pytest.approx(1, abs=0.07)
    assert 0.9 < ((eqtls["beta_x"] - eqtls["beta_y"]) / eqtls["se"]).std() < 1.15
    assert (results.trans["pvalue"] < 0.01).mean() == pytest.approx(0.01, rel=0.08)


def test_effects_are_whole_where_donors_have_a_read_or_two():
    sizes = {"n_donors": 200, "n_cells": 1000, "n_genes": 3000, "n_variants": 900, "ld_length": 1}
    data = single_cell(**sizes, egene_share=1, reads_per_gene=0.3, donor_sd=0.6)
    eqtls = data.map(no_qc=True, cis_only=True, window=100_000).cis
    eqtls = eqtls.merge(data.cohort.true_eqtls, on=["gene_id", "variant_id"])
    assert np.polyfit(eqtls["beta_y"], eqtls["beta_x"], 1)[0] == pytest.approx(1, abs=0.05)


def test_relatives_make_false_hits_only_without_kinship():
    data = single_cell(n_donors=80, n_cells=1600, n_genes=200, n_variants=300)
    rng = np.random.default_rng(0)
    data.genotypes[data.donors] = data.dosages[:, ::4].repeat(4, axis=1)  # quadruplets
    kinship = np.kron(np.eye(20), np.ones((4, 4)))
    levels = rng.multivariate_normal(np.zeros(80), 0.1 * kinship + 0.02 * np.eye(80), 200).T
    with_counts(data, (levels + rng.normal(0, 1, 200))[data.cohort.donor_of_cell])
    kinship_table = pd.DataFrame(kinship, data.donors, data.donors)
    plain, related = (
        (data.map(kinship=option, **EVERY_PAIR).trans["pvalue"] < 0.05).mean()
        for option in ("none", kinship_table)
    )
    assert plain > 0.2 and 0.03 < related < 0.065


@pytest.mark.parametrize("kinship", ["none", "estimate"])
def test_the_screen_loses_no_pair_where_genes_have_weights_of_their_own(kinship):
    data = stateful(n_batches=6, state_sd=1, reads_per_gene=0.5)
    sex = np.arange(60) % 2
    counts = data.expression.X.toarray()
    counts[:, :5] *= sex[data.cohort.donor_of_cell, None]
    data.expression.X = sparse.csr_matrix(counts)
    options = {"batch": "batch", "adjust": "state1", "kinship": kinship, "no_qc": True}
    options["covariates"] = pd.DataFrame({"sex": sex}, data.donors)
    unscreened, screened = (data.map(trans_p=p, **options) for p in (1, 0.01))
    assert (unscreened.genes["status"] == "ok").all()
    expected = unscreened.trans.query("pvalue < 0.01")
    assert len(expected) > 500
    np.testing.assert_array_equal(np.sort(screened.trans["pvalue"]), np.sort(expected["pvalue"]))


@pytest.mark.parametrize("model", ["count", "nb"])
def test_threads_change_nothing_and_later_steps_work(model):
    data = stateful(n_batches=4, n_regulators=3, n_genes=300, n_states=0)
    options = {"model": model, "batch": "batch", "permutations": 100, "no_qc": True, "factors": 1}
    serial, threaded = (data.map(threads=n, **options) for n in (1, 2))
    assert_same_tables(serial, threaded, rtol=0)
    edges = eqtlnet.network(serial).edges.merge(data.cohort.true_edges, on=["regulator", "target"])
    assert len(edges) > 8
    assert np.median(edges["effect_x"] / edges["effect_y"]) == pytest.approx(1, abs=0.2)
    assert serial.genes["batch_variance"].mean() == pytest.approx(0.03, abs=0.015)
    assert serial.genes["dispersion"].median() == pytest.approx(np.expm1(0.25), abs=0.05)


def test_genes_with_hardly_a_read_get_a_result_or_a_status(cells):
    counts = cells.expression.X.toarray()
    counts[:, :4] = 0
    counts[0, 0] = 1
    counts[5, 1] = 10**7
    counts[:, 2] = 3
    cells.expression.X = sparse.csr_matrix(counts)
    for model in ("count", "nb"):
        results = cells.map(model=model, depth="none", **EVERY_PAIR)
        assert results.genes["status"][2:4].tolist() == ["constant", "not_expressed"]
        assert set(results.genes["status"][:2]) <= {"ok", "not_converged"}
        assert np.isfinite(all_pairs(results)[["beta", "se", "pvalue"]]).all(axis=None)
        assert all_pairs(results).loc["all"].query("gene_id < 'gene10'")["pvalue"].min() > 1e-4


@pytest.mark.parametrize("model", ["count", "nb"])
def test_z_scores_agree_with_jaxqtl(public, model):
    folder = public / "onek1k_cd4"
    options = {"covariates": folder / "donor_features.all.6PC.tsv", "factors": 2, "cis_only": True}
    options["depth"] = "total"  # as jaxQTL's offset
    cis = eqtlnet.map(folder / "CD4_NC.N100.bed.gz", folder / "chr22", model=model, **options).cis
    jaxqtl = pd.read_parquet(folder / "jaxqtl_nominal.parquet")
    merged = cis.merge(jaxqtl, left_on=["gene_id", "variant_id"], right_on=["phenotype_id", "snp"])
    assert len(merged) > 8000
    assert (
        np.corrcoef(merged["beta"] / merged["se"], merged["slope"] / merged["slope_se"])[0, 1]
        > 0.95
    )


def test_the_negative_binomial_takes_the_gamma_of_a_fraction():
    counts = np.array([0.4, 1, 2.5, 2.5, 3, 900.2])
    size = 1 / 0.3
    value, _ = _log_gamma_terms(np.array([0, 6]), counts, np.array([0.3]))
    terms = special.gammaln(counts + size) - special.gammaln(size) - counts * np.log(size)
    assert value[0] == pytest.approx(terms.sum())


def test_a_strong_covariate_is_estimated_with_the_random_effects():
    data = single_cell(n_donors=30, n_cells=900, n_genes=100, n_variants=3000, egene_share=0)
    sex = pd.DataFrame({"sex": np.arange(30) % 2}, data.donors)
    raised = sex["sex"][data.expression.obs["donor"]].to_numpy()[:, None] * (np.arange(100) % 2)
    rng = np.random.default_rng(0)
    data.expression.obs["depth"] = 1000
    data.expression.X = rng.poisson(
        np.exp(3 * raised + rng.normal(0, 0.3, (30, 100))[data.cohort.donor_of_cell])
    )
    results = data.map(covariates=sex, no_qc=True, depth="depth", cis_only=True)
    assert set(results.genes["status"]) == {"ok"} and set(results.cis["df"]) == {27}
    assert 0.04 < (results.cis["pvalue"] < 0.05).mean() < 0.06
