"""From factors to labels: embed each axis, and run k-means under the constraints."""

from dataclasses import replace

import numpy as np

from coquorum.core import Array, Links, kmeans, one_hot

from ._fit import Model

_STARTS, _MAX_ROUNDS = 10, 30


def embedding(model: Model, u: Array, v: Array) -> Array:
    """Place the rows as the reconstruction does, but free of the cross term, which only serves to shape V."""
    lengths, axes = np.linalg.eigh(v.T @ v)
    free = replace(model, rows=model.rows.without_cross())
    return free.solved(u, v) @ (axes * np.sqrt(lengths.clip(0)))


def constrained_kmeans(points: Array, n_clusters: int, links: Links, penalty: float, rng: np.random.Generator) -> Array:
    """Return the best of several k-means runs, in which hard pairs are met and a broken soft pair costs ``penalty``."""
    points = points - points.mean(axis=0)
    points /= np.sqrt(np.square(points).sum() / len(points)) or 1
    if not len(links.pairs):
        return kmeans(points, n_clusters, rng, n_init=_STARTS).labels
    # Each group under hard must-links is one point, weighted by its size.
    sizes = np.bincount(links.groups)
    merged, n_clusters = one_hot(links.groups).T @ points / sizes[:, None], min(n_clusters, len(sizes))
    starts = (kmeans(merged, n_clusters, rng, weights=sizes, max_iter=1) for _ in range(_STARTS))
    solutions = [_refine(points, start.labels[links.groups], links, penalty) for start in starts]
    return min(solutions, key=lambda solution: solution[0])[1]


def _refine(points: Array, labels: Array, links: Links, penalty: float) -> tuple[tuple[float, ...], Array]:
    """Alternate centres and assignment for as long as that helps; return the cost and the labels."""
    centers, lowest = _means(points, labels), (np.inf, np.inf, np.inf)
    for _ in range(_MAX_ROUNDS):
        proposed = links.assign(points @ (2 * centers.T) - np.vecdot(centers, centers), penalty)
        sizes, broken = np.bincount(proposed, minlength=len(centers)), links.violated(proposed)
        centers[sizes > 0] = _means(points, proposed)[np.flatnonzero(sizes)]
        objective = penalty * broken.sum() - sizes @ np.vecdot(centers, centers)
        cost = (broken[links.hard].sum(), (sizes == 0).sum(), objective)  # compared in this order
        if cost >= lowest:
            break
        labels, lowest = proposed, cost
    return lowest, labels


def _means(points: Array, labels: Array) -> Array:
    members = labels == np.arange(labels.max() + 1)[:, None]
    return members @ points / np.maximum(np.bincount(labels), 1)[:, None]
