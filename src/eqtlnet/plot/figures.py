"""The public functions of `eqtlnet.plot`. Each checks its input, summarises it and draws it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import AnnData, GenotypesLike, PathLike
from eqtlnet.options import type_checked
from eqtlnet.plot import gene_panels, gene_summaries, overview_panels, overview_summaries
from eqtlnet.plot.cis_trans_map import draw_cis_trans_map, read_cis_trans_map
from eqtlnet.plot.overview_summaries import PvalueKind
from eqtlnet.results.lookup import find_tested_gene, require_group
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.settings import Settings
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.stored_study import StoredGene, reopen_study

_QQ_TITLES = {"genes": "Genes", "cis": "Cis pairs", "trans": "Trans pairs that were kept"}


@type_checked
def egenes(results: PathLike | Results, *, ax: Axes | None = None) -> Axes:
    """Draw the numbers of significant and of tested genes in each group.

    Parameters
    ----------
    results
        The results of map, interact or compare.
    ax
        The axes to draw on. Default: those of a new figure.

    Returns
    -------
    Axes
        With a bar per group.

    Examples
    --------
    >>> results = eqtlnet.demo(quiet=True)
    >>> ax = eqtlnet.plot.egenes(results)
    >>> [entry.get_text() for entry in ax.get_legend().get_texts()]
    ['Genes tested', 'eGenes, 5% FDR']
    """
    results = Results.coerce(results)
    significant = "Interacting" if results.kind is FolderKind.INTERACT else "eGenes"
    counts = overview_summaries.gene_counts(results)
    return overview_panels.draw_gene_counts(_axes_or_new(ax), counts, f"{significant}, 5% FDR")


@type_checked
def qq(
    results: PathLike | Results,
    tests: PvalueKind = "genes",
    *,
    group: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw observed against expected p-values.

    Parameters
    ----------
    results
        The results of map or interact; for "genes", also those of compare.
    tests
        Whose p-values to draw: those of the genes, the cis pairs or the trans pairs.
    group
        The group to draw. Default: all groups together.
    ax
        The axes to draw on. Default: those of a new figure.

    Returns
    -------
    Axes
        With the points, the diagonal, and the band that holds 95% of independent null tests.

    Examples
    --------
    >>> results = eqtlnet.demo(quiet=True)
    >>> ax = eqtlnet.plot.qq(results, "cis")
    >>> ax.get_title()
    'Cis pairs'
    """
    results = Results.coerce(results)
    if group is not None:
        require_group(results, group)
    histogram = overview_summaries.pvalue_histogram(results, tests, group)
    return overview_panels.draw_qq(_axes_or_new(ax), histogram, _QQ_TITLES[tests])


