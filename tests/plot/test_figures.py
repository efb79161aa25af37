"""Figures show the numbers of the results."""

from typing import NamedTuple

import numpy as np
import pytest
from matplotlib.figure import Figure

import eqtlnet
from eqtlnet import plot
from eqtlnet.plot import gene_summaries
from tests.helpers.cohorts import Data, loci, stateful


@pytest.fixture
def ax():
    return Figure().subplots()


class ScannedCohort(NamedTuple):
    data: Data
    results: eqtlnet.Results


@pytest.fixture(scope="module")
def scanned():
    data = loci(n_genes=12)
    return ScannedCohort(data, eqtlnet.finemap(data.map()))


def test_a_locus_has_the_scans_p_values(scanned, ax):
    results = scanned.results
    points = plot.locus(results, "gene1", ax=ax).collections[0].get_offsets()
    cis = results.cis.query("gene_id == 'gene1'").sort_values("pos")
    np.testing.assert_allclose(points[np.argsort(points[:, 0]), 1], cis["mlog10p"], atol=1e-3)
    assert len(ax.collections) == 1 + (results.credible_sets["gene_id"] == "gene1").sum() > 1


def test_expression_by_genotype_is_that_of_the_data(scanned, ax):
    data, results = scanned
    lead = results.genes["variant_id"][0]
    calls = data.genotypes.set_index("variant_id").loc[lead, data.donors].astype(int)
    values = data.expression.loc["gene1"]
    expected = (values - values.mean()).groupby(calls).mean()[calls.value_counts() >= 5]
    means = plot.by_genotype(results, "gene1", ax=ax).lines[0].get_ydata()
    np.testing.assert_allclose(means.astype(float), expected, atol=0.02)


def test_the_qq_plot_ends_at_the_best_test(scanned, ax):
    cis = scanned.results.cis
    expected, observed = plot.qq(scanned.results, "cis", ax=ax).lines[-1].get_data()
    assert observed.max() == pytest.approx(cis["mlog10p"].max(), abs=0.01)
    assert expected.max() == pytest.approx(np.log10(2 * len(cis)))
    with pytest.raises(eqtlnet.InputError, match="no tested gene 'x'"):
        plot.locus(scanned.results, "x", ax=ax)


def test_effects_along_a_state_and_on_a_map(ax):
    data = stateful()
    data.expression.obsm["X_umap"] = data.expression.obs[["state1", "state2"]].to_numpy()
    results = data.interact()
    gene = results.genes.nsmallest(1, "pvalue").iloc[0]
    line = plot.along_state(results, gene["gene_id"], state="state2", ax=ax).lines[-1]
    assert np.polyfit(*line.get_data(), 1)[0] == pytest.approx(gene["effects"][2])
    effects = eqtlnet.effects(results, genes=gene["gene_id"])
    dots = plot.cell_effects(effects, gene["gene_id"], ax=Figure().subplots()).collections[0]
    np.testing.assert_allclose(np.sort(dots.get_array()), np.sort(effects.X[:, 0]))
    for scan, interacting in ((results, None), (data.map(no_qc=True), results)):
        eqtlnet.report(scan, interacting=interacting, top=1, genes=gene["gene_id"])
        assert "The effect along a state" in (scan.path / "report.html").read_text("utf-8")


def test_the_effect_in_a_level_is_drawn_without_the_other_levels():
    data = stateful(n_genes=30)
    data.expression.obs["type"] = np.resize(["a", "b", "c"], 3000)
    results = data.interact("type")
    gene = results.genes.dropna(subset="pvalue").iloc[0]
    curve, _ = gene_summaries.effect_along_state(results, gene, "type=c")
    main, _, interaction = gene["effects"]
    np.testing.assert_allclose(curve["beta"], [main, main + interaction])
