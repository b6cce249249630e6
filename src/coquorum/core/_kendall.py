"""Kendall's tau-b, as a cosine where features are few and by counting inversions where they are many."""

import numpy as np

from ._arrays import Array
from ._kernel import kernel

# Past this many features, O(p log p) a pair beats a matrix product over the p(p - 1)/2 signs.
_MAX_FEATURES_FOR_SIGNS = 400


def uses_signs(n_features: int) -> bool:
    """Tell whether tau is computed from `signs` at this number of features."""
    return n_features <= _MAX_FEATURES_FOR_SIGNS


@kernel
def signs(ranks: Array) -> Array:
    """Return, per row, the sign of the difference within every pair of features."""
    n, p = ranks.shape
    out = np.zeros((n, max(p * (p - 1) // 2, 1)), np.float32)
    for i in range(n):
        start = 0
        for a in range(1, p):
            row, earlier = out[i, start : start + a], ranks[i, :a]
            for b in range(a):
                row[b] = np.float32(earlier[b] < ranks[i, a]) - np.float32(earlier[b] > ranks[i, a])
            start += a
    return out


def tau(a: Array, b: Array) -> Array:
    """Return tau-b between the rows of two matrices of ranks from 1 to p; 0 for a constant row."""
    if uses_signs(a.shape[1]):
        left = signs(a)
        right = left if b is a else signs(b)
        # Sums of signs are whole numbers far below 2**24, so 32 bits hold them exactly.
        concordance = (left @ right.T).astype(np.float64)
    else:
        concordance = _concordance(a, np.argsort(a, axis=1), b, b is a)
    concordance *= _scale(a)[:, None]
    concordance *= _scale(b)
    return np.asarray(concordance)


@kernel
def _scale(ranks: Array) -> Array:
    """Return, per row, one over the root of its number of untied pairs."""
    n, p = ranks.shape
    out = np.zeros(n)
    for i in range(n):
        seen = np.zeros(p + 1, np.int64)
        untied = 0
        for j in range(p):
            untied += j - seen[ranks[i, j]]
            seen[ranks[i, j]] += 1
        if untied:
            out[i] = 1 / np.sqrt(untied)
    return out


@kernel
def _concordance(a: Array, order: Array, b: Array, symmetric: bool) -> Array:
    out = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(i + 1 if symmetric else len(b)):
            out[i, j] = _concordant_minus_discordant(a[i], order[i], b[j])
            if symmetric:
                out[j, i] = out[i, j]
    return out


@kernel
def _concordant_minus_discordant(x: Array, order: Array, y: Array) -> int:
    """Walk the features by rising ``x``, with the ``y`` of strictly earlier ones in a Fenwick tree."""
    p = len(x)
    tree, equal = np.zeros(p + 1, np.int32), np.zeros(p + 1, np.int32)
    total = stored = 0
    for position in range(p):
        while x[order[stored]] < x[order[position]]:
            node = np.int64(y[order[stored]])
            equal[node] += 1
            while node <= p:
                tree[node] += 1
                node += node & -node
            stored += 1
        below, node = 0, np.int64(y[order[position]]) - 1
        while node > 0:
            below += tree[node]
            node -= node & -node
        total += 2 * below + equal[y[order[position]]] - stored
    return total
