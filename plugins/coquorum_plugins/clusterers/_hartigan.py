"""k-means by moving one item at a time (Hartigan 1975), on the items' inner products.

With many features and few items, each item pulls its own centre so far towards itself that Lloyd's algorithm
stops where it started. Here the gain of a move allows for the shift of both centres, and its cost in time does not
grow with the number of features.
"""

import math

import numpy as np

from coquorum.core import Array, Items, kernel

# The inner products of this many items take 72 MB, and seconds to compute from a matrix of this size.
_MAX_ITEMS, _MAX_ENTRIES = 3_000, 2**26
_ITEMS_PER_FEATURE, _FEW_ITEMS = 10, 300


class Hartigan:
    """The distinct items, each weighted by its number of duplicates."""

    def __init__(self, items: Items) -> None:
        distinct, self.point_of, n_duplicates = np.unique(items.twins, return_inverse=True, return_counts=True)
        gram = _inner_products(items)
        self._gram = gram if len(distinct) == len(items) else gram[np.ix_(distinct, distinct)]
        self._squares, self.weights = self._gram.diagonal().copy(), n_duplicates.astype(np.float64)
        self._unit, self._axial = items.geometry != "euclidean", items.geometry == "axial"
        # A move has to gain more than this. A median, so that one far item does not set it.
        self._rounding = 1e-12 * (np.median(abs(gram[::8, ::8])) + self._unit)

    @staticmethod
    def suits(items: Items) -> bool:
        """Tell whether the items are few enough, or few for their features."""
        n, p = items.shape
        width = p * p // 2 if items.metric == "kendall" else p
        return n <= min(max(_ITEMS_PER_FEATURE * width, _FEW_ITEMS), _MAX_ITEMS, _MAX_ENTRIES // p)

    def costs_from(self, points: Array) -> Array:
        """Return the squared distances from some points (down) to all (across)."""
        dots = abs(self._gram[points]) if self._axial else self._gram[points]
        return np.asarray(abs(self._squares[points, None] - 2 * dots + self._squares), np.float32)

    def solve(self, seeds: Array, max_iter: int) -> tuple[Array, float]:
        """Return the labels and their cost less a constant, starting with each point at its nearest seed."""
        seeds = np.unique(seeds)  # they repeat if the metric tells fewer points apart
        k, n = len(seeds), len(self.weights)
        labels = self.costs_from(seeds).argmin(axis=0)
        labels[seeds] = np.arange(k)
        is_flipped = self._axial & (self._gram[seeds[labels], np.arange(n)] < 0)
        signed_weights = np.where(is_flipped, -self.weights, self.weights)
        sums = (np.zeros((k, n)), np.zeros(k), np.zeros(k))
        explained = _descend(
            self._gram, labels, signed_weights, sums, self._unit, self._axial, self._rounding, max_iter
        )
        return labels, -explained


def _inner_products(items: Items) -> Array:
    if items.geometry == "euclidean":
        # These differ from the inner products by a term for each item, which changes no sum of squares.
        return -0.5 * np.square(items.distances)
    if items.geometry == "angular":
        return 1 - items.distances
    if isinstance(x := items.embedding, np.ndarray):
        return np.asarray(x @ x.T, np.float64)
    return np.asarray((x.matrix @ x.matrix.T).toarray() - x.shape[1] * np.outer(x.shift, x.shift), np.float64)


@kernel
def _explained(square: float, total_weight: float, unit: bool) -> float:
    """Return what a cluster takes off the cost, given the squared length of the sum of its points."""
    return 2 * math.sqrt(abs(square)) if unit else square / total_weight


@kernel
def _add(gram: Array, i: int, weight: float, c: int, sums: tuple[Array, ...]) -> None:
    """Add ``weight`` times point ``i`` to the sum of cluster ``c``."""
    dots, squares, _ = sums
    squares[c] += weight * (2 * dots[c, i] + weight * gram[i, i])
    for j in range(len(gram)):
        dots[c, j] += weight * gram[i, j]


@kernel
def _descend(
    gram: Array,
    labels: Array,
    signed_weights: Array,
    sums: tuple[Array, ...],
    unit: bool,
    axial: bool,
    tolerance: float,
    max_iter: int,
) -> float:
    """Sweep until no move helps. A point's weight carries the sign that the point has in its cluster."""
    dots, squares, total_weight = sums  # of each cluster's sum: its products with the points, squared length and weight
    for i in range(len(labels)):
        _add(gram, i, signed_weights[i], labels[i], sums)
        total_weight[labels[i]] += abs(signed_weights[i])
    for _ in range(max_iter):
        moved = False
        for i in range(len(labels)):
            own, weight = labels[i], abs(signed_weights[i])
            if total_weight[own] == weight:
                continue
            itself = weight * weight * gram[i, i]
            rest = _explained(
                squares[own] - 2 * signed_weights[i] * dots[own, i] + itself, total_weight[own] - weight, unit
            )
            best, best_gain = own, _explained(squares[own], total_weight[own], unit) - rest + tolerance
            for c in range(len(total_weight)):
                dot = abs(dots[c, i]) if axial else dots[c, i]
                joined = _explained(squares[c] + 2 * weight * dot + itself, total_weight[c] + weight, unit)
                gain = joined - _explained(squares[c], total_weight[c], unit)
                if c != own and gain > best_gain:
                    best, best_gain = c, gain
            if best != own or (axial and signed_weights[i] * dots[own, i] < itself - tolerance):
                _add(gram, i, -signed_weights[i], own, sums)
                signed_weights[i] = -weight if axial and dots[best, i] < 0 else weight
                _add(gram, i, signed_weights[i], best, sums)
                total_weight[own] -= weight
                total_weight[best] += weight
                labels[i], moved = best, True
        if not moved:
            break
    total = 0.0
    for c in range(len(total_weight)):
        total += _explained(squares[c], total_weight[c], unit)
    return total
