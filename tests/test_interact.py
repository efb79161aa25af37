"""The default interaction test: its numbers, its calibration, and the ways to ask for it."""

import anndata
import mixed_reference as dense
import numpy as np
import pandas as pd
import pytest
from cohorts import bulk, joint_tests, loci, stateful
from scipy import sparse, stats

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.plot import summaries

KEYS = ["group", "gene_id", "variant_id", "state"]


def ordered(table):
    return table.sort_values(KEYS, ignore_index=True)


def assert_uniform(pvalues):
    assert 0.038 < (pvalues < 0.05).mean() < 0.065 and (pvalues < 0.001).mean() < 0.0025


@pytest.fixture(scope="module")
def found():
    # Larger state effects would bend library sizes, and so the true slopes of relative expression.
    data = stateful(
        interacting_share=0.6, interaction_size=0.2, slope_sd=0.05, egene_share=0.6, state_sd=0.1
    )
    data.expression.obsm["X_umap"] = np.arange(6000.0).reshape(3000, 2)
    return data, data.interact()


def test_effects_are_those_of_a_dense_model_with_random_slopes():
    data, rng = stateful(n_cells=600, n_genes=3, n_states=1, n_batches=6), np.random.default_rng(0)
    obs, donor = data.expression.obs, data.cohort.donor_of_cell
    state, age = 2 * obs["state1"].to_numpy() + 5, rng.normal(size=60)
    obs["state1"], obs["mito"] = state, rng.normal(size=600) + state / 2
    centred = state - pd.Series(state).groupby(donor).mean().mean()
    parts = [
        np.eye(600),
        dense.same(donor),
        dense.same(donor) * np.outer(centred, centred),
        dense.same(obs["batch"]),
    ]
    data.expression.X = rng.multivariate_normal(
        np.zeros(600), np.tensordot([1, 0.5, 0.05, 0.3], parts, 1), 3
    ).T
    options = {
        "adjust": "mito",
        "batch": "batch",
        "covariates": pd.DataFrame({"age": age}, data.donors),
    }
    ours = joint_tests(data.interact("state1", genotype_pcs=0, **options))
    fixed = np.column_stack([np.ones(600), state, obs["mito"], age[donor], age[donor] * state])
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    for gene, y in zip(data.genes["gene_id"], data.expression.X.T, strict=True):
        covariance = dense.restricted_fit(y, fixed, 0, parts)
        rows = ours[ours["gene_id"] == gene].head(12)
        terms = (dosages.loc[v].to_numpy()[donor, None] * fixed[:, :2] for v in rows["variant_id"])
        beta, se = np.array(
            [dense.generalised_fit(y, fixed, covariance, each) for each in terms]
        ).swapaxes(0, 1)
        assert np.abs((rows[["main_beta", "beta"]] - beta) / se).max(axis=None) < 0.2
        np.testing.assert_allclose((rows[["main_se", "se"]] / se).median(), 1, atol=0.12)


def test_with_samples_it_is_least_squares():
    data, rng = bulk(n_donors=200, n_genes=6), np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.normal(3, 2, 200)}, data.donors)
    ours = joint_tests(data.interact("dose", covariates=table, genotype_pcs=0))
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    fixed = np.insert(table.to_numpy(), 0, 1, axis=1)
    ratios = []
    for row in ours.itertuples():
        design = np.hstack([fixed, dosages.loc[row.variant_id].to_numpy()[:, None] * fixed])
        beta, squares = np.linalg.lstsq(design, data.expression.loc[row.gene_id])[:2]
        assert (row.main_beta, row.beta) == pytest.approx(beta[2:], rel=1e-3, abs=1e-5)
        ratios.append(row.se / np.sqrt(squares[0] / 196 * np.linalg.inv(design.T @ design)[3, 3]))
    assert len(ratios) > 50 and np.median(ratios) == pytest.approx(1, abs=0.1)


