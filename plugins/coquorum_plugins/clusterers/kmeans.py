"""k-means under each of the eight distances."""

from typing import Literal

import numpy as np

from coquorum.core import Array, Items, kmeans, unknown
from coquorum.plugin import Clusterer

from ._medians import kmedians

_INITS = ("k-means++", "random")


def fit(
    items: Items,
    n_clusters: int,
    *,
    rng: np.random.Generator,
    init: Literal["k-means++", "random"] = "k-means++",
    n_init: int = 1,
    max_iter: int = 300,
) -> Array:
    """k-means, with the centres that suit the metric.

    It lowers the sum of squared distances under ``euclidean``, and the sum of distances under the others.
    Centres are means, medians under ``manhattan``, normalised means under the correlations, and sign-aligned
    means under the absolute ones. The best of ``n_init`` starts is kept.
    """
    if init not in _INITS:
        raise unknown("init", init, _INITS)
    solutions = []
    for _ in range(max(n_init, 1)):
        start = rng.choice(len(items), n_clusters, replace=False) if init == "random" else None
        if items.geometry == "manhattan":
            solutions.append(kmedians(items, n_clusters, rng, start, max(max_iter, 1)))
        else:
            points, geometry = items.embedding, items.geometry
            solutions.append(kmeans(points, n_clusters, rng, geometry=geometry, start=start, max_iter=max(max_iter, 1)))
    return min(solutions, key=lambda solution: solution.cost).labels


RECORD = Clusterer("kmeans", fit, sparse=True, geometries=("euclidean", "manhattan", "angular", "axial"))
