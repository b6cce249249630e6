"""The meta-clustering algorithm."""

import numpy as np

from coquorum.core import MAX_PAIRWISE, Array, Ensemble, InputError, kmeans, row_blocks, truncated_svd, unit_rows
from coquorum.plugin import ConsensusFunction

from ._votes import winners


def combine(ensemble: Ensemble, n_clusters: int, *, rng: np.random.Generator) -> Array:
    """Cluster the base clusters by overlap, and let these meta-clusters compete for items (Strehl and Ghosh 2002).

    The graph of clusters is cut spectrally.
    """
    sizes = ensemble.table(np.zeros(len(ensemble), np.int32))[0]
    slots = np.flatnonzero(ensemble.is_cluster & (sizes > 0))
    if not n_clusters <= len(slots) <= MAX_PAIRWISE:
        raise InputError(
            f"'mcla' needs {n_clusters:,} to {MAX_PAIRWISE:,} base clusters, and got {len(slots):,}. Use 'hbgf'."
        )
    weights = ensemble.weights[ensemble.run_of[slots]]
    overlap = _jaccard(ensemble, slots)
    scale = np.sqrt(weights / (overlap @ weights)).astype(np.float32)
    overlap *= scale
    overlap *= scale[:, None]
    vectors = truncated_svd(overlap, n_clusters, rng, n_iter=8)[0]
    meta = kmeans(unit_rows(vectors), n_clusters, rng, weights=weights, n_init=5).labels
    shares = np.zeros((n_clusters, len(sizes)))
    shares[meta, slots] = weights / np.bincount(meta, weights)[meta]
    return winners(ensemble.gather(shares))


def _jaccard(ensemble: Ensemble, slots: Array) -> Array:
    """Return the overlap of each two base clusters, on the items that both runs saw."""
    overlap = np.empty((len(slots), len(slots)), np.float32)
    seen, runs = np.empty((len(slots), ensemble.n_runs), np.float32), ensemble.run_of[slots]
    for own, table in ensemble.run_tables():
        rows = slice(*np.searchsorted(slots, [own.start, own.stop]))
        table = table[slots[rows] - own.start]
        overlap[rows], seen[rows] = table.take(slots, axis=1), ensemble.seen(table)
    for rows in row_blocks(len(slots), 16 * len(slots)):
        overlap[rows] /= np.maximum(seen[rows].take(runs, axis=1) + seen[:, runs[rows]].T - overlap[rows], 1)
    return overlap


RECORD = ConsensusFunction("mcla", combine, needs_k=True)
