"""Nearest neighbours: exact by matrix products, and through an inverted index where that is too slow."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ._arrays import Array, row_blocks
from ._kernel import kernel
from ._kmeans import kmeans

# Distances between this many queries and points are computed at a time, and stay in the cache.
_QUERIES, _POINTS = 256, 1024
_TRAINING_POINTS_PER_CELL = 20


def nearest(queries: Array, points: Array, k: int) -> tuple[Array, Array]:
    """Return, per query, the positions of its ``k`` nearest points and its squared distances to them."""
    found = _Nearest(queries, k)
    found.compare(np.arange(len(queries)), _with_lengths(points), np.arange(len(points), dtype=np.int32))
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
        # The nearest cell goes first, so that most later candidates fail the first comparison.
        for part in (probes[:, :1], probes[:, 1:]):
            for askers, cell, members in zip(_members(part, len(self._cells)), self._cells, self._members, strict=True):
                found.compare(askers, cell, members.astype(np.int32))
        indices, squares = found.result()
        if (short := indices[:, -1] < 0).any():
            indices[short], squares[short] = nearest(queries[short], self._points, k)
        return indices, squares


def nearest_by(distances: Callable[[slice, slice], Array], n: int, width: int, k: int) -> tuple[Array, Array]:
    """Return each of ``n`` items' ``k`` nearest, itself among them, from blocks of their distances."""
    indices, best = np.full((n, k), -1, np.int32), np.full((n, k), np.inf, np.float32)
    blocks, positions = list(row_blocks(n, max(width, _POINTS))), np.arange(n)
    for rows in blocks:
        for columns in blocks:
            costs = distances(rows, columns).astype(np.float32)
            _keep_least(costs, positions[rows], positions[columns].astype(np.int32), indices, best)
    return indices, best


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
        self._indices = np.full((len(queries), k), -1, np.int32)
        self._costs = np.full((len(queries), k), np.inf, np.float32)

    def compare(self, askers: Array, points: Array, names: Array) -> None:
        _compare(self._queries, askers, points, names, self._indices, self._costs)

    def result(self) -> tuple[Array, Array]:
        self._costs += np.vecdot(self._queries, self._queries)[:, None]
        return self._indices, np.maximum(self._costs, 0, out=self._costs)


def _with_lengths(points: Array) -> Array:
    """Return rows whose product with ``[query, 1]`` is the squared distance, less the query's own square."""
    return np.ascontiguousarray(np.column_stack([-2 * points, np.vecdot(points, points)]), dtype=np.float32)


def _members(cells: Array, n_cells: int) -> list[Array]:
    """List, for each cell, the rows of ``cells`` that name it."""
    flat = cells.ravel().astype(np.int16)  # which NumPy sorts by radix
    rows = np.argsort(flat, kind="stable") // max(cells.shape[1], 1)
    return np.split(rows, np.cumsum(np.bincount(flat, minlength=n_cells))[:-1])


@kernel
def _compare(queries: Array, askers: Array, points: Array, names: Array, indices: Array, best: Array) -> None:
    block = np.ones((_QUERIES, points.shape[1]), np.float32)
    for start in range(0, len(askers), _QUERIES):
        rows = askers[start : start + _QUERIES]
        for a, i in enumerate(rows):
            for f in range(queries.shape[1]):
                block[a, f] = queries[i, f]
        for first in range(0, len(points), _POINTS):
            costs = np.dot(block[: len(rows)], points[first : first + _POINTS].T)
            _keep_least(costs, rows, names[first : first + _POINTS], indices, best)


@kernel
def _keep_least(costs: Array, rows: Array, names: Array, indices: Array, best: Array) -> None:
    """Merge each row of ``costs`` into that query's sorted list of the least so far."""
    last = best.shape[1] - 1
    for a, i in enumerate(rows):
        worst = best[i, last]
        for j in range(costs.shape[1]):
            cost = costs[a, j]
            if cost < worst:
                slot = last
                while slot > 0 and best[i, slot - 1] > cost:
                    best[i, slot], indices[i, slot] = best[i, slot - 1], indices[i, slot - 1]
                    slot -= 1
                best[i, slot], indices[i, slot] = cost, names[j]
                worst = best[i, last]
