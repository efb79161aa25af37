"""Total effects, their instruments and hotspots, against the truth of simulations."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eqtlnet
from tests.helpers import reference
from tests.helpers.cohorts import NETWORK, bulk, loci, single_cell
from tests.helpers.results import edge_set


def test_true_edges_are_found_and_few_others():
    data = single_cell(n_cells=8000, **NETWORK)
    edges = eqtlnet.network(data.map(cis_only=True)).edges
    true = data.cohort.true_edges
    assert len(edge_set(edges) & edge_set(true)) > 0.8 * len(true)
    assert len(edge_set(edges) - edge_set(true)) < 0.12 * len(edges)
    matched = edges.merge(true, on=["regulator", "target"])
    assert (np.sign(matched["effect_x"]) == np.sign(matched["effect_y"])).all()
    assert (edges["qvalue"] <= 0.05).all()


def test_effects_are_two_stage_least_squares_and_cover_the_truth():
    data = bulk(**NETWORK)
    age = pd.DataFrame({"age": np.random.default_rng(0).normal(size=200)}, data.donors)
    results = eqtlnet.run(data.expression, data.genotypes, data.genes, covariates=age, trans_p=1e-3)
    edges = results.edges
    covariates = reference.design(200, age["age"])
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    for edge in edges.query("n_instruments == 1").iloc[::5].itertuples():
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
    ratio = scanned["pvalue_x"] / scanned["pvalue_y"]  # above 1 only where an instrument is weak
    assert ratio.min() > 1 - 1e-9 and (ratio < 1.001).mean() > 0.9
    matched = edges.merge(data.cohort.true_edges, on=["regulator", "target"])
    assert ((matched["effect_x"] - matched["effect_y"]).abs() < 1.96 * matched["se"]).mean() > 0.88


def test_confounding_alone_makes_no_edge():
    data = bulk(**NETWORK | {"n_regulators": 0})
    rng = np.random.default_rng(1)
    data.expression += rng.normal(0, 0.15, (600, 20)) @ rng.normal(size=(20, 200)) / 2
    results = eqtlnet.network(data.map(cis_only=True))
    assert results.record["network"]["groups"]["all"]["n_instruments"] > 50
    assert len(results.edges) <= 2
    assert list(results.edges.columns[:3]) == ["group", "regulator", "target"]


def test_a_neighbour_with_the_same_instrument_is_an_alternative_and_not_a_target():
    data = bulk(**NETWORK)
    rng = np.random.default_rng(2)
    regulator, variant = data.cohort.true_eqtls.iloc[0, :2]
    dosage = data.dosages[data.genotypes["variant_id"] == variant][0]
    data.expression.loc["twin"] = 0.3 * dosage + rng.normal(0, 0.2, 200)
    data.genes = pd.concat(
        [data.genes, data.genes[data.genes["gene_id"] == regulator].assign(gene_id="twin")]
    )
    edges = eqtlnet.network(data.map(cis_only=True)).edges
    outgoing = edges[edges["regulator"] == regulator]
    assert len(outgoing) >= 8 and "twin" not in {*edges["regulator"], *outgoing["target"]}
    assert outgoing["alternatives"].str.contains("twin").all()
    assert outgoing["probability"].mean() > 0.9


def test_the_folder_alone_is_enough_wherever_it_is_moved(tmp_path):
    data = bulk(**NETWORK)
    data.expression.iloc[::7, :5] = np.nan
    first = eqtlnet.run(
        data.expression, data.genotypes, data.genes, out=tmp_path / "a", trans_p=1e-9
    )
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    strict = eqtlnet.network(tmp_path / "b", fdr=0.001, threads=1).edges
    assert 0 < len(strict) < len(first.edges) and edge_set(strict) < edge_set(first.edges)
    shutil.rmtree(tmp_path / "b" / "individual_level")
    with pytest.raises(eqtlnet.InputError, match="individual-level"):
        eqtlnet.network(tmp_path / "b")
    assert len(eqtlnet.Results(tmp_path / "b").edges) == len(strict)


def test_no_instrument_gives_an_empty_table():
    data = bulk(egene_share=0)
    results = eqtlnet.network(data.map())
    assert results.record["network"]["groups"]["all"]["n_instruments"] == len(results.edges) == 0


def test_weak_instruments_do_not_carry_strong_confounders():
    """Every eGene here is one by luck, which the genes that share its confounder have too."""
    data = bulk(**NETWORK | {"n_regulators": 0, "egene_share": 0})
    rng = np.random.default_rng(1)
    confounders = rng.normal(size=(30, 200))
    genes = data.genes.copy()
    lucky = data.dosages[rng.choice(20_000, 30)] * 0
    for k, confounder in enumerate(confounders):
        is_cis = data.genotypes["chrom"].eq(genes["chrom"][20 * k]) & (
            data.genotypes["pos"] - genes["start"][20 * k]
        ).abs().lt(1e6)
        # Choose donors' values that happen to follow a cis variant, as one gene in thousands does.
        lucky[k] = stats.zscore(data.dosages[is_cis & (np.abs(data.dosages.mean(1) - 1) < 0.5)][0])
        confounder += (0.36 - confounder @ lucky[k] / 200) * lucky[k]
    data.expression[:] = rng.normal(0, 0.3, (600, 200))
    data.expression += confounders[
        np.where(np.arange(600) % 20, rng.integers(30, size=600), np.arange(600) // 20)
    ]
    results = data.map(trans_p=1e-4)
    assert len(results.trans.merge(results.genes.query("qvalue < 0.05")[["variant_id"]])) > 300
    for method in ("iv", "2spls"):
        assert len(eqtlnet.network(results, method=method).edges) <= 5


def planted(effects, targets, seed=0):
    """Give gene1 these cis effects, and add to each of some distant genes ``targets(x, gene1)``."""
    data = loci(seed, n_donors=400, n_genes=150, effects=(0.9,))
    rng = np.random.default_rng(seed)
    common = np.flatnonzero(np.abs(data.dosages[:40].mean(axis=1) - 1) < 0.6)
    x = data.dosages[common[[0, -3]]]
    data.expression.iloc[0] = effects @ x + rng.normal(size=400)
    data.expression.iloc[100:115] += targets(x, data.expression.iloc[0].to_numpy())
    data.genes.loc[100:, "chrom"] = data.genotypes.loc[4000:, "chrom"] = 2
    return eqtlnet.network(data.map(cis_only=True)), data.genotypes["pos"][common[-3]]


def test_several_signals_make_one_instrument_and_are_checked_against_each_other():
    edges = planted([1.2, -1], lambda x, gene: 0.5 * gene)[0].edges.query("regulator == 'gene1'")
    assert len(edges) >= 15 and (edges["n_instruments"] == 2).all()
    assert edges["heterogeneity_pvalue"].median() > 0.15
    assert ((edges["lower"] < 0.5) & (edges["upper"] > 0.5)).sum() >= 12
    edges = planted([1.2, -1], lambda x, gene: 0.5 * gene + 0.5 * x[1])[0].edges
    assert edges.query("regulator == 'gene1'")["heterogeneity_pvalue"].median() < 1e-3


@pytest.mark.parametrize("cis", [0, 1.2])
def test_a_locus_that_fits_no_gene_is_a_hotspot(cis):
    results, position = planted([cis, 0], lambda x, gene: 0.9 * x[1] + 0.3 * cis * x[0])
    assert len(results.edges) <= 2 and "no known regulator: 1" in results.summary()
    assert (results.hotspots["pos"] - position).abs().max() <= 1000 and len(results.hotspots) >= 14


def test_a_locus_that_a_gene_explains_is_none():
    results, _ = planted([1.2, 0], lambda x, gene: 0.7 * gene)
    assert results.hotspots.empty and len(results.edges.query("regulator == 'gene1'")) >= 15
