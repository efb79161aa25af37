"""Modules, gene sets, outside evidence, and the comparison of networks."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import eqtlnet
from eqtlnet.cli.app import main
from tests.helpers.cohorts import NETWORK, bulk


@pytest.fixture(scope="module")
def study():
    data = bulk(**NETWORK | {"n_targets": 16})
    data.genes["gene_name"] = data.genes["gene_id"].str.replace("gene", "Sym")
    results = eqtlnet.network(data.map(cis_only=True))
    hub = results.edges["regulator"].mode()[0]
    return data, results, hub, data.cohort.true_edges.query("regulator == @hub")


def names(ids):
    return ids.str.replace("gene", "SYM").tolist()


def test_modules_label_factors_and_go_with_their_network(study, tmp_path):
    _, results, hub, _ = study
    (tmp_path / "tfs.txt").write_text(f"\ufeff{hub.replace('gene', 'SYM')}\r\nOTHER\r\n")
    main(["modules", str(results.path), "--tfs", str(tmp_path / "tfs.txt")])
    assert results.nodes.query("is_tf")[["gene_id", "rank"]].to_numpy().tolist() == [[hub, 1]]
    assert (
        "modules" not in eqtlnet.network(results).record
        and not (results.path / "nodes.parquet").exists()
    )


def test_gene_sets_from_gmt_and_from_the_ontology(study, tmp_path):
    data, results, hub, true = study
    sign = 1 if (true["effect"] > 0).mean() > 0.5 else -1
    targets = true[sign * true["effect"] > 0]
    of_kind = f"kind == {'activated' if sign > 0 else 'repressed'!r}"
    targets = names(targets["target"])
    unrelated = names(data.genes["gene_id"][::3])
    (tmp_path / "sets.gmt").write_text(
        "\t".join(["mine", "x", *targets]) + "\n" + "\t".join(["chance", "y", *unrelated])
    )
    main(["enrich", str(eqtlnet.modules(results).path), "--gene-sets", str(tmp_path / "sets.gmt")])
    best = results.gene_sets.query(of_kind).nsmallest(1, "pvalue").iloc[0]
    table = [
        [best["n_with"], best["n"] - best["n_with"]],
        [best["n_others_with"], best["n_others"] - best["n_others_with"]],
    ]
    assert (best["list"], best["gene_set"]) == (hub, "mine") and "module" in set(
        results.gene_sets["kind"]
    )
    assert best["pvalue"] == pytest.approx(stats.fisher_exact(table, "greater").pvalue)
    terms = [
        "id: GO:1\nname: whole",
        "id: GO:2\nname: kind\nis_a: GO:1",
        "id: GO:3\nname: part\nrelationship: part_of GO:1",
    ]
    (tmp_path / "go.obo").write_text(
        "format-version: 1.2\nontology: go\n" + "".join(f"\n[Term]\n{term}\n" for term in terms)
    )
    rows = [(gene, f"GO:{2 + k % 2}", "IDA") for k, gene in enumerate(targets)] + [
        (g, "GO:1", "IEA") for g in unrelated
    ]
    lines = [
        "\t".join(
            [
                "DB",
                "P1",
                g,
                "enables",
                t,
                "ref",
                e,
                "",
                "F",
                "",
                "",
                "protein",
                "taxon:9606",
                "20200101",
                "DB",
                "",
                "",
            ]
        )
        for g, t, e in rows
    ]
    (tmp_path / "go.gaf").write_text("!gaf-version: 2.2\n" + "\n".join(lines) + "\n")
    enriched = eqtlnet.enrich(results, obo=tmp_path / "go.obo", gaf=tmp_path / "go.gaf").gene_sets
    enriched = enriched.query(of_kind).nsmallest(1, "pvalue").iloc[0]
    assert (enriched["description"], enriched["pvalue"]) == ("whole", best["pvalue"])


def test_outside_evidence(study, tmp_path):
    data, results, hub, true = study
    (tmp_path / "info.txt").write_text(
        "".join(
            f"9606.P{g}\t{n}\t1\tx y\n" for g, n in data.genes[["gene_id", "gene_name"]].to_numpy()
        )
    )
    links = "".join(f"9606.P{target} 9606.P{hub} 700\n" for target in true["target"])
    (tmp_path / "links.txt").write_text("protein1 protein2 combined_score\n" + links)
    bound = data.genes[data.genes["gene_id"].isin(true["target"])]
    sites = {hub: bound[["chrom"]].assign(start=bound["start"] + 5000, end=bound["start"] + 5100)}
    files = {"string": tmp_path / "links.txt", "string_names": tmp_path / "info.txt"}
    eqtlnet.validate(
        results, **files, knockdowns=true.assign(effect=-true["effect"]), binding=sites
    )
    true_positives = results.edges.merge(true, on=["regulator", "target"])
    assert set(results.support["target"]) == set(true_positives["target"])
    tests = results.validation.query("named_as == 'regulator'").set_index("evidence")
    assert (
        (tests["n_with"] == len(true_positives)).all()
        and (tests["pvalue"] < 1e-10).all()
        and len(tests) == 2
    )
    assert tests.loc["knockdown", "correlation"] < -0.9
    assert eqtlnet.validate(results, binding=sites, distance=1000).validation["n_with"].max() <= 1
    with pytest.raises(eqtlnet.InputError, match="--string-names"):
        eqtlnet.validate(results, string=files["string"])


def test_only_edges_that_differ_between_groups_of_the_same_donors_are_found(study):
    data, _, hub, true = study
    first, second = (
        data.expression + np.random.default_rng(k).normal(0, 0.1, (600, 200)) for k in (1, 2)
    )
    second.loc[true["target"]] -= np.outer(true["effect"], data.expression.loc[hub])
    obs = pd.DataFrame(
        {"donor": np.tile(data.donors, 2), "tissue": np.repeat(["a", "b"], 200)}
    ).rename(index=str)
    samples = anndata.AnnData(np.vstack([first.T, second.T]), obs, data.expression[[]])
    comparison = eqtlnet.compare(
        eqtlnet.network(data.map(expression=samples, by="tissue", cis_only=True))
    )
    (row,) = comparison.edge_agreement.itertuples()
    tests = comparison.edge_differences
    assert row.overlap > 0.85 and row.r > 0.97 and row.opposite_sign == 0 and row.scale < 1.1
    assert (tests.query("regulator == @hub")["qvalue"] < 0.05).mean() > 0.8
    assert 0.015 < (tests.query("regulator != @hub")["pvalue"] < 0.05).mean() < 0.1
