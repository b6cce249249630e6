"""Work on the values of a matrix in the same way, whether it is dense or sparse."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from coquorum.core import Array, InputError, Matrix, some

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
