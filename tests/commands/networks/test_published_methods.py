"""airqtl's and SIGNET's networks, against stored outputs and the truth."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from benchmarks.structural_model import StructuralScenario, simulate_structural_model
from tests.helpers.cohorts import airqtl_scan
from tests.helpers.paths import STORED
from tests.helpers.results import edge_set


def test_airqtl_gives_airqtls_edges():
    edges = eqtlnet.network(airqtl_scan()[1], method="airqtl").edges.set_index(
        ["regulator", "target"]
    )
    expected = pd.read_csv(STORED / "airqtl_network.tsv", sep="\t", index_col=[0, 1])
    assert set(edges.index) == set(expected.index) and len(edges) > 20
    np.testing.assert_allclose(
        edges.loc[expected.index, ["n_instruments", "effect"]], expected, 1e-7
    )


def test_airqtl_drops_a_variant_that_may_act_on_two_genes():
    data, results = airqtl_scan()
    regulator = eqtlnet.network(results, method="airqtl").edges["regulator"].mode()[0]
    data.expression.loc["twin"] = data.expression.loc[regulator] + np.random.default_rng(0).normal(
        0, 0.01, 150
    )
    data.genes = pd.concat(
        [data.genes, data.genes.query("gene_id == @regulator").assign(gene_id="twin")]
    )
    edges = eqtlnet.network(data.map(window=250_000, trans_p=0.01), method="airqtl").edges
    assert len(edges) > 10 and not {regulator, "twin"} & set(edges["regulator"])
    with pytest.raises(eqtlnet.InputError, match="without --cis-only"):
        eqtlnet.network(data.map(cis_only=True), method="airqtl")


def test_signet_finds_the_edges_and_counts_resamples():
    samples = simulate_structural_model(
        StructuralScenario(n_donors=300, n_genes=40, n_regulators=30), 0
    )
    results = eqtlnet.network(
        eqtlnet.map(**samples.inputs, cis_only=True), method="signet", bootstrap=5
    )
    steady = results.edges.query("frequency == 1")
    true = samples.true_edges
    matched = steady.merge(true, on=["regulator", "target"])
    assert len(matched) > 0.6 * len(true) and len(edge_set(results.edges)) > len(steady)
    assert np.corrcoef(matched["effect_x"], matched["effect_y"])[0, 1] > 0.9
    assert results.record["network"]["groups"]["all"]["by_frequency"]["1"]["n_edges"] == len(steady)
    assert "no control of errors" in results.summary() and results.edges["qvalue"].isna().all()
