"""The Leiden algorithm.

igraph's is GPL, holds the GIL and has one global generator, and graspologic's is several times slower than this.
"""

import numpy as np
from scipy import sparse

from coquorum.core import Array, Items, kernel, non_negative, positive
from coquorum.plugin import FEATURES, Clusterer

from ._graph import neighbor_graph


def fit(
    items: Items,
    n_clusters: None,
    *,
    rng: np.random.Generator,
    resolution: float = 1.0,
    n_neighbors: int = 15,
    n_iterations: int = 2,
) -> Array:
    """Leiden communities of the nearest-neighbour graph (Traag, Waltman and van Eck 2019).

    It raises modularity at the given ``resolution``; a higher one gives more clusters. Communities are refined
    greedily, and not at random.
    """
    resolution, n_iterations = non_negative("resolution", resolution), positive("n_iterations", n_iterations)
    labels = communities(neighbor_graph(items, n_neighbors), resolution, rng, n_iterations)
    return np.asarray(labels[items.twins])


def communities(graph: sparse.csr_array, resolution: float, rng: np.random.Generator, n_iterations: int = 2) -> Array:
    """Partition a symmetric weighted graph, starting each iteration from the result of the last."""
    edges = (graph.indptr.astype(np.int64), graph.indices.astype(np.uint32), graph.data.astype(np.float64, copy=False))
    degrees = graph.sum(axis=1, dtype=np.float64)
    labels = np.arange(len(degrees), dtype=np.uint32)
    for _ in range(n_iterations):
        labels = _iterate(edges, degrees, labels, resolution / max(degrees.sum(), 1e-300), rng)
    return labels.astype(np.int32)


def _iterate(
    edges: tuple[Array, Array, Array], degrees: Array, labels: Array, scaled_resolution: float, rng: np.random.Generator
) -> Array:
    """Move nodes, split communities into well-connected parts, and repeat on the graph of those parts."""
    node_of = np.arange(len(degrees))
    while True:
        order = rng.permutation(len(degrees))
        _move_nodes(*edges, degrees, labels, scaled_resolution, order.copy())
        parts, n_parts = _refine(*edges, degrees, labels, scaled_resolution, order)
        if n_parts == len(degrees):
            return np.asarray(labels[node_of])
        edges, degrees, labels = _aggregate(*edges, degrees, labels, parts, n_parts)
        node_of = parts[node_of]


@kernel
def _move_nodes(
    indptr: Array, indices: Array, weights: Array, degrees: Array, labels: Array, scaled_resolution: float, queue: Array
) -> None:
    """Move each node to its best community, and revisit the neighbours of those that moved."""
    n = len(degrees)
    totals, sizes = np.zeros(n), np.zeros(n, np.int64)
    for node in range(n):
        totals[labels[node]] += degrees[node]
        sizes[labels[node]] += 1
    vacant, n_vacant = np.empty(n, np.uint32), 0
    for community in range(n):
        vacant[n_vacant] = community
        n_vacant += sizes[community] == 0
    link, touched, waiting = np.zeros(n), np.empty(n + 1, np.uint32), np.ones(n, np.bool_)
    head, length = 0, n
    while length:
        node, head, length = queue[head], head + 1 if head + 1 < n else 0, length - 1
        own, waiting[node], n_touched = labels[node], False, 0
        around = indices[indptr[node] : indptr[node + 1]]
        for other, weight in zip(around, weights[indptr[node] : indptr[node + 1]]):  # noqa: B905
            touched[n_touched] = labels[other]
            n_touched += link[labels[other]] == 0
            link[labels[other]] += weight
        totals[own] -= degrees[node]
        best, best_gain = own, link[own] - scaled_resolution * degrees[node] * totals[own] + 1e-12
        for community in touched[:n_touched]:
            gain, link[community] = link[community] - scaled_resolution * degrees[node] * totals[community], 0
            if gain > best_gain:
                best, best_gain = community, gain
        if best_gain < 0 and sizes[own] > 1:
            best, n_vacant = vacant[n_vacant - 1], n_vacant - 1
        totals[best] += degrees[node]
        if best != own:
            labels[node], sizes[own], sizes[best] = best, sizes[own] - 1, sizes[best] + 1
            if not sizes[own]:
                vacant[n_vacant], n_vacant = own, n_vacant + 1
            for other in around:
                if not waiting[other] and labels[other] != best:
                    queue[(head + length) % n], waiting[other], length = other, True, length + 1


@kernel
def _refine(
    indptr: Array, indices: Array, weights: Array, degrees: Array, labels: Array, scaled_resolution: float, order: Array
) -> tuple[Array, int]:
    """Grow parts within each community, by letting each node that is still alone join its best part."""
    n = len(degrees)
    parts, totals, alone = np.empty(n, np.uint32), degrees.copy(), np.ones(n, np.bool_)
    for node in range(n):
        parts[node] = node
    link, touched = np.zeros(n), np.empty(n + 1, np.uint32)
    for node in order:
        if not alone[node]:
            continue
        n_touched = 0
        for entry in range(indptr[node], indptr[node + 1]):
            other = indices[entry]
            if labels[other] == labels[node] and other != node:
                touched[n_touched] = parts[other]
                n_touched += link[parts[other]] == 0
                link[parts[other]] += weights[entry]
        best, best_gain = parts[node], 0.0
        for part in touched[:n_touched]:
            gain, link[part] = link[part] - scaled_resolution * degrees[node] * totals[part], 0
            if gain > best_gain:
                best, best_gain = part, gain
        if best_gain > 0:
            parts[node], alone[node], alone[best] = best, False, False
            totals[best] += degrees[node]
    return parts, _renumber(parts, n)


@kernel
def _renumber(labels: Array, bound: int) -> int:
    number, found = np.full(bound, -1), 0
    for node in range(len(labels)):
        if number[labels[node]] < 0:
            number[labels[node]], found = found, found + 1
        labels[node] = number[labels[node]]
    return found


@kernel
def _aggregate(
    indptr: Array, indices: Array, weights: Array, degrees: Array, labels: Array, parts: Array, n_parts: int
) -> tuple[tuple[Array, Array, Array], Array, Array]:
    """Make each part one node, in the community of its members. Edges within a part no longer matter."""
    first, following = np.full(n_parts, -1), np.empty(len(parts), np.int64)
    new_degrees, new_labels = np.zeros(n_parts), np.empty(n_parts, np.uint32)
    for node, part in enumerate(parts):
        following[node], first[part], new_labels[part] = first[part], node, labels[node]
        new_degrees[part] += degrees[node]
    _renumber(new_labels, len(parts))
    new_indptr, new_indices = np.zeros(n_parts + 1, np.int64), np.empty(len(indices) + 1, np.uint32)
    new_weights, link, end = np.empty(len(indices)), np.zeros(n_parts), 0
    for part in range(n_parts):
        node, link[part] = first[part], 1
        while node >= 0:
            for entry in range(indptr[node], indptr[node + 1]):
                other = new_indices[end] = parts[indices[entry]]
                end += link[other] == 0
                link[other] += weights[entry]
            node = following[node]
        for entry in range(new_indptr[part], end):
            new_weights[entry], link[new_indices[entry]] = link[new_indices[entry]], 0
        new_indptr[part + 1], link[part] = end, 0
    return (new_indptr, new_indices[:end], new_weights[:end]), new_degrees, new_labels


RECORD = Clusterer("leiden", fit, k="unused", sparse=True, geometries=(*FEATURES, "precomputed", "graph"))
