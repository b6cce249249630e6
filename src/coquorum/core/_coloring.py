"""Meet cannot-links: colour their graph with the clusters, following the scores as far as possible."""

import heapq

import numpy as np
from scipy import sparse

from ._arrays import Array
from ._kernel import kernel

_SWAP_SWEEPS = 3
# Colouring is NP-hard, so the search for a colouring without conflicts is bounded.
_REPAIR_STEPS_PER_NODE = 200


def keep_apart(graph: sparse.csr_array, scores: Array) -> Array:
    """Give each node a cluster with a high score and, wherever a way is found, not that of a neighbour."""
    labels = scores.argmax(axis=1)
    degrees = np.diff(graph.indptr)
    if (labels.repeat(degrees) == labels[graph.indices]).any():
        nodes = np.flatnonzero(degrees)
        indptr, neighbors = np.append(0, np.cumsum(degrees[nodes])), np.searchsorted(nodes, graph.indices)
        colors = _color(indptr, neighbors, scores[nodes])
        colors = _repair(indptr, neighbors, colors, scores.shape[1], np.random.default_rng(0))
        labels[nodes] = _swap_chains(indptr, neighbors, scores[nodes], colors)
    return np.asarray(labels)


@kernel
def _color(indptr: Array, neighbors: Array, scores: Array) -> Array:
    """Colour by DSATUR (Brelaz 1979), with ties going to the node with the clearest score; exact for two colours."""
    n, k = scores.shape
    colors, blocked, n_blocked = np.full(n, -1), np.zeros((n, k), np.int64), np.zeros(n, np.int64)
    queue = [(0, scores[node].mean() - scores[node].max(), node) for node in range(n)]
    heapq.heapify(queue)
    while queue:
        node = heapq.heappop(queue)[2]
        if colors[node] >= 0:
            continue
        best = 0
        for c in range(k):
            if (-blocked[node, c], scores[node, c]) > (-blocked[node, best], scores[node, best]):
                best = c
        colors[node] = best
        for other in neighbors[indptr[node] : indptr[node + 1]]:
            blocked[other, best] += 1
            if colors[other] < 0 and blocked[other, best] == 1:
                n_blocked[other] += 1
                heapq.heappush(queue, (-n_blocked[other], scores[other].mean() - scores[other].max(), other))
    return colors


@kernel
def _repair(indptr: Array, neighbors: Array, colors: Array, k: int, rng: np.random.Generator) -> Array:
    """Recolour nodes in conflict by a randomised min-conflicts search, and return the best colouring seen."""
    best, change, lowest = colors.copy(), 0, 0
    unchecked = list(range(len(colors)))
    for _ in range(_REPAIR_STEPS_PER_NODE * len(colors)):
        if not unchecked:
            break
        pick = int(rng.random() * len(unchecked))
        node, unchecked[pick] = unchecked[pick], unchecked[-1]
        unchecked.pop()
        around, conflicts = neighbors[indptr[node] : indptr[node + 1]], np.zeros(k, np.int64)
        for other in around:
            conflicts[colors[other]] += 1
        if not conflicts[colors[node]]:
            continue
        # The noise breaks ties and, now and then, leaves a local optimum.
        color = (conflicts + 1.3 * rng.random(k)).argmin()
        change, colors[node] = change + conflicts[color] - conflicts[colors[node]], color
        if conflicts[color]:
            unchecked.append(node)
            unchecked.extend([other for other in around if colors[other] == color])
        if change < lowest:
            best, lowest = colors.copy(), change
    return best


@kernel
def _swap_chains(indptr: Array, neighbors: Array, scores: Array, colors: Array) -> Array:
    """Swap the two colours of a Kempe chain where that raises the score, which adds no conflict."""
    n, k = scores.shape
    chain = np.empty(n, np.int64)
    for _ in range(_SWAP_SWEEPS):
        tried = np.zeros((n, k), np.bool_)
        for start in range(n):
            a, b = colors[start], scores[start].argmax()
            if a == b or tried[start, b]:
                continue
            chain[0], length, done, gain = start, 1, 0, 0.0
            tried[start, a] = tried[start, b] = True
            inside = {start}
            while done < length:
                node, done = chain[done], done + 1
                gain += scores[node, a + b - colors[node]] - scores[node, colors[node]]
                for other in neighbors[indptr[node] : indptr[node + 1]]:
                    if (colors[other] == a or colors[other] == b) and other not in inside:
                        inside.add(other)
                        tried[other, a] = tried[other, b] = True
                        chain[length], length = other, length + 1
            if gain > 0:
                for node in chain[:length]:
                    colors[node] = a + b - colors[node]
    return colors
