"""Learn from rough clusters, and from must-links, which directions do not matter."""

from collections.abc import Iterable

import numpy as np

from coquorum.core import Array, one_hot, principal_axes

from ._space import N_COMPONENTS

# The scatter is shrunk towards a sphere by this much, plus the number of dimensions over that of items.
_SHRINKAGE = 0.1
# With many must-links, their scatter counts this many times that of the rough clusters.
_MUST_LINK_WEIGHT = 10
_LEAST_JUDGED = 19


def within_scatter(points: Array, partitions: Iterable[Array]) -> Array:
    """Return the covariance of the points about their clusters' means, averaged over the partitions."""
    x = points - points.mean(axis=0, dtype=np.float64)
    between = []
    for labels in partitions:
        sums = one_hot(labels).T @ x
        between.append((sums.T / np.bincount(labels).clip(1)) @ sums)
    return (x.T @ x - np.mean(between, axis=0)) / len(x)


def whitening(points: Array, scatter: Array, differences: Array | None = None) -> Array:
    """Return the map that makes ``scatter`` round, with its columns in order of the spread that is left.

    Variation within clusters, such as depth or the cell cycle, then no longer outweighs finer differences between
    them. ``differences`` between must-linked items are more such variation.
    """
    n, d = points.shape
    # Groups of identical items have no scatter at all.
    level = max(np.trace(scatter) / d, 1e-6 * points.var(axis=0).mean()) or 1.0
    scatter = scatter + (_SHRINKAGE + d / n) * level * np.eye(d)
    if differences is not None and len(differences):
        # A few pairs may be a few mistakes, so it takes many to declare a long difference meaningless.
        longest = np.sqrt(2 * np.trace(scatter) * (1 + len(differences) / 10))
        differences = differences / np.maximum(np.linalg.norm(differences, axis=1, keepdims=True) / longest, 1)
        scatter += _MUST_LINK_WEIGHT * differences.T @ differences / (2 * (len(differences) + d))
    variances, directions = np.linalg.eigh(scatter)
    sphering = directions / np.sqrt(variances)
    return (sphering @ principal_axes(points @ sphering, N_COMPONENTS)).astype(np.float32)


def n_telling(whitened: Array) -> int:
    """Count the whitened coordinates that hold clusters: the others have a variance of just under 1."""
    return int((whitened.var(axis=0) > 1.05).sum())


def leading(projection: Array, points: Array) -> Array:
    """Return the part of a `whitening` on which neighbours and borders are judged."""
    return np.ascontiguousarray(projection[:, : max(_LEAST_JUDGED, int(1.25 * n_telling(points @ projection)))])
