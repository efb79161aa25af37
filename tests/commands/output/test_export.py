"""Each export, read back."""

from typing import NamedTuple

import networkx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eqtlnet
from eqtlnet.cli.app import main
from tests.helpers.cohorts import Data, single_cell, stateful

FORMULA = "=cmd|' /c calc'!A1"


class Study(NamedTuple):
    data: Data
    results: eqtlnet.Results
    hub: str


@pytest.fixture(scope="module")
def study():
    sizes = {"n_donors": 120, "n_cells": 5000, "n_genes": 100, "n_variants": 900}
    data = single_cell(**sizes, n_regulators=2, chromosome_length=40_000_000)
    data.expression.obs["kind"] = np.resize(["../a", "b"], 5000)
    ids = data.genes["gene_id"]
    hub = data.cohort.true_edges["regulator"].iloc[0]
    data = data.but(genes=data.genes.assign(gene_name=ids.where(ids != hub, FORMULA)))
    results = eqtlnet.network(eqtlnet.finemap(data.map(by="kind", no_qc=True)))
    return Study(data, eqtlnet.signals(results), hub)


@pytest.fixture
def exported(study, tmp_path):
    def export(kind, **options):
        files = eqtlnet.export(study.results, kind, out=tmp_path / "out", **options)
        assert all(tmp_path / "out" in path.resolve().parents for path in files)
        return tmp_path / "out"

    return export


def table(path, **options):
    return pd.read_csv(path, sep="\t", **options)


def beside_cis(rows, results, gene, variant):
    cis = results.cis.query("group == 'b'").add_prefix("our_")
    merged = rows.merge(cis, left_on=[gene, variant], right_on=["our_gene_id", "our_variant_id"])
    assert len(merged) == len(rows) > 0
    return merged


def test_tsv_has_every_table_and_no_formula(study, tmp_path):
    results = study.results
    main(["export", str(results.path), "--out", str(tmp_path)])
    for name in ("cis", "trans", "finemap", "genes", "edges", "signals", "credible_sets"):
        (path,) = tmp_path.glob(f"{name}.tsv*")
        numbers = getattr(results, name).select_dtypes("number")
        pd.testing.assert_frame_equal(table(path)[numbers.columns], numbers, check_dtype=False)
    assert f"'{FORMULA}" in set(table(tmp_path / "genes.tsv")["gene_name"])
    with pytest.raises(eqtlnet.InputError, match="not an empty folder"):
        eqtlnet.export(results, out=tmp_path)


def test_tensorqtl(study, exported):
    data, results, _ = study
    out = exported("tensorqtl")
    rows = pd.concat(map(pd.read_parquet, out.glob("b.cis_qtl_pairs.*.parquet")))
    merged = beside_cis(rows, results, "phenotype_id", "variant_id")
    assert len(merged) == (results.cis["group"] == "b").sum()
    assert (
        merged["slope"].equals(merged["our_beta"]) and merged["start_distance"].abs().max() <= 1e6
    )
    calls = data.genotypes.set_index("variant_id").loc[merged["variant_id"], data.donors]
    np.testing.assert_equal(
        merged["ma_count"].values, np.minimum(calls.sum(axis=1), 240 - calls.sum(axis=1))
    )
    genes = table(out / "b.cis_qtl.txt.gz", index_col=0)
    expected = results.genes.query("group == 'b'").set_index("gene_id").loc[genes.index]
    np.testing.assert_allclose(genes[["pval_beta", "qval"]], expected[["pvalue", "qvalue"]])
    assert table(out / "b.cis_independent_qtl.txt.gz")["rank"].min() == 1
    assert pd.read_parquet(out / "b.SuSiE_summary.parquet")["cs_id"].min() == 1
    assert pd.read_parquet(out / "b.trans_qtl_pairs.parquet")["pval"].max() < 1e-4


