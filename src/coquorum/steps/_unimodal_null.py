"""Compare the k-means cost of the data with that of null replicates of its shape, as in SigClust (Liu 2008)."""

import numpy as np
from scipy.special import chdtri

from coquorum._execution import Workers
from coquorum.core import Array, Items, dense, kmeans, principal_axes, unit_rows

from ._artefacts import without_artefacts
from ._embed import inner_products

_KS = (2, 3, 4, 6, 9)
_MAX_ITEMS, _MAX_DIMENSIONS = 400, 10
_MIN_REPLICATES, _MAX_REPLICATES = 124, 10_000
_BATCH = 16
# The quick check asks for this many standard deviations, among this many replicates of up to this many items.
_FAR, _FEW_REPLICATES, _MORE_ITEMS = 4.5, 24, 1_200


def unimodal_p_value(items: Items, alpha: float, rng: np.random.Generator, workers: Workers) -> float:
    """Return the Monte Carlo p-value against one elliptical distribution, from replicates enough for ``alpha``."""
    n_replicates = int(np.clip(2 / alpha, _MIN_REPLICATES, _MAX_REPLICATES))
    costs = _compare(without_artefacts(items, _MAX_ITEMS, rng), n_replicates, rng, workers)
    statistic = ((costs - costs.mean(axis=0)) / (costs.std(axis=0) + 1e-12)).min(axis=1)
    return float(np.mean(statistic <= statistic[0]))


def is_far_from_unimodal(items: Items, rng: np.random.Generator, workers: Workers) -> bool:
    """Tell, from a few replicates, whether the items lie far outside all that the null gives."""
    costs = _compare(items.subset(np.sort(rng.permutation(len(items))[:_MORE_ITEMS])), _FEW_REPLICATES, rng, workers)
    return bool((costs[0] < costs[1:].mean(axis=0) - _FAR * costs[1:].std(axis=0)).any())


def _compare(items: Items, n_replicates: int, rng: np.random.Generator, workers: Workers) -> Array:
    """Return the k-means costs, one per k, of the data and then of each replicate."""
    if len(items) < 4 or not items.twins.any() or not (x := _coordinates(items)).any():
        return np.zeros((2, 1))
    scores = _winsorized(_leading(x / abs(x).max()))
    seeds = np.array_split(rng.integers(2**63, size=n_replicates), -(-n_replicates // _BATCH))
    return np.vstack([_costs(scores, rng), *workers.local.map(_costs_of_replicates, scores, seeds, "Testing")])


def _coordinates(items: Items) -> Array:
    if items.metric == "euclidean" and items.shape[1] < len(items):
        x = dense(items.values).astype(np.float64)
        return x - x.mean(axis=0)
    variances, vectors = np.linalg.eigh(inner_products(items, np.float64))
    return (vectors * np.sqrt(variances.clip(0)))[:, variances > 1e-10 * variances[-1]]


def _leading(x: Array) -> Array:
    """Project on the leading axes, found with norms capped so that no single item makes one."""
    n, lengths = len(x), np.linalg.norm(x, axis=1, keepdims=True)
    d = max(min(_MAX_DIMENSIONS, max(n // 4, 3), n - 3), 1)
    return x @ principal_axes(x / np.maximum(lengths, np.median(lengths) + 1e-12), d)


def _winsorized(x: Array) -> Array:
    """Winsorise heavy tails, until no item lies farther out than its rank would in a Gaussian."""
    n, d = x.shape
    gaussian, factors = np.sqrt(chdtri(d, 1 - (np.arange(n) + 0.5) / n)), np.ones((n, 1))
    for _ in range(3):
        x = x - np.average(x, axis=0, weights=factors[:, 0])
        radii = np.sqrt(np.vecdot(x @ np.linalg.pinv((x * factors).T @ (x * factors)), x)) + 1e-12
        ratios = gaussian[np.argsort(np.argsort(radii))] / radii
        factors = np.minimum(ratios / np.median(ratios), 1)[:, None]
    x = x * factors - (x * factors).mean(axis=0)
    return x @ principal_axes(x, d)


def _costs_of_replicates(scores: Array, seeds: Array) -> Array:
    """Cluster replicates that keep the spread of each axis and the radius of each item, in random directions."""
    spread = np.linalg.norm(scores, axis=0)
    radii = np.linalg.norm(scores / spread, axis=1, keepdims=True)
    costs = []
    for rng in map(np.random.default_rng, seeds):
        replicate = _orthonormal(rng.standard_normal(scores.shape))
        # In one or two dimensions, equal radii are themselves a sign of clusters.
        for _ in range(3 if scores.shape[1] > 2 else 0):
            replicate = _orthonormal(unit_rows(replicate) * radii)
        costs.append(_costs(replicate * spread, rng))
    return np.array(costs)


def _orthonormal(x: Array) -> Array:
    x = x - x.mean(axis=0)
    variances, directions = np.linalg.eigh(x.T @ x)
    return x @ (directions / np.sqrt(variances.clip(1e-300)) @ directions.T)


def _costs(x: Array, rng: np.random.Generator) -> list[float]:
    x = (x / np.linalg.norm(x)).astype(np.float32)
    return [np.log(kmeans(x, k, rng).cost + 1e-7) for k in _KS if 2 * k <= len(x)]
