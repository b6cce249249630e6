"""The matrix seen along one axis, under one metric."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from scipy import sparse

from ._arrays import MAX_PAIRWISE, Array, Matrix, check_pairwise, read_only
from ._kernel import kernel
from ._linalg import ShiftedRows, centered, principal_axes
from ._metrics import Geometry, MetricLike, embed, find_metric
from ._neighbors import neighbors_among_points, neighbors_by_distances, neighbors_in_graph
from ._pairs import Pairs

_T = TypeVar("_T")

# Past this many items, neighbours are approximate.
_MAX_EXACT_NEIGHBORS = 20_000
# Components and neighbours are computed in steps of these sizes, so that runs share them, and so that
# no answer depends on which run asked first.
_COMPONENT_STEP, _NEIGHBOR_STEP = 50, 30


class Items:
    """The samples, cells or genes to cluster: the rows of a matrix, under a metric.

    Whatever is derived from the matrix is computed on first use, once, and shared by all runs and threads.
    The matrix and these arrays are read-only.

    Attributes
    ----------
    metric
        The metric's name, or the function that the user gave.

    Examples
    --------
    >>> Items(np.array([[0.0, 0.0], [3.0, 4.0]])).distances.tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """

    def __init__(
        self, values: Matrix, metric: MetricLike = "euclidean", missing: sparse.csr_array | None = None
    ) -> None:
        self._metric = find_metric(metric)
        self._values, self.metric, self._missing = read_only(values), self._metric.name, read_only(missing)
        self._cache: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Items, (self.values, self.metric, self.missing)

    @property
    def values(self) -> Matrix:
        """Items by features: a NumPy array or a SciPy CSR array of floats, without missing values."""
        return read_only(self._values)  # a view for each caller, who may give a sparse one other ``data``

    @property
    def missing(self) -> sparse.csr_array | None:
        """A boolean CSR array of the entries that were missing and have been filled; ``None`` if there were none."""
        return read_only(self._missing)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of items and of features."""
        return self._values.shape[0], self._values.shape[1]

    @property
    def geometry(self) -> Geometry:
        """The kind of space that the metric defines; see `Geometry`."""
        is_graph = self.metric == "precomputed" and sparse.issparse(self.values)
        return "graph" if is_graph else self._metric.geometry

    @property
    def T(self) -> "Items":
        """The features as items."""
        return self.cached("T", self._transpose)

    @property
    def embedding(self) -> Array | ShiftedRows:
        """Coordinates, in 32 bits, in which the metric is a Euclidean or Manhattan distance, or one minus a cosine.

        They are dense, except for a large sparse matrix. `components` is always dense.
        """
        return self._shared("embedding", self._embed)

    @property
    def distances(self) -> Array:
        """All pairwise distances, for up to `MAX_PAIRWISE` items."""
        return self._shared("distances", self._all_distances)

    @property
    def twins(self) -> Array:
        """For each item, the position of the first of its duplicates: the items with identical values."""
        return self._shared("duplicates", self._find_duplicates)

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """Return ``compute()``, calling it once for each ``key`` however many runs and threads ask."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._cache:
                self._cache[key] = compute()
        return cast("_T", self._cache[key])

    def components(self, n: int) -> Array:
        """Return up to ``n`` principal components of the `embedding`."""
        rank = math.ceil(n / _COMPONENT_STEP) * _COMPONENT_STEP
        return self._shared(("components", rank), lambda: self._project(rank))[:, :n]

    def neighbors(self, n: int) -> Array:
        """Return the positions of each item's ``n`` nearest others, nearest first; -1 where a graph has fewer."""
        k = min(math.ceil(n / _NEIGHBOR_STEP) * _NEIGHBOR_STEP, len(self) - 1)
        return self._shared(("neighbors", k), lambda: self._search(k))[:, :n]

    def between(self, rows: slice | Array, columns: slice | Array) -> Array:
        """Return one block of `distances`, at any number of items."""
        return self._pairs.between(rows, columns)

    def blocks(self, groups: Sequence[slice | Array]) -> Iterator[tuple[int, int, Array]]:
        """Yield ``i, j`` and the distances `between` groups ``i`` and ``j`` of items, for all ``i <= j``."""
        return self._pairs.blocks(groups)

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
    def _pairs(self) -> Pairs:
        return self.cached("pairs", lambda: Pairs(self.values, self._metric))

    def _shared(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        return read_only(self.cached(key, compute))

    def _transpose(self) -> "Items":
        values = self.values.T if isinstance(self.values, np.ndarray) else self.values.T.tocsr()
        return Items(values, self.metric, None if self.missing is None else self.missing.T.tocsr())

    def _all_distances(self) -> Array:
        check_pairwise(len(self), "A full distance matrix", "'kmeans' or 'leiden', which need none")
        return self._pairs.matrix()

    def _embed(self) -> Array | ShiftedRows:
        return embed(self.values, self._metric, lambda: self.distances)

    def _find_duplicates(self) -> Array:
        return np.arange(len(self)) if self.geometry == "graph" else _first_duplicates(self.values)

    def _project(self, rank: int) -> Array:
        x = self.embedding
        axes = principal_axes(x, rank)
        return np.asarray((x - x.mean(axis=0) if isinstance(x, np.ndarray) else centered(x)) @ axes)

    def _search(self, k: int) -> Array:
        if self.geometry == "graph":
            return neighbors_in_graph(cast("sparse.csr_array", self.values), k)
        if self.geometry not in {"euclidean", "angular"}:
            check_pairwise(len(self), f"The neighbour search under {self.metric!r}", "'euclidean'", 4 * MAX_PAIRWISE)
            return neighbors_by_distances(self._pairs, self.shape, k)
        points, exact = self.embedding, len(self) <= _MAX_EXACT_NEIGHBORS
        if isinstance(points, np.ndarray):
            return neighbors_among_points(_on_sphere(points) if self.geometry == "angular" else points, k, exact)
        if exact:
            return neighbors_by_distances(Pairs(self.values, self._metric, quick=True), self.shape, k)
        return neighbors_among_points(self.components(2 * _COMPONENT_STEP), k, exact)


class _Subset(Items):
    """Some of a parent's items, which copy from the parent only what an algorithm asks for."""

    def __init__(self, parent: Items, rows: Array) -> None:
        self._whole, self._rows = parent, rows
        self._metric, self.metric = parent._metric, parent.metric
        self._cache, self._locks = {}, {}

    @property
    def values(self) -> Matrix:
        whole, rows = self._whole.values, self._rows
        return self._shared("values", lambda: whole[rows][:, rows] if self.metric == "precomputed" else whole[rows])

    @property
    def missing(self) -> sparse.csr_array | None:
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
        """Whether the parent's distances, which all subsets share, are not too many more than these."""
        return len(self._whole) <= min(4 * len(self), MAX_PAIRWISE)

    def _all_distances(self) -> Array:
        if not self._shares_distances:
            return super()._all_distances()
        distances, rows = self.shared_distances()
        return distances[np.ix_(rows, rows)]

    def _embed(self) -> Array | ShiftedRows:
        return self._whole.embedding[self._rows]

    def _find_duplicates(self) -> Array:
        return _first_occurrences(self._whole.twins[self._rows])


def _on_sphere(directions: Array) -> Array:
    """Give rows of zeros their own direction; at the origin they would be nearer than a weakly correlated row."""
    blank = ~directions.any(axis=1)
    return np.column_stack([directions, blank]) if blank.any() else directions


def _first_duplicates(values: Matrix) -> Array:
    """Return, per row, the position of the first identical row. Rows are told apart by a random projection."""
    probe = np.random.default_rng(0).random(int(values.shape[1]))
    return _first_occurrences(_random_projection(values, probe) if isinstance(values, np.ndarray) else values @ probe)


def _first_occurrences(keys: Array) -> Array:
    """Return, per key, the position at which it first occurs."""
    codes = pd.factorize(keys)[0]
    # Codes count up in order of first appearance, so a new one raises their running maximum.
    is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    return np.flatnonzero(is_first)[codes]


@kernel
def _random_projection(x: Array, probe: Array) -> Array:
    """Return ``(x - x[0]) @ probe``, rounded alike in every row, which BLAS does not promise.

    Without the subtraction, different rows far from the origin would round to one number.
    """
    out = np.empty(len(x))
    for i in range(len(x)):
        total = 0.0
        for f in range(len(probe)):
            total += (np.float64(x[i, f]) - x[0, f]) * probe[f]
        out[i] = total
    return out
