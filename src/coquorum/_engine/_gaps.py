"""Missing values are filled, and infinite ones refused."""

import numpy as np
import pandas as pd
from scipy import sparse

from coquorum.core import Array, InputError, Matrix, log, some

from ._values import all_finite, entries, where, with_entries

# Squares of larger values overflow the 32-bit floats that most algorithms work in.
_LARGEST_VALUE = 1e17


def without_gaps(x: Matrix, names: pd.Index) -> tuple[Matrix, sparse.csr_array | None, Array]:
    """Fill missing values with their column's mean. Return also where they were, and which columns are kept."""
    if all_finite(x, _LARGEST_VALUE):
        return x, None, np.ones(x.shape[1], bool)
    refuse_infinite(x, names)
    missing = where(x, np.isnan)
    means = observed_means(x, missing)
    if not (usable := ~np.isnan(means)).any():
        raise InputError("All values are missing.")
    x, missing = fill(x, means, missing)[:, usable], missing[:, usable]
    log.info("Filled %s missing values with the mean of their gene.", f"{missing.nnz:,}")
    return x, missing, usable


def refuse_infinite(x: Matrix, names: pd.Index) -> None:
    """Name the rows that hold infinite values, or ones too large to square."""
    for condition, what in ((np.isinf, "infinite values"), (lambda v: abs(v) > _LARGEST_VALUE, "values beyond 1e17")):
        if len(rows := np.flatnonzero(np.diff(where(x, condition).indptr))):
            raise InputError(f"The data has {what} in {some(names[rows])}. Replace them, or set them to NaN.")


def fill(x: Matrix, by_column: Array, missing: sparse.csr_array | None = None) -> Matrix:
    """Return a copy of ``x`` in which each missing entry has its column's value; pass ``missing`` if it is known."""
    missing = where(x, np.isnan) if missing is None else missing
    values = entries(x).copy()
    values[np.isnan(values)] = by_column[missing.indices]
    return with_entries(x, values)


def observed_means(x: Matrix, missing: sparse.csr_array) -> Array:
    """Return each column's mean over the entries that are not missing; NaN where there are none."""
    counts = x.shape[0] - missing.sum(axis=0)
    sums = with_entries(x, np.nan_to_num(entries(x))).sum(axis=0, dtype=np.float64)
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))
