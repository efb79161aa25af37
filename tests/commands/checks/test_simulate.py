"""`simulate` mimics its template, and the scans find its truth."""

import anndata
import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.cli.app import main
from tests.helpers.cohorts import stateful


def test_a_simulation_mimics_its_template_and_map_finds_its_truth(tmp_path):
    real = stateful(n_genes=300, n_variants=1500, egene_share=0, n_states=1, donor_sd=0.3)
    options = {
        "state": "state1",
        "no_qc": True,
        "n_donors": 90,
        "n_cells": 5000,
        "egene_share": 0.8,
    }
    simulated = eqtlnet.simulate(**real.inputs, out=tmp_path, **options)
    cells = anndata.read_h5ad(simulated.inputs["expression"])
    assert cells.shape == (5000, 300) and cells.obs["donor"].nunique() == 90
    means = [
        np.log(pd.Series(np.ravel(dataset.X.mean(axis=0)), dataset.var_names))
        for dataset in (cells, real.expression)
    ]
    assert means[0].corr(means[1]) > 0.98
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "true_eqtls.tsv", sep="\t"), simulated.true_eqtls, check_dtype=False
    )
    results = eqtlnet.map(**simulated.inputs, no_qc=True, adjust="state1")
    matched = results.cis.merge(simulated.true_eqtls, on=["gene_id", "variant_id"])
    assert np.polyfit(matched["beta_y"], matched["beta_x"], 1)[0] == pytest.approx(1, abs=0.08)
    assert results.genes["dispersion"].median() == pytest.approx(0.35, abs=0.12)
    rows = eqtlnet.interact(**simulated.inputs, state="state1", no_qc=True).interactions
    matched = rows.merge(simulated.true_interactions, on=["gene_id", "variant_id", "state"])
    assert np.polyfit(matched["beta_y"], matched["beta_x"], 1)[0] == pytest.approx(1, abs=0.15)
    with pytest.raises(eqtlnet.InputError, match="is not an empty folder"):
        eqtlnet.simulate(**real.inputs, out=tmp_path)


@pytest.mark.parametrize("keep_ld", [False, True])
def test_real_genomes_are_copied_only_on_request(data, tmp_path, keep_ld):
    import pgenlib

    simulated = eqtlnet.simulate(
        **data.inputs, out=tmp_path, no_qc=True, maf=0, keep_ld=keep_ld, recipe="airqtl"
    )
    ids = pd.read_csv(tmp_path / "genotypes.bim", sep="\t", header=None)[1]
    calls = np.empty((len(ids), 60), np.int8)
    with pgenlib.PgenReader(bytes(simulated.inputs["genotypes"]), 60) as reader:
        reader.read_range(0, len(ids), calls)
    real = data.genotypes.set_index("variant_id").loc[ids, data.donors].to_numpy()
    np.testing.assert_array_equal(np.sort(calls), np.sort(real))
    assert ((calls[:, :, None] == real[:, None]).mean(axis=0).max() > 0.8) == keep_ld
    assert simulated.true_eqtls.groupby("gene_id").size().mean() > 10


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
