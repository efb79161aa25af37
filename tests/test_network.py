import shutil

import numpy as np
import pandas as pd
import pytest
import reference
from cohorts import bulk, single_cell

import eqtlnet

NETWORK = {
    "n_donors": 200, "n_genes": 600, "n_variants": 20_000, "n_chromosomes": 10,
    "chromosome_length": 30_000_000, "ld_length": 20, "n_regulators": 15,
}  # fmt: skip


def named(edges):
    return set(zip(edges["regulator"], edges["target"], strict=True))


def test_true_edges_are_found_and_few_others():
    data = single_cell(n_cells=8000, **NETWORK)
    edges = eqtlnet.network(data.map(cis_only=True)).edges
    true = data.cohort.true_edges
    assert len(named(edges) & named(true)) > 0.8 * len(true)
    assert len(named(edges) - named(true)) < 0.12 * len(edges)
    both = edges.merge(true, on=["regulator", "target"])
    assert (np.sign(both["effect_x"]) == np.sign(both["effect_y"])).all()
    assert (edges["qvalue"] <= 0.05).all()


def test_effects_are_two_stage_least_squares_and_cover_the_truth():
    data = bulk(**NETWORK)
    age = pd.DataFrame({"age": np.random.default_rng(0).normal(size=200)}, data.donors)
    results = eqtlnet.run(data.expression, data.genotypes, data.genes, covariates=age, trans_p=1e-3)
    edges, covariates = results.edges, reference.design(200, age["age"])
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    for edge in edges.iloc[::5].itertuples():
        z, x, y = (
            reference.residual(values.to_numpy(), covariates)
            for values in (
                dosages.loc[edge.variant_id],
                *(data.expression.loc[g] for g in (edge.regulator, edge.target)),
            )
        )
        effect = z @ y / (z @ x)
        se = np.sqrt(((y - effect * x) ** 2).sum() / 197 * (z @ z)) / abs(z @ x)
        assert (edge.effect, edge.se) == pytest.approx((effect, se), rel=1e-7)
    scanned = edges.merge(
        results.trans, left_on=["target", "variant_id"], right_on=["gene_id", "variant_id"]
    )
    assert len(scanned) == len(edges) > 100
    np.testing.assert_allclose(scanned["pvalue_x"], scanned["pvalue_y"], rtol=1e-9)
    both = edges.merge(data.cohort.true_edges, on=["regulator", "target"])
    assert ((both["effect_x"] - both["effect_y"]).abs() < 1.96 * both["se"]).mean() > 0.88


def test_confounding_alone_makes_no_edge():
    data, rng = bulk(**NETWORK | {"n_regulators": 0}), np.random.default_rng(1)
    data.expression += rng.normal(0, 0.15, (600, 20)) @ rng.normal(size=(20, 200)) / 2
    results = eqtlnet.network(data.map(cis_only=True))
    assert results.record["network"]["groups"]["all"]["n_instruments"] > 50
    assert len(results.edges) <= 2
    assert list(results.edges.columns[:3]) == ["group", "regulator", "target"]


def test_a_neighbour_with_the_same_instrument_is_an_alternative_and_not_a_target():
    data, rng = bulk(**NETWORK), np.random.default_rng(2)
    regulator, variant = data.cohort.true_eqtls.iloc[0, :2]
    dosage = data.dosages[data.genotypes["variant_id"] == variant][0]
    data.expression.loc["twin"] = 0.3 * dosage + rng.normal(0, 0.2, 200)
    data.genes = pd.concat(
        [data.genes, data.genes[data.genes["gene_id"] == regulator].assign(gene_id="twin")]
    )
    edges = eqtlnet.network(data.map(cis_only=True)).edges
    own = edges[edges["regulator"] == regulator]
    assert len(own) >= 8 and "twin" not in {*edges["regulator"], *own["target"]}
    assert own["alternatives"].str.contains("twin").all()
    np.testing.assert_allclose(own["probability"], 0.5, atol=0.02)


def test_the_folder_alone_is_enough_wherever_it_is_moved(tmp_path):
    data = bulk(**NETWORK)
    data.expression.iloc[::7, :5] = np.nan
    first = eqtlnet.run(
        data.expression, data.genotypes, data.genes, out=tmp_path / "a", trans_p=1e-9
    )
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    strict = eqtlnet.network(tmp_path / "b", fdr=0.001, threads=1).edges
    assert 0 < len(strict) < len(first.edges) and named(strict) < named(first.edges)
    shutil.rmtree(tmp_path / "b" / "individual_level")
    with pytest.raises(eqtlnet.InputError, match="individual-level"):
        eqtlnet.network(tmp_path / "b")
    assert len(eqtlnet.Results(tmp_path / "b").edges) == len(strict)


def test_no_instrument_gives_an_empty_table():
    data = bulk(egene_share=0)
    results = eqtlnet.network(data.map())
    assert results.record["network"]["groups"]["all"]["n_instruments"] == len(results.edges) == 0
