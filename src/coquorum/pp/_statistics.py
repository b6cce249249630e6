"""Statistics of each gene, over the values that are there."""

from collections.abc import Callable

import numpy as np
from anndata import AnnData

from coquorum import _slots
from coquorum._execution import in_memory, refuse_infinite, where
from coquorum.core import Array, InputError, Matrix, dense, one_of, row_blocks
from coquorum.steps import observed_means


def expression(adata: AnnData, use: _slots.Use) -> tuple[Matrix, str]:
    """Return ``X`` or a layer as floats, and its name."""
    source = _slots.choose_source(adata, "obs", use, "euclidean")
    if not source.is_expression:
        raise InputError(f"Preprocessing works on X or a layer, and not on {source.use!r}.")
    x = in_memory(_slots.locate(adata, source.use))
    refuse_infinite(x, adata.obs_names)
    return x, source.use


def middle(x: Matrix, method: str) -> Array:
    """Return the mean or the median of each column; NaN for one without values."""
    one_of("method", method, ["mean", "median"])
    return by_column(x, medians) if method == "median" else observed_means(x, where(x, np.isnan))


def by_column(x: Matrix, statistic: Callable[[Array], Array]) -> Array:
    """Apply a statistic of rows to the columns of ``x``, making only a few dense at a time."""
    columns = x.T if isinstance(x, np.ndarray) else x.T.tocsr()
    blocks = (np.array(dense(columns[block]), dtype=np.float64, order="C") for block in row_blocks(*columns.shape))
    return np.concatenate([statistic(block) for block in blocks])


def medians(rows: Array) -> Array:
    """Return the median of each row, without its NaN. `np.nanmedian` is slower, and warns of a row without values."""
    count = (~np.isnan(rows)).sum(axis=1, keepdims=True)
    middle_two = np.hstack([(count - 1) // 2, count // 2])  # NaN sorts last
    return np.asarray(np.take_along_axis(np.sort(rows, axis=1), middle_two, axis=1).mean(axis=1))
