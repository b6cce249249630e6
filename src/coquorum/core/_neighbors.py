"""Nearest neighbours: exact by matrix products, and through an inverted index where that is too slow."""

import numpy as np
from scipy import sparse

from ._arrays import Array, kernel_input, row_blocks
from ._kmeans import kmeans
from ._pairs import Pairs
from ._shortlists import Shortlists, with_lengths

# An item's own neighbours are sought in this many cells.
_PROBES = 12
_TRAINING_POINTS_PER_CELL = 20


def nearest(queries: Array, points: Array, k: int) -> tuple[Array, Array]:
    """Return, per query, the positions of its ``k`` nearest points and its squared distances to them."""
    found = Shortlists(len(queries), k)
    found.offer_points(queries, np.arange(len(queries)), with_lengths(points), np.arange(len(points)))
    return found.result()


class NeighborIndex:
    """Points filed under the nearest of about sqrt(n) centres, for approximate search."""

    def __init__(self, points: Array) -> None:
        rng = np.random.default_rng(0)
        n_cells = int(np.sqrt(len(points)))
        sample = points[rng.permutation(len(points))[: n_cells * _TRAINING_POINTS_PER_CELL]]
        self._centers = kmeans(sample, n_cells, rng, start=np.arange(n_cells), max_iter=10).centers
        self._members = _members(nearest(points, self._centers, 1)[0], n_cells)
        self._cells = [with_lengths(points[members]) for members in self._members]
        self._points = points

    def query(self, queries: Array, k: int, n_probes: int) -> tuple[Array, Array]:
        """Do as `nearest` does, looking only in the ``n_probes`` cells nearest to each query."""
        queries = kernel_input(queries, np.float32)  # once, and not for each cell
        probes = nearest(queries, self._centers, min(n_probes, len(self._centers)))[0]
        found = Shortlists(len(queries), k)
        for askers, cell, members in zip(_members(probes, len(self._cells)), self._cells, self._members, strict=True):
            found.offer_points(queries, askers, cell, members)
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
    found, positions = Shortlists(n, k + 1), np.arange(n)
    groups = list(row_blocks(n, max(p // 16, 1024)))
    for i, j, distances in pairs.blocks(groups):
        rows, columns = positions[groups[i]], positions[groups[j]]
        found.offer_costs(distances, rows, columns)
        if i != j:
            found.offer_costs(distances.T, columns, rows)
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
    """Drop each item from its own neighbours, or its last neighbour if its twins crowded it out."""
    drop = found == np.arange(len(found))[:, None]
    drop[:, -1] |= ~drop.any(axis=1)
    return found[~drop].reshape(len(found), found.shape[1] - 1)


def _members(cells: Array, n_cells: int) -> list[Array]:
    """List, for each cell, the rows of ``cells`` that name it."""
    flat = cells.ravel().astype(np.int16)  # which NumPy sorts by radix
    rows = np.argsort(flat, kind="stable") // max(cells.shape[1], 1)
    return np.split(rows, np.cumsum(np.bincount(flat, minlength=n_cells))[:-1])
