"""QTLtools 1.3.1, which runs on one thread."""

from pathlib import Path


def command(expression: Path, genotypes: Path, covariates: Path, out: Path) -> list[str]:
    inputs = "--bed", expression, "--vcf", genotypes, "--cov", covariates
    return ["QTLtools", "cis", *map(str, (*inputs, "--permute", 1000, "--normal", "--out", out))]
