"""Turns a network's tables into the data that the explorer's scripts read."""

import itertools
import math
from typing import TypedDict

import pandas as pd

from eqtlnet.html_report.render import ScriptTable, script_table
from eqtlnet.networks.graph import node_table
from eqtlnet.plot.cis_trans_map import chromosome_lengths
from eqtlnet.results.results import Results

# These keep the page small enough to send, and quick to open. They were chosen by judgement.
_MAX_EDGES = 100_000
_MAX_TERMS_PER_MODULE = 30

_EDGE_COLUMNS = [
    "effect",
    "lower",
    "upper",
    "pvalue",
    "qvalue",
    "probability",
    "frequency",
    "variant_id",
    "n_instruments",
    "instrument_f",
    "heterogeneity_pvalue",
    "alternative_probabilities",
    "string_score",
]
_TERM_COLUMNS = ["list", "gene_set", "description", "n_with", "pvalue", "qvalue"]


class ExplorerNetwork(TypedDict):
    """One group's network, as network.js reads it."""

    name: str
    n_edges: int  # before any were cut
    nodes: ScriptTable
    edges: ScriptTable  # regulator, target and alternatives are row numbers of the nodes
    chromosomes: ScriptTable
    terms: ScriptTable | None  # each module's best gene sets; None if none was tested


def default_nodes(edges: pd.DataFrame) -> pd.DataFrame:
    """Return the table of nodes that ``eqtlnet modules`` would make by default."""
    nodes, _ = node_table(edges, greedy=False, seed=0)
    return nodes


def networks_of_results(results: Results) -> list[ExplorerNetwork]:
    """Return the network of each group that has edges, with what later steps have added to it."""
    record = results.record
    if "network" not in record:
        return []
    all_edges = results.edges
    if "validate" in record:
        all_edges = all_edges.merge(results.support.drop(columns="effect"), how="left")

    networks = []
    for group, edges in all_edges.groupby("group", sort=False):
        terms = None
        if "modules" in record:
            nodes = results.nodes.query("group == @group")
            if "gene_sets" in record:
                terms = results.gene_sets.query("group == @group")
        else:
            nodes = default_nodes(edges)
        genes = results.genes[results.genes["group"] == group]
        # The groups divide the page's edges in proportion to their own.
        max_edges = math.ceil(_MAX_EDGES * len(edges) / len(all_edges))
        networks.append(explorer_network(group, edges, nodes, genes, terms, max_edges))
    return networks


def explorer_network(
    name: str,
    edges: pd.DataFrame,
    nodes: pd.DataFrame,
    genes: pd.DataFrame,
    terms: pd.DataFrame | None,
    max_edges: int = _MAX_EDGES,
) -> ExplorerNetwork:
    """Return one network for the explorer.

    The arguments are rows of the tables ``edges``, ``nodes``, ``genes`` and ``gene_sets``, and may
    lack their optional columns. The edges must be strongest first, since the last are cut.
    """
    strongest_edges = edges[:max_edges]
    genes = genes.drop_duplicates("gene_id")
    alternatives = _alternative_regulators(strongest_edges)
    mentioned_genes = itertools.chain(
        strongest_edges["regulator"], strongest_edges["target"], *alternatives
    )
    node_ids = pd.Index(list(mentioned_genes), object).unique()
    lengths = chromosome_lengths(genes).round().rename("length").rename_axis("name")
    return {
        "name": name,
        "n_edges": len(edges),
        "nodes": _script_nodes(node_ids, nodes, genes),
        "edges": _script_edges(strongest_edges, alternatives, node_ids),
        "chromosomes": script_table(lengths.reset_index()),
        "terms": None if terms is None else _script_terms(terms),
    }


def _alternative_regulators(edges: pd.DataFrame) -> list[list[str]]:
    """Return, for each edge, the ids of the other genes that could be its regulator."""
    if "alternatives" not in edges:
        return [[] for _ in range(len(edges))]
    return [ids.split(",") if ids else [] for ids in edges["alternatives"]]


def _script_nodes(node_ids: pd.Index, nodes: pd.DataFrame, genes: pd.DataFrame) -> ScriptTable:
    """Return a row per id, with the gene's module, name and position. A name defaults to the id."""
    modules = nodes.set_index("gene_id").reindex(node_ids, columns=["component", "module", "is_tf"])
    annotations = genes.set_index("gene_id").reindex(columns=["gene_name", "chrom", "tss", "beta"])
    table = modules.join(annotations)
    names = table["gene_name"]
    table["gene_name"] = names.astype(object).where(names.notna(), node_ids)
    return script_table(table.rename_axis("gene_id").reset_index())


def _script_edges(
    edges: pd.DataFrame, alternatives: list[list[str]], node_ids: pd.Index
) -> ScriptTable:
    """Return the edges, with their genes as row numbers of the nodes."""
    index_by_id = {gene_id: index for index, gene_id in enumerate(node_ids)}
    table = edges.reindex(columns=_EDGE_COLUMNS).assign(
        regulator=node_ids.get_indexer(edges["regulator"]),
        target=node_ids.get_indexer(edges["target"]),
        alternatives=[[index_by_id[gene_id] for gene_id in ids] for ids in alternatives],
    )
    return script_table(table)


def _script_terms(terms: pd.DataFrame) -> ScriptTable:
    """Return each module's most enriched gene sets, by ascending p-value."""
    module_terms = terms[terms["kind"] == "module"].sort_values("pvalue")
    return script_table(module_terms.groupby("list").head(_MAX_TERMS_PER_MODULE)[_TERM_COLUMNS])
