"""Nathan's full fits against lme4, and airqtl's model against a dense one."""

from itertools import combinations

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eqtlnet
from tests.helpers import mixed_reference as dense
from tests.helpers import reference
from tests.helpers.cohorts import stateful
from tests.helpers.paths import STORED
from tests.helpers.results import joint_tests

GENES = [f"gene{n}" for n in range(1, 7)]


TERMS = {"(Intercept)": "intercept", "g": "genotype", "g:s1": "genotype:s1", "g:s2": "genotype:s2"}


def lme4_fit(model, state="s1,s2", **options):
    cells = pd.read_csv(STORED / "lme4_cells.tsv.gz", sep="\t").rename(index=str)
    cells["depth"] = stats.zscore(np.log(cells["umis"]), ddof=1)
    data = anndata.AnnData(
        cells[GENES].to_numpy(), cells.drop(columns=GENES), pd.DataFrame(index=GENES)
    )
    genotypes = cells.groupby("donor")[["g"]].first().T.assign(variant_id="v", chrom=1, pos=1)
    genes = pd.DataFrame({"gene_id": GENES, "chrom": 1, "start": 1})
    return eqtlnet.interact(
        data, genotypes.reset_index(drop=True), genes,
        state=state, adjust="age,depth,mito", batch="batch", depth="umis", model=model,
        method="nathan", no_qc=True, **options,
    )  # fmt: skip


@pytest.mark.parametrize("model", ["count", "nb", "linear"])
def test_full_fits_match_lme4(model):
    results = lme4_fit(model)
    lme4 = pd.read_csv(STORED / "lme4_fits.tsv", sep="\t").query("model == @model")
    lme4 = lme4.assign(term=lme4["term"].replace(TERMS)).set_index(["gene", "term"])
    fits = results.fits.set_index(["gene_id", "term"]).loc[lme4.index]
    assert len(fits) == len(results.fits) == 54
    differences = (fits["beta"] - lme4["beta"]).abs()
    if model == "nb":  # glmer.nb's own value here, with an error of 1.1, moves 5e-4 with tolPwrss
        assert differences.pop(("gene1", "mito")) < 5e-4
    assert differences.max() < 1e-4
    np.testing.assert_allclose(fits["se"], lme4["se"], rtol=0.002)
    for name in ("donor_variance", "batch_variance"):
        np.testing.assert_allclose(fits[name], lme4[name], rtol=0.01, atol=1e-5)
    if model == "nb":
        np.testing.assert_allclose(1 / fits["dispersion"], lme4["theta"], rtol=0.01)
    joint = joint_tests(results).set_index("gene_id").loc[GENES]
    ratios = lme4["lrt"].groupby("gene").first()
    np.testing.assert_allclose(joint["stat"] * joint["n_effects"], ratios, rtol=0.002)
    np.testing.assert_allclose(
        joint["mlog10p"], -stats.chi2.logsf(ratios, 2) / np.log(10), rtol=0.002
    )


def test_the_other_likelihood_ratio_tests_are_those_of_smaller_models():
    results = lme4_fit("count", all_tests=True)
    rows = results.interactions.set_index(["state", "gene_id"]).sort_index()
    single_state = joint_tests(lme4_fit("count", state="s2")).set_index("gene_id").sort_index()
    np.testing.assert_allclose(
        np.log(rows.loc["s2", "alone_pvalue"]), np.log(single_state["pvalue"]), rtol=1e-3
    )
    products = results.fits[results.fits["term"].str.contains(":")]
    np.testing.assert_allclose(
        np.log(products["lrt_pvalue"]), np.log(products["pvalue"]), rtol=0.05
    )
    assert rows.loc["joint", ["main_pvalue", "total_pvalue"]].notna().all(axis=None)


def test_without_pairs_each_gene_is_fitted_at_its_main_effect_lead():
    data = stateful(n_genes=40)
    scan = joint_tests(data.interact(depth="total"))
    leads = scan.groupby("gene_id")["main_pvalue"].min()
    fitted = joint_tests(data.interact(method="nathan"))[["gene_id", "variant_id"]].merge(scan)
    assert len(fitted) == len(leads)
    np.testing.assert_allclose(fitted["main_pvalue"], leads[fitted["gene_id"]], rtol=1e-3)


@pytest.mark.parametrize("method", ["slopes", "nathan"])
def test_a_pair_that_cannot_be_fitted_gets_a_status_and_no_number(method):
    data = stateful(n_genes=20)
    ill = np.arange(60) < 30
    data.expression.obs["ill"] = ill[data.cohort.donor_of_cell]
    data.genotypes.loc[0, data.donors] = ill * (np.arange(60) % 3)  # only the ill carry it
    pairs = pd.DataFrame({"gene_id": "gene1", "variant_id": ["snp1", "snp2"]})
    results = data.interact("ill", pairs=pairs, method=method)
    rows = results.interactions.set_index("variant_id")
    assert set(rows.loc["snp1", "status"]) == {"not_estimable"} and set(
        rows.loc["snp2", "status"]
    ) == {"ok"}
    assert rows.loc["snp1", ["beta", "se", "stat", "pvalue", "main_beta"]].isna().all(axis=None)
    assert results.genes.loc[0, ["variant_id", "n_variants"]].tolist() == ["snp2", 1]


def test_the_quadratic_model_is_the_dense_one():
    data = stateful(n_donors=40, n_cells=500, n_genes=30, n_variants=200, n_states=1, ld_length=1)
    data.genotypes.loc[::2, data.donors] = data.dosages[::2].clip(
        0, 1
    )  # no dominance to adjust for
    tests = data.interact("state1", method="airqtl", genotype_pcs=0).interactions.query(
        "state != 'joint'"
    )
    state = data.expression.obs["state1"].to_numpy()
    donor = data.cohort.donor_of_cell
    y, covariates = reference.normalisr(
        data.expression.X.toarray().astype(float), reference.design(500, state)
    )
    fixed = np.column_stack([covariates, *(a * b for a, b in combinations(covariates.T[1:], 2))])
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    for gene in (0, 11):
        covariance = dense.restricted_fit(
            y[:, gene], fixed, 0, [np.eye(500), dense.same_label(donor)]
        )
        for row in tests[tests["gene_id"] == f"gene{gene + 1}"].head(6).itertuples():
            x = dosages.loc[row.variant_id].to_numpy()[donor, None]
            null_columns = [fixed, x * np.delete(covariates, 1, axis=1)]
            if len(np.unique(x)) > 2:
                null_columns.append(x > 0)
            beta, se = dense.generalised_fit(
                y[:, gene], np.hstack(null_columns), covariance, x * covariates[:, 1:2]
            )
            assert row.beta * state.std() == pytest.approx(beta[0], abs=0.03 * se[0])
            assert row.se * state.std() == pytest.approx(se[0], rel=0.03)
            assert row.raw_pvalue == pytest.approx(stats.chi2.sf(row.stat**2, 1))
