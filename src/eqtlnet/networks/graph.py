"""The shape of a network: its connected components, modules and hubs."""

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    import networkx

# Louvain's method is random, so the best of a few starts is taken, unless the component is so large
# that this would be slow. Both numbers were chosen by judgement.
_N_LOUVAIN_STARTS = 3
_MAX_GENES_FOR_RESTARTS = 2000
_MIN_GENES_FOR_LOUVAIN = 4  # a smaller component has no split to find


def node_table(edges: pd.DataFrame, *, greedy: bool, seed: int) -> tuple[pd.DataFrame, float]:
    """Return a row per gene with its component, module and degrees; and the modularity.

    Components and modules are numbered from 1, most edges first. As in SIGNET, modules are found in
    each component alone, and mutual edges count twice. ``greedy`` asks for SIGNET's search
    (Clauset et al. 2004) in place of Louvain's method.
    """
    import networkx

    graph = _undirected_graph(edges)
    components = list(networkx.connected_components(graph))
    modules = []
    for component in components:
        modules += _find_modules(graph, component, greedy, seed)

    nodes = pd.DataFrame(index=pd.Index(sorted(graph), object, name="gene_id"))
    degree = dict(graph.degree(weight="weight"))
    nodes["component"] = _number_by_edges(components, degree)
    nodes["module"] = _number_by_edges(modules, degree)
    genes_to_count = {
        "n_targets": edges["regulator"],
        "n_activated": edges["regulator"][edges["effect"] > 0],
        "n_repressed": edges["regulator"][edges["effect"] < 0],
        "n_regulators": edges["target"],
    }
    for column, genes in genes_to_count.items():
        nodes[column] = genes.value_counts().reindex(nodes.index, fill_value=0)
    regulator_degrees = nodes["n_targets"].where(nodes["n_targets"] > 0)
    nodes["rank"] = regulator_degrees.rank(method="min", ascending=False)
    modularity = networkx.community.modularity(graph, modules) if modules else 0.0
    return nodes.reset_index(), modularity


def _undirected_graph(edges: pd.DataFrame) -> "networkx.Graph":
    """Return a graph whose weights count the directed edges between two genes."""
    import networkx

    graph = networkx.Graph()
    if len(edges):
        links = pd.DataFrame(map(sorted, zip(edges["regulator"], edges["target"], strict=True)))
        counts = links.groupby([0, 1]).size()
        graph.add_weighted_edges_from((*pair, count) for pair, count in counts.items())
    return graph


def _find_modules(
    graph: "networkx.Graph", component: set[str], greedy: bool, seed: int
) -> list[set[str]]:
    """Partition one connected component so that its modularity is high."""
    import networkx

    community = networkx.community
    subgraph = networkx.Graph()
    subgraph.add_edges_from(graph.edges(sorted(component), data=True))
    if greedy or len(component) < _MIN_GENES_FOR_LOUVAIN:
        return community.greedy_modularity_communities(subgraph, "weight")
    n_starts = 1 if len(component) > _MAX_GENES_FOR_RESTARTS else _N_LOUVAIN_STARTS
    partitions = (community.louvain_communities(subgraph, seed=seed + k) for k in range(n_starts))
    return max(partitions, key=lambda partition: community.modularity(subgraph, partition))


def _number_by_edges(gene_sets: list[set[str]], degree: dict[str, int]) -> pd.Series:
    """Return the number of each gene's set, from 1 for the set with the largest total degree."""
    ranked = sorted(gene_sets, key=lambda genes: (-sum(degree[gene] for gene in genes), min(genes)))
    numbers = {gene: number for number, genes in enumerate(ranked, 1) for gene in genes}
    return pd.Series(numbers, dtype=int)
