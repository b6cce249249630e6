"""Bregman co-clustering: reassign rows and columns in turn, with the block means held fixed in each step."""

from typing import Literal, TypeAlias

import numpy as np

from coquorum.core import Array, Items, Matrix, kernel, positive

from ._starts import Init, refilled, start_labels

Divergence: TypeAlias = Literal["euclidean", "i_divergence"]

#: Each basis as the columns see it.
_TRANSPOSED = {1: 1, 2: 2, 3: 4, 4: 3, 5: 5, 6: 6}
#: The bases in which a row has its own mean as a term, so that only its pattern decides its cluster.
_WITH_ROW_EFFECT = (3, 5, 6)
# Stands in for 0 under a logarithm: 0 log 0 is then 0, and any other mass on a block of zeros is ruled out.
_TINY = 1e-300
# Entries of a row that are added at a time, so that a transposed matrix is read in the cache too.
_STRIP = 64


def alternate(
    items: Items,
    sizes: tuple[int, int],
    rng: np.random.Generator,
    divergence: Divergence,
    basis: int,
    init: Init,
    max_iter: int,
) -> tuple[Array, Array]:
    """Return row and column labels, once nothing moves. The summed divergence never rises on the way."""
    counts, bases = divergence == "i_divergence", (basis, _TRANSPOSED[basis])
    own_effects = (bases[0] in _WITH_ROW_EFFECT, bases[1] in _WITH_ROW_EFFECT)
    start = start_labels(items, sizes, rng, init, counts=counts, own_effects=own_effects)
    rows, columns = _AxisClusters(items.values, start[0], sizes[0]), _AxisClusters(items.T.values, start[1], sizes[1])
    for _ in range(positive("max_iter", max_iter)):
        rows_moved = rows.reassign(_costs(rows, columns, bases[0], counts))
        columns_moved = columns.reassign(_costs(columns, rows, bases[1], counts))
        if not (rows_moved or columns_moved):
            break
    return rows.labels, columns.labels


class _AxisClusters:
    """The clusters of the rows of ``x``, with each one's sum of rows, which follows the moves."""

    def __init__(self, x: Matrix, labels: Array, n_clusters: int) -> None:
        self.x, self.labels = x, labels
        self.sizes = np.bincount(labels, minlength=n_clusters)
        self.sums = np.zeros((n_clusters, x.shape[1]))
        _add(x, np.arange(len(labels)), labels, 1.0, self.sums)

    def reassign(self, costs: Array) -> bool:
        """Move each row to its cheapest cluster, given clusters by rows; tell whether any moved."""
        labels = refilled(_cheapest(costs, self.labels), costs)
        moved = np.flatnonzero(labels != self.labels)
        _add(self.x, moved, self.labels[moved], -1.0, self.sums)
        _add(self.x, moved, labels[moved], 1.0, self.sums)
        self.labels, self.sizes = labels, np.bincount(labels)
        return bool(len(moved))

    def pooled(self, values: Array) -> Array:
        """Sum ``values``, which have a column per row of ``x``, over each cluster."""
        return np.array([np.bincount(self.labels, row, len(self.sizes)) for row in values])


def _costs(own: _AxisClusters, other: _AxisClusters, basis: int, counts: bool) -> Array:
    """Return, clusters by rows, the part of a row's divergence that depends on its cluster.

    That part is linear in the row's sums over the other axis' clusters, or for basis 6 in the row itself.
    """
    profiles = _profiles(own, other, basis, counts)
    widths = np.ones(len(other.labels)) if basis == 6 else other.sizes
    if counts:
        slopes = np.log(np.maximum(profiles, _TINY))
        offsets = np.zeros(len(profiles)) if basis in _WITH_ROW_EFFECT else profiles @ widths
    else:
        slopes, offsets = 2 * profiles, profiles**2 @ widths
    products = (own.x @ slopes.T.astype(own.x.dtype)).T if basis == 6 else slopes @ other.sums
    return np.subtract(offsets[:, None], products, order="C")


def _profiles(own: _AxisClusters, other: _AxisClusters, basis: int, counts: bool) -> Array:
    """Return the part of the approximation that depends on a row's cluster g.

    That is m_g in basis 1, m_gh in 2 and 4, m_gh less m_g in 3 and 5, and m_gj less m_gh in 6. Under the
    I-divergence, "less" is a division.
    """
    # Either way gives the blocks' sums; the shorter axis is the quicker to pool.
    sums = other.pooled(own.sums) if len(other.labels) <= len(own.labels) else own.pooled(other.sums).T
    blocks = sums / np.outer(own.sizes, other.sizes)
    cluster_means = (blocks @ other.sizes / len(other.labels))[:, None]
    if basis not in _WITH_ROW_EFFECT:
        return np.broadcast_to(cluster_means, blocks.shape) if basis == 1 else blocks
    fine, coarse = (own.sums / own.sizes[:, None], blocks[:, other.labels]) if basis == 6 else (blocks, cluster_means)
    return fine / np.where(coarse > 0, coarse, np.inf) if counts else fine - coarse


def _add(x: Matrix, rows: Array, labels: Array, sign: float, sums: Array) -> None:
    if isinstance(x, np.ndarray):
        _add_dense(x, rows, labels, sign, sums)
    else:
        _add_sparse(x.indptr, x.indices, x.data, rows, labels, sign, sums)


@kernel
def _cheapest(costs: Array, current: Array) -> Array:
    labels = current.copy()
    for i in range(len(labels)):
        least = costs[labels[i], i]
        least -= 1e-12 * abs(least)  # a tie, or a rounding error, moves nothing
        for c in range(len(costs)):
            if costs[c, i] < least:
                labels[i], least = c, costs[c, i]
    return labels


@kernel
def _add_dense(x: Array, rows: Array, labels: Array, sign: float, sums: Array) -> None:
    for start in range(0, x.shape[1], _STRIP):
        for a in range(len(rows)):
            strip, total = x[rows[a], start : start + _STRIP], sums[labels[a], start : start + _STRIP]
            for f in range(len(strip)):
                total[f] += sign * strip[f]


@kernel
def _add_sparse(
    indptr: Array, indices: Array, data: Array, rows: Array, labels: Array, sign: float, sums: Array
) -> None:
    for a in range(len(rows)):
        total = sums[labels[a]]
        for entry in range(indptr[rows[a]], indptr[rows[a] + 1]):
            total[indices[entry]] += sign * data[entry]
