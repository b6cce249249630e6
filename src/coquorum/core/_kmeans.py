"""k-means on dense or sparse rows, in the three geometries whose centres are sums of rows."""

from typing import NamedTuple

import numpy as np

from ._arrays import Array
from ._kernel import kernel
from ._linalg import ShiftedRows
from ._metrics import Geometry

# Rows per matrix product: enough for BLAS to be efficient, few enough to stay in the cache.
_BLOCK = 128


class KMeans(NamedTuple):
    """A k-means solution."""

    labels: Array
    centers: Array
    #: The weighted sum of squared distances from the rows to their centres.
    cost: float


class _Rows(NamedTuple):
    """Dense or sparse rows as one type, so that each kernel is compiled once. The unused part is empty."""

    values: Array
    indptr: Array
    indices: Array
    data: Array
    shift: Array
    squares: Array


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
    rows, axial = _as_rows(points), geometry == "axial"
    weights = np.ones(points.shape[0]) if weights is None else np.array(weights, dtype=np.float64)
    solutions = []
    for _ in range(n_init):
        if start is None:
            seeds = _plus_plus(rows, weights, seeding_draws(n_clusters, rng), axial)
        else:
            seeds = np.array(start, dtype=np.int64)
        solutions.append(KMeans(*_lloyd(rows, weights, seeds, geometry != "euclidean", axial, max_iter)))
    return min(solutions, key=lambda solution: solution.cost)


def seeding_draws(n_clusters: int, rng: np.random.Generator) -> Array:
    """Return uniform numbers for greedy k-means++: a row per centre, a column per candidate."""
    return rng.random((n_clusters, 2 + int(np.log(n_clusters))))


@kernel
def draw(mass: Array, uniform: Array) -> Array:
    """Pick a position for each uniform number, with chances in proportion to ``mass``."""
    total = mass.sum()
    picks = np.empty(len(uniform), np.int64)
    for t in range(len(uniform)):
        pick, left = 0, uniform[t] * total - mass[0]
        while left >= 0 and pick < len(mass) - 1:
            pick += 1
            left -= mass[pick]
        picks[t] = pick
    return picks


def _as_rows(points: Array | ShiftedRows) -> _Rows:
    if isinstance(points, np.ndarray):
        values = np.require(points, np.float32, ["C", "W"])
        none = np.empty(0, np.float32)
        return _Rows(values, np.empty(0, np.int64), np.empty(0, np.int32), none, none, np.vecdot(values, values))
    x, shift = points.matrix, points.shift
    squares = x.power(2).sum(axis=1) - 2 * shift * x.sum(axis=1) + x.shape[1] * shift**2
    indptr, indices = x.indptr.astype(np.int64), x.indices.astype(np.int32, copy=False)
    return _Rows(np.empty((0, x.shape[1]), np.float32), indptr, indices, x.data, shift, squares)


@kernel
def _add_row(rows: _Rows, i: int, weight: float, total: Array) -> None:
    if len(rows.values):
        for f in range(len(total)):
            total[f] += weight * rows.values[i, f]
    else:
        for entry in range(rows.indptr[i], rows.indptr[i + 1]):
            total[rows.indices[entry]] += weight * rows.data[entry]
        if rows.shift[i]:
            for f in range(len(total)):
                total[f] -= weight * rows.shift[i]


@kernel
def _take(rows: _Rows, which: Array) -> Array:
    out = np.zeros((len(which), rows.values.shape[1]), np.float32)
    for a in range(len(which)):
        _add_row(rows, which[a], np.float32(1), out[a])  # type: ignore[arg-type]
    return out


@kernel
def _dots(rows: _Rows, which: Array, centers: Array) -> Array:
    """Return the inner products of the centres (down) with the chosen rows (across), in rising order."""
    if len(rows.values):
        unbroken = which[-1] - which[0] == len(which) - 1
        block = rows.values[which[0] : which[-1] + 1] if unbroken else _take(rows, which)
        return np.dot(centers, block.T)
    out = np.empty((len(centers), len(which)), np.float32)
    for c in range(len(centers)):
        level = centers[c].sum()
        for a, i in enumerate(which):
            total = -rows.shift[i] * level
            for entry in range(rows.indptr[i], rows.indptr[i + 1]):
                total += rows.data[entry] * centers[c, rows.indices[entry]]
            out[c, a] = total
    return out


@kernel
def _plus_plus(rows: _Rows, weights: Array, uniform: Array, axial: bool) -> Array:
    n = len(weights)
    seeds, everything, mass = np.empty(len(uniform), np.int64), np.arange(n), weights.copy()
    nearest = np.full(n, np.inf, np.float32)
    for c in range(len(seeds)):
        candidates = draw(mass, uniform[c] if c else uniform[c, :1])
        costs = _dots(rows, everything, _take(rows, candidates))
        best, lowest = 0, np.inf
        for t, candidate in enumerate(candidates):
            total = 0.0
            for i in range(n):
                dot = abs(costs[t, i]) if axial else costs[t, i]
                cost = rows.squares[i] + rows.squares[candidate] - dot - dot
                costs[t, i] = min(max(cost, np.float32(0)), nearest[i])
                total += weights[i] * costs[t, i]
            if total < lowest:
                best, lowest = t, total
        seeds[c], nearest = candidates[best], costs[best]
        for i in range(n):
            mass[i] = weights[i] * nearest[i]
    return seeds


