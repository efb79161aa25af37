"""The table of interactions, and the ways to ask for it."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.io.cohort_writer import write_cohort
from tests.helpers.cohorts import stateful
from tests.helpers.results import joint_tests

STATE_KEYS = ["group", "gene_id", "variant_id", "state"]


def ordered(table):
    return table.sort_values(STATE_KEYS, ignore_index=True)


def test_true_interactions_are_found_with_their_sizes(scanned):
    data, results = scanned
    rows = results.interactions.merge(
        data.cohort.true_interactions, on=STATE_KEYS[1:], suffixes=("", "_true")
    )
    assert (rows["beta"] / rows["beta_true"]).mean() == pytest.approx(1, abs=0.12)
    called = set(results.genes.query("qvalue < 0.05")["gene_id"])
    assert (
        len(called & set(rows["gene_id"])) > 0.7 * len(rows)
        and len(called - set(rows["gene_id"])) < 7
    )
    other = results.interactions.merge(rows[STATE_KEYS[1:3]]).query("state == 'state2'")
    assert (other["pvalue"] < 0.05).mean() < 0.15


def test_stat_and_df_give_the_pvalue(scanned):
    rows = scanned.results.interactions
    squares = rows["stat"].where(rows["state"] == "joint", rows["stat"] ** 2)
    np.testing.assert_allclose(
        rows["pvalue"], stats.f.sf(squares, rows["n_effects"], rows["df"]), rtol=1e-6, atol=1e-15
    )
    np.testing.assert_allclose(rows["mlog10p"], -np.log10(rows["pvalue"]), atol=1e-9)
    joint = joint_tests(scanned.results).groupby("gene_id")["pvalue"]
    genes = scanned.results.genes.set_index("gene_id")
    terms = joint.apply(lambda p: np.mean(1 / np.tan(np.pi * p.clip(upper=0.9999))))
    np.testing.assert_allclose(
        genes["pvalue"][terms.index], stats.cauchy.sf(terms), rtol=1e-6, atol=1e-15
    )
    np.testing.assert_allclose(genes["pvalue_nominal"][terms.index], joint.min())


@pytest.mark.parametrize("method", ["slopes", "airqtl"])
def test_the_trans_screen_keeps_what_a_full_test_does(method):
    data = stateful(n_genes=40, n_variants=300, slope_sd=0.1)
    unscreened, screened = (data.interact(method=method, trans=True, trans_p=p) for p in (1, 0.02))
    joint = unscreened.trans_interactions.query("state == 'joint'")
    assert len(joint) == unscreened.record["groups"][0]["n_trans_tests"] > 9000
    expected = unscreened.trans_interactions.merge(joint.query("pvalue < 0.02")[STATE_KEYS[:3]])
    assert len(expected) > 30
    pd.testing.assert_frame_equal(
        *(ordered(t).drop(columns="qvalue") for t in (screened.trans_interactions, expected)),
        rtol=1e-4,
    )
    np.testing.assert_allclose(joint["qvalue"], stats.false_discovery_control(joint["pvalue"]))


def test_every_way_to_give_the_states_gives_the_same_tests(scanned, tmp_path):
    data = scanned.data
    expected = ordered(scanned.results.interactions)
    cells = data.expression.copy()
    states = data.expression.obs[["state1", "state2"]]
    cells.obs = cells.obs[["donor"]]
    cells.obsm["X_pca"] = np.column_stack([states, np.zeros(3000)])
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
            state, expression=cells, state_file=tmp_path / file if file else None, threads=1
        ).interactions
        rows["state"] = rows["state"].str.replace(r"X_pca_|PC_", "state", regex=True)
        pd.testing.assert_frame_equal(ordered(rows), expected, rtol=1e-4, atol=1e-6)


def test_units_of_a_state_change_only_the_effects(scanned):
    data = scanned.data
    before = ordered(scanned.results.interactions.query("state == 'state1'"))
    cells = data.expression.copy()
    cells.obs["state1"] = 2000 + cells.obs["state1"] * 10
    after = ordered(data.interact(expression=cells).interactions.query("state == 'state1'"))
    np.testing.assert_allclose(after["mlog10p"], before["mlog10p"], rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(
        after[["beta", "se"]] * 10, before[["beta", "se"]], rtol=1e-3, atol=1e-5
    )


def test_listed_pairs_get_the_rows_of_a_scan_and_the_rest_are_counted(scanned, tmp_path):
    data, scan = scanned
    listed = scan.interactions[STATE_KEYS[1:3]].drop_duplicates().sample(30, random_state=0)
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


def test_a_level_in_too_few_donors_is_named_and_not_tested(scanned):
    cells = scanned.data.expression.copy()
    cells.obs["kind"] = np.where(
        scanned.data.cohort.donor_of_cell < 2, "c", np.where(cells.obs["state1"] > 0, "b", "a")
    )
    results = scanned.data.interact("kind", expression=cells)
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
def test_bad_requests_name_their_cause(scanned, options, message):
    with pytest.raises(eqtlnet.InputError, match=message):
        scanned.data.interact(**options)


def test_the_commands_give_the_tables_of_the_functions(scanned, tmp_path, capsys):
    files = [
        word
        for name, path in write_cohort(scanned.data.cohort, tmp_path).items()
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
        ordered(eqtlnet.Results(out).interactions), ordered(scanned.results.interactions)
    )
    with pytest.raises(eqtlnet.InputError, match="holds results of interact; for a network"):
        eqtlnet.network(out)
