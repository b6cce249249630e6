"""Nearest neighbours: exact by matrix products, and through an inverted index where that is too slow."""

import numpy as np
from scipy import sparse

from ._arrays import Array, kernel_input, row_blocks
from ._kernel import kernel
from ._kmeans import kmeans
from ._pairs import Pairs

# An item's own neighbours are sought in this many cells.
_PROBES = 12
_TRAINING_POINTS_PER_CELL = 20
# Distances to this many points are computed at a time, in blocks of about this many, which stay in the cache.
_POINTS, _BLOCK = 4096, 2**15
# Up to this many neighbours, sorting without branches is quickest.
_MAX_K_BRANCHLESS = 8
# A candidate is one integer: the bits of its cost, which order as the cost does, and then its position.
# This one has an infinite cost and the position -1.
_NONE = 0x7F800000FFFFFFFF


def nearest(queries: Array, points: Array, k: int) -> tuple[Array, Array]:
    """Return, per query, the positions of its ``k`` nearest points and its squared distances to them."""
    found = _TopK(len(queries), k)
    found.add_points(queries, np.arange(len(queries)), _with_norms(points), np.arange(len(points)))
    return found.result()


class NeighborIndex:
    """An inverted file index for approximate search: points grouped by the nearest of about sqrt(n) centres."""

    def __init__(self, points: Array) -> None:
        rng = np.random.default_rng(0)
        n_cells = int(np.sqrt(len(points)))
        sample = points[rng.permutation(len(points))[: n_cells * _TRAINING_POINTS_PER_CELL]]
        self._centers = kmeans(sample, n_cells, rng, start=np.arange(n_cells), max_iter=10).centers
        self._members = _members(nearest(points, self._centers, 1)[0], n_cells)
        self._cells = [_with_norms(points[members]) for members in self._members]
        self._points = points

    def query(self, queries: Array, k: int, n_probes: int) -> tuple[Array, Array]:
        """Do as `nearest` does, looking only in the ``n_probes`` cells nearest to each query."""
        queries = kernel_input(queries, np.float32)  # once, and not for each cell
        probes = nearest(queries, self._centers, min(n_probes, len(self._centers)))[0]
        found = _TopK(len(queries), k)
        for query_ids, cell, members in zip(
            _members(probes, len(self._cells)), self._cells, self._members, strict=True
        ):
            found.add_points(queries, query_ids, cell, members)
        indices, squares = found.result()
        if (short := indices[:, -1] < 0).any():
            indices[short], squares[short] = nearest(queries[short], self._points, k)
        return indices, squares


def neighbors_among_points(points: Array, k: int, exact: bool) -> Array:
    """Return the positions of each point's ``k`` nearest others."""
    found, _ = nearest(points, points, k + 1) if exact else NeighborIndex(points).query(points, k + 1, _PROBES)
    return _without_self(found)


