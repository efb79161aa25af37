"""Every statistic, against the plain implementation."""

import numpy as np
import pandas as pd
import pytest
import reference
from cohorts import all_pairs, bulk, family_kinship, single_cell
from scipy import stats

EVERYTHING = {"no_qc": True, "trans_p": 1, "genotype_pcs": 0, "maf": 0.02, "model": "linear"}


def assert_matches(results, data, y, covariates, donor, kinship=None):
    pairs, genes = all_pairs(results).loc["all"], results.genes.set_index("gene_id")
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    for number, gene_id in list(enumerate(data.genes["gene_id"]))[::3]:
        gene, ours = reference.Gene(y[:, number], covariates, donor, kinship), pairs.loc[gene_id]
        assert len(ours) > 80
        expected = gene.test(dosages.loc[ours.index].to_numpy())
        for name, values in zip(("beta", "se", "stat", "pvalue"), expected, strict=True):
            np.testing.assert_allclose(ours[name], values, rtol=2e-5, atol=2e-6, err_msg=name)
        assert (ours["df"] == gene.rank - 1).all()
        ratio = genes.loc[gene_id, "variance_ratio"]
        assert ratio / (1 + ratio) == pytest.approx(gene.ratio / (1 + gene.ratio), abs=1e-5)


def kinship_option(kinship, donors):
    return "none" if kinship is None else pd.DataFrame(kinship, donors, donors).iloc[::-1]


@pytest.mark.parametrize("kinship", [None, family_kinship(40)], ids=["unrelated", "kinship"])
@pytest.mark.parametrize("method", ["normalisr", "log1p", "rank", "none"])
def test_cells(method, kinship):
    data, rng = single_cell(reads_per_gene=1.5), np.random.default_rng(2)
    obs, donor = data.expression.obs, data.cohort.donor_of_cell
    obs["mito"], obs["pool"] = rng.random(400), rng.choice(list("abc"), 400)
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
        kinship=kinship_option(kinship, data.donors), **EVERYTHING,
    )  # fmt: skip
    assert_matches(results, data, y, covariates, donor, kinship)


@pytest.mark.parametrize("depth", ["none", "library"])
def test_normalisr_with_other_depths_and_large_counts(depth):
    data = single_cell(reads_per_gene=1.5)
    data.expression.X = data.expression.X.multiply(np.where(np.arange(30) % 6, 1, 300)).tocsr()
    counts, rng = data.expression.X.toarray().astype(float), np.random.default_rng(3)
    data.expression.obs["library"] = library = counts.sum(axis=1) + rng.integers(1000, 9000, 400)
    data.expression.obs["mito"] = mito = rng.random(400)
    given = library if depth == "library" else "none"
    y, covariates = reference.normalisr(counts, reference.design(400, mito), given)
    results = data.map(depth=depth, adjust="mito", **EVERYTHING)
    assert_matches(results, data, y, covariates, data.cohort.donor_of_cell)


@pytest.mark.parametrize("kinship", [None, family_kinship(40)], ids=["unrelated", "kinship"])
def test_samples(kinship):
    data, rng = bulk(), np.random.default_rng(4)
    data.expression += rng.multivariate_normal(np.zeros(40), family_kinship(40), 30) / 5
    data.expression.iloc[::2, 3] += 4  # an outlying donor
    table = pd.DataFrame(rng.normal(size=(40, 3)), data.donors, list("abc"))
    results = data.map(covariates=table, kinship=kinship_option(kinship, data.donors), **EVERYTHING)
    covariates = reference.design(40, *table.to_numpy().T)
    assert_matches(results, data, data.expression.to_numpy().T, covariates, np.arange(40), kinship)


def test_estimated_kinship_is_the_genotype_correlation(cells):
    x = cells.dosages[np.abs(cells.dosages.mean(axis=1) - 1) <= 0.9 + 1e-9]
    x = stats.zscore(x, axis=1)
    y, covariates = reference.normalisr(
        cells.expression.X.toarray().astype(float), np.ones((400, 1))
    )
    results = cells.map(kinship="estimate", depth="total", **EVERYTHING)
    assert_matches(results, cells, y, covariates, cells.cohort.donor_of_cell, x.T @ x / len(x))


