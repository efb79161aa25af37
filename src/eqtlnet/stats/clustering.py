"""Clusters points by Louvain's method on a graph of their shared nearest neighbours."""

import numpy as np
from scipy import sparse, spatial

from eqtlnet.arrays import Floats, Indices

# As in the clustering of interaction patterns by Nathan et al. (2022).
_MAX_NEIGHBOURS = 30
_N_STARTS = 20
_MIN_JACCARD = 1 / 15  # the customary cutoff for pruning such a graph


def neighbour_clusters(points: Floats, resolution: float, seed: int) -> Indices:
    """Return the cluster of each row of ``points``, numbered from 1 with the largest first.

    Of several random starts, the partition with the highest modularity is kept.
    """
    import networkx

    jaccard = _shared_neighbour_graph(points)
    if jaccard.nnz == 0:
        return np.arange(1, len(points) + 1)
    graph = networkx.from_scipy_sparse_array(jaccard)

    def modularity(partition: list[set[int]]) -> float:
        return networkx.community.modularity(graph, partition, resolution=resolution)

    partitions = (
        networkx.community.louvain_communities(graph, resolution=resolution, seed=seed + start)
        for start in range(_N_STARTS)
    )
    best_partition = max(partitions, key=modularity)
    clusters = sorted(best_partition, key=lambda members: (-len(members), min(members)))
    labels = np.zeros(len(points), int)
    for label, members in enumerate(clusters, 1):
        labels[list(members)] = label
    return labels


def _shared_neighbour_graph(points: Floats) -> sparse.csr_array:
    """Return the Jaccard index of each two points' k nearest neighbours, as an upper triangle."""
    n_points = len(points)
    # With few points, the full number of neighbours would join them all.
    k = min(n_points, _MAX_NEIGHBOURS, max(3, n_points // 3))
    _, neighbours = spatial.KDTree(points).query(points, range(1, k + 1))
    row_starts = np.arange(n_points + 1) * k
    adjacency = sparse.csr_array(
        (np.ones(n_points * k), neighbours.ravel(), row_starts), (n_points, n_points)
    )
    graph = sparse.triu(adjacency @ adjacency.T, 1, "csr")
    n_shared = graph.data
    graph.data = n_shared / (2 * k - n_shared)
    graph.data[graph.data < _MIN_JACCARD] = 0
    graph.eliminate_zeros()
    return graph