def neighbors_by_distances(pairs: Pairs, shape: tuple[int, int], k: int) -> Array:
    """Do the same for the rows of a matrix of this ``shape``, computing each block of their distances once."""
    n, p = shape
    found, positions = _TopK(n, k + 1), np.arange(n)
    groups = list(row_blocks(n, max(p // 16, 1024)))
    for i, j, distances in pairs.blocks(groups):
        rows, columns = positions[groups[i]], positions[groups[j]]
        found.add_costs(distances, rows, columns)
        if i != j:
            found.add_costs(distances.T, columns, rows)
    return _without_self(found.result()[0])


def neighbors_in_graph(graph: sparse.csr_array, k: int) -> Array:
    """Do the same among each item's stored distances, padding with -1."""
    edges = graph.tocoo()
    apart = edges.row != edges.col
    order = np.lexsort((edges.data[apart], edges.row[apart]))
    rows, columns = edges.row[apart][order], edges.col[apart][order]
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
    found, kept = np.full((graph.shape[0], k), -1, np.int32), rank < k
    found[rows[kept], rank[kept]] = columns[kept]
    return found


def _without_self(found: Array) -> Array:
    """Drop each item from its own neighbours, or its last neighbour if its duplicates took all the places."""
    drop = found == np.arange(len(found))[:, None]
    drop[:, -1] |= ~drop.any(axis=1)
    return found[~drop].reshape(len(found), found.shape[1] - 1)


def _members(cells: Array, n_cells: int) -> list[Array]:
    """List, for each cell, the rows of ``cells`` that name it."""
    flat = cells.ravel().astype(np.int16)  # which NumPy sorts by radix
    rows = np.argsort(flat, kind="stable") // max(cells.shape[1], 1)
    return np.split(rows, np.cumsum(np.bincount(flat, minlength=n_cells))[:-1])


class _TopK:
    """The ``k`` nearest points found so far for each query. Queries and points are identified by position."""

    def __init__(self, n_queries: int, k: int) -> None:
        self._best = np.full((n_queries, k), _NONE)

    def add_costs(self, costs: Array, query_ids: Array, point_ids: Array) -> None:
        """Take in a block of costs, queries by points."""
        _keep_least(np.ascontiguousarray(costs, np.float32), query_ids, point_ids, self._best)

    def add_points(self, queries: Array, query_ids: Array, points: Array, point_ids: Array) -> None:
        """Take in the squared distances from ``queries[query_ids]`` to ``points`` from `_with_norms`."""
        _compare(kernel_input(queries, np.float32), query_ids, points, point_ids, self._best)

    def result(self) -> tuple[Array, Array]:
        """Return the points' positions and the costs, the least first."""
        return self._best.astype(np.int32), (self._best >> 32).astype(np.int32).view(np.float32)


def _with_norms(points: Array) -> Array:
    """Return rows whose product with ``[query, 1, query @ query]`` is the squared distance."""
    columns = [-2 * points, np.vecdot(points, points), np.ones(len(points))]
    return np.ascontiguousarray(np.column_stack(columns), dtype=np.float32)


@kernel
def _compare(queries: Array, query_ids: Array, points: Array, point_ids: Array, best: Array) -> None:
    few = best.shape[1] <= _MAX_K_BRANCHLESS
    step = min(max(_BLOCK // max(len(points), 1), 64), 256)
    block = np.ones((step, points.shape[1]), np.float32)
    for start in range(0, len(query_ids), step):
        rows = query_ids[start : start + step]
        for a, i in enumerate(rows):
            square = np.float32(0)
            for f in range(queries.shape[1]):
                block[a, f] = queries[i, f]
                square += queries[i, f] * queries[i, f]
            block[a, -1] = square
        for first in range(0, len(points), _POINTS):
            part = slice(first, first + _POINTS)
            if few:
                _keep_few(np.dot(points[part], block[: len(rows)].T), rows, point_ids[part], best)
            else:
                _keep_least(np.dot(block[: len(rows)], points[part].T), rows, point_ids[part], best)


@kernel
def _keep_few(costs: Array, rows: Array, point_ids: Array, best: Array) -> None:
    """Pass each row of ``costs``, points by queries, down the sorted lists of all queries at once."""
    bits, k, n = costs.view(np.int32), best.shape[1], len(rows)
    lists, keys = np.empty((k, n), np.int64), np.empty(n, np.int64)
    for a in range(n):
        for place in range(k):
            lists[place, a] = best[rows[a], place]
    for j, point_id in enumerate(point_ids):
        for a in range(n):
            keys[a] = np.int64(max(bits[j, a], 0)) << 32 | point_id
        for place in range(k):
            held = lists[place]
            for a in range(n):
                first, second = held[a], keys[a]
                held[a], keys[a] = min(first, second), max(first, second)
    for a in range(n):
        for place in range(k):
            best[rows[a], place] = lists[place, a]


@kernel
def _keep_least(costs: Array, rows: Array, point_ids: Array, best: Array) -> None:
    """Merge each row of ``costs``, queries by points, into that query's sorted list."""
    k, n_lanes = best.shape[1], min(64 * (best.shape[1] // 16 + 1), len(point_ids))
    lanes, keys = np.empty(n_lanes, np.int32), np.empty(len(point_ids) + k + 1, np.int64)
    all_bits = costs.view(np.int32)
    for a, i in enumerate(rows):
        # Split the costs into lanes. The k-th least of the lanes' minima bounds the k-th least cost from above.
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
        for place in range(k):
            keys[n_keys] = best[i, place]
            n_keys += best[i, place] != _NONE
        for lane in range(n_lanes):
            if lanes[lane] <= bound:
                for j in range(lane, len(bits), n_lanes):
                    keys[np.uint64(n_keys)] = np.int64(max(bits[np.uint64(j)], 0)) << 32 | point_ids[np.uint64(j)]
                    n_keys += bits[np.uint64(j)] <= bound
        for candidate in range(n_keys):  # they are few, so counting the smaller ones is the quickest sort
            rank = 0
            for other in range(n_keys):
                rank += keys[other] < keys[candidate]
            if rank < k:
                best[i, rank] = keys[candidate]


@kernel
def _bound(lanes: Array, k: int, high: int) -> int:
    """Bisect for a value, at most ``high``, that at least ``k`` of the ``lanes`` do not exceed."""
    low = 0
    while high - low > 2**17:  # a hundredth of a float is close enough
        middle, reached = np.int32((low + high) // 2), 0
        for lane in range(len(lanes)):
            reached += lanes[lane] <= middle
        low, high = (low, int(middle)) if reached >= k else (int(middle), high)
    return high
