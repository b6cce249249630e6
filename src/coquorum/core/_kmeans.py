"""k-means on dense or sparse rows, in the three geometries whose centres are sums of rows, and its seeding.

The kernels get their work space from Python and call few NumPy functions, since each would add to the time
that the very first call spends compiling.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ._arrays import Array, kernel_input
from ._kernel import kernel
from ._linalg import ShiftedRows
from ._metrics import Geometry

# Rows per matrix product: enough for BLAS to be efficient, few enough to stay in the cache.
_BLOCK = 128

#: ``indptr``, ``indices``, ``data`` and ``shift``. It is ``None`` for dense rows, and numba then drops its branches.
_Sparse: TypeAlias = tuple[Array, Array, Array, Array] | None


class KMeans(NamedTuple):
    """A k-means solution."""

    labels: Array
    centers: Array
    #: The weighted sum of squared distances from the rows to their centres.
    cost: float


def kmeans(
    points: Array | ShiftedRows,
    n_clusters: int,
    rng: np.random.Generator,
    *,
    geometry: Geometry = "euclidean",
    weights: Array | None = None,
    n_init: int = 1,
    max_iter: int = 300,
    start: Array | None = None,
) -> KMeans:
    """Cluster the rows of ``points`` by Lloyd's algorithm, keeping the best of ``n_init`` starts.

    Starts are greedy k-means++, or the rows whose positions are in ``start``. Centres are means in the
    ``"euclidean"`` geometry, normalised means in the ``"angular"`` and sign-aligned ones in the ``"axial"``.
    The work is in 32 bits, so centre points that lie far from the origin. No cluster ends empty.

    Examples
    --------
    >>> kmeans(np.array([[0.0], [1.0], [9.0]]), 2, np.random.default_rng(0)).cost
    0.5
    """
    rows = _Rows(points, geometry)
    weights = np.ones(points.shape[0]) if weights is None else np.array(weights, dtype=np.float64)
    starts = (plus_plus(rows.costs_from, weights, n_clusters, rng) if start is None else start for _ in range(n_init))
    return min((_solve(rows, weights, seeds, int(max_iter)) for seeds in starts), key=lambda solution: solution.cost)


class _Rows:
    """Dense or sparse points in 32 bits, in the form that the kernels take."""

    def __init__(self, points: Array | ShiftedRows, geometry: Geometry) -> None:
        self.points, self.unit, self.axial = points, geometry != "euclidean", geometry == "axial"
        self.everything, self.block = np.arange(points.shape[0]), np.empty((_BLOCK, points.shape[1]), np.float32)
        self.sparse: _Sparse = None
        if isinstance(points, np.ndarray):
            self.values = kernel_input(points, np.float32)
            self.squares = np.vecdot(self.values, self.values)
        else:
            x, shift = points.matrix, points.shift
            self.values, self.sparse = np.empty((0, 0), np.float32), (x.indptr, x.indices, x.data, shift)
            self.squares = x.power(2).sum(axis=1) - 2 * shift * x.sum(axis=1) + x.shape[1] * shift**2

    def take(self, which: Array) -> Array:
        if isinstance(self.points, np.ndarray):
            return self.values[which]
        return self.points.matrix[which].toarray() - self.points.shift[which, None]

    def costs_from(self, which: Array) -> Array:
        """Return the squared distances from the chosen rows (down) to all rows (across)."""
        dots = _products(self.values, self.sparse, self.everything, self.take(which), self.block)
        return _to_costs(dots, self.squares, which, self.axial)


def _solve(rows: _Rows, weights: Array, seeds: Array, max_iter: int) -> KMeans:
    centers = rows.take(seeds)
    n, (k, p) = len(weights), centers.shape
    labels, pending = np.full(n, -1, np.int32), rows.everything.copy()
    sign, margin, distance = np.ones(n), np.zeros(n), np.zeros(n)
    per_row = (rows.squares, weights, labels, sign, margin, distance, pending)
    sums, total_weight, counts, moved = np.zeros((k, p)), np.zeros(k), np.zeros(k, np.int64), np.zeros(k)
    per_cluster = (centers, rows.squares[seeds], sums, total_weight, counts, moved)
    size = _BLOCK if rows.sparse is None else _BLOCK * _BLOCK
    per_block = (rows.block, np.empty(size, np.int32), np.empty((2, size), np.float32))
    _lloyd(rows.values, rows.sparse, per_row, per_cluster, per_block, rows.unit, rows.axial, max_iter)
    sizes = np.vecdot(sums, sums)
    explained = (
        2 * np.sqrt(sizes) - total_weight if rows.unit else sizes / np.where(total_weight > 0, total_weight, np.inf)
    )
    return KMeans(labels, centers, max(float(weights @ rows.squares - explained.sum()), 0.0))


@kernel
def _add_row(values: Array, sparse: _Sparse, i: int, weight: float, total: Array) -> None:
    if sparse is None:
        for f in range(len(total)):
            total[f] += weight * values[i, f]
    else:
        indptr, indices, data, shift = sparse
        for entry in range(indptr[i], indptr[i + 1]):
            total[indices[entry]] += weight * data[entry]
        if shift[i]:
            for f in range(len(total)):
                total[f] -= weight * shift[i]


@kernel
def _products(values: Array, sparse: _Sparse, which: Array, centers: Array, block: Array) -> Array:
    """Return the inner products of the centres (down) with the chosen rows (across), which come in rising order."""
    if sparse is None:
        if which[-1] - which[0] == len(which) - 1:
            return np.dot(centers, values[which[0] : which[-1] + 1].T)
        for a in range(len(which)):
            for f in range(block.shape[1]):
                block[a, f] = values[which[a], f]
        return np.dot(centers, block[: len(which)].T)
    indptr, indices, data, shift = sparse
    out = np.empty((len(centers), len(which)), np.float32)
    for c in range(len(centers)):
        center_sum = np.float32(0)
        for f in range(centers.shape[1]):
            center_sum += centers[c, f]
        for a, i in enumerate(which):
            total = -shift[i] * center_sum
            for entry in range(indptr[i], indptr[i + 1]):
                total += data[entry] * centers[c, np.uint32(indices[entry])]
            out[c, a] = total
    return out


@kernel
def _to_costs(dots: Array, squares: Array, which: Array, axial: bool) -> Array:
    for a in range(len(which)):
        own = squares[which[a]]
        for i in range(len(squares)):
            dot = abs(dots[a, i]) if axial else dots[a, i]
            dots[a, i] = abs(own + squares[i] - dot - dot)  # rounding can leave it just below 0
    return dots


@kernel
def _two_nearest(dots: Array, lengths: Array, axial: bool, nearest: Array, least: Array) -> None:
    """Find each row's nearest centre, and its two least squared distances less its own squared length."""
    first, second = least[0], least[1]
    for a in range(dots.shape[1]):
        nearest[a], first[a], second[a] = 0, np.inf, np.inf
    for c in range(len(lengths)):
        length = lengths[c]
        for a in range(dots.shape[1]):
            dot = abs(dots[c, a]) if axial else dots[c, a]
            best, low, next_low = nearest[a], first[a], second[a]
            cost = length - dot - dot
            nearest[a] = np.int32(c) if cost < low else best
            first[a], second[a] = min(cost, low), min(next_low, max(cost, low))