def test_tensorqtls_interactions(tmp_path):
    results = stateful().interact("state1")
    rows = pd.concat(map(pd.read_parquet, eqtlnet.export(results, "tensorqtl", out=tmp_path)))
    joint = results.interactions.query("state == 'joint'")
    np.testing.assert_allclose(np.sort(rows["b_gi"]), np.sort(joint["beta"]))


def test_catalogue(study, exported):
    with pytest.raises(eqtlnet.InputError, match="GRCh38"):
        exported("catalogue")
    out = exported("catalogue", build="GRCh38")
    cis = study.results.cis.query("group == 'b'")
    rows = table(out / "b.all.tsv.gz")
    assert set(rows["variant"]) == {
        f"chr{r.chrom}_{r.pos}_{r.ref}_{r.alt}" for r in cis.itertuples()
    }
    np.testing.assert_allclose(rows["ac"] / rows["an"], cis["af"], rtol=1e-6)
    assert table(out / "b.permuted.tsv.gz")["p_beta"].between(0, 1).all()
    sets = pd.read_parquet(out / "b.credible_sets.parquet").groupby("cs_id")
    assert sets.size().equals(sets["cs_size"].first().astype(int).rename(None))


def test_coloc(study, exported):
    _, results, hub = study
    out = exported("coloc", ld=True)
    rows = table(out / "b" / f"{hub}.tsv").assign(gene=hub)
    merged = beside_cis(rows, results, "gene", "snp")
    ld = table(out / "b" / f"{hub}.ld.tsv.gz")
    np.testing.assert_allclose(
        merged[["beta", "varbeta"]], merged[["our_beta", "our_se"]] ** [1, 2], rtol=1e-3
    )
    assert list(ld.columns) == list(rows["snp"]) and np.allclose(np.diag(ld), 1)
    assert rows["lbf_variable1"].max() > 10 and set(rows["N"]) == {120}


def test_mashr(study, exported):
    out = exported("mashr")
    genes = study.results.genes.dropna(subset="pvalue")
    effects, errors = (table(out / f"strong.{k}.tsv.gz", index_col=0) for k in ("Bhat", "Shat"))
    assert len(effects) == genes["gene_id"].nunique() and list(effects) == ["../a", "b"]
    best = (genes["beta"] / genes["se"]).abs().groupby(genes["gene_id"]).max()
    np.testing.assert_allclose(np.sort((effects / errors).abs().max(axis=1)), np.sort(best))
    assert table(out / "random.Shat.tsv.gz", index_col=0).gt(0).all(axis=None)


def test_smr_would_find_our_p_values(study, exported):
    merged = beside_cis(table(exported("smr") / "b.query.txt"), study.results, "Probe", "SNP")
    np.testing.assert_allclose(
        2 * stats.norm.sf(abs(merged["b"] / merged["SE"])), merged["our_pvalue"], rtol=1e-6
    )
    assert (merged["A1"] == merged["our_alt"]).all()


def test_locuszoom(study, exported):
    _, results, hub = study
    rows = table(exported("locuszoom", genes=FORMULA.split(",")) / "b" / f"{hub}.tsv.gz")
    merged = beside_cis(rows.assign(gene=hub), results, "gene", "variant_id")
    np.testing.assert_allclose(merged["neg_log_pvalue"], merged["our_mlog10p"])
    assert rows["pos"].is_monotonic_increasing


def test_graphml(study, exported):
    _, results, hub = study
    graph = networkx.read_graphml(exported("graphml") / "b.graphml")
    edges = results.edges.query("group == 'b'").set_index(["regulator", "target"])
    assert networkx.get_edge_attributes(graph, "effect") == edges["effect"].to_dict()
    assert graph.nodes[hub]["gene_name"] == FORMULA


def test_sif(study, exported):
    rows = table(exported("sif") / "b.sif", header=None)
    edges = study.results.edges.query("group == 'b'")
    assert rows[[0, 2]].values.tolist() == edges[["regulator", "target"]].values.tolist()
    assert ((rows[1] == "activates").values == (edges["effect"] > 0)).all()
