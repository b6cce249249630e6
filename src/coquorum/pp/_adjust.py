"""Change the matrix: fill its missing values, or centre it."""

from typing import Literal

import numpy as np
from anndata import AnnData

from coquorum import _slots
from coquorum._execution import entries, where
from coquorum.core import dense, log
from coquorum.steps import fill

from ._statistics import expression, middle


def impute(
    adata: AnnData, method: Literal["mean", "median"] = "mean", *, use: _slots.Use = None, key_added: str | None = None
) -> None:
    """Fill each missing value with the mean or median of its gene. A gene or sample without any value stays so.

    Parameters
    ----------
    adata
        The annotated data.
    method
        The statistic to fill with.
    use
        ``"X"``, the default, or a layer such as ``"layers.log"``.
    key_added
        A layer to write to. By default the matrix itself is replaced.

    Returns
    -------
    Nothing. Sets ``X`` or a layer.

    Examples
    --------
    >>> adata = AnnData(np.array([[1.0, 0.0], [np.nan, 0.0], [3.0, 0.0]]))
    >>> cq.pp.impute(adata)
    >>> adata.X[:, 0].tolist()
    [1.0, 2.0, 3.0]
    """
    x, name = expression(adata, use)
    missing = where(x, np.isnan)
    filled, unmeasured = fill(x, middle(x, method), missing), np.diff(missing.indptr) == x.shape[1]
    by_entry = unmeasured if isinstance(x, np.ndarray) else unmeasured.repeat(np.diff(x.indptr))
    entries(filled)[by_entry] = np.nan
    _slots.write_matrix(adata, name, key_added, filled)
    n_filled = missing.nnz - np.isnan(entries(filled)).sum()
    log.info("Filled %s missing values with their gene's %s.", f"{n_filled:,}", method)


def center(
    adata: AnnData,
    method: Literal["mean", "median"] = "mean",
    *,
    axis: _slots.Axis = "var",
    use: _slots.Use = None,
    key_added: str | None = None,
) -> None:
    """Subtract from each gene, or each sample, its mean or median. Missing values stay missing.

    Parameters
    ----------
    adata
        The annotated data.
    method
        The statistic to subtract.
    axis
        ``"var"`` centres each gene, and ``"obs"`` each sample.
    use
        ``"X"``, the default, or a layer. A sparse matrix becomes dense, so a large one is refused.
    key_added
        A layer to write to. By default the matrix itself is replaced.

    Returns
    -------
    Nothing. Sets ``X`` or a layer.

    Examples
    --------
    >>> adata = AnnData(np.array([[1.0], [2.0], [9.0]]))
    >>> cq.pp.center(adata, "median")
    >>> adata.X.ravel().tolist()
    [-1.0, 0.0, 7.0]
    """
    x, name = expression(adata, use)
    x = dense(x)
    middles = middle(x, method) if _slots.checked_axis(axis) == "var" else middle(x.T, method)[:, None]
    _slots.write_matrix(adata, name, key_added, x - middles.astype(x.dtype))
