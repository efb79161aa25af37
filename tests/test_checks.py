"""calibrate and simulate."""

import anndata
import numpy as np
import pandas as pd
import pytest
from cohorts import stateful

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.stats.uniformity import Uniformity


@pytest.fixture(scope="module")
def data():
    return stateful(
        slope_sd=0.15, egene_share=1, interacting_share=0.5, n_genes=250, ld_length=1, cell_sd=0
    )


@pytest.mark.parametrize(
    "power, verdict", [(1, "calibrated"), (1.3, "inflated"), (0.7, "conservative")]
)
def test_verdicts(power, verdict):
    pvalues = np.random.default_rng(0).random(20_000) ** power
    assert Uniformity.from_pvalues(pvalues, np.arange(20_000) // 10).verdict == verdict


def test_a_few_genes_in_strong_ld_cannot_be_judged():
    assert (
        Uniformity.from_pvalues(
            np.repeat([0.01, 0.3, 0.5, 0.9], 1000), np.arange(4000) // 1000
        ).verdict
        == "inconclusive"
    )


def test_map_is_rerun_from_its_record(data, tmp_path, capsys):
    files = write_cohort(data.cohort, tmp_path)
    before = eqtlnet.map(**files, out=tmp_path / "out", no_qc=True, window=300_000)
    cis = before.cis
    assert (cis["pvalue"] < 0.001).mean() > 0.02
    for check in ("genotypes", "trans"):
        main(["calibrate", str(before.path), "--check", check])
        (line,) = capsys.readouterr().out.splitlines()
        assert line.startswith("Calibrated: with ")
        assert (before.path / "calibration" / f"{check}.png").read_bytes().startswith(b"\x89PNG")
    after = eqtlnet.Results(before.path)
    assert after.calibration.loc["genotypes", "n_tests"] == len(cis)
    pd.testing.assert_frame_equal(after.cis, cis)
    files["genes"].rename(tmp_path / "moved.tsv")
    with pytest.raises(eqtlnet.InputError, match=r"has gone since.*--genes"):
        eqtlnet.calibrate(before.path)
    assert "Calibrated" in eqtlnet.calibrate(before.path, genes=tmp_path / "moved.tsv").summary()
    with pytest.raises(eqtlnet.InputError, match="for --check state, give those of interact"):
        eqtlnet.calibrate(before.path, check="state")


@pytest.mark.parametrize("check", ["genotypes", "state", "bootstrap", "thinning"])
def test_only_shuffles_expose_the_published_test(data, check):
    default = data.interact()
    published = data.interact(
        method="nathan", pairs=default.interactions.sample(500, random_state=0)
    )
    verdicts = [
        eqtlnet.calibrate(each, check=check).calibration.loc[check, "verdict"]
        for each in (default, published)
    ]
    # Shuffled states erase donors' slopes but keep overdispersion, which the others lessen.
    exposed = check in ("genotypes", "state")
    assert verdicts == ["calibrated", "inflated" if exposed else "calibrated"]


def test_a_simulation_mimics_its_template_and_map_finds_its_truth(tmp_path):
    real = stateful(n_genes=300, n_variants=1500, egene_share=0, n_states=1, donor_sd=0.3)
    options = {
        "state": "state1",
        "no_qc": True,
        "n_donors": 90,
        "n_cells": 5000,
        "egene_share": 0.8,
    }
    made = eqtlnet.simulate(**real.inputs, out=tmp_path, **options)
    cells = anndata.read_h5ad(made.inputs["expression"])
    assert cells.shape == (5000, 300) and cells.obs["donor"].nunique() == 90
    means = [
        np.log(pd.Series(np.ravel(each.X.mean(axis=0)), each.var_names))
        for each in (cells, real.expression)
    ]
    assert means[0].corr(means[1]) > 0.98
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "true_eqtls.tsv", sep="\t"), made.true_eqtls, check_dtype=False
    )
    results = eqtlnet.map(**made.inputs, no_qc=True, adjust="state1")
    found = results.cis.merge(made.true_eqtls, on=["gene_id", "variant_id"])
    assert np.polyfit(found["beta_y"], found["beta_x"], 1)[0] == pytest.approx(1, abs=0.08)
    assert results.genes["dispersion"].median() == pytest.approx(0.35, abs=0.12)
    rows = eqtlnet.interact(**made.inputs, state="state1", no_qc=True).interactions
    found = rows.merge(made.true_interactions, on=["gene_id", "variant_id", "state"])
    assert np.polyfit(found["beta_y"], found["beta_x"], 1)[0] == pytest.approx(1, abs=0.15)
    with pytest.raises(eqtlnet.InputError, match="is not an empty folder"):
        eqtlnet.simulate(**real.inputs, out=tmp_path)


@pytest.mark.parametrize("keep_ld", [False, True])
def test_real_genomes_are_copied_only_on_request(data, tmp_path, keep_ld):
    import pgenlib

    made = eqtlnet.simulate(
        **data.inputs, out=tmp_path, no_qc=True, maf=0, keep_ld=keep_ld, recipe="airqtl"
    )
    ids = pd.read_csv(tmp_path / "genotypes.bim", sep="\t", header=None)[1]
    calls = np.empty((len(ids), 60), np.int8)
    with pgenlib.PgenReader(bytes(made.inputs["genotypes"]), 60) as reader:
        reader.read_range(0, len(ids), calls)
    real = data.genotypes.set_index("variant_id").loc[ids, data.donors].to_numpy()
    np.testing.assert_array_equal(np.sort(calls), np.sort(real))
    assert ((calls[:, :, None] == real[:, None]).mean(axis=0).max() > 0.8) == keep_ld
    assert made.true_eqtls.groupby("gene_id").size().mean() > 10


def test_expression_alone_is_enough_and_ids_stay_distinct(data, tmp_path, capsys):
    data.expression.write_h5ad(tmp_path / "real.h5ad")
    flags = ["--no-qc", "--n-genes", "400", "--n-variants", "6000", "--out", str(tmp_path / "made")]
    main(["simulate", "--expression", str(tmp_path / "real.h5ad"), *flags])
    inputs = capsys.readouterr().out.splitlines()[-1].split()
    main(["map", *inputs, "--no-qc", "--out", str(tmp_path / "out")])
    results = eqtlnet.Results(tmp_path / "out")
    assert (results.genes["status"] == "ok").sum() == 400 and results.record["groups"][0][
        "n_egenes"
    ] > 20
    assert not results.cis.duplicated(["gene_id", "variant_id"]).any()
