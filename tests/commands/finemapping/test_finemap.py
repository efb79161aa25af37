"""Fine-mapping, against exhaustive enumeration and the truth of simulations."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.finemapping import posterior
from eqtlnet.finemapping.prior import SizePrior
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.stored_study import reopen_study
from tests.helpers.cohorts import family_kinship, loci, single_cell, stateful
from tests.helpers.results import KEYS, with_truth


def opened_genes(results):
    with start_job(eqtlnet.Settings()) as job, reopen_study(results, None, job) as study:
        (group,) = study.groups()
        return [group.open_gene(gene) for gene in group.cis_genes.itertuples()]


def enumerated(x, y, rank, null_prior):
    """Sum the marginal likelihood over every support of up to five variants."""
    best = np.max((x @ y) ** 2)
    count = len(x)
    variances = [*posterior.EFFECT_VARIANCES[:2], max(0.5, best / (1 - best))]
    pip = np.zeros(count)
    total = null_prior / (1 - null_prior)
    for size in range(1, 6):
        prior = 0.5**size * np.prod(np.arange(1, size + 1) / count)
        scales = np.array(list(product(range(3), repeat=size)))
        w = rank * np.array(variances)[scales]
        shares = np.array(posterior.EFFECT_VARIANCE_WEIGHTS)[scales]
        for support in map(list, combinations(range(count), size)):
            z = x[support] @ y
            gram = x[support] @ x[support].T + np.eye(size) / w[:, None]
            factors = (1 - np.linalg.inv(gram) @ z @ z) ** (-rank / 2)
            weight = prior * shares.prod(1) @ (factors / np.sqrt(np.linalg.det(gram) * w.prod(1)))
            pip[support] += weight
            total += weight
    return pip / total


def test_probabilities_are_those_of_exhaustive_enumeration():
    results = loci(n_genes=9, width=8, effects=(0.45, -0.3)).map(cis_only=True)
    for locus in (gene.locus for gene in opened_genes(results)):
        exact = enumerated(locus.x.astype(float), locus.y, locus.rank, 0.4)
        long, usual = (
            posterior.posterior_calls(locus, SizePrior(0.4, 0.5), 0, n).pip for n in (4000, 64)
        )
        np.testing.assert_allclose(long, exact, atol=0.03)
        assert np.abs(usual - exact).mean() < 0.04


@pytest.mark.parametrize("model", ["linear", "count"])
@pytest.mark.parametrize("related", [False, True])
def test_loci_have_the_scans_own_effects(model, related):
    data = single_cell(n_batches=3, n_states=1)
    kinship = pd.DataFrame(family_kinship(40), data.donors, data.donors) if related else "none"
    options = {"batch": "batch", "adjust": "state1", "factors": 2, "no_qc": True}
    results = data.map(model=model, kinship=kinship, **options)
    for gene in opened_genes(results):
        ids = data.genotypes["variant_id"][gene.locus.variants]
        rows = results.cis[results.cis["gene_id"] == gene.row.gene_id].set_index("variant_id")
        assert len(rows) == len(ids)
        np.testing.assert_allclose(gene.locus.effects(), rows.loc[ids, ["beta", "se"]].T, 1e-7)


def assert_sound(results, truth, fewest_sets):
    table = with_truth(results.finemap, truth)
    holding = table.groupby(["gene_id", "credible_set"])["causal"].any()
    assert len(holding) >= fewest_sets and holding.mean() >= 0.93
    for rows in (table.query("pip > 0.5"), table.query("0.1 < pip <= 0.5")):
        assert rows["causal"].mean() == pytest.approx(rows["pip"].mean(), abs=0.12)
    null = results.genes.query("n_variants > 0")["gene_id"]
    null = null[~null.isin(truth["gene_id"])]
    assert null.isin(table["gene_id"][table["selected"]]).mean() <= 0.05


def test_sets_hold_the_truth_and_null_genes_get_no_call():
    data = loci(n_genes=300, effects=(0.6, 0.45))
    results = eqtlnet.finemap(data.map(cis_only=True), max_p=1)
    assert_sound(results, data.cohort, 180)
    table = results.finemap
    sets = results.credible_sets.set_index(["gene_id", "credible_set"])
    assert len(table) == len(results.cis)
    dosages = pd.DataFrame(data.dosages, data.genotypes["variant_id"])
    for key, members in table.groupby(["gene_id", "credible_set"]):
        purity = np.abs(np.corrcoef(dosages.loc[members["variant_id"]])).min()
        assert sets.loc[key, "purity"] == pytest.approx(purity, abs=1e-4) and purity >= 0.5
        assert sets.loc[key, "n_variants"] == len(members) and members["pip"].sum() >= 0.95
        assert members["selected"].any() == (
            results.genes.set_index("gene_id")["pvalue"][key[0]] <= 0.04
        )


def test_cells_are_fine_mapped_from_the_count_model():
    sizes = {"n_donors": 150, "n_cells": 4500, "n_genes": 500, "n_variants": 30_000}
    data = single_cell(**sizes, chromosome_length=100_000_000, ld_length=20, egene_share=0.6)
    results = eqtlnet.finemap(data.map(cis_only=True, no_qc=True))
    assert_sound(results, data.cohort.true_eqtls, 100)


@pytest.mark.parametrize("state", ["state1", "state1,state2"])
def test_interactions_are_fine_mapped(state):
    sizes = {"n_donors": 120, "n_cells": 6000, "n_genes": 300, "n_variants": 3000, "ld_length": 10}
    data = stateful(
        **sizes,
        egene_share=0.8,
        interacting_share=0.6,
        interaction_size=0.15,
        slope_sd=0.05,
        chromosome_length=20_000_000,
    )
    results = eqtlnet.finemap(data.interact(state, window=300_000))
    assert_sound(results, data.cohort.true_interactions, 50)
    signals = eqtlnet.signals(results).signals
    assert (signals["signal"] > 1).sum() < 0.1 * len(signals)
    merged = signals.merge(results.interactions.query("state == 'state1'"), on=KEYS)
    assert np.median(np.abs(merged["beta_x"] / merged["beta_y"])) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("method", ["posterior", "l0l1"])
def test_identical_variants_go_together_in_any_order(method):
    data = loci(n_genes=9, effects=(1.2,))
    copies = data.genotypes[data.genotypes["variant_id"].isin(data.cohort["variant_id"])].copy()
    copies[data.donors] = 2 - copies[data.donors]
    copies["variant_id"] = "copy" + copies["variant_id"]
    with_copies = pd.concat(
        [data.genotypes, copies.assign(pos=copies["pos"] + 1)], ignore_index=True
    )
    first, second = (
        eqtlnet.finemap(data.map(genotypes=order.reset_index(drop=True)), method=method, threads=n)
        .finemap.set_index("variant_id").sort_index()
        for order, n in ((with_copies, 1), (with_copies.sample(frac=1, random_state=0), 2))
    )  # fmt: skip
    pd.testing.assert_frame_equal(first, second, atol=1e-5)
    real, copy = (first.loc[prefix + data.cohort["variant_id"]] for prefix in ("", "copy"))
    assert real["selected"].all() and copy["selected"].all() and (real["n_identical"] == 2).all()
    np.testing.assert_array_equal(real["pip"], copy["pip"])
    if method == "l0l1":
        np.testing.assert_allclose(real["weight"], -copy["weight"])
        np.testing.assert_allclose(real["weight"], 0.6, atol=0.2)


def test_an_overwhelming_eqtl_is_one_signal():
    data = loci(n_genes=12, effects=(40,))
    table = with_truth(eqtlnet.finemap(data.map()).finemap, data.cohort)
    assert (table["pip"][table["causal"]] > 0.99).all()
    assert table["credible_set"].count() == table["causal"].sum()


@pytest.mark.parametrize("options", [{}, {"size": "cv"}, {"penalties": (0.015, 0.001)}], ids=str)
def test_l0l1_is_adjusted_for_the_mean_and_covariates(options):
    data = loci(effects=(1, 0.8))
    age = pd.DataFrame({"age": np.random.default_rng(1).normal(size=300)}, data.donors)
    first, second = (
        eqtlnet.finemap(data.map(expression=y, covariates=age), method="l0l1", **options).finemap
        for y in (data.expression, data.expression + 50 + 3 * age["age"])
    )
    pd.testing.assert_frame_equal(first, second, atol=1e-4)
    called = with_truth(first, data.cohort).query("selected")["causal"]
    assert called.sum() > 0.7 * len(data.cohort) and called.mean() > (
        0.3 if "size" in options else 0.7
    )


def test_regions_and_named_variants():
    data = loci(n_genes=6, effects=(1.2, 1))
    results = data.map()
    for options, farthest in (({"region": "body"}, 9000), ({"window": 4000}, 4000)):
        table = eqtlnet.finemap(results, **options).finemap
        assert (table["pos"] % 3_000_000).max() == farthest
    first, second = data.cohort["variant_id"][:2]
    table = eqtlnet.finemap(results, given=first).finemap
    assert set(table["gene_id"]) == {"gene1"} and first not in set(table["variant_id"])
    assert second in set(table.dropna(subset="credible_set")["variant_id"])
    assert table["credible_set"].max() == 1


def test_the_command_finds_its_genotypes_and_names_what_is_wrong(cells, tmp_path, capsys):
    files = write_cohort(cells.cohort, tmp_path)
    out = tmp_path / "out"
    results = eqtlnet.map(**files, no_qc=True, out=out)
    main(["finemap", str(out), "--max-p", "1", "--method", "l0l1", "--penalties", "0.1", "0"])
    assert "selected variants" in capsys.readouterr().out and len(results.finemap) == len(
        results.cis
    )
    for options, message in (
        ({"given": "nothing"}, "has no variant 'nothing'"),
        ({"size": "cv"}, "are for --method l0l1"),
        ({"genotypes": cells.genotypes.iloc[:, :-1]}, "lacks donors"),
    ):
        with pytest.raises(eqtlnet.InputError, match=message):
            eqtlnet.finemap(out, **options)
    files["genotypes"].unlink()
    with pytest.raises(eqtlnet.InputError, match=r"has gone.*--genotypes"):
        eqtlnet.finemap(out)
    assert len(results.finemap) == len(results.cis)
    assert eqtlnet.finemap(out, genotypes=cells.genotypes, window=0).finemap.empty
