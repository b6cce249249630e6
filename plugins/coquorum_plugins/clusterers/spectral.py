"""Spectral clustering."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import aslinearoperator, eigsh

from coquorum.core import Array, Items, by_size, kmeans, one_hot, unit_rows
from coquorum.plugin import FEATURES, Clusterer

from ._graph import neighbor_graph

_MAX_FOR_DENSE_SOLVER = 400


def fit(items: Items, n_clusters: list[int], *, rng: np.random.Generator, n_neighbors: int = 15) -> Array:
    """Spectral clustering of the nearest-neighbour graph (Ng, Jordan and Weiss 2001).

    k-means runs on the rows, scaled to length 1, of the k leading eigenvectors of ``D^-1/2 W D^-1/2``, where ``W``
    has the weights of the edges and ``D`` their sums.
    """
    graph = neighbor_graph(items, n_neighbors)
    vectors = _leading_vectors(graph, max(n_clusters), rng)
    vectors = vectors[items.twins]  # neighbours among duplicates are arbitrary
    return np.column_stack([kmeans(unit_rows(vectors[:, :k]), k, rng, n_init=3).labels for k in n_clusters])


def _leading_vectors(graph: sparse.csr_array, k: int, rng: np.random.Generator) -> Array:
    """Return the leading eigenvectors of the normalised adjacency matrix."""
    root = np.sqrt(graph.sum(axis=1).clip(1e-12))
    normalized = graph / root / root[:, None]
    # Each connected component has eigenvalue 1, and Lanczos iteration can miss repeated ones: set them by hand.
    component = by_size(csgraph.connected_components(graph)[1])
    largest = one_hot(np.where(component < k, component, -1))
    known = unit_rows((largest.T * root).toarray()).T
    if (rest := k - known.shape[1]) == 0:
        return known
    n = len(root)
    # Subtracting the known vectors moves them to the bottom of the spectrum, which spans -1 to 1.
    if n <= max(_MAX_FOR_DENSE_SOLVER, 3 * k):
        found = linalg.eigh(normalized.toarray() - 3 * known @ known.T, subset_by_index=(n - rest, n - 1))[1]
    else:
        deflated = aslinearoperator(normalized.tocsr()) - aslinearoperator(2 * known) @ aslinearoperator(known.T)
        found = eigsh(deflated, rest, which="LA", v0=rng.standard_normal(n), tol=1e-5)[1]
    return np.column_stack([known, found[:, ::-1]])


RECORD = Clusterer("spectral", fit, all_k=True, sparse=True, geometries=(*FEATURES, "precomputed", "graph"))
