"""Array types, and small operations on matrices and labels."""

from collections.abc import Iterator
from copy import copy
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._messages import InputError, argument

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Array | sparse.csr_array
_T = TypeVar("_T")

#: The most items for which all pairwise values are held at once: 5 GB as 64-bit floats.
MAX_PAIRWISE = 25_000
#: The most entries of a sparse matrix that an algorithm may have as a dense one.
MAX_DENSE = 2**26
_MAX_SMALL_ENTRIES = MAX_DENSE // 4
_BLOCK_ENTRIES = 2**20


def is_large(matrix: Matrix) -> bool:
    """Tell whether a dense copy is worth avoiding. A smaller sparse matrix gets one, and so the same labels."""
    return bool(matrix.shape[0] * matrix.shape[1] > _MAX_SMALL_ENTRIES)


def dense(matrix: Matrix) -> Array:
    """Return ``matrix`` as a NumPy array, refusing a sparse one that is too large for that."""
    if isinstance(matrix, np.ndarray):
        return matrix
    if matrix.shape[0] * matrix.shape[1] > MAX_DENSE:
        raise InputError(
            f"This step needs a dense matrix, and the sparse {matrix.shape[0]:,} x {matrix.shape[1]:,} one "
            f"has more than {MAX_DENSE:,} entries. Pass {argument('mask')}, or an embedding as {argument('use')}."
        )
    return np.asarray(matrix.toarray())


def read_only(x: _T) -> _T:
    """Return a view of a dense or CSR array that refuses writes, while ``x`` itself stays as it is.

    Anything else is returned unchanged.
    """
    if isinstance(x, np.ndarray):
        view = x.view()
        view.flags.writeable = False
        return cast("_T", view)
    if isinstance(x, sparse.csr_array | sparse.csr_matrix):
        # Many SciPy methods first bring a matrix into canonical format, in place.
        matrix = copy(x) if x.has_canonical_format else x.copy()
        matrix.sum_duplicates()
        matrix.data, matrix.indices, matrix.indptr = map(read_only, (matrix.data, matrix.indices, matrix.indptr))
        return cast("_T", matrix)
    return x


def kernel_input(x: Array, dtype: type | None = None) -> Array:
    """Return ``x`` contiguous and read-only, since numba compiles a kernel anew for each kind of array."""
    return read_only(np.ascontiguousarray(x, dtype))


def check_pairwise(n_items: int, step: str, instead: str, limit: int = MAX_PAIRWISE) -> None:
    """Refuse a ``step`` that is quadratic in the items, before it allocates, and name one that scales."""
    if n_items > limit:
        raise InputError(f"{step} takes at most {limit:,} items, and got {n_items:,}. Use {instead}.")


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut ``n_rows`` rows of ``width`` entries into blocks of a few megabytes."""
    step = max(_BLOCK_ENTRIES // max(width, 1), 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def unit_rows(x: Array) -> Array:
    """Scale each row to length 1, leaving rows of zeros as they are."""
    length = np.sqrt(np.einsum("ij,ij->i", x, x))[:, None]
    return np.asarray(x / np.where(length > 0, length, 1))


def one_hot(labels: Array, n_clusters: int = 0) -> sparse.csr_array:
    """Return the items-by-clusters indicator matrix; an item with a negative label has an empty row."""
    labelled = labels >= 0
    indptr = np.concatenate([[0], np.cumsum(labelled)])
    shape = (len(labels), max(n_clusters, int(labels.max(initial=-1)) + 1))
    return sparse.csr_array((np.ones(indptr[-1]), labels[labelled], indptr), shape=shape)


def by_size(labels: Array) -> Array:
    """Renumber clusters from 0, largest first and then by first item; negative labels stay.

    Examples
    --------
    >>> by_size(np.array([7, 3, 3, -1, 5])).tolist()
    [1, 0, 0, -1, 2]
    """
    rows = np.flatnonzero(labels >= 0)
    found = labels[rows]
    if found.max(initial=0) > 2 * len(labels):  # too large to count by position
        found = np.unique(found, return_inverse=True)[1]
    sizes = np.bincount(found)
    first = np.full(len(sizes), len(labels))
    np.minimum.at(first, found, rows)
    renumbered = labels.astype(np.int32)
    renumbered[rows] = np.argsort(np.lexsort((first, -sizes)))[found]
    return renumbered


def spread(values: Array, mask: Array | None, blank: Any) -> Array:
    """Expand ``values``, which belong to the items in ``mask``, to all items; the others get ``blank``."""
    if mask is None:
        return values
    out = np.full((len(mask), *values.shape[1:]), blank, np.result_type(values, blank))
    out[mask] = values
    return out
