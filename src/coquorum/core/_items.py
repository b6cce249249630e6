"""The matrix seen along one axis, under one metric."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from scipy import sparse

from . import _kendall
from ._arrays import MAX_DENSE, MAX_PAIRWISE, Array, Matrix, check_pairwise, dense, row_blocks, unit_rows
from ._errors import InputError
from ._kernel import kernel
from ._linalg import ShiftedRows, centered, gram_coordinates, principal_axes
from ._metrics import Geometry, MetricLike, find_metric, whiten
from ._neighbors import NeighborIndex, nearest, nearest_by, nearest_in_graph, without_self

_T = TypeVar("_T")

# A sparse matrix of up to this many entries is worked on as a dense one, and so gives the same labels.
_SMALL = MAX_DENSE // 4
# Wide data is rotated into as many dimensions as it has items, up to this many.
_MOST_ROTATED = 2_000
# Past this many items, neighbours are approximate.
_MOST_EXACT_NEIGHBORS = 20_000
_PROBES = 12
# Components and neighbours are computed in steps of these sizes, so that runs share them, and so that
# no answer depends on which run asked first.
_COMPONENT_STEP, _NEIGHBOR_STEP = 50, 30


class Items:
    """The things to cluster: the rows of a matrix, under a metric.

    Whatever is derived from the matrix is computed on first use, once, and shared by all runs and threads.
    Change none of it.

    Attributes
    ----------
    values
        Items by features: a NumPy array or a SciPy CSR array of floats, without missing values.
    metric
        The metric's name, or the function that the user gave.
    missing
        A boolean CSR array of the entries that were missing and have been filled; ``None`` if there were none.

    Examples
    --------
    >>> Items(np.array([[0.0, 0.0], [3.0, 4.0]])).distances.tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """

    def __init__(
        self, values: Matrix, metric: MetricLike = "euclidean", missing: sparse.csr_array | None = None
    ) -> None:
        self._metric = find_metric(metric)
        self.values, self.metric, self.missing = values, self._metric.name, missing
        self._cache: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Items, (self.values, self.metric, self.missing)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of items and of features."""
        return self.values.shape[0], self.values.shape[1]

    @property
    def geometry(self) -> Geometry:
        """The kind of space that the metric defines; see `Geometry`."""
        is_graph = self.metric == "precomputed" and sparse.issparse(self.values)
        return "graph" if is_graph else self._metric.geometry

    @property
    def T(self) -> "Items":
        """The features as items."""
        return self.cached(
            "T", lambda: Items(_flip(self.values), self.metric, None if self.missing is None else _flip(self.missing))
        )

    @property
    def embedding(self) -> Array | ShiftedRows:
        """Coordinates, in 32 bits, in which the metric is plain for its `geometry`: correlations are cosines.

        They are dense, except for a large sparse matrix. `components` is always dense.
        """
        return self.cached("embedding", self._embed)

    @property
    def distances(self) -> Array:
        """All pairwise distances, for up to `MAX_PAIRWISE` items."""
        return self.cached("distances", self._all_distances)

    @property
    def twins(self) -> Array:
        """For each item, the position of the first item with the very same values."""
        return self.cached("twins", self._find_twins)

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """Return ``compute()``, calling it once for each ``key`` however many runs and threads ask."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._cache:
                self._cache[key] = compute()
        return cast("_T", self._cache[key])

    def components(self, n: int) -> Array:
        """Return up to ``n`` principal components of the `embedding`."""
        rank = -(-n // _COMPONENT_STEP) * _COMPONENT_STEP
        return self.cached(("components", rank), lambda: self._project(rank))[:, :n]

    def neighbors(self, n: int) -> Array:
        """Return the positions of each item's ``n`` nearest others, nearest first; -1 where a graph has fewer."""
        k = min(-(-n // _NEIGHBOR_STEP) * _NEIGHBOR_STEP, len(self) - 1)
        return self.cached(("neighbors", k), lambda: self._search(k))[:, :n]

    def between(self, rows: slice | Array, columns: slice | Array) -> Array:
        """Return one block of `distances`, at any number of items."""
        left = self._prepared(rows)
        return self._compare(left, left if columns is rows else self._prepared(columns))

    def blocks(self, groups: Sequence[slice | Array]) -> Iterator[tuple[int, int, Array]]:
        """Yield ``i, j`` and the distances `between` groups ``i`` and ``j`` of items, for all ``i <= j``."""
        kept = [self._prepared(rows) for rows in groups] if self.shape[0] * self.shape[1] <= MAX_DENSE else None
        for i, rows in enumerate(groups):
            left = kept[i] if kept else self._prepared(rows)
            for j in range(i, len(groups)):
                yield (i, j, self._compare(left, left if i == j else kept[j] if kept else self._prepared(groups[j])))

    def subset(self, rows: Array | None = None, features: Array | None = None) -> "Items":
        """Return some of the items, on some of the features; both are given as positions."""
        if features is not None:
            missing = None if self.missing is None else self.missing[:, features]
            return Items(self.values[:, features], self.metric, missing).subset(rows)
        return self if rows is None else _Subset(self, rows)

    def shared_distances(self) -> tuple[Array, Array]:
        """Return a distance matrix that holds these items, and their positions in it, without a copy."""
        return self.distances, np.arange(len(self))

    @property
    def _needs_whitening(self) -> bool:
        return self.metric in {"seuclidean", "mahalanobis"}

    @property
    def _is_large_sparse(self) -> bool:
        return sparse.issparse(self.values) and self.shape[0] * self.shape[1] > _SMALL

    def _compare(self, left: Array, right: Array) -> Array:
        if self.geometry == "precomputed":
            return np.abs(self.values[np.ix_(left, right)], dtype=np.float64)
        block = (find_metric("euclidean") if self._needs_whitening else self._metric).between(left, right)
        if self.geometry == "pairwise" and not (np.isfinite(block).all() and block.min() >= 0):
            raise InputError(f"The metric {self.metric!r} is undefined, infinite or negative for some pairs of items.")
        return block

    def _prepared(self, rows: slice | Array) -> Array:
        if self.geometry == "graph":
            raise InputError("A sparse precomputed matrix is a neighbour graph, which only graph methods take.")
        if self.geometry == "precomputed":
            return np.arange(len(self))[rows]
        if self._needs_whitening:
            return self.cached("prepared", lambda: whiten(self._metric.prepare(self.values), self.metric))[rows]
        if self.shape[0] * self.shape[1] > _SMALL:
            return self._metric.prepare(self.values[rows])
        return self.cached("prepared", lambda: self._metric.prepare(self.values))[rows]

    def _all_distances(self) -> Array:
        check_pairwise(len(self), "A full distance matrix", "'kmeans' or 'leiden', which need none")
        if self.geometry == "precomputed":
            return np.ascontiguousarray(self.values, dtype=np.float64)
        width = self.shape[1] ** 2 // 2 if self._uses_signs else self.shape[1]
        blocks = list(row_blocks(len(self), max(width // 32, 256)))
        if len(blocks) == 1:
            out = self.between(blocks[0], blocks[0])
        else:
            out = np.empty((len(self), len(self)))
            for i, j, block in self.blocks(blocks):
                out[blocks[i], blocks[j]], out[blocks[j], blocks[i]] = block, block.T
        np.fill_diagonal(out, 0)
        return out

    @property
    def _uses_signs(self) -> bool:
        return self._metric.is_kendall and _kendall.uses_signs(self.shape[1])

    def _embed(self) -> Array | ShiftedRows:
        n, p = self.shape
        if self.geometry not in {"euclidean", "manhattan", "angular", "axial"}:
            raise InputError(f"This method needs coordinates, which the metric {self.metric!r} does not give.")
        if self._metric.is_kendall:
            return self._embed_kendall()
        if self._is_large_sparse and self.geometry != "manhattan":
            return self._metric.prepare_sparse(cast("sparse.csr_array", self.values))
        rotate = self.geometry != "manhattan" and p > 1.5 * n and n <= _MOST_ROTATED
        values = dense(self.values)
        origin = values.mean(axis=0, dtype=np.float64) if self.geometry in {"euclidean", "manhattan"} else 0.0
        out = np.empty((n, p), np.float64 if rotate else np.float32)
        for block in row_blocks(n, p):
            out[block] = self._metric.prepare(values[block]) - origin
        return gram_coordinates(out @ out.T).astype(np.float32) if rotate else out

    def _embed_kendall(self) -> Array:
        n, p = self.shape
        if self._uses_signs and p * (p - 1) // 2 < 2 * n and n * p * p // 2 < MAX_PAIRWISE**2:
            return unit_rows(_kendall.signs(self._prepared(slice(None))))
        check_pairwise(n, f"Kendall's distance on {p:,} features", "'spearman'")
        return gram_coordinates(1 - self.distances).astype(np.float32)

    def _project(self, rank: int) -> Array:
        x = self.embedding
        axes = principal_axes(x, rank)
        return np.asarray((x - x.mean(axis=0) if isinstance(x, np.ndarray) else centered(x)) @ axes)

    def _search(self, k: int) -> Array:
        if self.geometry == "graph":
            return nearest_in_graph(cast("sparse.csr_array", self.values), k)[0]
        exact = len(self) <= _MOST_EXACT_NEIGHBORS
        if self.geometry not in {"euclidean", "angular"}:
            check_pairwise(len(self), f"The neighbour search under {self.metric!r}", "'euclidean'", 4 * MAX_PAIRWISE)
        elif isinstance(x := self.embedding, np.ndarray) or not exact:
            x = x if isinstance(x, np.ndarray) else self.components(2 * _COMPONENT_STEP)
            return without_self(*(nearest(x, x, k + 1) if exact else NeighborIndex(x).query(x, k + 1, _PROBES)))[0]
        return without_self(*nearest_by(self.between, len(self), self.shape[1] // 16, k + 1))[0]

    def _find_twins(self) -> Array:
        if self.geometry == "graph":
            return np.arange(len(self))
        probe = np.random.default_rng(0).random(self.shape[1])
        sums = _row_products(self.values, probe) if isinstance(self.values, np.ndarray) else self.values @ probe
        return _first_alike(sums)


class _Subset(Items):
    """Some of a parent's items, which copy from the parent only what an algorithm asks for."""

    def __init__(self, parent: Items, rows: Array) -> None:
        self._whole, self._rows = parent, rows
        self._metric, self.metric = parent._metric, parent.metric
        self._cache, self._locks = {}, {}

    @property
    def values(self) -> Matrix:  # type: ignore[override]
        whole, rows = self._whole.values, self._rows
        return self.cached("values", lambda: whole[rows][:, rows] if self.metric == "precomputed" else whole[rows])

    @property
    def missing(self) -> sparse.csr_array | None:  # type: ignore[override]
        return None if self._whole.missing is None else self._whole.missing[self._rows]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._rows), len(self._rows) if self.metric == "precomputed" else self._whole.shape[1]

    @property
    def geometry(self) -> Geometry:
        return self._whole.geometry

    def shared_distances(self) -> tuple[Array, Array]:
        if not self._shares_distances:
            return super().shared_distances()
        distances, rows = self._whole.shared_distances()
        return distances, rows[self._rows]

    @property
    def _shares_distances(self) -> bool:
        return len(self._whole) <= min(4 * len(self), MAX_PAIRWISE)

    def _all_distances(self) -> Array:
        return _square(*self.shared_distances()) if self._shares_distances else super()._all_distances()

    def _embed(self) -> Array | ShiftedRows:
        return self._whole.embedding[self._rows]

    def _find_twins(self) -> Array:
        return _first_alike(self._whole.twins[self._rows])


def _first_alike(keys: Array) -> Array:
    codes = pd.factorize(keys)[0]  # which count up in order of first appearance
    return np.asarray(np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))[codes])


def _flip(matrix: Matrix) -> Any:
    return matrix.T if isinstance(matrix, np.ndarray) else matrix.T.tocsr()


@kernel
def _square(distances: Array, rows: Array) -> Array:
    out = np.empty((len(rows), len(rows)))
    for a, i in enumerate(rows):
        for b, j in enumerate(rows):
            out[a, b] = distances[i, j]
    return out


@kernel
def _row_products(x: Array, probe: Array) -> Array:
    """Return ``x @ probe``, rounded alike in every row, which BLAS does not promise."""
    out = np.empty(len(x))
    for i in range(len(x)):
        total = 0.0
        for f in range(len(probe)):
            total += x[i, f] * probe[f]
        out[i] = total
    return out
