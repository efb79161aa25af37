"""A network as the explorer's scripts read it."""

from typing import Any

import pandas as pd

from eqtlnet.html_report.render import script_columns
from eqtlnet.plot.summaries import chromosome_lengths

MOST_EDGES, _TERMS_PER_MODULE = 100_000, 30
_EDGE_COLUMNS = (
    "effect lower upper pvalue qvalue probability frequency variant_id n_instruments instrument_f "
    "heterogeneity_pvalue alternative_probabilities string_score"
)


def network_data(
    name: str,
    edges: pd.DataFrame,
    nodes: pd.DataFrame,
    genes: pd.DataFrame,
    terms: pd.DataFrame | None,
    most: int = MOST_EDGES,
) -> dict[str, Any]:
    """``edges`` are strongest first. ``genes`` are as in the genes table."""
    n_edges, edges, genes = len(edges), edges[:most], genes.drop_duplicates("gene_id")
    others: list[list[str]] = [
        text.split(",") if text else [] for text in edges.get("alternatives", [""] * len(edges))
    ]
    ids = pd.Index(
        [*edges["regulator"], *edges["target"], *(gene for own in others for gene in own)], object
    ).unique()
    table = nodes.set_index("gene_id").reindex(ids, columns=["component", "module", "is_tf"])
    table = table.join(
        genes.set_index("gene_id").reindex(columns=["gene_name", "chrom", "tss", "beta"])
    )
    table["gene_name"] = table["gene_name"].astype(object).where(table["gene_name"].notna(), ids)
    lengths, place = chromosome_lengths(genes), {gene: k for k, gene in enumerate(ids)}
    links = edges.reindex(columns=_EDGE_COLUMNS.split()).assign(
        regulator=ids.get_indexer(edges["regulator"]),
        target=ids.get_indexer(edges["target"]),
        alternatives=[[place[gene] for gene in own] for own in others],
    )
    if terms is not None:
        terms = (
            terms.query("kind == 'module'")
            .sort_values("pvalue")
            .groupby("list")
            .head(_TERMS_PER_MODULE)
        )
        terms = script_columns(
            terms[["list", "gene_set", "description", "n_with", "pvalue", "qvalue"]]
        )
    return {
        "name": name,
        "n_edges": n_edges,
        "nodes": script_columns(table.rename_axis("gene_id").reset_index()),
        "edges": script_columns(links),
        "chromosomes": script_columns(
            lengths.round().rename("length").rename_axis("name").reset_index()
        ),
        "terms": terms,
    }
