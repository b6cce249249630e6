"""The meta-clustering algorithm."""

import numpy as np

from coquorum.core import MAX_PAIRWISE, Array, Ensemble, InputError, kmeans, truncated_svd, unit_rows
from coquorum.plugin import ConsensusFunction

from ._base_clusters import jaccard, winners

# Each base cluster is compared with those of just enough runs to reach both of these numbers.
_MIN_CLUSTERS, _MIN_RUNS = 1_500, 10


def combine(ensemble: Ensemble, n_clusters: int, *, rng: np.random.Generator) -> Array:
    """Cluster the base clusters by overlap, and let these meta-clusters compete for items (Strehl and Ghosh 2002).

    The overlap of two is ``items in both / items in either``, and their graph is cut spectrally. An item goes to the
    meta-cluster in which the greatest weighted share of the base clusters holds it.
    """
    sizes = ensemble.table(np.zeros(len(ensemble), np.int32))[0]
    slots = np.flatnonzero(ensemble.is_cluster & (sizes > 0))
    if not n_clusters <= len(slots) <= MAX_PAIRWISE:
        raise InputError(
            f"'mcla' needs {n_clusters:,} to {MAX_PAIRWISE:,} base clusters, and got {len(slots):,}. Use 'hbgf'."
        )
    weights = ensemble.weights[ensemble.run_of[slots]]
    points = _embed(ensemble, slots, n_clusters, rng)
    meta = kmeans(points, n_clusters, rng, weights=weights, n_init=5).labels
    shares = np.zeros((n_clusters, len(sizes)))
    shares[meta, slots] = weights / np.bincount(meta, weights)[meta]
    return winners(ensemble.gather(shares))


def _embed(ensemble: Ensemble, slots: Array, rank: int, rng: np.random.Generator) -> Array:
    """Place the base clusters at ``slots`` by the leading singular vectors of their normalised overlaps."""
    landmarks = _landmarks(ensemble, slots, rank, rng)
    overlap = _jaccard(ensemble, landmarks, slots)
    down, across = (ensemble.weights[ensemble.run_of[chosen]].astype(np.float32) for chosen in (landmarks, slots))
    row_sums, column_sums = overlap @ across, down @ overlap
    overlap *= np.sqrt(down / row_sums)[:, None]
    overlap *= np.sqrt(across / column_sums.clip(1e-12))
    return unit_rows(truncated_svd(overlap.T, rank, rng, n_iter=8)[0])


def _landmarks(ensemble: Ensemble, slots: Array, rank: int, rng: np.random.Generator) -> Array:
    """Return the slots of enough runs, drawn by weight, to compare all others with."""
    runs, enough = ensemble.run_of[slots], max(_MIN_CLUSTERS, rank)
    if len(slots) <= enough or ensemble.n_runs <= _MIN_RUNS:
        return slots
    order = np.argsort(rng.exponential(size=ensemble.n_runs) / ensemble.weights)
    n_found = np.cumsum(np.bincount(runs, minlength=ensemble.n_runs)[order])
    n_runs = max(int(np.searchsorted(n_found, enough)) + 1, _MIN_RUNS)
    return slots[np.isin(runs, order[:n_runs])]


def _jaccard(ensemble: Ensemble, down: Array, across: Array) -> Array:
    """Return the overlaps of the base clusters at two sets of slots, on the items that both runs saw.

    ``down`` has all the clusters of its runs.
    """
    overlap = np.empty((len(down), len(across)), np.float32)
    runs = np.unique(ensemble.run_of[down])
    for run, labels in zip(runs, np.ascontiguousarray(ensemble.labels.T)[runs], strict=True):
        clusters = np.flatnonzero(np.bincount(labels[labels >= 0]))
        overlap[ensemble.run_of[down] == run] = jaccard(ensemble, labels)[clusters].take(across, axis=1)
    return overlap


RECORD = ConsensusFunction("mcla", combine, needs_k=True)
