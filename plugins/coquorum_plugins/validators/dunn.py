"""Dunn's index."""

import numpy as np

from coquorum.core import Array, Items, cluster_distances
from coquorum.plugin import Validator


def score(labels: Array, *, items: Items) -> float:
    """Least distance between two clusters over the greatest diameter of one."""
    found = cluster_distances(items, labels)
    return found.separation / found.diameter if labels.any() and found.diameter > 0 else np.nan


RECORD = Validator("dunn", score, pairwise=True)