@kernel
def _move_centers(centers: Array, lengths: Array, sums: Array, total_weight: Array, unit: bool, moved: Array) -> float:
    """Set the centres from their sums, with their squared lengths and how far each moved; return the longest move."""
    longest = 0.0
    for c in range(len(centers)):
        square = step = 0.0
        for f in range(centers.shape[1]):
            square += sums[c, f] * sums[c, f]
        size = math.sqrt(square) if unit else total_weight[c]
        scale = 1 / size if size > 0 else 0.0
        for f in range(centers.shape[1]):
            before, centers[c, f] = centers[c, f], sums[c, f] * scale
            step += (centers[c, f] - before) * (centers[c, f] - before)
        lengths[c], moved[c] = 1 if unit else square * scale * scale, math.sqrt(step)
        longest = moved[c] if moved[c] > longest else longest
    return longest


@kernel
def _lloyd(
    values: Array,
    sparse: _Sparse,
    per_row: tuple[Array, ...],
    per_cluster: tuple[Array, ...],
    per_block: tuple[Array, ...],
    unit: bool,
    axial: bool,
    max_iter: int,
) -> None:
    """Alternate assignment and centres.

    ``distance`` is a row's distance to its centre, and ``margin`` a lower bound on how much farther the next centre is.
    Only the rows whose bound has fallen to 0, listed in ``pending``, are compared again (Hamerly 2010). In the axial
    geometry, ``sign`` is -1 for a row that points away from its centre.
    """
    squares, weights, labels, sign, margin, distance, pending = per_row
    centers, lengths, sums, total_weight, counts, moved = per_cluster
    block, nearest, least = per_block
    n = n_pending = len(labels)

    def move(i: int, c: int, direction: float) -> None:
        if labels[i] >= 0:
            _add_row(values, sparse, i, -sign[i] * weights[i], sums[labels[i]])
            total_weight[labels[i]] -= weights[i]
            counts[labels[i]] -= 1
        _add_row(values, sparse, i, direction * weights[i], sums[c])
        total_weight[c] += weights[i]
        counts[c] += 1
        labels[i], sign[i] = c, direction

    for _ in range(max_iter):
        changed = False
        for start in range(0, n_pending, len(nearest)):
            which = pending[:n_pending][start : start + len(nearest)]
            dots = _products(values, sparse, which, centers, block)
            _two_nearest(dots, lengths, axial, nearest, least)
            for a in range(len(which)):
                i, c = which[a], nearest[a]
                distance[i] = math.sqrt(abs(least[0, a] + squares[i]))
                margin[i] = math.sqrt(abs(least[1, a] + squares[i])) - distance[i]
                direction = -1.0 if axial and dots[c, a] < 0 else 1.0
                if (c != labels[i] and (margin[i] > 0 or labels[i] < 0)) or direction != sign[i]:
                    move(i, c, direction)
                    changed = True
        for c in range(len(counts)):
            if not counts[c]:  # an empty cluster takes the row that is farthest from its centre
                farthest, greatest = 0, -1.0
                for i in range(n):
                    if distance[i] > greatest and counts[labels[i]] > 1:
                        farthest, greatest = i, distance[i]
                move(farthest, c, 1.0)
                margin[farthest] = 0
        n_pending, longest = 0, _move_centers(centers, lengths, sums, total_weight, unit, moved)
        if not changed:
            break
        for i in range(n):
            margin[i] -= moved[labels[i]] + longest
            pending[n_pending] = i
            n_pending += axial | (margin[i] <= 0)  # a margin says nothing of a change of sign


def plus_plus(costs_from: Callable[[Array], Array], weights: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Return the positions of ``n_clusters`` seeds, by greedy k-means++ (Arthur and Vassilvitskii 2007).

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
