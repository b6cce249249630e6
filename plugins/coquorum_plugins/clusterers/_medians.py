"""k-medians, which is k-means under the Manhattan distance."""

import numpy as np

from coquorum.core import Array, Items, kernel, manhattan


class Medians:
    """The items, with each feature sorted once, so that a median can follow its cluster in a few steps."""

    def __init__(self, items: Items) -> None:
        self._x = np.asarray(items.embedding)
        self._order = np.argsort(np.ascontiguousarray(self._x.T)).astype(np.uint32)
        self._ranks = np.empty(self._x.shape, np.int32)
        np.put_along_axis(self._ranks, self._order.T, np.arange(len(items))[:, None], axis=0)
        self.weights, self.point_of = np.ones(len(items)), np.arange(len(items))

    def costs_from(self, points: Array) -> Array:
        """Return the distances from some items (down) to all (across)."""
        return manhattan(self._x[points], self._x)

    def solve(self, seeds: Array, max_iter: int) -> tuple[Array, float]:
        """Alternate between the nearest centre and the median of each cluster, until no item moves."""
        distances, labels = self.costs_from(seeds), np.full(len(self._x), -1)
        at = self._ranks[seeds]
        below = np.zeros_like(at)
        for _ in range(max_iter):
            previous, labels = labels, _nearest(distances)
            changed = _update_medians(self._ranks, self._order, previous, labels, at, below)
            if not changed.any():
                break
            features = np.arange(at.shape[1])
            medians = self._x[self._order[features, at[changed]], features]
            distances[changed] = manhattan(medians, self._x)
        return labels, float(distances[labels, np.arange(len(labels))].sum(dtype=np.float64))


@kernel
def _nearest(distances: Array) -> Array:
    """Assign each item, and refill an empty cluster with the farthest item that can be spared."""
    labels, nearest = np.zeros(distances.shape[1], np.int64), distances[0].copy()
    for c in range(1, len(distances)):
        for i in range(len(labels)):
            label, distance, other = labels[i], nearest[i], distances[c, i]
            labels[i], nearest[i] = c if other < distance else label, min(distance, other)
    sizes = np.zeros(len(distances), np.int64)
    for label in labels:
        sizes[label] += 1
    for c in range(len(sizes)):
        if not sizes[c]:
            farthest, greatest = 0, -1.0
            for i in range(len(labels)):
                if nearest[i] > greatest and sizes[labels[i]] > 1:
                    farthest, greatest = i, nearest[i]
            sizes[labels[farthest]] -= 1
            labels[farthest], sizes[c] = c, 1
    return labels


@kernel
def _update_medians(ranks: Array, order: Array, previous: Array, labels: Array, at: Array, below: Array) -> Array:
    """Move ``at``, clusters by features, to the ranks of the lower medians, and tell which clusters have changed.

    ``below`` counts the members up to and including that rank.
    """
    sizes, changed = np.zeros(len(at), np.int64), np.zeros(len(at), np.bool_)
    for i in range(len(labels)):
        sizes[labels[i]] += 1
        if labels[i] != previous[i]:
            for c, step in ((labels[i], 1), (previous[i], -1)):
                if c >= 0:
                    changed[c] = True
                    for f in range(len(order)):
                        below[c, f] += step * (ranks[i, f] <= at[c, f])
    for f in range(len(order)):
        for c in range(len(at)):
            rank, count, half = at[c, f], below[c, f], (sizes[c] + 1) // 2
            while count < half:
                rank += 1
                count += labels[order[f, rank]] == c
            while count > half or labels[order[f, rank]] != c:
                count -= labels[order[f, rank]] == c
                rank -= 1
            at[c, f], below[c, f] = rank, count
    return changed
