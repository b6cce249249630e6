"""The shared-nearest-neighbour (SNN) graph that the graph methods use."""

import numpy as np
from scipy import sparse

from coquorum.core import Array, Items, kernel, positive


def neighbor_graph(items: Items, n_neighbors: int) -> sparse.csr_array:
    """Join each item to its nearest neighbours, weighting an edge by the Jaccard overlap of their neighbourhoods."""
    # In small data, a neighbourhood of half the items would hide every cluster.
    k = min(positive("n_neighbors", n_neighbors), max(len(items) // 4, 1))
    return items.cached(("neighbor graph", k), lambda: _build(items.neighbors(k).copy()))


def _build(neighbors: Array) -> sparse.csr_array:
    return sparse.csr_array(_edges(neighbors, *_overlaps(neighbors)), shape=(len(neighbors),) * 2)


@kernel
def _overlaps(neighbors: Array) -> tuple[Array, Array]:
    """Weigh the edge to each neighbour, twice if it is mutual, and mark the edges that are not."""
    n, k = neighbors.shape
    weights, one_way, marked = np.zeros((n, k)), np.zeros((n, k), np.bool_), np.full(n + 1, -1, np.int32)
    for i in range(n):
        for a in range(k):
            marked[neighbors[i, a]] = i
        marked[i], marked[n] = i, -1
        for a in range(k):
            j, shared, mutual = neighbors[i, a], 1, 0
            if j >= 0:
                for b in range(k):
                    shared += marked[neighbors[j, b]] == i
                    mutual += neighbors[j, b] == i
                weights[i, a], one_way[i, a] = (1 + mutual) * shared / (2 * k + 2 - shared), not mutual
    return weights, one_way


@kernel
def _edges(neighbors: Array, weights: Array, one_way: Array) -> tuple[Array, Array, Array]:
    """Lay the edges out as a symmetric CSR matrix, by adding the way back where it is missing."""
    n, k = neighbors.shape
    ends = np.zeros(n + 1, np.int32)
    for i in range(n):
        for a in range(k):
            ends[i] += neighbors[i, a] >= 0
            ends[neighbors[i, a]] += one_way[i, a]
    for i in range(n):
        ends[i + 1] += ends[i]
    data, indices = np.empty(ends[n]), np.empty(ends[n], np.int32)
    for i in range(n):
        for a in range(k):
            j = neighbors[i, a]
            if j >= 0:
                ends[i] -= 1
                data[ends[i]], indices[ends[i]] = weights[i, a], j
            if one_way[i, a]:
                ends[j] -= 1
                data[ends[j]], indices[ends[j]] = weights[i, a], i
    return data, indices, ends
