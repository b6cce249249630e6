"""Compare the k-means cost of the data with that of null replicates of its shape, as in SigClust (Liu 2008)."""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri, stdtr

from coquorum.core import Array, Items, dense, kmeans, principal_axes, unit_rows

from ._artefacts import without_artefacts, without_skew
from ._scaling import inner_products

_KS = (2, 3, 4, 6, 9)
_MAX_DIMENSIONS = 10
# Replicates are drawn in rounds of these sizes. A round is the last if the p-value lies outside this range.
_ROUNDS, _UNDECIDED = (6, 12, 22), (1e-4, 0.3)
# Small samples understate the skew. The most is that of a gamma distribution of shape 0.25.
_SKEW_FACTOR, _MAX_SKEW = 1.4, 4.0
# The costs at five values of k are correlated, and act like this many independent tests.
_N_TESTS = 2.5


def simulation_test(items: Items, rng: np.random.Generator) -> float:
    """Return the p-value against two nulls: features that are each skewed, and a mixture of skewed sources.

    Under the first, the items are elliptical once each feature is transformed.
    """
    items, p_value = without_artefacts(items, rng), 0.0
    for view, null in ((without_skew, _elliptical), (lambda items: items, _skewed)):
        if not items.twins.any() or not (x := _coordinates(view(items))).any():
            return 1.0
        leading = _leading(x / abs(x).max())
        p_value = max(p_value, _compare(_costs(_winsorized(leading), rng), null(leading), rng))
        if p_value > _UNDECIDED[1]:
            break
    return p_value


def _compare(observed: Array, replicate: Callable[[np.random.Generator], Array], rng: np.random.Generator) -> float:
    """Take the replicates' log costs to be normal, so that a few dozen give small p-values too."""
    costs: list[Array] = []
    for n in np.cumsum(_ROUNDS):
        costs += [_costs(replicate(rng), rng) for _ in range(n - len(costs))]
        t = (observed - np.mean(costs, axis=0)) / (np.std(costs, axis=0, ddof=1) * np.sqrt(1 + 1 / n) + 1e-12)
        p_value = min(_N_TESTS * float(stdtr(n - 1, t.min())), 1.0)
        if not _UNDECIDED[0] < p_value < _UNDECIDED[1]:
            break
    return p_value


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
    gaussian, factors = np.sqrt(chdtri(d, 1 - (np.arange(n) + 0.5) / n)), np.ones(n)
    for _ in range(3):
        x = x - factors @ x / factors.sum()
        radii = np.linalg.norm(x @ _sphering(x * factors[:, None]), axis=1) + 1e-12
        ratios = gaussian[np.argsort(np.argsort(radii))] / radii
        factors = np.minimum(ratios / np.sort(ratios)[n // 2], 1)
    return x * factors[:, None] - factors @ x / n


def _elliptical(scores: Array) -> Callable[[np.random.Generator], Array]:
    """Make replicates that keep the spread of each axis and the radius of each item, in random directions."""
    scores = _winsorized(scores)
    scores = scores @ principal_axes(scores, scores.shape[1])
    spread = np.linalg.norm(scores, axis=0)
    radii = np.linalg.norm(scores / spread, axis=1, keepdims=True)

    def replicate(rng: np.random.Generator) -> Array:
        x = _orthonormal(rng.standard_normal(scores.shape))
        # In one or two dimensions, equal radii are themselves a sign of clusters.
        for _ in range(3 if scores.shape[1] > 2 else 0):
            x = _orthonormal(unit_rows(x) * radii)
        return x * spread

    return replicate


def _skewed(scores: Array) -> Callable[[np.random.Generator], Array]:
    """Make replicates with the same covariance, from gamma sources along the most skewed orthogonal directions."""
    sources = _most_skewed(_orthonormal(scores) * np.sqrt(len(scores)))
    skews = (_SKEW_FACTOR * (sources**3).mean(axis=0)).clip(0.1, _MAX_SKEW)
    mixing = sources.T @ scores
    return lambda rng: _winsorized(_orthonormal(rng.gamma(4 / skews**2, skews, sources.shape)) @ mixing)


def _most_skewed(z: Array) -> Array:
    """Rotate whitened points, by the tensor power method (Anandkumar et al. 2014) from the farthest ones."""
    sources = []
    for _ in range(z.shape[1]):
        directions = unit_rows(z[np.argsort(-np.vecdot(z, z))[:8]])
        for _ in range(6):
            directions = unit_rows(np.square(directions @ z.T) @ z)
        best = directions[((directions @ z.T) ** 3).sum(axis=1).argmax()]
        sources.append(z @ best)
        z = z - np.outer(sources[-1], best)
    return np.column_stack(sources)


def _sphering(x: Array) -> Array:
    variances, directions = np.linalg.eigh(x.T @ x)
    return directions / np.sqrt(variances.clip(1e-12 * variances[-1] + 1e-300)) @ directions.T


def _orthonormal(x: Array) -> Array:
    x = x - x.mean(axis=0)
    return x @ _sphering(x)


def _costs(x: Array, rng: np.random.Generator) -> Array:
    x = (x / np.linalg.norm(x)).astype(np.float32)
    return np.log([kmeans(x, k, rng).cost + 1e-7 for k in _KS if k == 2 or 2 * k <= len(x)])
