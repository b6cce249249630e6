"""The test for any clusters at all: does k-means gain more on the data than on single clouds of its shape?"""

import numpy as np

from coquorum.core import Array, kmeans, principal_axes, unit_rows

from .._parallel import Workers
from .._space import Coordinates

_KS = (2, 3, 4, 6, 9)
_MOST_ITEMS, _MOST_DIMENSIONS = 400, 10
_LEAST_COPIES, _MOST_COPIES = 99, 9_999
_BATCH = 10


def null_p_value(coordinates: Coordinates, alpha: float, rng: np.random.Generator, workers: Workers) -> float:
    """Return the Monte Carlo p-value against one elliptical cloud with the data's spread and its heavy tails."""
    scores = _scores(coordinates.take(np.sort(rng.permutation(len(coordinates.points))[:_MOST_ITEMS])))
    if len(scores) < 4 or not scores.any():
        return 1.0
    n_copies = int(np.clip(2 / alpha, _LEAST_COPIES, _MOST_COPIES))
    seeds = np.array_split(rng.integers(2**63, size=n_copies), -(-n_copies // _BATCH))
    costs = np.vstack([_costs(scores, rng), *workers.local.map(_costs_of_copies, scores, seeds, "Testing")])
    statistic = ((costs - costs.mean(axis=0)) / (costs.std(axis=0) + 1e-12)).min(axis=1)
    return float(np.mean(statistic <= statistic[0]))


def _scores(coordinates: Coordinates) -> Array:
    """Return the leading components, less what the number of detected genes explains: depth bends a cloud."""
    x = coordinates.points.astype(np.float64)
    n, detected = len(x), coordinates.detected
    if detected is not None and n >= 20 and detected.std() > 0.02 * detected.mean():
        powers = np.vander((detected - detected.mean()) / detected.std(), 4)
        x -= powers @ np.linalg.lstsq(powers, x)[0]
    x -= x.mean(axis=0)
    return x @ principal_axes(x, max(min(_MOST_DIMENSIONS, max(n // 4, 3), n - 3), 1))


def _costs_of_copies(scores: Array, seeds: Array) -> Array:
    spread = np.linalg.norm(scores, axis=0)
    radii = np.linalg.norm(scores / spread, axis=1, keepdims=True)
    n, d = scores.shape
    # In one or two dimensions, equal radii are themselves a sign of clusters.
    gaussian = d < 3 and n * np.sum(radii**4) < d * (d + 2)
    costs = []
    for rng in map(np.random.default_rng, seeds):
        copy = _orthonormal(rng.standard_normal((n, d)))
        for _ in range(0 if gaussian else 3):
            copy = _orthonormal(unit_rows(copy) * radii)
        costs.append(_costs(copy * spread, rng))
    return np.array(costs)


def _orthonormal(x: Array) -> Array:
    x = x - x.mean(axis=0)
    variances, directions = np.linalg.eigh(x.T @ x)
    return x @ (directions / np.sqrt(variances.clip(1e-300)) @ directions.T)


def _costs(x: Array, rng: np.random.Generator) -> list[float]:
    x = (x / np.linalg.norm(x)).astype(np.float32)
    return [np.log(kmeans(x, k, rng).cost + 1e-7) for k in _KS if 2 * k <= len(x)]
