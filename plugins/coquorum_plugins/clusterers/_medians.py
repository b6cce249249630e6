"""k-medians, which is k-means under the Manhattan distance."""

import numpy as np

from coquorum.core import Array, Items, KMeans, draw, kernel, manhattan, seeding_draws


def kmedians(items: Items, n_clusters: int, rng: np.random.Generator, start: Array | None, max_iter: int) -> KMeans:
    """Alternate between the nearest centre and the median of each cluster, until no item moves."""
    x = np.asarray(items.embedding)
    # Sorted once, each feature gives the medians of all clusters in one walk.
    order = items.cached("feature order", lambda: np.argsort(np.ascontiguousarray(x.T)).astype(np.uint32))
    centers = x[_plus_plus(x, seeding_draws(n_clusters, rng)) if start is None else start]
    distances, labels = manhattan(centers, x), np.full(len(x), -1)
    for _ in range(max_iter):
        previous, labels = labels, _nearest(distances)
        if not (moved := labels != previous).any():
            break
        centers = _medians(x, order, labels, n_clusters)
        changed = np.union1d(labels[moved], previous[moved].clip(0))
        distances[changed] = manhattan(centers[changed], x)
    return KMeans(labels, centers, float(distances[labels, np.arange(len(x))].sum(dtype=np.float64)))


def _plus_plus(x: Array, uniform: Array) -> list[int]:
    seeds: list[int] = []
    nearest = np.full(len(x), np.inf)
    for row in uniform:
        candidates = draw(nearest**2, row) if seeds else draw(np.ones(len(x)), row[:1])
        costs = np.minimum(manhattan(x[candidates], x), nearest)
        best = costs.sum(axis=1).argmin()
        seeds.append(int(candidates[best]))
        nearest = costs[best]
    return seeds


def _nearest(distances: Array) -> Array:
    """Assign each item, and refill an empty cluster with the farthest item that can be spared."""
    labels = distances.argmin(axis=0)
    for empty in np.flatnonzero(np.bincount(labels, minlength=len(distances)) == 0):
        gaps = distances[labels, np.arange(len(labels))]
        labels[np.where(np.bincount(labels)[labels] > 1, gaps, -1).argmax()] = empty
    return np.asarray(labels)


@kernel
def _medians(x: Array, order: Array, labels: Array, n_clusters: int) -> Array:
    """Return the lower median of each cluster in each feature."""
    half = np.zeros(n_clusters, np.int64)
    for label in labels:
        half[label] += 1
    half = (half + 1) // 2
    centers = np.empty((n_clusters, x.shape[1]), x.dtype)
    for f in range(x.shape[1]):
        left = half.copy()
        for i in order[f]:
            c = np.uint64(labels[i])
            left[c] -= 1
            if left[c] == 0:
                centers[c, f] = x[i, f]
    return centers