def test_true_interactions_are_found_with_their_sizes(found):
    data, results = found
    rows = results.interactions.merge(
        data.cohort.true_interactions, on=KEYS[1:], suffixes=("", "_true")
    )
    assert (rows["beta"] / rows["beta_true"]).mean() == pytest.approx(1, abs=0.12)
    called = set(results.genes.query("qvalue < 0.05")["gene_id"])
    assert (
        len(called & set(rows["gene_id"])) > 0.7 * len(rows)
        and len(called - set(rows["gene_id"])) < 7
    )
    other = results.interactions.merge(rows[KEYS[1:3]]).query("state == 'state2'")
    assert (other["pvalue"] < 0.05).mean() < 0.15


def test_stat_and_df_give_the_pvalue(found):
    rows = found[1].interactions
    squares = rows["stat"].where(rows["state"] == "joint", rows["stat"] ** 2)
    np.testing.assert_allclose(
        rows["pvalue"], stats.f.sf(squares, rows["n_effects"], rows["df"]), rtol=1e-6, atol=1e-15
    )
    np.testing.assert_allclose(rows["mlog10p"], -np.log10(rows["pvalue"]), atol=1e-9)
    joint = joint_tests(found[1]).groupby("gene_id")["pvalue"]
    genes = found[1].genes.set_index("gene_id")
    terms = joint.apply(lambda p: np.mean(1 / np.tan(np.pi * p.clip(upper=0.9999))))
    np.testing.assert_allclose(genes["pvalue"][terms.index], stats.cauchy.sf(terms), rtol=1e-6)
    np.testing.assert_allclose(genes["pvalue_nominal"][terms.index], joint.min())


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
    obs["rare"], obs["ill"] = obs["state1"] > 1.5, data.cohort.donor_of_cell % 3 == 0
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


@pytest.mark.parametrize("method", ["slopes", "airqtl"])
def test_the_trans_screen_keeps_what_a_full_test_does(method):
    data = stateful(n_genes=40, n_variants=300, slope_sd=0.1)
    everything, some = (data.interact(method=method, trans=True, trans_p=p) for p in (1, 0.02))
    joint = everything.trans_interactions.query("state == 'joint'")
    assert len(joint) == everything.record["groups"][0]["n_trans_tests"] > 9000
    expected = everything.trans_interactions.merge(joint.query("pvalue < 0.02")[KEYS[:3]])
    assert len(expected) > 30
    pd.testing.assert_frame_equal(
        *(ordered(t).drop(columns="qvalue") for t in (some.trans_interactions, expected)), rtol=1e-4
    )
    np.testing.assert_allclose(joint["qvalue"], stats.false_discovery_control(joint["pvalue"]))


def test_every_way_to_give_the_states_gives_the_same_tests(found, tmp_path):
    data, expected = found[0], ordered(found[1].interactions)
    cells, states = data.expression.copy(), data.expression.obs[["state1", "state2"]]
    cells.obs, cells.obsm["X_pca"] = cells.obs[["donor"]], np.column_stack([states, np.zeros(3000)])
    states[::-1].to_csv(tmp_path / "states.csv")
    anndata.AnnData(obs=cells.obs[::-1], obsm={"PC": states.to_numpy()[::-1]}).write_h5ad(
        tmp_path / "s.h5ad"
    )
    for state, file in (
        ("X_pca:2", None),
        (["X_pca_1", "X_pca_2"], None),
        ("X_pca", None),
        ("PC", "s.h5ad"),
        ("state1, state2", "states.csv"),
    ):
        rows = data.interact(
            state, expression=cells, state_file=file and tmp_path / file, threads=1
        ).interactions
        rows["state"] = rows["state"].str.replace(r"X_pca_|PC_", "state", regex=True)
        pd.testing.assert_frame_equal(ordered(rows), expected, rtol=1e-4, atol=1e-6)


