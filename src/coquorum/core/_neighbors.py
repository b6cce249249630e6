"""Nearest neighbours: exact by matrix products, and through an inverted index where that is too slow."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ._arrays import Array, row_blocks
from ._kernel import kernel
from ._kmeans import kmeans

# Distances to this many points are computed at a time, in blocks of about this many, which stay in the cache.
_POINTS, _BLOCK = 4096, 2**15
# Up to this many neighbours, sorting without branches is quickest.
_FEW = 8
# A candidate is one integer: the bits of its cost, which order as the cost does, and then its position.
# This one has an infinite cost and the position -1.
_NONE = 0x7F800000FFFFFFFF
_TRAINING_POINTS_PER_CELL = 20


def nearest(queries: Array, points: Array, k: int) -> tuple[Array, Array]:
    """Return, per query, the positions of its ``k`` nearest points and its squared distances to them."""
    found = _Nearest(queries, k)
    found.compare(np.arange(len(queries)), _with_lengths(points), np.arange(len(points)))
    return found.result()


class NeighborIndex:
    """Points filed under the nearest of about sqrt(n) centres, for approximate search."""

    def __init__(self, points: Array) -> None:
        rng = np.random.default_rng(0)
        n_cells = int(np.sqrt(len(points)))
        sample = points[rng.permutation(len(points))[: n_cells * _TRAINING_POINTS_PER_CELL]]
        self._centers = kmeans(sample, n_cells, rng, start=np.arange(n_cells), max_iter=10).centers
        self._members = _members(nearest(points, self._centers, 1)[0], n_cells)
        self._cells = [_with_lengths(points[members]) for members in self._members]
        self._points = points

    def query(self, queries: Array, k: int, n_probes: int) -> tuple[Array, Array]:
        """Do as `nearest` does, looking only in the ``n_probes`` cells nearest to each query."""
        probes = nearest(queries, self._centers, min(n_probes, len(self._centers)))[0]
        found = _Nearest(queries, k)
        for askers, cell, members in zip(_members(probes, len(self._cells)), self._cells, self._members, strict=True):
            found.compare(askers, cell, members)
        indices, squares = found.result()
        if (short := indices[:, -1] < 0).any():
            indices[short], squares[short] = nearest(queries[short], self._points, k)
        return indices, squares


def nearest_by(distances: Callable[[slice, slice], Array], n: int, width: int, k: int) -> tuple[Array, Array]:
    """Return each of ``n`` items' ``k`` nearest, itself among them, from blocks of their distances."""
    best, positions = np.full((n, k), _NONE), np.arange(n)
    blocks = list(row_blocks(n, max(width, 1024)))
    for rows in blocks:
        for columns in blocks:
            _keep_least(distances(rows, columns).astype(np.float32), positions[rows], positions[columns], best)
    return _unpack(best)


def nearest_in_graph(graph: sparse.csr_array, k: int) -> tuple[Array, Array]:
    """Return each item's ``k`` nearest among its stored distances, padded with -1 and infinity."""
    edges = graph.tocoo()
    apart = edges.row != edges.col
    order = np.lexsort((edges.data[apart], edges.row[apart]))
    rows, columns, lengths = edges.row[apart][order], edges.col[apart][order], edges.data[apart][order]
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
    indices, best = (np.full((graph.shape[0], k), -1, np.int32), np.full((graph.shape[0], k), np.inf, np.float32))
    kept = rank < k
    indices[rows[kept], rank[kept]], best[rows[kept], rank[kept]] = columns[kept], lengths[kept]
    return indices, best


def without_self(indices: Array, distances: Array) -> tuple[Array, Array]:
    """Drop each item from its own neighbours, or its last neighbour if its twins crowded it out."""
    drop = indices == np.arange(len(indices))[:, None]
    drop[:, -1] |= ~drop.any(axis=1)
    shape = (len(indices), indices.shape[1] - 1)
    return indices[~drop].reshape(shape), distances[~drop].reshape(shape)


class _Nearest:
    """The nearest points seen so far, for each of some queries."""

    def __init__(self, queries: Array, k: int) -> None:
        self._queries = np.require(queries, np.float32, ["C", "W"])
        self._best = np.full((len(queries), k), _NONE)

    def compare(self, askers: Array, points: Array, names: Array) -> None:
        _compare(self._queries, askers, points, names, self._best)

    def result(self) -> tuple[Array, Array]:
        return _unpack(self._best)


def _unpack(best: Array) -> tuple[Array, Array]:
    return best.astype(np.int32), (best >> 32).astype(np.int32).view(np.float32)


def _with_lengths(points: Array) -> Array:
    """Return rows whose product with ``[query, 1, query @ query]`` is the squared distance."""
    columns = [-2 * points, np.vecdot(points, points), np.ones(len(points))]
    return np.ascontiguousarray(np.column_stack(columns), dtype=np.float32)


def _members(cells: Array, n_cells: int) -> list[Array]:
    """List, for each cell, the rows of ``cells`` that name it."""
    flat = cells.ravel().astype(np.int16)  # which NumPy sorts by radix
    rows = np.argsort(flat, kind="stable") // max(cells.shape[1], 1)
    return np.split(rows, np.cumsum(np.bincount(flat, minlength=n_cells))[:-1])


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
        n_keys = 0
        for slot in range(k):
            keys[n_keys] = best[i, slot]
            n_keys += best[i, slot] != _NONE
        for lane in range(n_lanes):
            if lanes[lane] <= bound:
                for j in range(lane, len(bits), n_lanes):
                    keys[np.uint64(n_keys)] = np.int64(max(bits[np.uint64(j)], 0)) << 32 | names[np.uint64(j)]
                    n_keys += bits[np.uint64(j)] <= bound
        for candidate in range(n_keys):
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
