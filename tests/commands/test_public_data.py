"""Known answers in public data."""

import pytest

import eqtlnet
from tests.helpers.results import tail_ratio


def test_onek1k_cells_show_the_known_eqtls_and_few_trans_hits(public):
    data = public / "onek1k_cells"
    results = eqtlnet.map(
        data / "cells.h5ad", data / "genotypes", data / "genes.tsv", covariates=data / "donors.tsv",
        by="cell_type", depth="none", no_qc=True, trans_p=0.01,
    )  # fmt: skip
    pvalues = results.cis.set_index(["group", "gene_id", "variant_id"])["pvalue"]
    assert pvalues["CD14-positive monocyte", "ENSG00000120899", "rs28834970"] < 1e-3
    assert pvalues["naive B cell", "ENSG00000205784", "rs2261988"] < 1e-4
    assert tail_ratio(results, 0.01) == pytest.approx(1, abs=0.3)


def test_onek1k_pseudobulk(public):
    data = public / "onek1k_cd4"
    covariates = data / "donor_features.all.6PC.tsv"
    results = eqtlnet.map(
        data / "CD4_NC.N100.bed.gz", data / "chr22", covariates=covariates, cis_only=True
    )
    assert results.genes.set_index("gene_id").loc["ENSG00000183172", "pvalue"] < 1e-15


def test_geuvadis_has_300_egenes(public):
    data = public / "geuvadis_chr22"
    results = eqtlnet.map(
        data / "genes.50percent.chr22.bed.gz", data / "genotypes.chr22.vcf.gz",
        covariates=data / "genes.covariates.pc50.txt.gz", cis_only=True,
    )  # fmt: skip
    assert (results.genes["qvalue"] < 0.05).sum() >= 300


def test_yeast_network_names_the_known_regulators(public):
    data = public / "yeast_brem"
    edges = eqtlnet.run(
        data / "expression.tsv.gz", data / "genotypes.tsv.gz", data / "genes.tsv", window=20_000
    ).edges
    for regulator in ("YCL018W", "YHR005C", "YBR158W", "YLR256W"):
        assert (edges["regulator"] == regulator).sum() >= 20


def test_geuvadis_is_fine_mapped_and_colocalises_with_height(public):
    data = public / "geuvadis_chr22"
    results = eqtlnet.run(
        data / "genes.50percent.chr22.bed.gz", data / "genotypes.chr22.vcf.gz",
        covariates=data / "genes.covariates.pc50.txt.gz", cis_only=True, window=100_000,
    )  # fmt: skip
    assert results.genes.query("qvalue <= 0.05")["gene_id"].isin(results.finemap["gene_id"]).all()
    assert eqtlnet.enrich(results).enrichment["enrichment"][0] > 3
    coloc = eqtlnet.coloc(results, public / "reference_panel" / "ukb_height_chr22.fastGWA.gz").coloc
    assert coloc.query("gene_id == 'ENSG00000183741.7'")["h4"].max() > 0.9