def test_units_of_a_state_change_only_the_effects(found):
    data, before = found[0], ordered(found[1].interactions.query("state == 'state1'"))
    cells = data.expression.copy()
    cells.obs["state1"] = 2000 + cells.obs["state1"] * 10
    after = ordered(data.interact(expression=cells).interactions.query("state == 'state1'"))
    np.testing.assert_allclose(after["mlog10p"], before["mlog10p"], rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(
        after[["beta", "se"]] * 10, before[["beta", "se"]], rtol=1e-3, atol=1e-5
    )


def test_listed_pairs_get_the_rows_of_a_scan_and_the_rest_are_counted(found, tmp_path):
    data, scan = found
    listed = scan.interactions[KEYS[1:3]].drop_duplicates().sample(30, random_state=0)
    unknown = pd.DataFrame({"gene_id": ["nope", "gene1"], "variant_id": ["snp1", "rs0"]})
    pd.concat([listed, unknown, listed[:3]]).set_axis(["Gene", "SNP"], axis=1).to_csv(
        tmp_path / "p.csv", index=False
    )
    results = data.interact(pairs=tmp_path / "p.csv")
    pd.testing.assert_frame_equal(
        ordered(results.interactions),
        ordered(scan.interactions.merge(listed)),
        rtol=1e-4,
        atol=1e-6,
    )
    assert "Left out 2 pairs: unknown gene id (1), unknown variant id (1)" in results.summary()
    assert (results.genes["status"] == "ok").sum() == listed["gene_id"].nunique()
    leads = data.interact(pairs=scan.path / "genes.parquet").genes
    pd.testing.assert_series_equal(leads["pvalue_nominal"], scan.genes["pvalue_nominal"], rtol=1e-3)


def test_a_level_in_too_few_donors_is_named_and_not_tested(found):
    cells = found[0].expression.copy()
    cells.obs["kind"] = np.where(
        found[0].cohort.donor_of_cell < 2, "c", np.where(cells.obs["state1"] > 0, "b", "a")
    )
    results = found[0].interact("kind", expression=cells)
    assert set(results.interactions["state"]) == {"kind=b", "joint"}
    assert "In too few donors to be tested: kind=c" in results.summary()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"state": "nope"}, "no cell column or embedding 'nope' for --state; it has 'X_umap'"),
        ({"state": "X_umap:3"}, "has 2 columns"),
        ({"state": ""}, "must name at least one"),
        ({"state": "donor"}, "no state varies in at least 5 donors|too many"),
        ({"batch": "state1"}, "both --batch and a state"),
        (
            {"pairs": pd.DataFrame({"gene_id": ["gene1"], "variant_id": ["rs1"]})},
            "none of its pairs has a variant_id",
        ),
        ({"pairs": pd.DataFrame({"gene_id": ["gene1"]})}, "has no column 'variant_id'"),
        ({"method": "airqtl", "model": "count"}, "is a linear model"),
        ({"method": "nathan", "trans": True}, "give them in --pairs"),
        ({"method": "nathan", "kinship": "estimate"}, "no place for --kinship"),
    ],
)
def test_bad_requests_name_their_cause(found, options, message):
    with pytest.raises(eqtlnet.InputError, match=message):
        found[0].interact(**options)