def test_genotype_pcs_and_factors_are_ordinary_covariates(samples):
    x = samples.dosages[np.abs(samples.dosages.mean(axis=1) - 1) <= 0.9 + 1e-9]
    pcs = np.linalg.svd(stats.zscore(x, axis=1))[2][:2]
    y, covariates = samples.expression.to_numpy().T, reference.design(40, *pcs)
    factors = np.linalg.svd(stats.zscore(reference.residual(y, covariates)))[0][:, :3]
    results = samples.map(**EVERYTHING | {"genotype_pcs": 2, "factors": 3})
    assert_matches(results, samples, y, np.hstack([covariates, factors]), np.arange(40))


def test_samples_with_gaps_give_least_squares_on_those_present(samples):
    rng = np.random.default_rng(5)
    samples.expression = samples.expression.mask(rng.random((30, 40)) < 0.05)
    samples.genotypes[samples.donors] = np.where(
        rng.random((90, 40)) < 0.02, np.nan, samples.dosages
    )
    age = pd.DataFrame({"age": rng.normal(size=40)}, samples.donors)
    results = samples.map(covariates=age, **EVERYTHING)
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
    pairs = all_pairs(samples.map(dominance=True, **EVERYTHING))
    dosages = pd.DataFrame(samples.dosages, samples.genotypes["variant_id"])
    assert 0 < pairs["dominance_pvalue"].isna().mean() < 0.5
    for (_, gene, variant), row in pairs.iloc[::23].iterrows():
        x, y = dosages.loc[variant].to_numpy(), samples.expression.loc[gene].to_numpy()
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


def test_gene_table_and_trans_qvalues_follow_from_all_pairs(cells):
    results = cells.map(**EVERYTHING | {"trans_p": 0.05, "window": 500_000})
    everything = cells.map(**EVERYTHING | {"window": 500_000})
    genes, cis = results.genes.set_index("gene_id"), results.cis
    places = cells.genotypes.merge(cells.genes, on="chrom")
    near = places[(places["pos"] - places["start"]).abs() <= 500_000]
    near = near[near["variant_id"].isin(everything.trans["variant_id"])]
    assert set(zip(cis["gene_id"], cis["variant_id"], strict=True)) == set(
        zip(near["gene_id"], near["variant_id"], strict=True)
    )
    for gene_id, own in cis.groupby("gene_id"):
        row, strength = genes.loc[gene_id], (own["beta"] / own["se"]).abs()
        combined = stats.cauchy.sf(stats.cauchy.isf(own["pvalue"].clip(upper=0.9999)).mean())
        assert (row["pvalue"], row["n_variants"]) == pytest.approx((combined, len(own)))
        assert abs(row["beta"] / row["se"]) == pytest.approx(strength.max())
        assert row["variant_id"] in set(own["variant_id"][strength > strength.max() - 1e-9])
    np.testing.assert_allclose(genes["qvalue"], stats.false_discovery_control(genes["pvalue"]))
    full = everything.trans.assign(qvalue=stats.false_discovery_control(everything.trans["pvalue"]))
    np.testing.assert_allclose(everything.trans["qvalue"], full["qvalue"])
    assert results.record["groups"][0]["n_trans_tests"] == len(full)
    kept = full[full["pvalue"] < 0.05].merge(
        results.trans, on=["gene_id", "variant_id"], how="outer"
    )
    assert len(kept) == len(results.trans) == (full["pvalue"] < 0.05).sum()
    ranked = np.sort(kept["pvalue_y"]) * len(full) / np.arange(1, len(kept) + 1)
    expected = np.minimum.accumulate(ranked[::-1])[::-1].clip(max=1)
    np.testing.assert_allclose(np.sort(kept["qvalue_y"]), expected)


def test_ranks_of_samples_with_negative_values_zeros_and_gaps(samples):
    rng = np.random.default_rng(6)
    table = samples.expression.round(1).mask(rng.random((30, 40)) < 0.04)
    table.iloc[::2] = (table.iloc[::2] - table.iloc[::2].median(axis=1).to_numpy()[:, None]).round()
    table.iloc[::2] += np.where(rng.random((15, 40)) < 0.5, rng.normal(size=(15, 40)), 0)
    ranked = stats.norm.ppf(table.rank(axis=1).sub(0.5).div(table.count(axis=1), axis=0))
    expected = samples.map(expression=pd.DataFrame(ranked, table.index, table.columns))
    pd.testing.assert_frame_equal(samples.map(expression=table, normalize="rank").cis, expected.cis)
