"""Chooses the genes that the report shows one by one, and draws their figures."""

from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from eqtlnet.html_report.pictures import Picture, draw_picture
from eqtlnet.input_types import Names
from eqtlnet.plot import figures, gene_panels, gene_summaries
from eqtlnet.results.lookup import find_tested_genes
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.workflow.reopening.stored_study import StoredGene, StoredStudy

# The pages of earlier releases are recognised by this too, so it must not change.
_LOCUS_DESCRIPTION = "Tests near the gene, with LD and credible sets"


@dataclass
class GeneCard:
    """One gene's part of the page."""

    gene: pd.Series  # its row of the table of genes, named by that row's label
    pictures: list[Picture] = field(default_factory=list)


def choose_gene_cards(results: Results, genes: Names | None, n_strongest: int) -> list[GeneCard]:
    """Return cards, as yet without pictures, for the named genes and then for the strongest.

    The groups take turns to give their strongest gene, so that no group fills the page.
    """
    named_labels = [row.name for row in find_tested_genes(results, genes)]
    significant = results.genes[results.genes["qvalue"] <= REPORTED_FDR]
    significant = significant.sort_values("mlog10p", ascending=False, kind="stable")
    rank_in_group = significant.drop_duplicates("gene_id").groupby("group").cumcount()
    strongest_labels = rank_in_group.sort_values(kind="stable").index[:n_strongest]
    distinct_labels = dict.fromkeys([*named_labels, *strongest_labels])
    return [GeneCard(results.genes.loc[label]) for label in distinct_labels]


def add_locus_pictures(cards: list[GeneCard], study: StoredStudy) -> None:
    """Add each gene's locus and, for results of `map`, its expression by genotype."""
    card_by_label = {card.gene.name: card for card in cards}
    for group in study.groups([card.gene["group"] for card in cards]):
        has_card = group.cis_genes.index.isin(card_by_label)
        for row in group.cis_genes[has_card].itertuples():
            stored_gene = group.open_gene(row)
            if len(stored_gene.locus.variants) == 0:
                continue
            card = card_by_label[row.Index]
            card.pictures.append(_draw_locus(stored_gene, card.gene))
            if study.results.kind is FolderKind.MAP:
                card.pictures.append(_draw_by_genotype(stored_gene, card.gene, study.results))


def add_state_pictures(cards: list[GeneCard], interactions: Results) -> None:
    """Add the effect along a state, for the genes that `interact` tested."""
    tested = interactions.genes.dropna(subset="pvalue")
    groups_by_gene = tested.groupby("gene_id")["group"].agg(set)
    for card in cards:
        gene_id = card.gene["gene_id"]
        if gene_id not in groups_by_gene:
            continue
        # The two analyses may have grouped the cells differently.
        group = card.gene["group"] if card.gene["group"] in groups_by_gene[gene_id] else None
        draw = partial(figures.along_state, interactions, gene_id, group=group)
        card.pictures.append(draw_picture(draw, "The effect along a state"))


def has_gene_figures(page: str) -> bool:
    """Tell whether a report's HTML has figures of single genes."""
    return _LOCUS_DESCRIPTION in page


def _draw_locus(stored_gene: StoredGene, gene_row: pd.Series) -> Picture:
    variants = gene_summaries.locus_variants(stored_gene)
    draw = partial(gene_panels.draw_locus, variants=variants, gene=gene_row)
    return draw_picture(draw, _LOCUS_DESCRIPTION)


def _draw_by_genotype(stored_gene: StoredGene, gene_row: pd.Series, results: Results) -> Picture:
    draw = partial(
        gene_panels.draw_by_genotype,
        expression=gene_summaries.expression_by_genotype(stored_gene),
        gene=gene_row,
        is_natural_log=gene_summaries.is_on_natural_log_scale(results),
    )
    return draw_picture(draw, "Expression by genotype")
