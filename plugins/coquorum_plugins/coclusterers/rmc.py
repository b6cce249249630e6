"""Relational multi-manifold co-clustering, with its candidate neighbour graphs."""

from functools import partial

import numpy as np
from scipy import sparse

from coquorum.core import Array, Items, Matrix, non_negative, one_hot, positive, row_blocks, unit_rows
from coquorum.plugin import CoClusterer

from ._starts import Init, inverse_root, refilled, start_labels

_STEPS_PER_MIXTURE = 10
# A multiplicative update cannot leave 0, so every entry starts above it.
_START = 0.2
_GUARD = 1e-30
_NEIGHBORS = 5
#: Of the heat kernels, in units of the mean squared distance between neighbours.
_WIDTHS = np.logspace(-2, 2, 9)
#: The heat kernels, equal weights, and cosines.
_N_CANDIDATES = len(_WIDTHS) + 2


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
    alpha = non_negative("alpha", alpha)
    start = start_labels(items, n_clusters, rng, init)
    x, scale = items.values, items.cached("rmc scale", lambda: _inverse_norm(items.values))
    row_graphs, column_graphs = (axis.cached("rmc", partial(_Graphs, axis)) for axis in (items, items.T))
    f, g = (_unit_columns(one_hot(labels).toarray() + _START) for labels in start)
    for step in range(positive("max_iter", max_iter)):
        if step % _STEPS_PER_MIXTURE == 0:
            roughness = row_graphs.roughness(f) + column_graphs.roughness(g) if step else np.zeros(_N_CANDIDATES)
            mixture = _best_mixture(roughness)
            rows, columns = row_graphs.mixed(mixture), column_graphs.mixed(mixture)
        xg = scale * (x @ g.astype(x.dtype))
        blocks = np.linalg.pinv(f.T @ f) @ f.T @ xg @ np.linalg.pinv(g.T @ g)
        f = _update(f, xg @ blocks.T, blocks @ (g.T @ g) @ blocks.T, rows, alpha)
        g = _update(g, scale * (x.T @ f.astype(x.dtype)) @ blocks, blocks.T @ (f.T @ f) @ blocks, columns, alpha)
        f, g = _unit_columns(f), _unit_columns(g)
    return refilled(f.argmax(axis=1), -f.T), refilled(g.argmax(axis=1), -g.T)


def _inverse_norm(x: Matrix) -> float:
    """Return one over the norm of ``x`` less its column means."""
    rows, mean = np.arange(x.shape[0]), x.mean(axis=0, dtype=np.float64)
    return float(inverse_root(_row_dots(x, rows, rows).sum() - len(rows) * mean @ mean))


def _update(factor: Array, data_term: Array, gram: Array, graph: sparse.csr_array, alpha: float) -> Array:
    """Multiply a factor by the root of the ratio of its gradient's negative and positive parts.

    For F, ``data_term`` is ``X G B'`` and ``gram`` is ``B G' G B'``.
    """
    strength = alpha / factor.shape[1]
    up = data_term.clip(0) + factor @ (-gram).clip(0) + strength * (graph @ factor)
    down = (-data_term).clip(0) + factor @ gram.clip(0) + strength * graph.sum(axis=1)[:, None] * factor
    return factor * np.sqrt((up + _GUARD) / (down + _GUARD))


def _unit_columns(factor: Array) -> Array:
    return unit_rows(factor.T).T


RECORD = CoClusterer("rmc", fit, sparse=True, geometries=("euclidean",))


class _Graphs:
    """The candidate weightings of one axis' neighbour graph, each with a mean degree of 1."""

    def __init__(self, items: Items) -> None:
        self._n = n = len(items)
        self._a, self._b = a, b = _edges(items)
        squares, dots = _row_dots(items.values, np.arange(n), np.arange(n)), _row_dots(items.values, a, b)
        squared_distances = (squares[a] + squares[b] - 2 * dots).clip(0)
        heat = np.exp(-np.outer(1 / _WIDTHS, squared_distances * len(a) / (squared_distances.sum() or 1)))
        cosines = dots * inverse_root(squares[a] * squares[b])
        weights = np.vstack([heat, np.ones(len(a)), cosines.clip(0)])
        self._weights = weights * n / (2 * weights.sum(axis=1, keepdims=True) + 1e-30)

    def mixed(self, mixture: Array) -> sparse.csr_array:
        """Return the symmetric graph for a ``mixture`` of the candidates."""
        upper = sparse.csr_array((mixture @ self._weights, (self._a, self._b)), shape=(self._n, self._n))
        return upper + upper.T

    def roughness(self, factor: Array) -> Array:
        """Return ``tr(F' L F) / k`` for each candidate."""
        return self._weights @ ((factor[self._a] - factor[self._b]) ** 2).mean(axis=1)


def _best_mixture(roughness: Array) -> Array:
    """Minimise ``m . roughness + mean(roughness) |m|^2`` on the simplex; if nothing is rough, weigh all alike."""
    if not roughness.any():
        return np.full(_N_CANDIDATES, 1 / _N_CANDIDATES)
    return _onto_simplex(-roughness / (2 * roughness.mean()))


def _row_dots(x: Matrix, a: Array, b: Array) -> Array:
    """Return the inner product of each row at ``a`` with the one at ``b``, in 64 bits."""
    dots = np.empty(len(a))
    for part in row_blocks(len(a), x.size // x.shape[0]):
        dots[part] = (x[a[part]].astype(np.float64) * x[b[part]]).sum(axis=1)
    return dots


def _edges(items: Items) -> Array:
    """Return the lower and the higher end of each edge between neighbours, once."""
    neighbors = items.neighbors(_NEIGHBORS) if len(items) > 1 else np.empty((1, 0), np.int64)
    ends = [np.arange(len(items)).repeat(neighbors.shape[1]), neighbors.ravel()]
    return np.unique(np.sort(ends, axis=0), axis=1)


def _onto_simplex(point: Array) -> Array:
    """Return the nearest weights of 0 or more that sum to 1: all entries are shifted alike, and stop at 0."""
    excess = np.cumsum(np.sort(point)[::-1]) - 1
    shift = (excess / np.arange(1, len(point) + 1)).max()
    return (point - shift).clip(0)
