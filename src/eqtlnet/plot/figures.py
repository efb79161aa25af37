"""The report's figures. Each function draws on ``ax``, or on new axes, and returns it.

``results`` is a folder or a `Results` object, and ``gene`` an id or a name. A gene is drawn in the
``group`` where it is strongest, unless one is named. ``genotypes`` are the scan's, if they have
moved.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import GenotypesLike
from eqtlnet.options import type_checked
from eqtlnet.plot import gene_panels, overview_panels, summaries
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.settings import Settings
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.stored_study import StoredGene, reopen_study

if TYPE_CHECKING:
    from anndata import AnnData

Source = str | Path | Results
Tests = Literal["genes", "cis", "trans"]
_TITLES = {"genes": "Genes", "cis": "Cis pairs", "trans": "Trans pairs that were kept"}


def egenes(results: Source, *, ax: Axes | None = None) -> Axes:
    """Significant and tested genes in each group."""
    results = Results.coerce(results)
    what = "Interacting" if results.kind is FolderKind.INTERACT else "eGenes"
    return overview_panels.draw_counts(
        _axes(ax), *summaries.gene_counts(results), f"{what}, 5% FDR"
    )


@type_checked
def qq(
    results: Source, tests: Tests = "genes", *, group: str | None = None, ax: Axes | None = None
) -> Axes:
    """Observed against expected p-values, of one group or of all together."""
    results = Results.coerce(results)
    if group is not None:
        summaries.require_group(results, group)
    return overview_panels.draw_qq(
        _axes(ax), summaries.quantiles(results, tests, group), _TITLES[tests]
    )


def cis_trans(results: Source, *, group: str | None = None, ax: Axes | None = None) -> Axes:
    """Significant pairs by the places of variant and gene, under each locus's targets."""
    results = Results.coerce(results)
    results.require(FolderKind.MAP, "the cis-trans map")
    return overview_panels.draw_cis_trans(
        _axes(ax), *summaries.cis_trans(results, summaries.require_group(results, group))
    )


def groups(results: Source, *, ax: Axes | None = None) -> Axes:
    """How many of each group's leads have the same sign and p < 0.05 in each other group."""
    results = Results.coerce(results)
    results.require(FolderKind.MAP, "a comparison of groups")
    return overview_panels.draw_sharing(_axes(ax), summaries.sharing(results))


def locus(
    results: Source,
    gene: str,
    *,
    group: str | None = None,
    genotypes: GenotypesLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A gene's cis tests, coloured by LD with the lead, with its credible sets ringed."""
    with _opened(Results.coerce(results), gene, group, genotypes) as (row, opened):
        return gene_panels.draw_locus(_axes(ax), summaries.locus(opened), row)


def by_genotype(
    results: Source,
    gene: str,
    *,
    group: str | None = None,
    genotypes: GenotypesLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Mean and spread of adjusted expression in each genotype of the lead."""
    results = Results.coerce(results)
    results.require(FolderKind.MAP, "expression by genotype")
    with _opened(results, gene, group, genotypes) as (row, opened):
        return gene_panels.draw_by_genotype(
            _axes(ax), summaries.by_genotype(opened), row, summaries.scale_of(results)
        )


def along_state(
    results: Source,
    gene: str,
    *,
    state: str | None = None,
    group: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """From `interact`: the lead's effect along a state, by default its strongest."""
    results = Results.coerce(results)
    row = summaries.gene_row(results, gene, group)
    return gene_panels.draw_along_state(
        _axes(ax), *summaries.along_state(results, row, state), row["variant_id"]
    )


def cell_effects(
    effects: "AnnData", gene: str, *, basis: str = "X_umap", ax: Axes | None = None
) -> Axes:
    """Each cell's effect, from `eqtlnet.effects`, on the embedding ``basis`` of its obsm."""
    if basis not in effects.obsm:
        raise InputError(
            f"effects: has no {basis!r} in obsm; it has {quote_examples(effects.obsm, 9)}"
        )
    places = np.flatnonzero((effects.var_names == gene) | (effects.var["gene_name"] == gene))
    if len(places) == 0:
        raise InputError(
            f"effects: has no gene {gene!r}; it has {quote_examples(effects.var_names)}"
        )
    leads = effects.uns["leads"]
    centre = leads["main_beta"][leads["gene_id"] == effects.var_names[places[0]]].mean()
    return gene_panels.draw_cell_effects(
        _axes(ax), np.asarray(effects.obsm[basis]), effects.X[:, places[0]], centre, gene
    )


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


@contextmanager
def _opened(
    results: Results, gene: str, group: str | None, genotypes: GenotypesLike | None
) -> Iterator[tuple[pd.Series, StoredGene]]:
    row = summaries.gene_row(results, gene, group)
    with start_job(Settings(quiet=True)) as job, reopen_study(results, genotypes, job) as study:
        (stored,) = study.groups([row["group"]])
        if row.name not in stored.cis_genes.index:
            raise InputError(
                f"{results.path}: keeps no scores of {gene!r}, as its p-value is over 0.05"
            )
        yield row, stored.open_gene(next(stored.cis_genes.loc[[row.name]].itertuples()))
