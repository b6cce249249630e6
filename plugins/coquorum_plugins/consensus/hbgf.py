"""Hybrid bipartite graph formulation."""

import numpy as np
from scipy import sparse

from coquorum.core import Array, Ensemble, InputError, Items, kmeans, nearest, truncated_svd, unit_rows
from coquorum.plugin import ConsensusFunction

from ._votes import balanced_sample

# The cut is found on a sample of about this many items per cluster, and then applied to all.
_ITEMS_PER_CLUSTER, _LEAST_ITEMS = 200, 5_000


def combine(ensemble: Ensemble, n_clusters: int, *, rng: np.random.Generator) -> Array:
    """Spectral cut of the graph that ties each item to its base clusters (Fern and Brodley 2004)."""
    rows, counts = balanced_sample(ensemble, max(_ITEMS_PER_CLUSTER * n_clusters, _LEAST_ITEMS), rng)
    slots, weights = ensemble.slots[rows].ravel(), ensemble.weights[ensemble.run_of] * ensemble.is_cluster
    shape = (len(rows), len(weights))
    graph = sparse.csr_array((weights[slots], slots, np.arange(len(rows) + 1) * ensemble.n_runs), shape)
    by_item, by_slot = np.sqrt(counts / graph.sum(axis=1).clip(1e-12)), 1 / np.sqrt((counts @ graph).clip(1e-12))
    normalized = sparse.diags_array(by_item) @ graph @ sparse.diags_array(by_slot)
    _, strength, vectors = truncated_svd(normalized.astype(np.float32), n_clusters, rng, n_iter=6)
    # An item lies at the weighted sum of its base clusters.
    vectors = vectors * (weights * by_slot)[:, None] / np.where(strength > 1e-5, strength, np.inf)
    points = unit_rows(ensemble.gather(vectors.T).astype(np.float32))
    if (found := len(np.unique(Items(points[rows]).twins))) < n_clusters:
        raise InputError(f"Cannot make {n_clusters:,} clusters: the runs tell only {found:,} groups of items apart.")
    solution = kmeans(points[rows], n_clusters, rng, n_init=5)
    return solution.labels if len(rows) == len(points) else nearest(points, solution.centers, 1)[0][:, 0]


RECORD = ConsensusFunction("hbgf", combine, needs_k=True)
