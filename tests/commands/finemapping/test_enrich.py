"""Enrichment in annotations and motifs that a simulation put at the causal variants."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.cli.app import main
from tests.helpers.cohorts import loci, stateful


def around(variants, reach):
    pos = variants["pos"]
    return pd.DataFrame(
        {
            "chrom": "chr" + variants["chrom"].astype(str),
            "start": pos - 1 - reach,
            "end": pos + reach,
        }
    )


@pytest.fixture(scope="module")
def study():
    data = loci(n_genes=90, effects=(1.2,))
    data.genotypes["pos"] = (
        data.genotypes["pos"] // 3_000_000 * 10_000 + data.genotypes["pos"] % 3_000_000 // 10
    )
    data.genes["start"] = data.genes["end"] = data.genes["start"] // 300
    causal = data.genotypes[data.genotypes["variant_id"].isin(data.cohort["variant_id"])]
    return data, eqtlnet.finemap(data.map(cis_only=True, window=4000)), causal


def test_enrichment_is_the_published_ratio(study, tmp_path):
    data, results, causal = study
    marked = pd.concat([causal[::2], data.genotypes[::7]])
    (tmp_path / "peaks.bed").write_text(
        "track name=my peaks\n" + around(marked, 0).to_csv(sep="\t", header=False, index=False)
    )
    around(data.genotypes[::5], 0).assign(score=0.5).to_csv(
        tmp_path / "chance.bedGraph", sep="\t", header=False, index=False
    )
    main(["enrich", str(results.path), "--annotations", *map(str, tmp_path.iterdir())])
    enrichment = results.enrichment.set_index("annotation")
    table = results.finemap.assign(a=lambda t: t["pos"].isin(marked["pos"]))
    ratios = [
        len(locus) * (locus["pip"] @ locus["a"]) / (locus["a"].sum() * locus["pip"].sum())
        for _, locus in table.groupby("gene_id") if locus["pip"].max() >= 0.5
    ]  # fmt: skip
    assert enrichment.loc["peaks", "enrichment"] == pytest.approx(np.mean(ratios))
    assert (
        enrichment.loc["peaks", "pvalue"] == 1 / 1001 and enrichment.loc["chance", "pvalue"] > 0.01
    )
    np.testing.assert_allclose(enrichment["null_mean"], 1, atol=0.05)


def test_a_planted_motif_is_found_on_either_strand(study, tmp_path):
    data, results, causal = study
    genome = np.random.default_rng(0).choice(list("ACGT"), 920_000)
    for number, pos in enumerate(causal["pos"]):
        genome[pos + 2 : pos + 10] = list("TGACCTCA" if number % 2 else "TGAGGTCA")
    genome[data.genotypes["pos"] - 1] = "A"
    (tmp_path / "genome.fa").write_text(">chr1\n" + "".join(genome).lower() + "\n")
    (tmp_path / "motifs.jaspar").write_text(
        "".join(
            f">MA{n}.1\t{site}\n"
            + "".join(f"{b} [ {' '.join(str(20 * (s == b)) for s in site)} ]\n" for b in "ACGT")
            for n, site in enumerate(["TGACCTCA", "CCGGAAGT"])
        )
    )
    files = {"fasta": tmp_path / "genome.fa", "motifs": tmp_path / "motifs.jaspar"}
    motifs = (
        eqtlnet.enrich(results, **files).motifs.set_index(["sequences", "name"]).loc["variants"]
    )
    assert motifs.loc["TGACCTCA", "n_with"] > 0.9 * motifs.loc["TGACCTCA", "n"]
    assert motifs.loc["TGACCTCA", "qvalue"] < 1e-20 and motifs.loc["CCGGAAGT", "qvalue"] > 0.01
    assert len(list(tmp_path.iterdir())) == 2
    files["fasta"].write_text(">1\nC" + "".join(genome) + "\n")
    with pytest.raises(eqtlnet.InputError, match="another build"):
        eqtlnet.enrich(results, **files)
    with pytest.raises(eqtlnet.InputError, match="JASPAR"):
        eqtlnet.enrich(results, fasta=files["fasta"], motifs=files["fasta"])


def test_interacting_genes_are_compared_with_the_others():
    sizes = {"n_donors": 120, "n_cells": 4800, "n_genes": 200, "n_variants": 3000, "n_states": 1}
    data = stateful(**sizes, egene_share=1, cis_sd=0.6, interacting_share=0.5, interaction_size=0.3)
    results = eqtlnet.finemap(data.map(cis_only=True, no_qc=True, window=200_000))
    dynamic = data.interact("state1", pairs=data.cohort.true_eqtls)
    truth = data.cohort.true_interactions
    marked = data.genotypes["variant_id"].isin(truth["variant_id"]) | (
        data.genotypes.index % 10 == 0
    )
    enrichment = eqtlnet.enrich(
        results, around(data.genotypes[marked], 0), interacting=dynamic
    ).enrichment
    enrichment = enrichment.query("annotation == 'annotation1'").set_index("loci")
    difference = enrichment.loc["interacting", "enrichment"] - enrichment.loc["other", "enrichment"]
    assert enrichment.loc["difference", "enrichment"] == pytest.approx(difference)
    assert enrichment.loc["difference", "pvalue"] < 0.01
    tests = eqtlnet.coloc(results, hits=truth.assign(trait="t"), interacting=dynamic).overlap_tests
    assert tests.set_index("test").loc["interacting_overlap", "matched_pvalue"] < 1e-6


def test_faults_are_named(study, samples):
    _, results, causal = study
    for table, message in (
        (around(causal, 0).assign(chrom="scaffold"), "none of its chromosomes"),
        (around(causal, -3), "ends before"),
        (around(causal, 0).assign(score=-1), "not a number from 0"),
    ):
        with pytest.raises(eqtlnet.InputError, match=message):
            eqtlnet.enrich(results, table)
    with pytest.raises(eqtlnet.InputError, match="made by `eqtlnet finemap`"):
        eqtlnet.enrich(samples.map())
