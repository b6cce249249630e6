"""Distances between items, and coordinates in which a metric is a Euclidean or Manhattan distance, or a cosine.

Each metric prepares rows once, so that most become a matrix product.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from . import _kendall
from ._arrays import MAX_PAIRWISE, Array, Matrix, check_pairwise, dense, is_large, row_blocks, unit_rows
from ._checks import one_of
from ._kernel import kernel
from ._linalg import ShiftedRows, gram_coordinates
from ._messages import InputError

MetricLike: TypeAlias = str | Callable[[Array, Array], float]
#: What a metric gives an algorithm to work with. The first four have coordinates and centres; ``"angular"`` is
#: one minus a cosine and ``"axial"`` one minus its magnitude; a ``"graph"`` has nothing but neighbours.
Geometry: TypeAlias = Literal["euclidean", "manhattan", "angular", "axial", "pairwise", "precomputed", "graph"]

# A squared distance this far below the squared lengths is rounding error.
_ROUNDING = 1e-14
# Wide data is rotated into as many dimensions as it has items, up to this many.
_MAX_ROTATED = 2_000


@dataclass(frozen=True)
class Metric:
    """How to prepare rows for one metric, and how to compare them."""

    name: MetricLike
    geometry: Geometry
    center: bool = False
    ranks: Literal["average", "min"] | None = None

    @property
    def is_kendall(self) -> bool:
        """Whether prepared rows are ranks to compare pair by pair."""
        return self.ranks == "min"

    @property
    def needs_whitening(self) -> bool:
        """Whether this is the Euclidean distance after `whiten`, and so depends on all rows."""
        return self.name in {"seuclidean", "mahalanobis"}

    def prepare(self, rows: Matrix) -> Array:
        """Return dense rows in the form that `between` compares."""
        scaled = self.geometry in {"angular", "axial"}
        x = np.array(dense(rows), dtype=np.float64, order="C", copy=scaled or None)
        if self.ranks:
            x = self._rank(x)
        if self.is_kendall:
            return x.astype(np.int32)
        if self.center:
            x -= x[:, :1].copy()  # first, so that a constant row becomes exactly zero
            x -= x.mean(axis=1, keepdims=True)
        if scaled:
            lengths = np.sqrt(np.vecdot(x, x))[:, None]
            x /= np.where(lengths > 0, lengths, 1)
        return x

    def prepare_sparse(self, x: sparse.csr_array) -> ShiftedRows:
        """Do as `prepare` does, without filling the zeros."""
        if self.ranks:
            x = sparse.vstack([self._sparse_ranks(x[block]) for block in row_blocks(*x.shape)], format="csr")
        shift = x.mean(axis=1, dtype=np.float64) if self.center else np.zeros(x.shape[0])
        if self.geometry != "euclidean":
            squares = x.power(2, dtype=np.float64).sum(axis=1)
            centered_squares = squares - x.shape[1] * shift**2
            scale = 1 / np.sqrt(np.where(centered_squares > 1e-12 * squares, centered_squares, np.inf))
            x, shift = sparse.diags_array(scale) @ x, shift * scale
        return ShiftedRows(x.astype(np.float32, copy=False), shift.astype(np.float32))

    def between(self, a: Array, b: Array) -> Array:
        """Return the distances from each prepared row of ``a`` to each of ``b``."""
        if self.geometry == "euclidean":
            # Far from the origin the three terms of a squared distance would cancel.
            origin = np.ones(len(b), b.dtype) @ b / len(b)
            left = a - origin
            right = left if b is a else b - origin
            return _euclidean(left @ right.T, np.vecdot(left, left), np.vecdot(right, right))
        if self.geometry == "manhattan":
            return manhattan(a, b)
        if self.geometry == "pairwise":
            from scipy.spatial.distance import cdist

            return np.asarray(cdist(a, b, self.name))
        return _one_minus(_kendall.tau(a, b) if self.is_kendall else a @ b.T, self.geometry == "axial")

    def _rank(self, x: Array) -> Array:
        low, high = _rank_bounds(x, np.argsort(x, axis=1))
        return low if self.ranks == "min" else (low + high) / 2

    def _sparse_ranks(self, x: sparse.csr_array) -> sparse.csr_array:
        """Rank each row and subtract the rank of its zeros, which changes no correlation."""
        values = dense(x).astype(np.float64)
        ranks = self._rank(values)
        return sparse.csr_array(ranks - np.where(values == 0, ranks, 0).max(axis=1, keepdims=True))


_BUILT_IN = (
    Metric("euclidean", "euclidean"),
    Metric("manhattan", "manhattan"),
    Metric("pearson", "angular", center=True),
    Metric("abs_pearson", "axial", center=True),
    Metric("uncentered", "angular"),
    Metric("abs_uncentered", "axial"),
    Metric("spearman", "angular", center=True, ranks="average"),
    Metric("kendall", "angular", ranks="min"),
    Metric("precomputed", "precomputed"),
)
_SCIPY_SYNONYMS = {"cityblock": "manhattan", "correlation": "pearson", "cosine": "uncentered", "minkowski": "euclidean"}
_SCIPY_NAMES = (
    *("braycurtis", "canberra", "chebyshev", "dice", "hamming", "jaccard", "jensenshannon", "mahalanobis"),
    *("rogerstanimoto", "russellrao", "seuclidean", "sokalsneath", "sqeuclidean", "yule"),
)
_METRICS = {metric.name: metric for metric in _BUILT_IN}
_METRICS |= {name: _METRICS[ours] for name, ours in _SCIPY_SYNONYMS.items()}
_METRICS |= {name: Metric(name, "pairwise") for name in _SCIPY_NAMES}


def find_metric(metric: MetricLike) -> Metric:
    """Look up a metric by name, or wrap a function of two vectors."""
    if callable(metric):
        return Metric(metric, "pairwise")
    return _METRICS[one_of("metric", metric, _METRICS)]


def whiten(x: Array, name: MetricLike) -> Array:
    """Rescale ``x`` so that ``"seuclidean"`` or ``"mahalanobis"`` becomes the Euclidean distance.

    SciPy would estimate their covariance afresh from each block of rows that it is given.
    """
    if name == "seuclidean":
        deviation = x.std(axis=0, ddof=1)
        return np.asarray(x / np.where(deviation > 0, deviation, 1))
    u, s, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return np.asarray(u[:, s >= 1e-10 * s[0]] * np.sqrt(len(x) - 1))


@kernel
def manhattan(a: Array, b: Array) -> Array:
    """Return the Manhattan distances from each row of ``a`` to each of ``b``."""
    out = np.empty((len(a), len(b)), a.dtype)
    for start in range(0, len(b), 64):  # these rows of b stay in the cache
        for i in range(len(a)):
            for j in range(start, min(start + 64, len(b))):
                total = a.dtype.type(0)
                for f in range(a.shape[1]):
                    total += abs(a[i, f] - b[j, f])
                out[i, j] = total
    return out


@kernel
def _euclidean(dots: Array, left: Array, right: Array) -> Array:
    for i in range(len(left)):
        for j in range(len(right)):
            squares = left[i] + right[j]
            squared_distance = squares - 2 * dots[i, j]
            dots[i, j] = np.sqrt(squared_distance if squared_distance > _ROUNDING * squares else 0.0)
    return dots


@kernel
def _one_minus(cosines: Array, absolute: bool) -> Array:
    for i in range(cosines.shape[0]):
        for j in range(cosines.shape[1]):
            distance = 1 - (abs(cosines[i, j]) if absolute else cosines[i, j])
            cosines[i, j] = distance if distance > _ROUNDING else 0.0
    return cosines


@kernel
def _rank_bounds(x: Array, order: Array) -> tuple[Array, Array]:
    """Return the lowest and highest rank, from 1, that each value shares with its ties."""
    low, high = np.empty(x.shape), np.empty(x.shape)
    for i in range(x.shape[0]):
        start = 0
        for end in range(1, x.shape[1] + 1):
            if end == x.shape[1] or x[i, order[i, end]] != x[i, order[i, start]]:
                for j in order[i, start:end]:
                    low[i, j], high[i, j] = start + 1, end
                start = end
    return low, high


def embed(values: Matrix, metric: Metric, distances: Callable[[], Array]) -> Array | ShiftedRows:
    """Return the coordinates of the rows, in 32 bits. Only Kendall's may have to come from all ``distances``."""
    if metric.geometry not in {"euclidean", "manhattan", "angular", "axial"}:
        raise InputError(f"This method needs coordinates, which the metric {metric.name!r} does not give.")
    if metric.is_kendall:
        return _embed_kendall(values, metric, distances)
    if not isinstance(values, np.ndarray) and is_large(values) and metric.geometry != "manhattan":
        return metric.prepare_sparse(values)
    return _embed_dense(dense(values), metric)


def _embed_dense(values: Array, metric: Metric) -> Array:
    n, p = values.shape
    rotate = metric.geometry != "manhattan" and p > 1.5 * n and n <= _MAX_ROTATED
    origin = values.mean(axis=0, dtype=np.float64) if metric.geometry in {"euclidean", "manhattan"} else 0.0
    out = np.empty((n, p), np.float64 if rotate else np.float32)
    for block in row_blocks(n, p):
        out[block] = metric.prepare(values[block]) - origin
    return gram_coordinates(out @ out.T).astype(np.float32) if rotate else out


def _embed_kendall(values: Matrix, metric: Metric, distances: Callable[[], Array]) -> Array:
    n, p = values.shape
    signs_are_fewer = p * (p - 1) // 2 < 2 * n and n * p * p // 2 < MAX_PAIRWISE**2
    if _kendall.uses_signs(p) and signs_are_fewer:
        return unit_rows(_kendall.signs(metric.prepare(values)))
    check_pairwise(n, f"Kendall's distance on {p:,} features", "'spearman'")
    return gram_coordinates(1 - distances()).astype(np.float32)
