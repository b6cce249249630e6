"""The distances between the rows of a matrix, a block of pairs at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from . import _kendall
from ._arrays import MAX_DENSE, Array, Matrix, is_large, row_blocks
from ._messages import InputError
from ._metrics import Metric, find_metric, whiten


class Pairs:
    """Rows to compare under a metric. A small matrix is prepared once, and a large one block by block.

    With ``quick``, a large one is compared in 32 bits, which is twice as fast and enough to rank neighbours.
    """

    def __init__(self, values: Matrix, metric: Metric, *, quick: bool = False) -> None:
        self._values, self._metric, self._quick = values, metric, quick
        self._all_prepared: Array | None = None
        if metric.geometry == "precomputed":
            if not isinstance(values, np.ndarray):
                raise InputError("A sparse precomputed matrix is a neighbour graph, which only graph methods take.")
            self._all_prepared = np.arange(len(values))  # a row stands for itself by its position
        elif metric.needs_whitening:
            self._all_prepared, self._metric = whiten(metric.prepare(values), metric.name), find_metric("euclidean")
        elif not is_large(values):
            self._all_prepared = metric.prepare(values)

    def between(self, rows: slice | Array, columns: slice | Array) -> Array:
        """Return the distances from each of ``rows`` to each of ``columns``."""
        left = self._prepared(rows)
        return self._compare(left, left if columns is rows else self._prepared(columns))

    def blocks(self, groups: Sequence[slice | Array]) -> Iterator[tuple[int, int, Array]]:
        """Yield ``i, j`` and the distances `between` groups ``i`` and ``j``, for all ``i <= j``."""
        n, p = self._values.shape
        kept = [self._prepared(rows) for rows in groups] if n * p <= MAX_DENSE else None

        def group(i: int) -> Array:
            return kept[i] if kept else self._prepared(groups[i])

        for i in range(len(groups)):
            left = group(i)
            for j in range(i, len(groups)):
                yield i, j, self._compare(left, left if i == j else group(j))

    def matrix(self) -> Array:
        """Return all distances."""
        if self._metric.geometry == "precomputed":
            return np.ascontiguousarray(self._values, dtype=np.float64)
        n, p = self._values.shape
        width = p**2 // 2 if self._metric.is_kendall and _kendall.uses_signs(p) else p
        groups = list(row_blocks(n, max(width // 32, 256)))
        if len(groups) == 1:
            out = self.between(groups[0], groups[0])
        else:
            out = np.empty((n, n))
            for i, j, block in self.blocks(groups):
                out[groups[i], groups[j]], out[groups[j], groups[i]] = block, block.T
        np.fill_diagonal(out, 0)
        return out

    def _prepared(self, rows: slice | Array) -> Array:
        if self._all_prepared is not None:
            return self._all_prepared[rows]
        prepared = self._metric.prepare(self._values[rows])
        return prepared.astype(np.float32) if self._quick else prepared

    def _compare(self, left: Array, right: Array) -> Array:
        metric = self._metric
        if metric.geometry == "precomputed":
            return np.abs(self._values[np.ix_(left, right)], dtype=np.float64)
        block = metric.between(left, right)
        if metric.geometry == "pairwise" and not (np.isfinite(block).all() and block.min() >= 0):
            raise InputError(f"The metric {metric.name!r} is undefined, infinite or negative for some pairs of items.")
        return block
