"""Hybrid bipartite graph formulation."""

import numpy as np
from scipy import sparse

from coquorum.core import Array, Ensemble, InputError, Items, kmeans, nearest, truncated_svd
from coquorum.plugin import ConsensusFunction

from ._base_clusters import balanced_sample, incidence

# The cut is found on a sample of about this many items per cluster, and then applied to all.
_ITEMS_PER_CLUSTER, _MIN_ITEMS = 200, 5_000


def combine(ensemble: Ensemble, n_clusters: int, *, rng: np.random.Generator) -> Array:
    """Spectral cut of the graph that ties each item to its base clusters (Fern and Brodley 2004).

    ``A``, items by base clusters, holds the runs' weights, and the ``D`` its row and column sums. k-means runs on the
    rows of ``Dr^-1/2 U``, for the k leading left singular vectors ``U`` of ``Dr^-1/2 A Dc^-1/2`` (Dhillon 2001).
    """
    rows, counts = balanced_sample(ensemble, max(_ITEMS_PER_CLUSTER * n_clusters, _MIN_ITEMS), rng)
    # An item lies at the mean of its base clusters, and so a small cluster far out. On rows scaled to length 1,
    # k-means would gain more by splitting a large one.
    degrees = ensemble.gather((ensemble.weights[ensemble.run_of] * ensemble.is_cluster)[None])
    points = ensemble.gather(_embed_slots(ensemble, rows, counts, n_clusters, rng)) / degrees.clip(1e-12)
    points = points.astype(np.float32)
    if (found := len(np.unique(Items(points[rows]).twins))) < n_clusters:
        raise InputError(f"Cannot make {n_clusters:,} clusters: the runs tell only {found:,} groups of items apart.")
    solution = kmeans(points[rows], n_clusters, rng, n_init=5)
    return solution.labels if len(rows) == len(points) else nearest(points, solution.centers, 1)[0][:, 0]


def _embed_slots(ensemble: Ensemble, rows: Array, counts: Array, rank: int, rng: np.random.Generator) -> Array:
    """Return coordinates by slots, from the items at ``rows``, each of which stands for its number in ``counts``."""
    graph = incidence(ensemble, ensemble.weights, rows)
    by_item = np.sqrt(counts / graph.sum(axis=1).clip(1e-12))
    by_slot = 1 / np.sqrt((counts @ graph).clip(1e-12))
    normalized = sparse.diags_array(by_item) @ graph @ sparse.diags_array(by_slot)
    _, values, vectors = truncated_svd(normalized.astype(np.float32), rank, rng, n_iter=6)
    scale = ensemble.weights[ensemble.run_of] * ensemble.is_cluster * by_slot
    return (vectors * scale[:, None] / np.where(values > 1e-5, values, np.inf)).T


RECORD = ConsensusFunction("hbgf", combine, needs_k=True)
