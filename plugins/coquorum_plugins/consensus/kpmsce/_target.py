"""R, the matrix that is factorised: the data less its column means, never formed if the data is sparse."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from coquorum.core import Array, InputError, Items, Matrix, row_blocks

NOTHING_TO_FIT = "All rows of the matrix are the same, so there is nothing to co-cluster."
_NOWHERE = (np.empty(0, np.int64), np.empty(0, np.int64))


@dataclass(frozen=True)
class Target:
    """The matrix ``x - outer(left, right) + extra``, which is 0 at its missing entries."""

    x: Any
    left: Array
    right: Array
    extra: Any
    #: The rows and the columns of the missing entries.
    missing: tuple[Array, Array]

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return len(self.left), len(self.right)

    @property
    def dtype(self) -> Any:
        """The type of its products."""
        return np.dtype(np.float64)

    @property
    def T(self) -> "Target":
        """The transpose."""
        return Target(self.x.T, self.right, self.left, self.extra.T, self.missing[::-1])

    def __matmul__(self, block: Array) -> Array:
        product = self.x @ block.astype(self.x.dtype) - np.outer(self.left, self.right @ block)
        return product + self.extra @ block if self.extra.nnz else product

    def plus(self, values: Array, where: tuple[Array, Array]) -> "Target":
        """Return the matrix with ``values`` added to some entries."""
        return replace(self, extra=self.extra + sparse.csr_array((values, where), self.shape))

    def observed(self, rows: Array, columns: Array) -> "Target":
        """Return the matrix in which these entries count, as their column's mean if they were missing."""
        missing, given = (np.ravel_multi_index(where, self.shape) for where in (self.missing, (rows, columns)))
        still = ~np.isin(missing, given)
        return replace(self, missing=(self.missing[0][still], self.missing[1][still]))

    def imputed(self, u: Array, v: Array) -> Array:
        """Return the missing entries of ``u @ v.T``."""
        return np.vecdot(u[self.missing[0]], v[self.missing[1]])

    def completed(self, u: Array, v: Array) -> "Target":
        """Return the matrix with its missing entries taken from ``u @ v.T``, so that they add nothing to the misfit."""
        return self.plus(self.imputed(u, v), self.missing) if len(self.missing[0]) else self

    def differences(self, incidence: sparse.csr_array) -> "Target":
        """Return ``incidence @ self``: a row for each pair."""
        x = incidence.astype(self.x.dtype) @ self.x
        return Target(x, incidence @ self.left, self.right, incidence @ self.extra, _NOWHERE)

    def squared_norm(self) -> float:
        """Return the sum of the squared entries."""
        x, extra = self.x, self.extra.tocoo()
        entries = x if isinstance(x, np.ndarray) else x.data[:, None]
        total = sum(np.square(entries[rows], dtype=np.float64).sum() for rows in row_blocks(*entries.shape))
        if self.left.any() and self.right.any():
            total += (self.left @ self.left) * (self.right @ self.right) - 2 * self.left @ (x @ self.right)
        if extra.nnz:
            total += extra.data @ (extra.data + 2 * self.at(extra.row, extra.col))
        return max(float(total), 0.0)

    def at(self, rows: Array, columns: Array) -> Array:
        """Return some entries, without ``extra``."""
        return self.x[rows, columns] - self.left[rows] * self.right[columns]


def centered_target(items: Items, counts: bool) -> tuple[Target, Array]:
    """Return R, and the means of the observed entries of each column, which were taken off."""
    if not items.twins.any():
        raise InputError(NOTHING_TO_FIT)
    x = _hellinger(items.values) if counts else items.values
    n, m = items.shape
    rows, columns = missing = _NOWHERE if items.missing is None else items.missing.nonzero()
    filled = np.bincount(columns, x[rows, columns], m) if len(rows) else 0
    sums = x.sum(axis=0, dtype=np.float64) if isinstance(x, np.ndarray) else np.bincount(x.indices, x.data, m)
    mean = (sums - filled) / np.maximum(n - np.bincount(columns, minlength=m), 1)
    no_extra = sparse.csr_array((n, m))
    if isinstance(x, np.ndarray):  # a copy, because 32 bits would lose small differences around a large mean
        target = Target(np.subtract(x, mean, out=np.empty_like(x)), np.ones(n), np.zeros(m), no_extra, missing)
    else:
        target = Target(x, np.ones(n), mean, no_extra, missing)
    return (target.plus(-target.at(rows, columns), missing) if len(rows) else target), mean


def _hellinger(x: Matrix) -> Matrix:
    """Return the Hellinger transform: the root of each entry's share of its row."""
    if x.min() < 0:
        raise InputError("counts=True needs values of 0 or more, and the data has negative ones.")
    totals = x @ np.ones(x.shape[1], x.dtype)
    return (sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ x) ** 0.5
