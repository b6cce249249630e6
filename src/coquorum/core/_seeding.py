"""Greedy k-means++ starts (Arthur and Vassilvitskii 2007), for any cost of serving one item from another."""

from collections.abc import Callable

import numpy as np

from ._arrays import Array
from ._kernel import kernel


def plus_plus(costs_from: Callable[[Array], Array], weights: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Return the positions of ``n_clusters`` items that lie far apart.

    ``costs_from`` takes a few positions and gives, in 32 bits, a row of costs to all items for each. Candidates are
    drawn in proportion to their cost so far, and the one that lowers the total most is kept.

    Examples
    --------
    >>> x = np.array([0, 0, 0, 9], np.float32)
    >>> seeds = plus_plus(lambda rows: abs(x[rows, None] - x), np.ones(4), 2, np.random.default_rng(0))
    >>> sorted(x[seeds].tolist())
    [0.0, 9.0]
    """
    draws = rng.random((n_clusters, 2 + int(np.log(n_clusters))))
    seeds, nearest = np.empty(n_clusters, np.int64), np.full(len(weights), np.inf, np.float32)
    cumulative = np.cumsum(weights)
    for c, uniform in enumerate(draws):
        candidates = cumulative[:-1].searchsorted((uniform if c else uniform[:1]) * cumulative[-1], "right")
        seeds[c] = candidates[_keep_best(costs_from(candidates), weights, nearest, cumulative)]
    return seeds


@kernel
def _keep_best(costs: Array, weights: Array, nearest: Array, cumulative: Array) -> int:
    """Return the best row of ``costs``, and bring each item's least cost and their running sum up to date."""
    best, lowest = 0, np.inf
    for row in range(len(costs)):
        total = 0.0
        for i in range(len(weights)):
            total += weights[i] * min(costs[row, i], nearest[i])
        if total < lowest:
            best, lowest = row, total
    total = 0.0
    for i in range(len(weights)):
        nearest[i] = min(costs[best, i], nearest[i])
        total += weights[i] * nearest[i]
        cumulative[i] = total
    return best
