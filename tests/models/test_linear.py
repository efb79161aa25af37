"""The linear model's statistics, against the plain implementation and airqtl."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eqtlnet
from tests.helpers import reference
from tests.helpers.assertions import EVERY_PAIR, assert_matches_reference
from tests.helpers.cohorts import bulk, family_kinship, single_cell
from tests.helpers.paths import STORED
from tests.helpers.results import all_pairs


def kinship_option(kinship, donors):
    return "none" if kinship is None else pd.DataFrame(kinship, donors, donors).iloc[::-1]


@pytest.mark.parametrize("kinship", [None, family_kinship(40)], ids=["unrelated", "kinship"])
@pytest.mark.parametrize("method", ["normalisr", "log1p", "rank", "none"])
def test_cells(method, kinship):
    data = single_cell(reads_per_gene=1.5)
    rng = np.random.default_rng(2)
    obs = data.expression.obs
    donor = data.cohort.donor_of_cell
    obs["mito"] = rng.random(400)
    obs["pool"] = rng.choice(list("abc"), 400)
    table = pd.DataFrame(
        {"age": rng.normal(50, 9, 40), "sex": rng.choice(list("FM"), 40)}, data.donors
    )
    covariates = reference.design(
        400, obs["mito"], obs["pool"] == "b", obs["pool"] == "c",
        table["age"].to_numpy()[donor], (table["sex"] == "M").to_numpy()[donor],
    )  # fmt: skip
    y = counts = data.expression.X.toarray().astype(float)
    shares = counts / counts.sum(axis=1, keepdims=True)
    if method == "normalisr":
        y, covariates = reference.normalisr(counts, covariates)
    elif method != "none":
        y = np.log1p(1e4 * shares) if method == "log1p" else reference.inverse_normal(shares)
    results = data.map(
        adjust="mito,pool", covariates=table, normalize=method, depth="total",
        kinship=kinship_option(kinship, data.donors), **EVERY_PAIR,
    )  # fmt: skip
    assert_matches_reference(results, data, y, covariates, donor, kinship)


@pytest.mark.parametrize("kinship", [None, family_kinship(40)], ids=["unrelated", "kinship"])
def test_samples(kinship):
    data = bulk()
    rng = np.random.default_rng(4)
    data.expression += rng.multivariate_normal(np.zeros(40), family_kinship(40), 30) / 5
    data.expression.iloc[::2, 3] += 4  # an outlying donor
    table = pd.DataFrame(rng.normal(size=(40, 3)), data.donors, list("abc"))
    results = data.map(covariates=table, kinship=kinship_option(kinship, data.donors), **EVERY_PAIR)
    covariates = reference.design(40, *table.to_numpy().T)
    assert_matches_reference(
        results, data, data.expression.to_numpy().T, covariates, np.arange(40), kinship
    )


def test_estimated_kinship_is_the_genotype_correlation(cells):
    x = cells.dosages[np.abs(cells.dosages.mean(axis=1) - 1) <= 0.9 + 1e-9]
    x = stats.zscore(x, axis=1)
    y, covariates = reference.normalisr(
        cells.expression.X.toarray().astype(float), np.ones((400, 1))
    )
    results = cells.map(kinship="estimate", depth="total", **EVERY_PAIR)
    assert_matches_reference(
        results, cells, y, covariates, cells.cohort.donor_of_cell, x.T @ x / len(x)
    )


def test_genotype_pcs_and_factors_are_ordinary_covariates(samples):
    x = samples.dosages[np.abs(samples.dosages.mean(axis=1) - 1) <= 0.9 + 1e-9]
    pcs = np.linalg.svd(stats.zscore(x, axis=1))[2][:2]
    y = samples.expression.to_numpy().T
    covariates = reference.design(40, *pcs)
    factors = np.linalg.svd(stats.zscore(reference.residual(y, covariates)))[0][:, :3]
    results = samples.map(**EVERY_PAIR | {"genotype_pcs": 2, "factors": 3})
    assert_matches_reference(results, samples, y, np.hstack([covariates, factors]), np.arange(40))


def test_samples_with_gaps_give_least_squares_on_those_present(samples):
    rng = np.random.default_rng(5)
    samples.expression = samples.expression.mask(rng.random((30, 40)) < 0.05)
    samples.genotypes[samples.donors] = np.where(
        rng.random((90, 40)) < 0.02, np.nan, samples.dosages
    )
    age = pd.DataFrame({"age": rng.normal(size=40)}, samples.donors)
    results = samples.map(covariates=age, **EVERY_PAIR)
    assert results.genes["n_donors"].tolist() == samples.expression.notna().sum(axis=1).tolist()
    dosages = pd.DataFrame(samples.dosages, samples.genotypes["variant_id"])
    for (_, gene, variant), row in all_pairs(results).iloc[::17].iterrows():
        y = samples.expression.loc[gene].to_numpy()
        x = dosages.loc[variant][~np.isnan(y)]
        covariates = reference.design(40, age["age"])[~np.isnan(y)]
        expected = reference.least_squares(y[~np.isnan(y)], covariates, x.fillna(x.mean()))
        assert (row["beta"], row["se"]) == pytest.approx(expected, rel=1e-8)
        assert (row["af"], row["df"]) == pytest.approx((x.mean() / 2, len(x) - 3))


def test_dominance_is_the_test_of_carrying_given_the_dosage(samples):
    pairs = all_pairs(samples.map(dominance=True, **EVERY_PAIR))
    dosages = pd.DataFrame(samples.dosages, samples.genotypes["variant_id"])
    assert 0 < pairs["dominance_pvalue"].isna().mean() < 0.5
    for (_, gene, variant), row in pairs.iloc[::23].iterrows():
        x = dosages.loc[variant].to_numpy()
        y = samples.expression.loc[gene].to_numpy()
        if len(set(x)) < 3:
            assert np.isnan(row["dominance_pvalue"])
            continue
        covariates = reference.design(40, x)
        expected = reference.least_squares(y, covariates, x > 0)
        assert (row["dominance_beta"], row["dominance_se"]) == pytest.approx(expected, rel=1e-7)
        beta, se = reference.least_squares(reference.inverse_normal(y), covariates, x > 0)
        assert row["dominance_pvalue"] == pytest.approx(
            2 * stats.t.sf(abs(beta / se), 37), rel=1e-6
        )


@pytest.mark.parametrize("run", ["plain", "covariates", "kinship"])
def test_effects_are_within_two_percent_of_airqtl(run):
    stored = np.load(STORED / "airqtl.npz")
    n_genes, n_variants = stored[run].shape
    donors = [f"d{number}" for number in range(100)]
    genes = pd.DataFrame({"gene_id": [f"g{g:03}" for g in range(n_genes)], "chrom": 1, "start": 1})
    obs = pd.DataFrame({name: stored[name] for name in ("mito", "pool")}).rename(index=str)
    obs["donor"] = np.array(donors)[stored["donor"]]
    cells = anndata.AnnData(stored["counts"], obs, pd.DataFrame(index=genes["gene_id"].to_numpy()))
    genotypes = pd.DataFrame(stored["dosages"], columns=donors)
    genotypes = genotypes.assign(variant_id=[f"v{v:03}" for v in range(n_variants)], chrom=1, pos=1)
    options = {"depth": "total"}
    if run == "covariates":
        by_donor = pd.DataFrame({name: stored[name] for name in ("age", "sex")}, donors)
        options |= {"adjust": "mito,pool", "covariates": by_donor}
    elif run == "kinship":  # as airqtl estimates it
        centred = stored["dosages"] - stored["dosages"].mean(axis=1, keepdims=True)
        options |= {"kinship": pd.DataFrame(np.corrcoef(centred.T), donors, donors)}
    pairs = all_pairs(
        eqtlnet.map(cells, genotypes, genes, model="linear", no_qc=True, maf=0, **options)
    )
    beta, se = (pairs[name].to_numpy().reshape(n_genes, n_variants) for name in ("beta", "se"))
    airqtl_beta = stored[run]
    assert np.linalg.norm(beta - airqtl_beta) < 0.02 * np.linalg.norm(airqtl_beta)
    is_clear = np.abs(beta) > 3 * se
    assert is_clear.sum() >= 20
    np.testing.assert_allclose(beta[is_clear], airqtl_beta[is_clear], rtol=0.02)
