"""The silhouette width."""

from coquorum.core import Array, Items, cluster_distances
from coquorum.plugin import Validator


def score(labels: Array, *, items: Items) -> float:
    """Mean over the items of (b - a) / max(a, b), for mean distances a to its own and b to the next cluster."""
    return float(cluster_distances(items, labels).silhouettes().mean())


RECORD = Validator("silhouette", score, pairwise=True)
