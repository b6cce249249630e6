"""Partitioning around medoids."""

import numpy as np

from coquorum.core import Array, Items, kernel
from coquorum.plugin import FEATURES, Clusterer


def fit(items: Items, n_clusters: list[int]) -> Array:
    """Partitioning around medoids (Kaufman and Rousseeuw 1990).

    Medoids are added greedily, and then the best swap is made until none lowers ``sum_i min_c d(i, medoid_c)``.
    All swaps with one item are evaluated in one pass (Schubert and Rousseeuw 2021), which leaves the result unchanged.
    """
    medoids = _build(items.distances, max(n_clusters))
    return np.column_stack([_swap(items.distances, medoids[:k].copy()) for k in n_clusters])


@kernel
def _build(distances: Array, k: int) -> Array:
    """Choose ``k`` medoids, each of which lowers the total most after those before it."""
    n = len(distances)
    medoids, nearest, free = np.empty(k, np.int64), np.full(n, np.inf), np.ones(n, np.bool_)
    for c in range(k):
        lowest = np.inf
        for candidate in range(n):
            total = 0.0
            for i in range(n):
                total += min(distances[candidate, i], nearest[i])
            if free[candidate] and total < lowest:
                medoids[c], lowest = candidate, total
        free[medoids[c]] = False
        for i in range(n):
            nearest[i] = min(nearest[i], distances[medoids[c], i])
    return medoids


@kernel
def _assign(distances: Array, medoids: Array) -> tuple[Array, Array, Array]:
    """Return each item's medoid, and its distances to the nearest two."""
    n = len(distances)
    labels, first, second = np.zeros(n, np.int64), np.full(n, np.inf), np.full(n, np.inf)
    for c, medoid in enumerate(medoids):
        for i in range(n):
            distance = distances[medoid, i]
            if distance < first[i] or i == medoid:
                labels[i], first[i], second[i] = c, distance, first[i]
            elif distance < second[i]:
                second[i] = distance
    return labels, first, second


@kernel
def _swap(distances: Array, medoids: Array) -> Array:
    """Make the best swap until none helps, and return the labels."""
    n = len(distances)
    while True:
        labels, first, second = _assign(distances, medoids)
        # For each candidate: the change if it is added, and the further change if a medoid then leaves.
        joining, leaving = np.zeros(n), np.zeros((len(medoids), n))
        for i in range(n):
            row, own, near, next_near = distances[i], leaving[labels[i]], first[i], second[i]
            for candidate in range(n):
                kept = min(row[candidate], near)
                joining[candidate] += kept - near
                own[candidate] += min(row[candidate], next_near) - kept
        best, lowest = (-1, -1), -1e-12 * first.sum()
        for c in range(len(medoids)):
            for candidate in range(n):
                if joining[candidate] + leaving[c, candidate] < lowest:
                    best, lowest = (c, candidate), joining[candidate] + leaving[c, candidate]
        if best[0] < 0:
            return labels
        medoids[best[0]] = best[1]


RECORD = Clusterer("pam", fit, all_k=True, sparse=True, geometries=(*FEATURES, "precomputed"))
