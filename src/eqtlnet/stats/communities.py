"""Clusters of points, by Louvain's method on their shared nearest neighbours."""

import numpy as np
from scipy import sparse, spatial

from eqtlnet.arrays import Floats, Indices

_MOST_NEIGHBOURS, _STARTS = 30, 20
_LEAST_OVERLAP = 1 / 15


def neighbour_clusters(points: Floats, resolution: float, seed: int) -> Indices:
    """Number the clusters from 1, largest first."""
    import networkx

    count = len(points)
    k = min(count, _MOST_NEIGHBOURS, max(3, count // 3))
    nearest = spatial.KDTree(points).query(points, range(1, k + 1))[1]
    near = sparse.csr_array(
        (np.ones(count * k), nearest.ravel(), np.arange(count + 1) * k), (count, count)
    )
    overlap = sparse.triu(near @ near.T, 1, "csr")
    overlap.data = overlap.data / (2 * k - overlap.data)
    overlap.data[overlap.data < _LEAST_OVERLAP] = 0
    overlap.eliminate_zeros()
    graph, community = networkx.from_scipy_sparse_array(overlap), networkx.community
    if overlap.nnz == 0:
        return np.arange(1, count + 1)
    tries = (
        community.louvain_communities(graph, resolution=resolution, seed=seed + n)
        for n in range(_STARTS)
    )
    best = max(tries, key=lambda found: community.modularity(graph, found, resolution=resolution))
    labels = np.zeros(count, int)
    for number, members in enumerate(sorted(best, key=lambda each: (-len(each), min(each))), 1):
        labels[list(members)] = number
    return labels
