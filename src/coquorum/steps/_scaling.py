"""Coordinates from distances alone: all of them, or the edges of a neighbour graph."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from coquorum._execution import entries, with_entries
from coquorum.core import Array, Items, check_pairwise, principal_axes, truncated_svd

_N_PIVOTS, _N_GEODESIC_COMPONENTS = 32, 10


def classical_scaling(items: Items, n_components: int) -> Array:
    """Return the leading principal coordinates (Torgerson 1952)."""
    check_pairwise(len(items), f"The one-call recipe under {items.metric!r}", "'euclidean' or 'pearson'")
    left, strength, right = truncated_svd(inner_products(items), n_components, np.random.default_rng(0))
    # A negative eigenvalue shows as opposite singular vectors, and has no component.
    return left * np.sqrt(strength * (np.vecdot(left.T, right.T) > 0))


def geodesic_scaling(items: Items) -> Array:
    """Place the items of a neighbour graph by their shortest paths to a few (Brandes and Pich 2007)."""
    edges = entries(items.values)
    graph = with_entries(items.values, edges + 1e-6 * (edges.max(initial=0) or 1))  # 0 would be no edge
    graph, rng = sparse.csr_array(graph).maximum(graph.T), np.random.default_rng(0)
    paths: list[Array] = []
    reached = np.zeros(graph.shape[0], bool)
    while len(paths) < _N_PIVOTS or (not reached.all() and len(paths) < 8 * _N_PIVOTS):
        # Each connected component gets one first.
        paths.append(csgraph.dijkstra(graph, indices=rng.choice(np.flatnonzero(reached == reached.min()))))
        reached |= np.isfinite(paths[-1])
    lengths = np.array(paths, np.float32).T
    squares = np.square(np.minimum(lengths, 2 * lengths[np.isfinite(lengths)].max() or 1))
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    scores = squares @ principal_axes(squares, _N_GEODESIC_COMPONENTS)
    return scores / np.sqrt(scores.std(axis=0) + 1e-30)


def inner_products(items: Items, dtype: type = np.float32) -> Array:
    """Return the inner products of centred points that would have the distances of ``items``."""
    # One minus a cosine is half a squared distance already.
    gram = np.power(items.distances, 1 if items.geometry in {"angular", "axial"} else 2, dtype=dtype)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    gram *= -0.5
    return gram
