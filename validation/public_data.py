"""Runs eqtlnet on public data sets whose answers are known.

python -m validation.public_data FOLDER_OF_PUBLIC_DATA
"""

import sys
from collections import defaultdict
from pathlib import Path

import pandas as pd
from scipy import stats

import eqtlnet

_KNOWN_EQTL_OF_GENE = {"ENSG00000120899": "rs28834970", "ENSG00000205784": "rs2261988"}
_KNOWN_CD4_EGENE = "ENSG00000183172"
_KNOWN_YEAST_REGULATORS = ("YCL018W", "YHR005C", "YBR158W", "YLR256W")


def check_onek1k_cells(folder: Path) -> None:
    """Print the p-values of two known eQTLs in every cell type."""
    cis = eqtlnet.map(
        folder / "cells.h5ad",
        folder / "genotypes",
        folder / "genes.tsv",
        by="cell_type",
        covariates=folder / "donors.tsv",
        depth="none",
        no_qc=True,
    ).cis
    is_known = cis["gene_id"].map(_KNOWN_EQTL_OF_GENE) == cis["variant_id"]
    pvalues = cis[is_known].pivot(index="group", columns="variant_id", values="pvalue")
    print(pvalues.map("{:.0e}".format))


def check_onek1k_cd4(folder: Path) -> None:
    """Print the number of eGenes in CD4 pseudobulk, and the p-value of a known one."""
    covariates = folder / "donor_features.all.6PC.tsv"
    results = eqtlnet.map(folder / "CD4_NC.N100.bed.gz", folder / "chr22", covariates=covariates)
    pvalue = results.genes.set_index("gene_id").loc[_KNOWN_CD4_EGENE, "pvalue"]
    print(f"{_describe_egenes(results)}; {_KNOWN_CD4_EGENE} has p = {pvalue:.0e}")


def check_geuvadis(folder: Path) -> None:
    """Print the number of eGenes on chromosome 22, without and with permutations."""
    for n_permutations in (0, 1000):
        results = eqtlnet.map(
            folder / "genes.50percent.chr22.bed.gz",
            folder / "genotypes.chr22.vcf.gz",
            covariates=folder / "genes.covariates.pc50.txt.gz",
            cis_only=True,
            permutations=n_permutations,
        )
        print(f"{n_permutations} permutations: {_describe_egenes(results)}")


def check_yeast(folder: Path) -> None:
    """Compare known regulators' targets with the genes that respond to their knock-outs."""
    inputs = [folder / "expression.tsv.gz", folder / "genotypes.tsv.gz", folder / "genes.tsv"]
    results = eqtlnet.run(*inputs, window=20_000)
    edges = results.edges
    n_regulators = edges["regulator"].nunique()
    print(f"{_describe_egenes(results)}; {len(edges)} edges from {n_regulators} regulators")

    tested_genes = set(results.genes["gene_id"])
    knockouts = pd.read_csv(folder / "knockouts.tsv.gz", sep="\t").groupby("knockout")["responder"]
    for regulator in _KNOWN_YEAST_REGULATORS:
        is_credited = edges["regulator"] == regulator
        is_alternative = edges["alternatives"].str.contains(regulator)
        targets = set(edges["target"][is_credited | is_alternative])
        responders = set(knockouts.get_group(regulator)) & tested_genes
        n_overlap = len(targets & responders)
        pvalue = stats.hypergeom.sf(n_overlap - 1, len(tested_genes), len(responders), len(targets))
        print(
            f"{regulator}: credited {is_credited.sum()}, named {len(targets)}, "
            f"knock-out p = {pvalue:.0e}"
        )
        rank, n_candidates = _rank_regulator(edges[edges["target"].isin(targets)], regulator)
        print(f"  rank {rank} of {n_candidates} candidates")
    print(results.hotspots.groupby(["variant_id", "chrom", "pos"]).size().nlargest(8))


def _rank_regulator(edges: pd.DataFrame, regulator: str) -> tuple[int, int]:
    """Return a gene's rank among the candidates of the edges that name it, and their number.

    A candidate's score is its probability, summed over those edges.
    """
    scores: defaultdict[str, float] = defaultdict(float)
    for edge in edges.to_dict("records"):
        alternatives = [name for name in edge["alternatives"].split(",") if name]
        candidates = [edge["regulator"], *alternatives]
        if regulator in candidates:
            probabilities = [edge["probability"], *edge["alternative_probabilities"]]
            for candidate, probability in zip(candidates, probabilities, strict=True):
                scores[candidate] += probability
    n_better = sum(score > scores[regulator] for score in scores.values())
    return 1 + n_better, len(scores)


def _describe_egenes(results: eqtlnet.Results) -> str:
    """Say how many of the tested genes are eGenes, in results that have one group."""
    group = results.record["groups"][0]
    return f"{group['n_egenes']} eGenes of {group['n_cis_genes']}"


def main() -> None:
    """Run each check on its subfolder of the public data."""
    checks = {
        "onek1k_cells": check_onek1k_cells,
        "onek1k_cd4": check_onek1k_cd4,
        "geuvadis_chr22": check_geuvadis,
        "yeast_brem": check_yeast,
    }
    for name, check in checks.items():
        print(f"\n{name}")
        check(Path(sys.argv[1]) / name)


if __name__ == "__main__":
    main()
