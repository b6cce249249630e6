"""Agglomerative trees, as SciPy linkage matrices, and their cuts."""

from collections.abc import Sequence

import numpy as np

from ._arrays import Array, check_pairwise, dense
from ._checks import one_of
from ._items import Items
from ._kernel import kernel
from ._messages import InputError
from ._metrics import find_metric

LINKAGES = ("single", "complete", "average", "centroid", "ward")
# One tree of this many items is built sooner than `_average_tree` is compiled.
_MAX_ITEMS_FOR_SCIPY = 1_500
# Non-negative floats order as their bits do, and the least of integers vectorises.
_INFINITE_BITS = np.array(np.inf).view(np.int64).item()


def linkage_tree(items: Items, linkage: str = "average") -> Array:
    """Return the tree of ``items`` as a SciPy linkage matrix, with its rows in the order of merging.

    Centroid linkage is the metric's distance between mean profiles, as in Cluster 3.0, and its heights can
    invert. Ward's linkage treats the distances as Euclidean, as R's ``ward.D2`` does.
    """
    one_of("linkage", linkage, LINKAGES)
    check_pairwise(len(items), "Hierarchical clustering", "'kmeans' or 'leiden'")
    if len(items) < 2:
        return np.empty((0, 4))
    if linkage == "centroid" and items.geometry != "euclidean":
        return _centroid_tree(items)
    if linkage == "average":
        return _average_tree(*items.shared_distances())
    return _by_scipy(_condense(*items.shared_distances()), linkage)


def consensus_tree(matrix: Array, linkage: str = "average") -> Array:
    """Return the tree of a consensus matrix. An unknown pair (NaN) is judged through third items."""
    distances = 1 - matrix
    if np.isnan(distances.sum()):
        known, joined = (~np.isnan(matrix)).astype(np.float32), np.nan_to_num(matrix).astype(np.float32)
        either = joined @ known
        guess = 2 * (joined @ joined) / np.maximum(either + either.T, 1e-12)
        distances = np.where(known, distances, 1 - guess.clip(0, 1))
    if linkage == "average" and 2 <= len(matrix) <= _MAX_ITEMS_FOR_SCIPY:
        above_diagonal = ~np.tri(len(matrix), dtype=bool)
        return _by_scipy(distances[above_diagonal], linkage)
    return linkage_tree(Items(distances, "precomputed"), linkage)


def cut_tree(tree: Array, n_clusters: Sequence[int]) -> Array:
    """Undo the last merges of a linkage matrix, and return items by numbers of clusters.

    Examples
    --------
    >>> tree = linkage_tree(Items(np.array([[0.0], [1.0], [5.0]])))
    >>> cut_tree(tree, [1, 2]).T.tolist()
    [[0, 0, 0], [0, 0, 1]]
    """
    return _cut(tree[:, :2].astype(np.int64), np.array(n_clusters, dtype=np.int64)).T


def _by_scipy(condensed: Array, linkage: str) -> Array:
    from scipy.cluster import hierarchy

    return hierarchy.linkage(condensed, linkage)


@kernel
def _cut(merges: Array, n_clusters: Array) -> Array:
    n = len(merges) + 1
    out = np.empty((len(n_clusters), n), np.int32)
    root, number = np.empty(2 * n, np.int64), np.empty(2 * n, np.int32)
    for row, k in enumerate(n_clusters):
        for node in range(2 * n):
            root[node], number[node] = node, -1
        for step in range(n - k - 1, -1, -1):
            root[merges[step, 0]] = root[merges[step, 1]] = root[n + step]
        found = 0
        for i in range(n):
            if number[root[i]] < 0:
                number[root[i]], found = found, found + 1
            out[row, i] = number[root[i]]
    return out


