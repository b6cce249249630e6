"""Low-rank factorisations, and the sparse matrix whose rows are shifted without being filled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from ._arrays import Array, read_only

# Up to this size of the shorter side, the exact decomposition is as quick as the randomised one.
_EXACT_SIDE = 512
_OVERSAMPLING = 10


@dataclass(frozen=True)
class ShiftedRows:
    """The rows ``matrix[i] - shift[i]``, kept sparse. Both parts are read-only."""

    matrix: sparse.csr_array
    shift: Array

    def __post_init__(self) -> None:
        for name in ("matrix", "shift"):
            object.__setattr__(self, name, read_only(getattr(self, name)))

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows and columns."""
        return tuple(self.matrix.shape)

    def __getitem__(self, rows: Array) -> "ShiftedRows":
        return ShiftedRows(self.matrix[rows], self.shift[rows])


def centered(x: sparse.csr_array | ShiftedRows) -> LinearOperator:
    """Return a sparse ``x`` minus its column means, as an operator that stores no dense matrix."""
    matrix, shift = (x.matrix, x.shift) if isinstance(x, ShiftedRows) else (x, np.zeros(x.shape[0]))
    left = np.column_stack([np.ones_like(shift), shift - shift.mean()])
    right = np.vstack([matrix.mean(axis=0, dtype=np.float64), np.ones(matrix.shape[1])])
    offsets = aslinearoperator(left.astype(matrix.dtype)) @ aslinearoperator(right.astype(matrix.dtype))
    return aslinearoperator(matrix) - offsets


def truncated_svd(x: Any, rank: int, rng: np.random.Generator, *, n_iter: int = 4) -> tuple[Array, Array, Array]:
    """Return the leading ``u, s, v`` of ``x ~ (u * s) @ v.T``, by randomised subspace iteration.

    ``x`` may be dense, sparse or a linear operator (Halko, Martinsson and Tropp 2011).
    """
    # scikit-learn's `randomized_svd` is as fast, but refuses operators and takes half a second to import.
    # SciPy's `svds` takes them, and is four times slower.
    basis = rng.standard_normal((x.shape[1], min(rank + _OVERSAMPLING, *x.shape))).astype(x.dtype)
    for _ in range(n_iter):
        basis = _orthonormal(x.T @ _orthonormal(x @ basis))
    u, s, rotation = linalg.svd(x @ basis, full_matrices=False, check_finite=False)
    return u[:, :rank], s[:rank], basis @ rotation[:rank].T


def principal_axes(x: Array | sparse.csr_array | ShiftedRows, rank: int) -> Array:
    """Return the first principal axes of the rows of ``x``, as columns; none for directions without variance."""
    if not isinstance(x, np.ndarray):
        _, singular_values, axes = truncated_svd(centered(x), rank, np.random.default_rng(0))
    elif min(x.shape) > _EXACT_SIDE:
        _, singular_values, axes = truncated_svd(x - x.mean(axis=0), rank, np.random.default_rng(0))
    else:
        singular_values, axes = _exact_axes(x - x.mean(axis=0, dtype=np.float64), rank)
    return np.asarray(axes[:, : max(int((singular_values > 1e-6 * singular_values[0]).sum()), 1)], dtype=np.float32)


def gram_coordinates(gram: Array) -> Array:
    """Return rows whose inner products are ``gram``, by pivoted Cholesky factorisation."""
    factor, pivots, rank, _ = linalg.lapack.dpstrf(gram, lower=True)
    return np.asarray(np.tril(factor)[np.argsort(pivots), : max(rank, 1)])


def _exact_axes(x: Array, rank: int) -> tuple[Array, Array]:
    tall = x.shape[0] >= x.shape[1]
    variances, vectors = np.linalg.eigh(x.T @ x if tall else x @ x.T)
    singular_values, vectors = np.sqrt(variances[::-1][:rank].clip(0)), vectors[:, ::-1][:, :rank]
    return singular_values, vectors if tall else x.T @ vectors / np.where(singular_values > 0, singular_values, 1)


def _orthonormal(x: Array) -> Array:
    return np.asarray(linalg.qr(x, mode="economic", overwrite_a=True, check_finite=False)[0])
