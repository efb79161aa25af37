"""The command line of QTLtools 1.3.1, which runs on one thread."""

from pathlib import Path


def command(expression: Path, genotypes: Path, covariates: Path, out: Path) -> list[str]:
    """Return a cis scan with 1,000 permutations, after an inverse normal transform."""
    inputs = ["--bed", expression, "--vcf", genotypes, "--cov", covariates]
    flags = [*inputs, "--permute", 1000, "--normal", "--out", out]
    return ["QTLtools", "cis", *map(str, flags)]
