"""The command lines of tensorQTL 1.0.10."""

import subprocess
from pathlib import Path

PERMUTATION_FLAGS: list[object] = ["--mode", "cis", "--permutations", 1000]


def trans_flags(batch_size: int) -> list[object]:
    """Return tensorQTL's flags for a trans scan with eqtlnet's default threshold."""
    return ["--mode", "trans", "--pval_threshold", 1e-4, "--batch_size", batch_size]


def command(python: str, cohort_folder: Path, out: Path, *flags: object) -> list[str]:
    """Return the command for a cohort's pseudobulk, with eqtlnet's default variant filter."""
    inputs = [_ensure_pgen(cohort_folder), cohort_folder / "pseudobulk.bed"]
    output_prefix = "run"
    arguments = [*inputs, output_prefix, "--output_dir", out, "--maf_threshold", 0.05, *flags]
    return [python, "-m", "tensorqtl", *map(str, arguments)]


def _ensure_pgen(cohort_folder: Path) -> Path:
    """Return the prefix of PLINK 2 files, which tensorQTL reads four times as fast as PLINK 1's."""
    prefix = cohort_folder / "tensorqtl"
    if not prefix.with_suffix(".pgen").exists():
        flags = ["--bfile", str(cohort_folder / "genotypes"), "--make-pgen", "--out", str(prefix)]
        subprocess.run(["plink2", "--silent", *flags], check=True)
    return prefix
