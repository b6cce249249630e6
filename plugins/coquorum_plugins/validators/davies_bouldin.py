"""The Davies-Bouldin index."""

import numpy as np

from coquorum.core import Array, Items
from coquorum.plugin import FEATURES, Validator

from ._centroids import centroids, squares_to


def score(labels: Array, *, items: Items) -> float:
    """Mean over the clusters of the worst ratio of two clusters' spreads to their distance; always Euclidean."""
    if not labels.any():
        return np.nan
    centers = centroids(items, labels)
    spread = np.bincount(labels, np.sqrt(squares_to(centers, items, labels))) / np.bincount(labels)
    between = Items(centers).distances
    return float(((spread + spread[:, None]) / np.where(between > 0, between, np.inf)).max(axis=1).mean())


RECORD = Validator("davies_bouldin", score, better="lower", geometries=FEATURES)
