"""``eqtlnet interact``: eQTLs that depend on a state of the cell or donor."""

from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError
from eqtlnet.io.columns import TableLike
from eqtlnet.io.expression import ExpressionLike
from eqtlnet.io.genotypes.formats import GenotypesLike
from eqtlnet.pipeline.command import run_command
from eqtlnet.pipeline.inputs import Sources
from eqtlnet.results.results import Results
from eqtlnet.settings import InteractionSettings


def interact(
    expression: ExpressionLike,
    genotypes: GenotypesLike | None = None,
    genes: TableLike | None = None,
    *,
    state: str | list[str],
    state_file: "ExpressionLike | None" = None,
    pairs: TableLike | None = None,
    out: str | Path | None = None,
    covariates: TableLike | None = None,
    kinship: TableLike = "auto",
    samples: TableLike | None = None,
    **options: Any,
) -> Results:
    """Test genotype × state on every cis pair, whatever its main effect.

    Parameters
    ----------
    state
        Cell columns, covariates or embeddings, as a list or comma-separated. ``X_pca`` is all of
        an embedding's columns, ``X_pca:5`` its first five, and ``X_pca_5`` its fifth.
    state_file
        An .h5ad, AnnData object, table or data frame by cell, where states are looked for first.
    pairs
        A table or data frame of ``gene_id`` and ``variant_id``, to test in place of the cis pairs.
    expression, genotypes, genes, out, covariates, kinship, samples
        As in `map`.
    options
        Any field of `eqtlnet.InteractionSettings`.
    """
    options["state"] = state
    settings = InteractionSettings(**options)
    if pairs is not None and settings.trans:
        raise InputError("--trans cannot go with --pairs, which may list any variant itself")
    if settings.method != "slopes":
        if not isinstance(kinship, str) or kinship not in ("auto", "none"):
            raise InputError(f"--method {settings.method} has no place for --kinship")
        kinship = "none"
    sources = Sources(expression, genotypes, genes, covariates, kinship, state_file, pairs, samples)
    return run_command(sources, settings, out)
