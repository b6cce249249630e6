"""The neighbour graph that the graph methods share."""

import numpy as np
from scipy import sparse

from coquorum.core import Array, Items, kernel, positive


def neighbor_graph(items: Items, n_neighbors: int) -> sparse.csr_array:
    """Join each item to its nearest neighbours, weighting an edge by the Jaccard overlap of their neighbourhoods."""
    # In small data, a neighbourhood of half the items would hide every cluster.
    k = min(positive("n_neighbors", n_neighbors), max(len(items) // 4, 1))
    return items.cached(("neighbor graph", k), lambda: _build(np.ascontiguousarray(items.neighbors(k))))


def _build(neighbors: Array) -> sparse.csr_array:
    n, k = neighbors.shape
    entries = (_overlaps(neighbors).ravel(), neighbors.clip(0).ravel(), np.arange(n + 1, dtype=np.int32) * k)
    directed = sparse.csr_array(entries, shape=(n, n))
    return sparse.csr_array(directed + directed.T)


@kernel
def _overlaps(neighbors: Array) -> Array:
    n, k = neighbors.shape
    weights, marked = np.zeros((n, k)), np.full(n + 1, -1, np.int32)
    for i in range(n):
        for j in neighbors[i]:
            marked[j] = i
        marked[i], marked[-1] = i, -1
        for a, j in enumerate(neighbors[i]):
            if j >= 0:
                shared = 1
                for other in neighbors[j]:
                    shared += marked[other] == i
                weights[i, a] = shared / (2 * k + 2 - shared)
    return weights