@kernel
def _condense(distances: Array, rows: Array) -> Array:
    out = np.empty(len(rows) * (len(rows) - 1) // 2)
    start = 0
    for a, i in enumerate(rows):
        later, source, target = rows[a + 1 :], distances[i], out[start:]
        for b in range(len(later)):
            target[b] = source[np.uint64(later[b])]
        start += len(later)
    return out


def _centroid_tree(items: Items) -> Array:
    """Merge the nearest two clusters, then measure the distance from their mean profile to all others."""
    n, metric = len(items), find_metric(items.metric)
    if metric.geometry == "precomputed" or metric.needs_whitening:
        raise InputError(f"Centroid linkage needs mean profiles, which {items.metric!r} lacks. Use 'average'.")
    means, sizes, nodes = dense(items.values).astype(np.float64), np.ones(n), np.arange(n)
    prepared, distances = metric.prepare(means).copy(), items.distances.copy()
    np.fill_diagonal(distances, np.inf)
    closest, tree = distances.argmin(axis=1), np.empty((n - 1, 4))
    alive = np.arange(n)
    for step in range(n - 1):
        a = alive[distances[alive, closest[alive]].argmin()]
        b = closest[a]
        tree[step] = *sorted(nodes[[a, b]]), distances[a, b], sizes[a] + sizes[b]
        means[a] = (sizes[a] * means[a] + sizes[b] * means[b]) / tree[step, 3]
        prepared[a], sizes[a], nodes[a] = metric.prepare(means[[a]])[0], tree[step, 3], n + step
        alive = alive[alive != b]
        distances[a, alive] = distances[alive, a] = metric.between(prepared[[a]], prepared[alive])[0]
        distances[:, b] = distances[a, a] = np.inf
        # The others keep a neighbour that may no longer be their nearest, but then `a` has the nearer pair.
        stale = alive[(closest[alive] == a) | (closest[alive] == b)]
        closest[stale] = distances[stale].argmin(axis=1)
    return tree


def _average_tree(distances: Array, items: Array) -> Array:
    """Return the average-linkage tree of the ``items`` that have these positions in a matrix of ``distances``.

    It follows nearest-neighbour chains (Muellner 2011), and reads and writes only whole rows; SciPy spends most of
    its time walking down the columns of a condensed matrix. A cluster's row of distances is updated for earlier merges
    only when it is needed. Rows are gathered straight from a larger matrix, so a subsample needs no copy of it.
    """
    n = len(items)
    pairs, shares, heights = np.empty((n - 1, 2), np.uint32), np.empty((n - 1, 2)), np.empty(n - 1)
    # Only those rows of the pool that are in use at one time are ever touched.
    _follow_chains(distances, items.astype(np.uint32), np.empty((n, n)), pairs, shares, heights)
    order = np.argsort(heights, kind="stable")
    return _to_linkage(pairs[order], heights[order], np.arange(2 * n - 1), np.empty((n - 1, 4)))


@kernel
def _apply_merges(row: Array, pairs: Array, shares: Array) -> None:
    for merge in range(len(pairs)):
        removed, kept = pairs[merge, 0], pairs[merge, 1]
        row[kept] = shares[merge, 0] * row[removed] + shares[merge, 1] * row[kept]
        row[removed] = np.inf


@kernel
def _nearest(row: Array) -> int:
    """Return the first position of the least entry."""
    bits, least, found = row.view(np.int64), _INFINITE_BITS, 0
    for start in range(0, len(bits), 64):
        part, low = bits[start : start + 64], _INFINITE_BITS
        for j in range(len(part)):
            low = min(low, part[j])
        if low < least:
            least, found = low, start
    while bits[found] != least:
        found += 1
    return found


@kernel
def _follow_chains(distances: Array, items: Array, pool: Array, pairs: Array, shares: Array, heights: Array) -> None:
    """Merge mutual nearest neighbours. A cluster is identified by its last item.

    Per cluster, ``place`` is its row in the pool or -1, and ``known`` the number of merges that the row has seen.
    ``free`` is a stack of the unused rows, and ``chain`` one of clusters, each the nearest to the one before.
    """
    n = len(items)
    place, known, size, free, chain, in_chain = np.zeros((6, n), np.int64)
    for i in range(n):
        place[i], size[i], free[i] = -1, 1, n - 1 - i
    n_free = n
    length = first = step = 0
    while step < n - 1:
        if not length:  # start a chain at the first cluster that is left
            while not size[first]:
                first += 1
            chain[0] = first
            in_chain[first] = length = 1
        a, b = chain[length - 1], chain[length - 2]
        if place[a] < 0:  # fetch its row
            n_free -= 1
            place[a] = free[n_free]
            source, target = distances[items[a]], pool[place[a]]
            for j in range(n):
                target[j] = abs(source[items[j]])
            target[a] = np.inf
        row = pool[place[a]]
        _apply_merges(row, pairs[known[a] : step], shares[known[a] : step])
        known[a] = step
        nearest = _nearest(row)
        if length == 1 or not (in_chain[nearest] or row[b] == row[nearest]):  # lengthen the chain
            chain[length] = nearest
            in_chain[nearest] = 1
            length += 1
            continue
        # The last two are each other's nearest: merge them.
        heights[step] = row[b]
        in_chain[a] = in_chain[b] = 0
        length -= 2
        _apply_merges(pool[place[b]], pairs[known[b] : step], shares[known[b] : step])
        removed, kept = min(a, b), max(a, b)
        total = size[a] + size[b]
        removed_share, kept_share = size[removed] / total, size[kept] / total
        source, target = pool[place[removed]], pool[place[kept]]
        for j in range(n):
            target[j] = removed_share * source[j] + kept_share * target[j]
        pairs[step, 0], pairs[step, 1] = removed, kept
        shares[step, 0], shares[step, 1] = removed_share, kept_share
        size[removed], size[kept] = 0, total
        free[n_free] = place[removed]
        n_free += 1
        step += 1
        known[kept] = step


@kernel
def _to_linkage(pairs: Array, heights: Array, parent: Array, tree: Array) -> Array:
    """Turn merges of items into SciPy's merges of nodes."""
    n = len(pairs) + 1
    for step in range(n - 1):
        size = 0.0
        for child in range(2):
            node = np.int64(pairs[step, child])
            while parent[node] != node:
                parent[node] = parent[parent[node]]
                node = parent[node]
            parent[node], tree[step, child] = n + step, node
            size += tree[node - n, 3] if node >= n else 1
        low, high = min(tree[step, 0], tree[step, 1]), max(tree[step, 0], tree[step, 1])
        tree[step, 0], tree[step, 1], tree[step, 2], tree[step, 3] = low, high, heights[step], size
    return tree
