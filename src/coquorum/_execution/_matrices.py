"""Work on a matrix in one way, whether it is dense, sparse, on disk or in Dask."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from coquorum.core import Array, InputError, Matrix, row_blocks, some

from ._workers import Workers, serial_blas

# Squares of larger values overflow the 32-bit floats that most algorithms work in.
MAX_VALUE = 1e17


def entries(x: Matrix) -> Array:
    """Return the stored values of a matrix."""
    return x if isinstance(x, np.ndarray) else x.data


def with_entries(x: Matrix, values: Array) -> Matrix:
    """Return a matrix laid out like ``x`` that stores ``values``."""
    return values if isinstance(x, np.ndarray) else sparse.csr_array((values, x.indices, x.indptr), x.shape)


def all_finite(x: Matrix, bound: float = np.inf) -> bool:
    """Tell whether all values are numbers of less than this size, without a temporary as large as the matrix."""
    return bool(-bound < entries(x).min(initial=0) and entries(x).max(initial=0) < bound)


def where(x: Matrix, condition: Any) -> sparse.csr_array:
    """Return the entries that meet a NumPy ``condition``, as a boolean sparse matrix."""
    found = sparse.csr_array(with_entries(x, condition(entries(x))), copy=True)
    found.eliminate_zeros()
    return found


def refuse_infinite(x: Matrix, names: pd.Index) -> None:
    """Name the rows that hold infinite values, or ones too large to square."""
    if all_finite(x, MAX_VALUE):
        return
    for condition, what in ((np.isinf, "infinite values"), (lambda v: abs(v) > MAX_VALUE, "values beyond 1e17")):
        if len(rows := np.flatnonzero(np.diff(where(x, condition).indptr))):
            raise InputError(f"The data has {what} in {some(names[rows])}. Replace them, or set them to NaN.")


def column_moments(x: Matrix) -> tuple[Array, Array]:
    """Return each column's mean and variance."""
    mean = np.asarray(x.mean(axis=0, dtype=np.float64))
    if isinstance(x, np.ndarray):
        return mean, x.var(axis=0, dtype=np.float64)
    squares = np.bincount(x.indices, np.square(x.data, dtype=np.float64), x.shape[1])
    return mean, (squares / x.shape[0] - mean**2).clip(0)


def most_variable(x: Matrix, n: int) -> Array:
    """Return the positions, in order, of the ``n`` columns with the largest variance."""
    return np.sort(np.argsort(-column_moments(x)[1], kind="stable")[:n])


def in_memory(x: Any) -> Matrix:
    """Return an array, a backed or Dask matrix or a data frame as dense or CSR floats; copy only if needed."""
    if hasattr(x, "compute"):
        x = x.compute()
    elif hasattr(x, "to_memory"):
        x = x.to_memory()
    if isinstance(x, pd.DataFrame) and all(map(pd.api.types.is_numeric_dtype, x.dtypes)):
        x = x.to_numpy(np.float64, na_value=np.nan)
    x = sparse.csr_array(x) if sparse.issparse(x) else np.asarray(x)
    if x.dtype.kind not in "fiub" or x.ndim != 2:
        raise InputError(f"The data must be a matrix of real numbers, and is {x.ndim}-dimensional {x.dtype}.")
    x = x.astype(np.float32 if x.dtype.itemsize <= 2 or x.dtype == np.float32 else np.float64, copy=False)
    if not isinstance(x, np.ndarray) and not x.has_canonical_format:
        x = x.copy()  # SciPy would otherwise sort the user's arrays in place
        x.sum_duplicates()
    return x


class Stored:
    """Some rows and columns of a matrix on disk, which reads only the rows that it is sliced for."""

    def __init__(self, x: Any, rows: Array | None, columns: Array | None) -> None:
        self._x, self._row_mask, self._columns = x, rows, columns
        self._rows = np.arange(x.shape[0]) if rows is None else np.flatnonzero(rows)
        self.shape = len(self._rows), x.shape[1] if columns is None else int(columns.sum())

    def __getitem__(self, block: slice) -> Matrix:
        rows, parts = self._rows[block], []
        # Unbroken ranges are the one kind of index that every store reads quickly.
        for span in row_blocks(rows[-1] + 1 - rows[0], self._x.shape[1] // 16):
            start, stop = rows[0] + span.start, rows[0] + span.stop
            if len(wanted := rows[np.searchsorted(rows, start) : np.searchsorted(rows, stop)]):
                part = in_memory(self._x[int(start) : int(stop)])[wanted - start]
                parts.append(part if self._columns is None else part[:, self._columns])
        return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else sparse.vstack(parts, format="csr")

    def narrowed(self, rows: Array | None, columns: Array | None) -> "Stored":
        """Return some of these rows and columns, given as masks."""
        return Stored(self._x, within(self._row_mask, rows), within(self._columns, columns))

    def to_memory(self) -> Matrix:
        """Read all of it."""
        return self[:]


def within(outer: Array | None, inner: Array | None) -> Array | None:
    """Turn a mask on what ``outer`` selects into a mask on the whole. ``None`` selects all."""
    if outer is None or inner is None:
        return inner if outer is None else outer
    both = outer.copy()
    both[outer] = inner
    return both


def take(x: Any, rows: Array | None, columns: Array | None) -> Any:
    """Select by boolean masks, leaving a Dask array lazy and a stored matrix on disk, unless that lies by column."""
    if isinstance(x, np.ndarray | pd.DataFrame) or sparse.issparse(x) or getattr(x, "format", "") == "csc":
        x = in_memory(x)
    elif isinstance(x, Stored):
        return x.narrowed(rows, columns)
    elif not hasattr(x, "compute"):
        return Stored(x, rows, columns)
    x = x if rows is None else x[np.flatnonzero(rows)]
    return x if columns is None else x[:, np.flatnonzero(columns)]


def map_rows(matrix: Any, function: Callable[[Matrix], Array], width: int, workers: Workers) -> Array:
    """Turn each row into ``width`` 32-bit floats, block by block. A Dask array stays on its workers."""
    apply, n = partial(_apply, function), matrix.shape[0]
    blocks = list(row_blocks(n, min(matrix.shape[1] // 4, 1024)))
    if hasattr(matrix, "map_blocks"):
        chunks = matrix.rechunk((blocks[0].stop, -1))
        return workers.compute(chunks.map_blocks(apply, chunks=(chunks.chunks[0], width), meta=np.empty((0, 0), "f4")))
    out = np.empty((n, width), np.float32)
    workers.local.map(lambda x, block: np.copyto(out[block], apply(x[block])), matrix, blocks, "Reading")
    return out


def _apply(function: Callable[[Matrix], Array], block: Any) -> Array:
    with serial_blas():
        return function(in_memory(block))
