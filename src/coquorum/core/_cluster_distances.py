"""One pass over all pairs of items, in blocks, for the indices that judge a partition by its distances."""

from dataclasses import dataclass

import numpy as np

from ._arrays import Array, row_blocks
from ._items import Items
from ._kernel import kernel

# Blocks of about 256 x 256 distances stay in the cache.
_BLOCK_WIDTH = 4096


@dataclass(frozen=True)
class ClusterDistances:
    """What `cluster_distances` gathers."""

    labels: Array
    #: Items by clusters: the sum of the item's distances to the members.
    sums: Array
    #: The sum of all squared distances, with each pair counted in both orders.
    squares: float
    #: The least distance between members of two clusters.
    separation: float
    #: The greatest distance between members of one cluster.
    diameter: float

    def silhouettes(self) -> Array:
        """Return each item's silhouette width (Rousseeuw 1987): 0 for a singleton, and NaN if there is one cluster."""
        sizes, own = np.bincount(self.labels), (np.arange(len(self.labels)), self.labels)
        if len(sizes) < 2:
            return np.full(len(self.labels), np.nan)
        means = self.sums / sizes
        means[own] = np.inf
        inside, outside = self.sums[own] / np.maximum(sizes[self.labels] - 1, 1), means.min(axis=1)
        widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
        return np.where(sizes[self.labels] > 1, widths, 0)


def cluster_distances(items: Items, labels: Array) -> ClusterDistances:
    """Sum up the distances within and between clusters, numbered consecutively from 0; the result is cached."""
    return items.cached(("cluster distances", labels.tobytes()), lambda: _pass(items, labels))


def _pass(items: Items, labels: Array) -> ClusterDistances:
    order = np.argsort(labels, kind="stable")
    ordered = labels[order].astype(np.int64)
    sums = np.zeros((labels.max() + 1, len(labels)))
    totals = np.array([0.0, np.inf, 0.0])  # the squares, the separation and the diameter
    growth = 1 + min(items.shape[1] // 100, 3)  # with many features, larger blocks make the products efficient
    blocks = list(row_blocks(len(labels), _BLOCK_WIDTH // growth))
    for i, j, distances in items.blocks([order[block] for block in blocks]):
        if i == j:
            np.fill_diagonal(distances, 0)
        _add_block(distances, blocks[i].start, blocks[j].start, ordered, sums, totals)
    return ClusterDistances(labels, sums.T[np.argsort(order)], *map(float, totals))


@kernel
def _add_block(distances: Array, top: int, left: int, labels: Array, sums: Array, totals: Array) -> None:
    """Add a block, and its mirror image unless it lies on the diagonal. Items are sorted by cluster."""
    height, width = distances.shape
    # Non-negative floats order as their bits do, and extremes of integers vectorise.
    bits, extremes = distances.view(np.int64), totals.view(np.int64)
    start = 0
    while start < width:
        cluster, stop = labels[left + start], start + 1
        while stop < width and labels[left + stop] == cluster:
            stop += 1
        for a in range(height):
            row, row_bits = distances[a, start:stop], bits[a, start:stop]
            total, squares, least, greatest = 0.0, 0.0, extremes[1], extremes[2]
            for b in range(len(row)):
                total, squares = total + row[b], squares + row[b] * row[b]
                least, greatest = min(least, row_bits[b]), max(greatest, row_bits[b])
            sums[cluster, top + a] += total
            totals[0] += squares if top == left else 2 * squares
            if labels[top + a] == cluster:
                extremes[2] = greatest
            else:
                extremes[1] = least
        start = stop
    if top != left:
        for a in range(height):
            mirrored = sums[labels[top + a], left : left + width]
            for b in range(width):
                mirrored[b] += distances[a, b]