@kernel
def _two_nearest(dots: Array, lengths: Array, axial: bool) -> tuple[Array, Array, Array]:
    """Return each row's nearest centre, and its two least squared distances less its own squared length."""
    n = dots.shape[1]
    nearest, first, second = (np.zeros(n, np.int32), np.full(n, np.inf, np.float32), np.full(n, np.inf, np.float32))
    for c in range(len(lengths)):
        for a in range(n):
            dot = abs(dots[c, a]) if axial else dots[c, a]
            cost = lengths[c] - dot - dot
            nearest[a] = c if cost < first[a] else nearest[a]
            second[a] = min(second[a], max(cost, first[a]))
            first[a] = min(cost, first[a])
    return nearest, first, second


@kernel
def _move_centers(centers: Array, sums: Array, mass: Array, unit: bool) -> tuple[Array, Array]:
    """Set the centres from their sums; return their squared lengths and how far each moved."""
    lengths, moved = np.zeros(len(centers), np.float32), np.zeros(len(centers))
    for c in range(len(centers)):
        size = np.sqrt(np.dot(sums[c], sums[c])) if unit else mass[c]
        scale, length, step = 1 / size if size > 0 else 0.0, 0.0, 0.0
        for f in range(centers.shape[1]):
            before, centers[c, f] = centers[c, f], sums[c, f] * scale
            length, step = length + centers[c, f] ** 2, step + (centers[c, f] - before) ** 2
        lengths[c], moved[c] = 1 if unit else length, np.sqrt(step)
    return lengths, moved


@kernel
def _lloyd(
    rows: _Rows, weights: Array, seeds: Array, unit: bool, axial: bool, max_iter: int
) -> tuple[Array, Array, float]:
    """Alternate assignment and centres. A row is compared again only once the centres have moved far
    enough to use up the margin between its two nearest (Hamerly 2010)."""  # noqa: D205, D209
    n, k = len(weights), len(seeds)
    centers = _take(rows, seeds)
    sums, mass, counts = np.zeros(centers.shape), np.zeros(k), np.zeros(k, np.int64)
    labels, sign, margin, gap = np.full(n, -1, np.int32), np.ones(n), np.zeros(n), np.zeros(n)
    lengths = np.empty(k, np.float32)
    for c in range(k):
        lengths[c] = rows.squares[seeds[c]]
    doubtful, n_doubtful = np.arange(n), n

    def move(i: int, c: int, side: float) -> None:
        if labels[i] >= 0:
            _add_row(rows, i, -sign[i] * weights[i], sums[labels[i]])
            mass[labels[i]] -= weights[i]
            counts[labels[i]] -= 1
        _add_row(rows, i, side * weights[i], sums[c])
        mass[c] += weights[i]
        counts[c] += 1
        labels[i], sign[i] = c, side

    for _ in range(max_iter):
        changes = 0
        step = _BLOCK if len(rows.values) else _BLOCK * _BLOCK
        for start in range(0, n_doubtful, step):
            block = doubtful[start : min(start + step, n_doubtful)]
            dots = _dots(rows, block, centers)
            nearest, first, second = _two_nearest(dots, lengths, axial)
            for a, i in enumerate(block):
                gap[i] = np.sqrt(max(first[a] + rows.squares[i], 0))
                margin[i] = np.sqrt(max(second[a] + rows.squares[i], 0)) - gap[i]
                side = -1.0 if axial and dots[nearest[a], a] < 0 else 1.0
                if (nearest[a] != labels[i] and (margin[i] > 0 or labels[i] < 0)) or side != sign[i]:
                    move(i, nearest[a], side)
                    changes += 1
        for c in range(k):
            if not counts[c]:
                farthest, widest = 0, -1.0
                for i in range(n):
                    if gap[i] > widest and counts[labels[i]] > 1:
                        farthest, widest = i, gap[i]
                move(farthest, c, 1.0)
                margin[farthest] = 0
        lengths, moved = _move_centers(centers, sums, mass, unit)
        if not changes:
            break
        n_doubtful, longest = 0, moved.max()
        for i in range(n):
            margin[i] -= moved[labels[i]] + longest
            doubtful[n_doubtful] = i
            n_doubtful += axial or margin[i] <= 0  # a margin says nothing of a change of sign
    cost = 0.0
    for i in range(n):
        cost += weights[i] * rows.squares[i]
    for c in range(k):
        size = np.dot(sums[c], sums[c])
        cost -= 2 * np.sqrt(size) - mass[c] if unit else size / mass[c]
    return labels, centers, max(cost, 0.0)
