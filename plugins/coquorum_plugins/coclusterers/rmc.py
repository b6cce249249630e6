"""Relational multi-manifold co-clustering."""

from functools import partial
from numbers import Real

import numpy as np
from scipy import sparse

from coquorum.core import Array, InputError, Items, Matrix, one_hot, positive, row_blocks, unit_rows
from coquorum.plugin import CoClusterer

from ._starts import Init, check_init, inverse_root, random_labels, refilled, seeded_labels

_NEIGHBORS = 5
#: Of the heat kernels, in units of the mean squared distance between neighbours.
_WIDTHS = np.logspace(-2, 2, 9)
_STEPS_PER_MIXTURE = 10
# A multiplicative update cannot leave 0, so every entry starts above it.
_START = 0.2
_GUARD = 1e-30


def fit(
    items: Items,
    n_clusters: tuple[int, int],
    *,
    rng: np.random.Generator,
    alpha: float = 10.0,
    init: Init = "seeded",
    max_iter: int = 100,
) -> tuple[Array, Array]:
    """Tri-factorisation, smoothed on a learned mixture of neighbour graphs (after Li, Bu, Chen and He 2012).

    It lowers ``|X - F B G'|^2 + alpha (tr(F' Lr F) / k + tr(G' Lc G) / l) + b |m|^2`` over non-negative ``F`` and
    ``G``, where each Laplacian mixes eleven candidates with the weights ``m``. An item's label is its largest entry.
    The formulas are our reconstruction from the abstract, and the objective need not fall at every step.
    """
    check_init(init)
    if not isinstance(alpha, Real) or not 0 <= alpha < np.inf:
        raise InputError(f"`alpha` must be a number of 0 or more, not {alpha!r}.")
    x, scale = items.values, items.cached("rmc scale", lambda: _inverse_spread(items.values))
    row_graphs, column_graphs = (side.cached("rmc", partial(_Graphs, side)) for side in (items, items.T))
    start = (random_labels if init == "random" else seeded_labels)(items, n_clusters, rng)
    f, g = (_unit_columns(one_hot(labels).toarray() + _START) for labels in start)
    for step in range(positive("max_iter", max_iter)):
        if step % _STEPS_PER_MIXTURE == 0:
            mixture = _mixture(row_graphs.roughness(f) + column_graphs.roughness(g) if step else None)
            rows, columns = row_graphs.mixed(mixture), column_graphs.mixed(mixture)
        xg = scale * (x @ g.astype(x.dtype))
        blocks = np.linalg.pinv(f.T @ f) @ f.T @ xg @ np.linalg.pinv(g.T @ g)
        f = _update(f, xg @ blocks.T, blocks @ (g.T @ g) @ blocks.T, rows, alpha)
        g = _update(g, scale * (x.T @ f.astype(x.dtype)) @ blocks, blocks.T @ (f.T @ f) @ blocks, columns, alpha)
        f, g = _unit_columns(f), _unit_columns(g)
    return refilled(f.argmax(axis=1), -f.T), refilled(g.argmax(axis=1), -g.T)


class _Graphs:
    """The candidate weightings of one axis' neighbour graph, each with a mean degree of 1."""

    def __init__(self, items: Items) -> None:
        self._n = n = len(items)
        neighbors = items.neighbors(_NEIGHBORS) if n > 1 else np.empty((1, 0), np.int64)
        edges = np.sort([np.arange(n).repeat(neighbors.shape[1]), neighbors.ravel()], axis=0)
        self._a, self._b = a, b = np.unique(edges, axis=1)
        squares, dots = _dots(items.values, np.arange(n), np.arange(n)), _dots(items.values, a, b)
        gaps = (squares[a] + squares[b] - 2 * dots).clip(0)
        heat = np.exp(-np.outer(1 / _WIDTHS, gaps * len(a) / (gaps.sum() or 1)))
        weights = np.vstack([heat, np.ones(len(a)), (dots * inverse_root(squares[a] * squares[b])).clip(0)])
        self._weights = weights * n / (2 * weights.sum(axis=1, keepdims=True) + _GUARD)

    def mixed(self, mixture: Array) -> sparse.csr_array:
        """Return the symmetric graph for a ``mixture`` of the candidates."""
        upper = sparse.csr_array((mixture @ self._weights, (self._a, self._b)), shape=(self._n, self._n))
        return upper + upper.T

    def roughness(self, factor: Array) -> Array:
        """Return ``tr(F' L F) / k`` for each candidate."""
        return self._weights @ ((factor[self._a] - factor[self._b]) ** 2).mean(axis=1)


def _dots(x: Matrix, a: Array, b: Array) -> Array:
    dots = np.empty(len(a))
    for part in row_blocks(len(a), x.size // x.shape[0]):
        dots[part] = (x[a[part]].astype(np.float64) * x[b[part]]).sum(axis=1)
    return dots


def _inverse_spread(x: Matrix) -> float:
    """Return one over the norm of ``x`` less its column means."""
    everyone, mean = np.arange(x.shape[0]), x.mean(axis=0, dtype=np.float64)
    return float(inverse_root(_dots(x, everyone, everyone).sum() - len(everyone) * mean @ mean))


def _mixture(roughness: Array | None) -> Array:
    """Minimise ``m . roughness + mean(roughness) |m|^2`` on the simplex; with no roughness yet, weigh all alike."""
    if roughness is None or not roughness.any():
        return np.full(len(_WIDTHS) + 2, 1 / (len(_WIDTHS) + 2))
    free = -roughness / (2 * roughness.mean())
    return (free - ((np.cumsum(np.sort(free)[::-1]) - 1) / np.arange(1, len(free) + 1)).max()).clip(0)


def _update(factor: Array, pull: Array, gram: Array, graph: sparse.csr_array, alpha: float) -> Array:
    strength = alpha / factor.shape[1]
    up = pull.clip(0) + factor @ (-gram).clip(0) + strength * (graph @ factor)
    down = (-pull).clip(0) + factor @ gram.clip(0) + strength * graph.sum(axis=1)[:, None] * factor
    return factor * np.sqrt((up + _GUARD) / (down + _GUARD))


def _unit_columns(factor: Array) -> Array:
    return unit_rows(factor.T).T


RECORD = CoClusterer("rmc", fit, sparse=True, geometries=("euclidean",))