@type_checked
def cis_trans(
    results: PathLike | Results, *, group: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the significant pairs, by the positions of the variant and of the gene.

    Parameters
    ----------
    results
        The results of map. If they have a network, its hotspots are marked.
    group
        The group to draw. Default: the first.
    ax
        The axes to draw on. Default: those of a new figure.

    Returns
    -------
    Axes
        With the map, and above it a histogram of each locus's targets.

    Examples
    --------
    >>> results = eqtlnet.demo(quiet=True)
    >>> ax = eqtlnet.plot.cis_trans(results)
    >>> ax.get_xlabel()
    "Variant's chromosome"
    """
    results = Results.coerce(results)
    results.require(FolderKind.MAP, "the cis-trans map")
    if group is None:
        group = next(iter(results.analysed_groups.values()))
    require_group(results, group)
    cis_trans_map = read_cis_trans_map(results, group)
    return draw_cis_trans_map(_axes_or_new(ax), cis_trans_map)


@type_checked
def groups(results: PathLike | Results, *, ax: Axes | None = None) -> Axes:
    """Draw how many of each group's leads have the same sign and p < 0.05 in each other group.

    Parameters
    ----------
    results
        The results of map with ``by``.
    ax
        The axes to draw on. Default: those of a new figure.

    Returns
    -------
    Axes
        With a heat map, whose rows are the groups that the leads come from.

    Examples
    --------
    >>> import anndata
    >>> demo = eqtlnet.demo(quiet=True)
    >>> inputs = demo.path / "demo_inputs"
    >>> cells = anndata.read_h5ad(inputs / "cells.h5ad")[:, :30].copy()
    >>> cells.obs["cell_type"] = ["B", "T"] * (cells.n_obs // 2)
    >>> files = {"genotypes": inputs / "genotypes", "genes": inputs / "genes.tsv"}
    >>> results = eqtlnet.map(cells, **files, by="cell_type", no_qc=True, quiet=True)
    >>> ax = eqtlnet.plot.groups(results)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['B', 'T']
    """
    results = Results.coerce(results)
    results.require(FolderKind.MAP, "a comparison of groups")
    rates = overview_summaries.replication_rates(results)
    return overview_panels.draw_replication(_axes_or_new(ax), rates)


@type_checked
def locus(
    results: PathLike | Results,
    gene: str,
    *,
    group: str | None = None,
    genotypes: GenotypesLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a gene's cis tests, coloured by LD with the lead variant.

    Parameters
    ----------
    results
        The results of map or interact. If they are fine-mapped, the credible sets are ringed.
    gene
        An id or a name.
    group
        The group to draw. Default: that in which the gene's p-value is smallest.
    genotypes
        The genotypes of the scan, if they have moved.
    ax
        The axes to draw on. Default: those of a new figure.

    Returns
    -------
    Axes
        With a point per variant, and the gene as a grey band.

    Examples
    --------
    >>> results = eqtlnet.demo(quiet=True)
    >>> ax = eqtlnet.plot.locus(results, "gene1")
    >>> ax.get_xlabel()
    'Chromosome 1, Mb'
    """
    results = Results.coerce(results)
    gene_row = find_tested_gene(results, gene, group)
    with _reopen_gene(results, gene_row, genotypes, name=gene) as stored_gene:
        variants = gene_summaries.locus_variants(stored_gene)
    return gene_panels.draw_locus(_axes_or_new(ax), variants, gene_row)


@type_checked
def by_genotype(
    results: PathLike | Results,
    gene: str,
    *,
    group: str | None = None,
    genotypes: GenotypesLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean and spread of a gene's adjusted expression in each genotype of its lead.

    Parameters
    ----------
    results
        The results of map.
    gene
        An id or a name.
    group
        The group to draw. Default: that in which the gene's p-value is smallest.
    genotypes
        The genotypes of the scan, if they have moved.
    ax
        The axes to draw on. Default: those of a new figure.

    Returns
    -------
    Axes
        With a bar for each genotype that at least 5 donors have. No donor is drawn.

    Examples
    --------
    >>> results = eqtlnet.demo(quiet=True)
    >>> ax = eqtlnet.plot.by_genotype(results, "gene1")
    >>> ax.get_ylabel()
    'Adjusted expression, natural logs'
    """
    results = Results.coerce(results)
    results.require(FolderKind.MAP, "expression by genotype")
    gene_row = find_tested_gene(results, gene, group)
    with _reopen_gene(results, gene_row, genotypes, name=gene) as stored_gene:
        expression = gene_summaries.expression_by_genotype(stored_gene)
    is_natural_log = gene_summaries.is_on_natural_log_scale(results)
    return gene_panels.draw_by_genotype(
        _axes_or_new(ax), expression, gene_row, is_natural_log=is_natural_log
    )


@type_checked
def along_state(
    results: PathLike | Results,
    gene: str,
    *,
    state: str | None = None,
    group: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the effect of a gene's lead variant along a state, with the others at their means.

    Parameters
    ----------
    results
        The results of interact.
    gene
        An id or a name.
    state
        The state to follow. Default: that with which the variant interacts most.
    group
        The group to draw. Default: that in which the gene's p-value is smallest.
    ax
        The axes to draw on. Default: those of a new figure.

    Returns
    -------
    Axes
        With the effect and its 95% interval.

    Examples
    --------
    >>> import anndata, numpy
    >>> demo = eqtlnet.demo(quiet=True)
    >>> inputs = demo.path / "demo_inputs"
    >>> cells = anndata.read_h5ad(inputs / "cells.h5ad")[:, :10].copy()
    >>> cells.obs["time"] = numpy.random.default_rng(0).random(cells.n_obs)
    >>> files = {"genotypes": inputs / "genotypes", "genes": inputs / "genes.tsv"}
    >>> results = eqtlnet.interact(cells, **files, state="time", no_qc=True, quiet=True)
    >>> ax = eqtlnet.plot.along_state(results, "gene1")
    >>> ax.get_xlabel()
    'time'
    """
    results = Results.coerce(results)
    gene_row = find_tested_gene(results, gene, group)
    curve, state = gene_summaries.effect_along_state(results, gene_row, state)
    return gene_panels.draw_along_state(_axes_or_new(ax), curve, state, gene_row["variant_id"])


@type_checked
def cell_effects(
    effects: AnnData, gene: str, *, basis: str = "X_umap", ax: Axes | None = None
) -> Axes:
    """Colour the cells of an embedding by the effect that a gene's lead variant has in them.

    Parameters
    ----------
    effects
        What `eqtlnet.effects` returned.
    gene
        An id or a name.
    basis
        The embedding's key in ``effects.obsm``. Its first two columns are drawn.
    ax
        The axes to draw on. Default: those of a new figure.

    Returns
    -------
    Axes
        With a point per cell. The colours are centred on the variant's main effect.

    Examples
    --------
    >>> import anndata, numpy
    >>> demo = eqtlnet.demo(quiet=True)
    >>> inputs = demo.path / "demo_inputs"
    >>> cells = anndata.read_h5ad(inputs / "cells.h5ad")[:, :10].copy()
    >>> cells.obsm["X_umap"] = numpy.random.default_rng(0).random((cells.n_obs, 2))
    >>> files = {"genotypes": inputs / "genotypes", "genes": inputs / "genes.tsv"}
    >>> results = eqtlnet.interact(cells, **files, state="X_umap", no_qc=True, quiet=True)
    >>> effects = eqtlnet.effects(results, "gene1")
    >>> eqtlnet.plot.cell_effects(effects, "gene1").get_title()
    'gene1'
    """
    if basis not in effects.obsm:
        raise InputError(
            f"effects: has no {basis!r} in obsm; it has {quote_examples(effects.obsm, 9)}"
        )
    matches = np.flatnonzero((effects.var_names == gene) | (effects.var["gene_name"] == gene))
    if len(matches) == 0:
        raise InputError(
            f"effects: has no gene {gene!r}; it has {quote_examples(effects.var_names)}"
        )
    column = matches[0]
    leads = effects.uns["leads"]  # a gene has one in each group
    main_effect = leads["main_beta"][leads["gene_id"] == effects.var_names[column]].mean()
    embedding = np.asarray(effects.obsm[basis])
    return gene_panels.draw_cell_effects(
        _axes_or_new(ax), embedding, effects.X[:, column], main_effect, title=gene
    )


def _axes_or_new(ax: Axes | None) -> Axes:
    """Return the user's axes, or else those of a new figure of pyplot's."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # chooses a backend, which the report does not need

    _, new_axes = pyplot.subplots(layout="constrained")
    return new_axes


@contextmanager
def _reopen_gene(
    results: Results, gene_row: pd.Series, genotypes: GenotypesLike | None, *, name: str
) -> Iterator[StoredGene]:
    """Yield a gene's scores and cis genotypes. ``name`` is what the user called the gene."""
    with start_job(Settings(quiet=True)) as job, reopen_study(results, genotypes, job) as study:
        (group,) = study.groups([gene_row["group"]])
        if gene_row.name not in group.cis_genes.index:
            raise InputError(
                f"{results.path}: keeps no scores of {name!r}, as its p-value is over 0.05"
            )
        (row,) = group.cis_genes.loc[[gene_row.name]].itertuples()
        yield group.open_gene(row)
