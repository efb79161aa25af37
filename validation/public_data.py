"""Runs on public data whose answers are known.

python -m validation.public_data FOLDER_OF_PUBLIC_DATA
"""

import sys
from collections import Counter
from pathlib import Path

import pandas as pd
from scipy import stats

import eqtlnet

KNOWN_EQTLS = {"ENSG00000120899": "rs28834970", "ENSG00000205784": "rs2261988"}
KNOWN_REGULATORS = ("YCL018W", "YHR005C", "YBR158W", "YLR256W")


def onek1k_cells(data: Path) -> None:
    inputs = data / "cells.h5ad", data / "genotypes", data / "genes.tsv"
    options = {"covariates": data / "donors.tsv", "depth": "none", "no_qc": True}
    cis = eqtlnet.map(*inputs, by="cell_type", **options).cis
    known = cis[cis["gene_id"].map(KNOWN_EQTLS) == cis["variant_id"]]
    print(known.pivot(index="group", columns="variant_id", values="pvalue").map("{:.0e}".format))


def onek1k_cd4(data: Path) -> None:
    covariates = data / "donor_features.all.6PC.tsv"
    results = eqtlnet.map(data / "CD4_NC.N100.bed.gz", data / "chr22", covariates=covariates)
    pvalue = results.genes.set_index("gene_id").loc["ENSG00000183172", "pvalue"]
    print(f"{egenes(results)}; ENSG00000183172 has p = {pvalue:.0e}")


def geuvadis_chr22(data: Path) -> None:
    inputs = data / "genes.50percent.chr22.bed.gz", data / "genotypes.chr22.vcf.gz"
    for count in (0, 1000):
        options = {"covariates": data / "genes.covariates.pc50.txt.gz", "permutations": count}
        print(f"{count} permutations: {egenes(eqtlnet.map(*inputs, cis_only=True, **options))}")


def yeast_brem(data: Path) -> None:
    inputs = data / "expression.tsv.gz", data / "genotypes.tsv.gz", data / "genes.tsv"
    results = eqtlnet.run(*inputs, window=20_000)
    edges, genes = results.edges, set(results.genes["gene_id"])
    knockouts = pd.read_csv(data / "knockouts.tsv.gz", sep="\t").groupby("knockout")["responder"]
    print(f"{egenes(results)}; {len(edges)} edges from {edges['regulator'].nunique()} regulators")
    for gene in KNOWN_REGULATORS:
        credited = edges["regulator"] == gene
        named = set(edges["target"][credited | edges["alternatives"].str.contains(gene)])
        responders = set(knockouts.get_group(gene)) & genes
        overlap = len(named & responders)
        pvalue = stats.hypergeom.sf(overlap - 1, len(genes), len(responders), len(named))
        print(f"{gene}: credited {credited.sum()}, named {len(named)}, knock-out p = {pvalue:.0e}")
        print("  rank {} of {} candidates".format(*rank(edges[edges["target"].isin(named)], gene)))
    print(results.hotspots.groupby(["variant_id", "chrom", "pos"]).size().nlargest(8))


def rank(edges: pd.DataFrame, gene: str) -> tuple[int, int]:
    """Rank the candidates of the signals that name a gene, by their summed probability."""
    totals = Counter[str]()
    for edge in edges.itertuples():
        names = [edge.regulator, *filter(None, edge.alternatives.split(","))]
        if gene in names:
            totals.update(
                dict(zip(names, [edge.probability, *edge.alternative_probabilities], strict=True))
            )
    return 1 + sum(total > totals[gene] for total in totals.values()), len(totals)


def egenes(results: eqtlnet.Results) -> str:
    group = results.record["groups"][0]
    return f"{group['n_egenes']} eGenes of {group['n_cis_genes']}"


if __name__ == "__main__":
    for check in (onek1k_cells, onek1k_cd4, geuvadis_chr22, yeast_brem):
        print(f"\n{check.__name__}")
        check(Path(sys.argv[1]) / check.__name__)
