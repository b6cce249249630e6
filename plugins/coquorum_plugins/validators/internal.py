"""Internal validation indices, which score a partition by the data alone."""

import numpy as np

from coquorum.core import Array, Items, cluster_distances, dense, one_hot, row_blocks, whiten
from coquorum.plugin import FEATURES, Validator


def dunn(labels: Array, *, items: Items) -> float:
    """Least distance between two clusters over the greatest diameter of one (Dunn 1974)."""
    found = cluster_distances(items, labels)
    return found.separation / found.diameter if labels.any() and found.diameter > 0 else np.nan


def silhouette(labels: Array, *, items: Items) -> float:
    """Mean over the items of (b - a) / max(a, b), for mean distances a to its own and b to the next cluster."""
    return float(cluster_distances(items, labels).silhouettes().mean())


def hubert_gamma(labels: Array, *, items: Items, normalized: bool = True) -> float:
    """Correlation, over all pairs of items, of their distance with that of their clusters' centroids.

    With ``normalized=False`` it is the mean product of the two.
    """
    if not labels.any():
        return np.nan
    found, sizes = cluster_distances(items, labels), np.bincount(labels)
    n_pairs = len(labels) * (len(labels) - 1.0)
    if items.metric in {"seuclidean", "mahalanobis"}:  # whose scale comes from the items, and not from the centroids
        items = Items(whiten(dense(items.values), items.metric))
    between = Items(_centroids(items, labels), items.metric).distances
    product = np.sum(between * (one_hot(labels).T @ found.sums)) / n_pairs
    if not normalized:
        return float(product)
    mean, mean_between = found.sums.sum() / n_pairs, sizes @ between @ sizes / n_pairs
    variance = found.squares / n_pairs - mean**2
    variance_between = sizes @ between**2 @ sizes / n_pairs - mean_between**2
    variances = variance * variance_between
    return float((product - mean * mean_between) / np.sqrt(variances)) if variances > 0 else np.nan


def entropy(labels: Array) -> float:
    """Entropy of the clusters' shares of the items, -sum p log p, in nats."""
    shares = np.bincount(labels) / len(labels)
    return float(shares @ np.log(1 / shares))


def davies_bouldin(labels: Array, *, items: Items) -> float:
    """Mean over the clusters of the worst ratio of two clusters' scatter to their distance; always Euclidean.

    ``mean_a max_b (s_a + s_b) / |m_a - m_b|``, where ``s`` is the mean distance of the members from their mean ``m``.
    """
    if not labels.any():
        return np.nan
    centers = _centroids(items, labels)
    scatter = np.bincount(labels, np.sqrt(_squares_to(centers, items, labels))) / np.bincount(labels)
    between = Items(centers).distances
    ratios = (scatter + scatter[:, None]) / np.where(between > 0, between, np.inf)
    return float(ratios.max(axis=1).mean())


def calinski_harabasz(labels: Array, *, items: Items) -> float:
    """Variance between the clusters over that within them; always Euclidean.

    ``(sum_c n_c |m_c - m|^2 / (k - 1)) / (sum_i |x_i - m_c(i)|^2 / (n - k))``, where the ``m`` are means.
    """
    centers, sizes = _centroids(items, labels), np.bincount(labels)
    within = _squares_to(centers, items, labels).sum()
    between = sizes @ np.square(centers - np.average(centers, axis=0, weights=sizes)).sum(axis=1)
    n, k = len(labels), len(sizes)
    return float(between / (k - 1) / (within / (n - k))) if 1 < k < n and within > 0 else np.nan


def _centroids(items: Items, labels: Array) -> Array:
    """Return the mean profile of each cluster."""
    blocks = row_blocks(len(items), items.shape[1] // 8)
    sums = sum(dense(one_hot(labels[rows], labels.max() + 1).T @ items.values[rows]) for rows in blocks)
    return np.asarray(sums / np.bincount(labels)[:, None])


def _squares_to(centers: Array, items: Items, labels: Array) -> Array:
    """Return each item's squared distance to its cluster's centre."""
    if not isinstance(items.values, np.ndarray):
        own = (items.values @ centers.T)[np.arange(len(labels)), labels]
        squares = items.values.power(2, dtype=np.float64).sum(axis=1) - 2 * own + np.vecdot(centers, centers)[labels]
        return np.asarray(squares.clip(0))
    residuals = (items.values[rows] - centers[labels[rows]] for rows in row_blocks(len(items), 16 * items.shape[1]))
    return np.concatenate([np.vecdot(residual, residual) for residual in residuals])


RECORDS = (
    Validator("dunn", dunn, pairwise=True),
    Validator("silhouette", silhouette, pairwise=True),
    Validator("hubert_gamma", hubert_gamma, pairwise=True, geometries=FEATURES),
    Validator("entropy", entropy, better=None),
    Validator("davies_bouldin", davies_bouldin, better="lower", geometries=FEATURES),
    Validator("calinski_harabasz", calinski_harabasz, geometries=FEATURES),
)
