"""Keep, for each of many queries, the few least costs that it has been offered."""

import numpy as np

from ._arrays import Array, kernel_input
from ._kernel import kernel

# Distances to this many points are computed at a time, in blocks of about this many, which stay in the cache.
_POINTS, _BLOCK = 4096, 2**15
# Up to this many neighbours, sorting without branches is quickest.
_FEW = 8
# A candidate is one integer: the bits of its cost, which order as the cost does, and then its position.
# This one has an infinite cost and the position -1.
_NONE = 0x7F800000FFFFFFFF


class Shortlists:
    """The ``k`` best candidates so far of each query. ``askers`` and ``names`` are positions of queries and points."""

    def __init__(self, n_queries: int, k: int) -> None:
        self._best = np.full((n_queries, k), _NONE)

    def offer_costs(self, costs: Array, askers: Array, names: Array) -> None:
        """Take in a block of costs, askers by points."""
        _keep_least(np.ascontiguousarray(costs, np.float32), askers, names, self._best)

    def offer_points(self, queries: Array, askers: Array, points: Array, names: Array) -> None:
        """Take in the squared distances from ``queries[askers]`` to ``points``, which come `with_lengths`."""
        _compare(kernel_input(queries, np.float32), askers, points, names, self._best)

    def result(self) -> tuple[Array, Array]:
        """Return the names and the costs, the least first."""
        return self._best.astype(np.int32), (self._best >> 32).astype(np.int32).view(np.float32)


def with_lengths(points: Array) -> Array:
    """Return rows whose product with ``[query, 1, query @ query]`` is the squared distance."""
    columns = [-2 * points, np.vecdot(points, points), np.ones(len(points))]
    return np.ascontiguousarray(np.column_stack(columns), dtype=np.float32)


@kernel
def _compare(queries: Array, askers: Array, points: Array, names: Array, best: Array) -> None:
    few = best.shape[1] <= _FEW
    step = min(max(_BLOCK // max(len(points), 1), 64), 256)
    block = np.ones((step, points.shape[1]), np.float32)
    for start in range(0, len(askers), step):
        rows = askers[start : start + step]
        for a, i in enumerate(rows):
            square = np.float32(0)
            for f in range(queries.shape[1]):
                block[a, f] = queries[i, f]
                square += queries[i, f] * queries[i, f]
            block[a, -1] = square
        for first in range(0, len(points), _POINTS):
            part = slice(first, first + _POINTS)
            if few:
                _keep_few(np.dot(points[part], block[: len(rows)].T), rows, names[part], best)
            else:
                _keep_least(np.dot(block[: len(rows)], points[part].T), rows, names[part], best)


@kernel
def _keep_few(costs: Array, rows: Array, names: Array, best: Array) -> None:
    """Pass each row of ``costs``, points by queries, down the sorted lists of all queries at once."""
    bits, k, n = costs.view(np.int32), best.shape[1], len(rows)
    lists, keys = np.empty((k, n), np.int64), np.empty(n, np.int64)
    for a in range(n):
        for slot in range(k):
            lists[slot, a] = best[rows[a], slot]
    for j, name in enumerate(names):
        for a in range(n):
            keys[a] = np.int64(max(bits[j, a], 0)) << 32 | name
        for slot in range(k):
            held = lists[slot]
            for a in range(n):
                first, second = held[a], keys[a]
                held[a], keys[a] = min(first, second), max(first, second)
    for a in range(n):
        for slot in range(k):
            best[rows[a], slot] = lists[slot, a]


@kernel
def _keep_least(costs: Array, rows: Array, names: Array, best: Array) -> None:
    """Merge each row of ``costs``, queries by points, into that query's sorted list."""
    k, n_lanes = best.shape[1], min(64 * (best.shape[1] // 16 + 1), len(names))
    lanes, keys = np.empty(n_lanes, np.int32), np.empty(len(names) + k + 1, np.int64)
    all_bits = costs.view(np.int32)
    for a, i in enumerate(rows):
        # Deal the costs into lanes. A value that k lanes get down to bounds the k-th least of all.
        bits = all_bits[a]
        for lane in range(n_lanes):
            lanes[lane] = bits[lane]
        for start in range(n_lanes, len(bits), n_lanes):
            part = bits[start : start + n_lanes]
            for lane in range(len(part)):
                lanes[lane] = min(lanes[lane], part[lane])
        bound = _bound(lanes, k, best[i, -1] >> 32)
        # Gather the old list and the costs within the bound. Each is written, and counted only if it is wanted.
        n_keys = 0
        for slot in range(k):
            keys[n_keys] = best[i, slot]
            n_keys += best[i, slot] != _NONE
        for lane in range(n_lanes):
            if lanes[lane] <= bound:
                for j in range(lane, len(bits), n_lanes):
                    keys[np.uint64(n_keys)] = np.int64(max(bits[np.uint64(j)], 0)) << 32 | names[np.uint64(j)]
                    n_keys += bits[np.uint64(j)] <= bound
        for candidate in range(n_keys):  # they are few, so counting the smaller ones is the quickest sort
            rank = 0
            for other in range(n_keys):
                rank += keys[other] < keys[candidate]
            if rank < k:
                best[i, rank] = keys[candidate]


@kernel
def _bound(lanes: Array, k: int, high: int) -> int:
    """Bisect for a value, at most ``high``, that ``k`` of the ``lanes`` get down to."""
    low = 0
    while high - low > 2**17:  # a hundredth of a float is close enough
        middle, reached = np.int32((low + high) // 2), 0
        for lane in range(len(lanes)):
            reached += lanes[lane] <= middle
        low, high = (low, int(middle)) if reached >= k else (int(middle), high)
    return high
