"""Writes one cohort in every format, with made-up versions of the other files that commands read.

The made-up files are random, since only the commands' times matter.
"""

import subprocess
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

from benchmarks.cohorts import CohortSpec, ensure_cohort

# A small cohort gets fewer of both, so that its models can still be fitted.
_MAX_COVARIATES = 30
_MAX_CELL_TYPES = 20


def ensure_command_inputs(spec: CohortSpec, work: Path) -> Path:
    """Return a cohort's folder, adding the files on first use. The cohort must have dosages."""
    folder = ensure_cohort(spec, work)
    completion_marker = folder / "varied"
    if not completion_marker.exists():
        rng = np.random.default_rng(spec.seed)
        _write_genotype_formats(folder)
        cells = _write_single_cell_formats(folder, rng)
        _write_donor_tables(folder, cells, rng)
        _write_variant_evidence(folder, rng)
        _write_gene_evidence(folder, rng)
        completion_marker.touch()
    return folder


def _write_genotype_formats(folder: Path) -> None:
    """Convert the dosages with PLINK 2, and write typed variants and a panel for imputation."""

    def convert(source: str, out: str, *flags: str) -> None:
        """Run PLINK 2 on the dosages in ``genotypes`` or the hard calls in ``calls``."""
        source_flag = "--pfile" if source == "genotypes" else "--bfile"
        command = ["plink2", source_flag, source, "--out", out, *flags]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    convert("genotypes", "calls", "--make-bed", "--hard-call-threshold", "0.45")
    convert("genotypes", "dosages", "--export", "vcf", "bgz", "vcf-dosage=DS-force")
    convert("genotypes", "dosages", "--export", "bgen-1.2", "bits=8", "ref-first")
    convert("calls", "calls", "--export", "vcf", "bgz")
    convert("calls", "typed", "--make-bed", "--chr", "1", "--thin", "0.2", "--seed", "1")
    convert("calls", "panel", "--export", "vcf", "--chr", "1")

    # A panel must be phased and complete. Beagle takes as long on made-up phases as on real ones.
    panel = folder / "panel.vcf"
    header, separator, records = panel.read_text().partition("#CHROM")
    phased_records = records.replace("./.", "0/0").replace("/", "|")
    panel.write_text(header + separator + phased_records)


def _write_single_cell_formats(folder: Path, rng: np.random.Generator) -> anndata.AnnData:
    """Give the cells random types and halves, write them as CSR, Zarr and CSC, and return them."""
    cells = anndata.read_h5ad(folder / "cells.h5ad")
    cells_per_donor = len(cells) // len(cells.obs["donor"].cat.categories)
    n_types = min(_MAX_CELL_TYPES, cells_per_donor // 10)
    cells.obs["cell_type"] = pd.Categorical(rng.integers(n_types, size=len(cells)).astype(str))
    cells.obs["half"] = pd.Categorical(rng.choice(["a", "b"], len(cells)))
    cells.write_h5ad(folder / "cells.h5ad")
    cells.write_zarr(folder / "cells.zarr")
    cells.X = cells.X.tocsc()
    cells.write_h5ad(folder / "csc.h5ad")
    return cells


def _write_donor_tables(folder: Path, cells: anndata.AnnData, rng: np.random.Generator) -> None:
    """Write pseudobulk as counts, on Xena's log scale and with missing values, and covariates."""
    donors = cells.obs["donor"].cat.categories
    indicators = pd.get_dummies(cells.obs["donor"], sparse=True).sparse.to_coo()
    donor_totals = indicators.T.astype(np.float32) @ cells.X
    counts = pd.DataFrame(donor_totals.toarray().T, cells.var_names, donors).rename_axis("gene_id")
    counts.astype(int).to_csv(folder / "counts.tsv", sep="\t")
    np.log2(1 + 1000 * counts).to_csv(folder / "xena.tsv", sep="\t")

    is_missing = rng.random(counts.shape) < 0.2 / len(
        donors
    )  # about one gene in five lacks a value
    np.log1p(counts).mask(is_missing).to_csv(folder / "missing.tsv", sep="\t", float_format="%.4f")

    n_covariates = min(_MAX_COVARIATES, len(donors) // 6)
    covariates = pd.DataFrame(rng.normal(size=(len(donors), n_covariates)), donors).add_prefix("c")
    covariates.rename_axis("donor").to_csv(folder / "covariates.tsv", sep="\t")


def _write_variant_evidence(folder: Path, rng: np.random.Generator) -> None:
    """Write GWAS statistics with one hit in 1,000 variants, and a peak at every tenth variant."""
    variants = pd.read_csv(folder / "genotypes.pvar", sep="\t")
    noise = rng.normal(size=len(variants))
    is_hit = rng.random(len(variants)) < 1e-3
    z_scores = noise + 8 * is_hit
    gwas = variants.set_axis(["CHR", "POS", "SNP", "A2", "A1"], axis=1)
    gwas = gwas.assign(N=50_000, AF1=0.3, BETA=(z_scores / 100).round(5), SE=0.01)
    gwas.to_csv(folder / "trait.tsv", sep="\t", index=False)

    peaks = variants[["#CHROM", "POS"]].iloc[::10]
    peaks = peaks.assign(end=peaks["POS"] + 2000)
    peaks.to_csv(folder / "peaks.bed", sep="\t", index=False, header=False)


def _write_gene_evidence(folder: Path, rng: np.random.Generator) -> None:
    """Write random gene sets, links in STRING's format, and a network's edges."""
    gene_ids = pd.read_csv(folder / "genes.tsv", sep="\t")["gene_id"].to_numpy()
    gene_sets = ["\t".join([f"set{k}", "", *rng.choice(gene_ids, 60)]) for k in range(5000)]
    (folder / "sets.gmt").write_text("\n".join(gene_sets))

    gene_pairs = rng.choice(gene_ids, (200 * len(gene_ids), 2))
    links = pd.DataFrame(gene_pairs, columns=["protein1", "protein2"]).assign(combined_score=700)
    links.to_csv(folder / "links.txt", sep=" ", index=False)
    edges = pd.DataFrame(gene_pairs[: 10 * len(gene_ids)], columns=["regulator", "target"])
    edges.to_csv(folder / "edges.tsv", sep="\t", index=False)
