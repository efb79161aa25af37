"""tensorQTL 1.0.10."""

import subprocess
from pathlib import Path


def command(python: str, cohort: Path, out: Path, *options: object) -> list[str]:
    """Return the command for a cohort's pseudobulk, with eqtlnet's default variant filter."""
    pgen = cohort / "tensorqtl"  # which it reads four times as fast as PLINK 1 files
    if not pgen.with_suffix(".pgen").exists():
        convert = [
            "plink2",
            "--silent",
            "--bfile",
            cohort / "genotypes",
            "--make-pgen",
            "--out",
            pgen,
        ]
        subprocess.run(convert, check=True)
    inputs = pgen, cohort / "pseudobulk.bed", "run"
    words = *inputs, "--output_dir", out, "--maf_threshold", 0.05, *options
    return [python, "-m", "tensorqtl", *map(str, words)]


def trans(batch: int) -> list[object]:
    return ["--mode", "trans", "--pval_threshold", 1e-4, "--batch_size", batch]


PERMUTATIONS = ["--mode", "cis", "--permutations", 1000]
