"""One cohort in every format, with all the other files that the commands take."""

import subprocess
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

from benchmarks.cohorts import Shape, ensure_cohort

N_COVARIATES, N_TYPES = 30, 20


def ensure_varied(shape: Shape, work: Path) -> Path:
    folder = ensure_cohort(shape, work)
    if not (folder / "varied").exists():
        rng = np.random.default_rng(shape.seed)
        _write_genotypes(folder)
        _write_expression(folder, rng)
        _write_outside_evidence(folder, rng)
        (folder / "varied").touch()
    return folder


def _write_genotypes(folder: Path) -> None:
    def plink(source: str, out: str, *words: str) -> None:
        kind = "--pfile" if source == "genotypes" else "--bfile"
        command = ["plink2", kind, source, "--out", out, *words]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    plink("genotypes", "calls", "--make-bed", "--hard-call-threshold", "0.45")
    plink("genotypes", "dosages", "--export", "vcf", "bgz", "vcf-dosage=DS-force")
    plink("genotypes", "dosages", "--export", "bgen-1.2", "bits=8", "ref-first")
    plink("calls", "calls", "--export", "vcf", "bgz")
    plink("calls", "typed", "--make-bed", "--chr", "1", "--thin", "0.2", "--seed", "1")
    plink("calls", "panel", "--export", "vcf", "--chr", "1")
    # Beagle takes as long on made-up phases.
    head, mark, rest = (folder / "panel.vcf").read_text().partition("#CHROM")
    (folder / "panel.vcf").write_text(head + mark + rest.replace("./.", "0/0").replace("/", "|"))


def _write_expression(folder: Path, rng: np.random.Generator) -> None:
    cells = anndata.read_h5ad(folder / "cells.h5ad")
    donors = cells.obs["donor"].cat.categories
    n_types = min(N_TYPES, len(cells) // len(donors) // 10)
    cells.obs["cell_type"] = pd.Categorical(rng.integers(n_types, size=len(cells)).astype(str))
    cells.obs["half"] = pd.Categorical(rng.choice(["a", "b"], len(cells)))
    cells.write_h5ad(folder / "cells.h5ad")
    cells.write_zarr(folder / "cells.zarr")
    cells.X = cells.X.tocsc()
    cells.write_h5ad(folder / "csc.h5ad")
    by_donor = pd.get_dummies(cells.obs["donor"], sparse=True).sparse.to_coo().T.astype(np.float32)
    counts = pd.DataFrame((by_donor @ cells.X).toarray().T, cells.var_names, donors)
    counts.astype(int).rename_axis("gene_id").to_csv(folder / "counts.tsv", sep="\t")
    np.log2(1 + 1000 * counts).rename_axis("gene_id").to_csv(folder / "xena.tsv", sep="\t")
    missing = np.log1p(counts).mask(rng.random(counts.shape) < 0.2 / len(donors))
    missing.rename_axis("gene_id").to_csv(folder / "missing.tsv", sep="\t", float_format="%.4f")
    width = min(N_COVARIATES, len(donors) // 6)
    covariates = pd.DataFrame(rng.normal(size=(len(donors), width)), donors).add_prefix("c")
    covariates.rename_axis("donor").to_csv(folder / "covariates.tsv", sep="\t")


def _write_outside_evidence(folder: Path, rng: np.random.Generator) -> None:
    genes = pd.read_csv(folder / "genes.tsv", sep="\t")["gene_id"].to_numpy()
    variants = pd.read_csv(folder / "genotypes.pvar", sep="\t")
    z = rng.normal(size=len(variants)) + 8 * (rng.random(len(variants)) < 1e-3)
    trait = variants.set_axis(["CHR", "POS", "SNP", "A2", "A1"], axis=1)
    trait = trait.assign(N=50_000, AF1=0.3, BETA=(z / 100).round(5), SE=0.01)
    trait.to_csv(folder / "trait.tsv", sep="\t", index=False)
    peaks = variants.iloc[::10, :2]
    peaks.assign(end=peaks["POS"] + 2000).to_csv(
        folder / "peaks.bed", sep="\t", index=False, header=False
    )
    sets = ("\t".join([f"set{k}", "", *rng.choice(genes, 60)]) for k in range(5000))
    (folder / "sets.gmt").write_text("\n".join(sets))
    pairs = rng.choice(genes, (200 * len(genes), 2))
    links = pd.DataFrame(pairs, columns=["protein1", "protein2"]).assign(combined_score=700)
    links.to_csv(folder / "links.txt", sep=" ", index=False)
    edges = pd.DataFrame(pairs[: 10 * len(genes)], columns=["regulator", "target"])
    edges.to_csv(folder / "edges.tsv", sep="\t", index=False)
