"""k-means under each of the eight distances."""

from typing import Literal

import numpy as np

from coquorum.core import Array, Items, kmeans, plus_plus, positive, unknown
from coquorum.plugin import Clusterer

from ._hartigan import Hartigan
from ._medians import Medians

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
    means under the absolute ones. Small and wide data gets Hartigan's algorithm, and the rest Lloyd's. The best of
    ``n_init`` starts is kept.
    """
    if init not in _INITS:
        raise unknown("init", init, _INITS)
    n_init, max_iter = positive("n_init", n_init), positive("max_iter", max_iter)
    solutions = (_one_start(items, n_clusters, rng, init == "random", max_iter) for _ in range(n_init))
    return min(solutions, key=lambda solution: solution[1])[0]


def _one_start(items: Items, k: int, rng: np.random.Generator, random: bool, max_iter: int) -> tuple[Array, float]:
    if items.geometry != "manhattan" and not Hartigan.suits(items):
        start = rng.choice(len(items), k, replace=False) if random else None
        solution = kmeans(items.embedding, k, rng, geometry=items.geometry, start=start, max_iter=max_iter)
        return solution.labels, solution.cost
    solver = items.cached("k-means", lambda: Medians(items) if items.geometry == "manhattan" else Hartigan(items))
    k = min(k, n := len(solver.weights))  # a subsample may have too few distinct items
    seeds = rng.choice(n, k, replace=False) if random else plus_plus(solver.costs_from, solver.weights, k, rng)
    labels, cost = solver.solve(seeds, max_iter)
    return labels[solver.point_of], cost


RECORD = Clusterer("kmeans", fit, sparse=True, geometries=("euclidean", "manhattan", "angular", "axial"))
