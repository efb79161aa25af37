"""Finds the groups and the tested genes that a user names, or refuses the names."""

import pandas as pd

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import Names
from eqtlnet.results.results import Results
from eqtlnet.study.joining.covariates import parse_names
from eqtlnet.study.matching.gene_names import GeneNames


def require_group(results: Results, group: str) -> None:
    """Refuse a name that is not that of an analysed group."""
    names = list(results.analysed_groups.values())
    if group not in names:
        raise InputError(
            f"{results.path}: has no group {group!r}; it has {quote_examples(names, 9)}"
        )


def find_tested_gene(results: Results, gene: str, group: str | None = None) -> pd.Series:
    """Return a gene's row of ``genes``, by default in the group where its p-value is smallest.

    ``gene`` is an id or a name. The series is named by the row's label in the table.
    """
    results.require_scan("single genes")
    tested = results.genes.dropna(subset="pvalue")
    if group is not None:
        require_group(results, group)
        tested = tested[tested["group"] == group]
    matches = tested[tested["gene_id"] == gene]
    if matches.empty and not tested.empty:
        gene_id = GeneNames(tested).ids([gene])[0]
        matches = tested[tested["gene_id"] == gene_id]
    if matches.empty:
        raise InputError(f"{results.path}: has no tested gene {gene!r}")
    return matches.loc[matches["mlog10p"].idxmax()]


def find_tested_genes(results: Results, genes: Names | None) -> list[pd.Series]:
    """Return the row of each gene in ``--genes``, in the group where its p-value is smallest."""
    names = parse_names(genes, pd.Index(results.genes["gene_id"]))
    return [find_tested_gene(results, name) for name in names]
