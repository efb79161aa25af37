"""The shape of a network: its components, modules and hubs."""

import pandas as pd

_STARTS, _LARGE = 3, 2000


def node_table(edges: pd.DataFrame, *, greedy: bool, seed: int) -> tuple[pd.DataFrame, float]:
    """Return a row per gene, and the modularity. Sets are numbered from 1, most edges first.

    As in SIGNET, modules are found in each component alone, and mutual edges count twice.
    """
    import networkx

    links = pd.DataFrame(
        [sorted(pair) for pair in zip(edges["regulator"], edges["target"], strict=True)]
    )
    graph, community = networkx.Graph(), networkx.community
    if len(links):
        graph.add_weighted_edges_from(
            (*pair, n) for pair, n in links.groupby([0, 1]).size().items()
        )
    components, modules = list(networkx.connected_components(graph)), []
    for component in components:
        own = networkx.Graph()
        own.add_edges_from(graph.edges(sorted(component), data=True))
        if greedy or len(component) < 4:
            modules += community.greedy_modularity_communities(own, "weight")
        else:
            tries = (
                community.louvain_communities(own, seed=seed + k)
                for k in range(1 if len(component) > _LARGE else _STARTS)
            )
            modules += max(tries, key=lambda found, own=own: community.modularity(own, found))  # type: ignore[misc]
    nodes = pd.DataFrame(index=pd.Index(sorted(graph), object, name="gene_id"))
    degree = dict(graph.degree(weight="weight"))
    for name, sets in (("component", components), ("module", modules)):
        ranked = sorted(sets, key=lambda own: (-sum(degree[gene] for gene in own), min(own)))
        nodes[name] = pd.Series(
            {gene: k for k, own in enumerate(ranked, 1) for gene in own}, dtype=int
        )
    for name, genes in {
        "n_targets": edges["regulator"],
        "n_activated": edges["regulator"][edges["effect"] > 0],
        "n_repressed": edges["regulator"][edges["effect"] < 0],
        "n_regulators": edges["target"],
    }.items():
        nodes[name] = genes.value_counts().reindex(nodes.index, fill_value=0)
    nodes["rank"] = (
        nodes["n_targets"].where(nodes["n_targets"] > 0).rank(method="min", ascending=False)
    )
    return nodes.reset_index(), community.modularity(graph, modules) if modules else 0.0
