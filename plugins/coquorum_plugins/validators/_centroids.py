"""Cluster means, and the items' Euclidean distances to them."""

import numpy as np

from coquorum.core import Array, Items, dense, one_hot, row_blocks


def centroids(items: Items, labels: Array) -> Array:
    """Return the mean profile of each cluster."""
    blocks = row_blocks(len(items), items.shape[1] // 8)
    sums = sum(dense(one_hot(labels[rows], labels.max() + 1).T @ items.values[rows]) for rows in blocks)
    return np.asarray(sums / np.bincount(labels)[:, None])


def squares_to(centers: Array, items: Items, labels: Array) -> Array:
    """Return each item's squared distance to its cluster's centre."""
    if not isinstance(items.values, np.ndarray):
        own = (items.values @ centers.T)[np.arange(len(labels)), labels]
        squares = items.values.power(2, dtype=np.float64).sum(axis=1) - 2 * own + np.vecdot(centers, centers)[labels]
        return np.asarray(squares.clip(0))
    gaps = (items.values[rows] - centers[labels[rows]] for rows in row_blocks(len(items), 16 * items.shape[1]))
    return np.concatenate([np.vecdot(gap, gap) for gap in gaps])
