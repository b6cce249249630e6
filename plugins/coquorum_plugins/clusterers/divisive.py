"""Divisive hierarchical clustering."""

import numpy as np

from coquorum.core import Array, Items, kernel
from coquorum.plugin import FEATURES, Clusterer


def fit(items: Items, n_clusters: list[int]) -> Array:
    """Top-down splitting by DIANA (Kaufman and Rousseeuw 1990).

    The cluster of the greatest diameter is split next. Its most distant member starts a splinter group, which
    others join, the greatest gain first, for as long as ``mean d(i, rest) - mean d(i, splinter) > 0``.
    """
    distances = items.distances
    labels = np.zeros(len(items), np.int32)
    diameters, cuts = [0.0], {1: labels.copy()}
    for k in range(2, max(n_clusters) + 1):
        widest = int(np.argmax(diameters))
        members = np.flatnonzero(labels == widest)
        splinter = _splinter(distances, members)
        labels[members[splinter]] = k - 1
        diameters[widest] = _diameter(distances, members[~splinter])
        diameters.append(_diameter(distances, members[splinter]))
        if k in n_clusters:
            cuts[k] = labels.copy()
    return np.column_stack([cuts[k] for k in n_clusters])


@kernel
def _splinter(distances: Array, members: Array) -> Array:
    """Tell which of ``members`` leave. The first always does, even if all are alike."""
    n = len(members)
    to_rest, to_splinter, left = np.zeros(n), np.zeros(n), np.zeros(n, np.bool_)
    for a in range(n):
        for j in members:
            to_rest[a] += distances[members[a], j]
    for size in range(n - 1):
        best, best_gain = -1, 0.0 if size else -1.0
        for a in range(n):
            gain = to_rest[a] / (n - size - 1) - to_splinter[a] / max(size, 1)
            if not left[a] and gain > best_gain:
                best, best_gain = a, gain
        if best < 0:
            break
        left[best] = True
        for a in range(n):
            to_rest[a] -= distances[members[best], members[a]]
            to_splinter[a] += distances[members[best], members[a]]
    return left


@kernel
def _diameter(distances: Array, members: Array) -> float:
    """Return the greatest distance among ``members``; -1 for a single one, which cannot be split."""
    widest = -1.0
    for a in range(len(members)):
        for j in members[:a]:
            widest = max(widest, distances[members[a], j])
    return widest


RECORD = Clusterer("divisive", fit, all_k=True, sparse=True, geometries=(*FEATURES, "precomputed"))
