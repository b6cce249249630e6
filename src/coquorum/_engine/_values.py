"""Bring a matrix of any container and type into memory, as floats without gaps."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from coquorum.core import Array, InputError, Matrix, row_blocks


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
        self._x, self._columns = x, columns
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
        return stack(parts)

    def narrowed(self, rows: Array | None) -> "Stored":
        """Return some of these rows, given as a mask."""
        kept = np.zeros(self._x.shape[0], bool)
        kept[self._rows if rows is None else self._rows[rows]] = True
        return Stored(self._x, kept, self._columns)

    def to_memory(self) -> Matrix:
        """Read all of it."""
        return self[:]


def take(x: Any, rows: Array | None, columns: Array | None) -> Any:
    """Select by boolean masks, leaving a Dask array lazy and a stored matrix on disk."""
    if isinstance(x, np.ndarray | pd.DataFrame) or sparse.issparse(x) or getattr(x, "format", "") == "csc":
        x = in_memory(x)
    elif isinstance(x, Stored):
        return x.narrowed(rows)
    elif not hasattr(x, "compute"):
        return Stored(x, rows, columns)
    x = x if rows is None else x[np.flatnonzero(rows)]
    return x if columns is None else x[:, np.flatnonzero(columns)]


def stack(blocks: list[Matrix]) -> Matrix:
    """Put blocks of rows together."""
    return np.concatenate(blocks) if isinstance(blocks[0], np.ndarray) else sparse.vstack(blocks, format="csr")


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


def fill(x: Matrix, missing: sparse.csr_array, by_column: Array) -> Matrix:
    """Return a copy of ``x`` in which each missing entry has its column's value."""
    values = entries(x).copy()
    values[np.isnan(values)] = by_column[missing.indices]
    return with_entries(x, values)


def observed_means(x: Matrix, missing: sparse.csr_array) -> Array:
    """Return each column's mean over the entries that are not missing; NaN where there are none."""
    counts = x.shape[0] - missing.sum(axis=0)
    sums = with_entries(x, np.nan_to_num(entries(x))).sum(axis=0, dtype=np.float64)
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def column_moments(x: Matrix) -> tuple[Array, Array]:
    """Return each column's mean and variance."""
    mean = np.asarray(x.mean(axis=0, dtype=np.float64))
    if isinstance(x, np.ndarray):
        return mean, x.var(axis=0, dtype=np.float64)
    squares = np.bincount(x.indices, np.square(x.data, dtype=np.float64), x.shape[1])
    return mean, (squares / x.shape[0] - mean**2).clip(0)