def test_per_cell_effects_follow_the_lead_and_the_states(found, tmp_path):
    data, results = found
    eqtlnet.effects(results, out=tmp_path / "effects.h5ad")
    cells = anndata.read_h5ad(tmp_path / "effects.h5ad")
    np.testing.assert_array_equal(
        cells.obsm["X_umap"], data.expression[cells.obs_names].obsm["X_umap"]
    )
    lead = cells.uns["leads"].iloc[0]
    rows = results.interactions.merge(lead[["gene_id", "variant_id"]].to_frame().T).set_index(
        "state"
    )
    states = data.expression.obs.loc[cells.obs_names, ["state1", "state2"]]
    own = cells[:, lead["gene_id"]]
    expected = rows.loc["joint", "main_beta"] + states @ rows["beta"][states.columns]
    np.testing.assert_allclose(own.X[:, 0], expected, atol=1e-5)
    # The variance is quadratic in the states, with the squared errors as its coefficients.
    a, b = states.to_numpy().T
    terms = np.linalg.lstsq(
        np.column_stack([a**0, a * a, b * b, a, b, a * b]), own.layers["se"][:, 0] ** 2
    )[0]
    np.testing.assert_allclose(
        np.sqrt(terms[:3]), [rows.loc["joint", "main_se"], *rows["se"][states.columns]], rtol=1e-3
    )
    with pytest.raises(eqtlnet.InputError, match="exists; choose another"):
        eqtlnet.effects(results, out=tmp_path / "effects.h5ad")


def test_patterns_part_strengthened_from_weakened_eqtls(found):
    data, results = found
    table = eqtlnet.patterns(results, min_states=1, resolution=0.2).patterns
    truth = data.cohort.true_eqtls.merge(data.cohort.true_interactions, on=KEYS[1:3]).merge(table)
    clear = truth[truth["beta_x"].abs() > 0.2]
    signs = np.sign(clear["beta_x"] * clear["beta_y"]).groupby(clear["pattern"])
    assert len(clear) > 8 and signs.nunique().eq(1).all() and signs.ngroups >= 2


def test_the_commands_give_the_tables_of_the_functions(found, tmp_path, capsys):
    files = [
        word
        for name, path in write_cohort(found[0].cohort, tmp_path).items()
        for word in (f"--{name}", str(path))
    ]
    out = str(tmp_path / "out")
    main(["interact", *files, "--state", "state1,state2", "--no-qc", "--out", out])
    main(["patterns", out, "--min-states", "1"])
    main(["effects", out, "--genes", "gene3,gene4", "--out", str(tmp_path / "e.h5ad")])
    printed = capsys.readouterr().out
    assert (
        "Interactions:" in printed
        and "Patterns:" in printed
        and "2 genes in 3,000 cells" in printed
    )
    pd.testing.assert_frame_equal(
        ordered(eqtlnet.Results(out).interactions), ordered(found[1].interactions)
    )
    with pytest.raises(eqtlnet.InputError, match="holds results of interact; for a network"):
        eqtlnet.network(out)


@pytest.mark.parametrize("noise_of_extremes", [0.3, 1, 3])
def test_a_few_donors_of_extreme_state_make_no_false_interactions(noise_of_extremes):
    data, rng = loci(n_donors=150, n_genes=300, width=40, effects=()), np.random.default_rng(5)
    data.genotypes[data.donors] = rng.binomial(2, 0.08, (12_000, 150))
    data.expression.iloc[:, :3] *= noise_of_extremes
    state = pd.DataFrame({"score": [15, 20, 25, *rng.exponential(1, 147)]}, data.donors)
    results = data.interact("score", covariates=state)
    pvalues = joint_tests(results)["pvalue"]
    assert 0.01 < (pvalues < 0.05).mean() < 0.06 and (pvalues < 1e-3).mean() < 1.5e-3
    assert results.record["groups"][0]["n_interacting"] <= 1


@pytest.mark.parametrize("level", ["cell", "donor"])
def test_sparse_genes_keep_their_whole_effects(level):
    data, rng = loci(n_genes=200, width=1, effects=()), np.random.default_rng(1)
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


def test_the_effect_in_a_level_is_drawn_without_the_other_levels():
    data = stateful(n_genes=30)
    data.expression.obs["type"] = np.resize(["a", "b", "c"], 3000)
    results = data.interact("type")
    gene = results.genes.dropna(subset="pvalue").iloc[0]
    curve, _ = summaries.along_state(results, gene, "type=c")
    main, _, of_c = gene["effects"]
    np.testing.assert_allclose(curve["beta"], [main, main + of_c])
