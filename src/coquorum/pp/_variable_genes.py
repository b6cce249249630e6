"""Mark the genes that vary most."""

from typing import Literal

import numpy as np
from anndata import AnnData

from coquorum import _slots
from coquorum._execution import all_finite, column_moments, where
from coquorum.core import Array, Matrix, one_of, positive
from coquorum.steps import fill, observed_means

from ._statistics import by_column, expression, medians


def variable_genes(
    adata: AnnData,
    n_top: int = 5000,
    *,
    method: Literal["mad", "variance"] = "mad",
    use: _slots.Use = None,
    key_added: str | None = None,
) -> None:
    """Mark the genes with the greatest spread, for use as ``mask="var.highly_variable"``.

    Parameters
    ----------
    adata
        The annotated data.
    n_top
        The number of genes to mark, or all if there are fewer.
    method
        The median absolute deviation, with ties broken by variance, or the variance. Missing values are skipped.
    use
        ``"X"``, the default, or a layer.
    key_added
        The column to write. The default is ``"highly_variable"``.

    Returns
    -------
    Nothing. Sets ``var[key]`` to a boolean, and ``var[key + "_spread"]`` to the statistic.

    Examples
    --------
    >>> adata = AnnData(np.array([[0.0, 0.0], [1.0, 5.0], [2.0, 9.0]]))
    >>> cq.pp.variable_genes(adata, 1)
    >>> adata.var["highly_variable"].tolist()
    [False, True]
    """
    one_of("method", method, ["mad", "variance"])
    n_top, key = positive("n_top", n_top), _slots.Key.of(key_added, "highly_variable")
    x, name = expression(adata, use)
    variances = _variances(x)
    spread = by_column(x, _median_deviations) if method == "mad" else variances
    marked = np.zeros(adata.n_vars, bool)
    marked[np.lexsort((-variances, -spread))[:n_top]] = True
    entry = _slots.Entry(key.name, "var", "genes", record={"params": {"use": name, "method": method, "n_top": n_top}})
    entry.put("", marked & ~np.isnan(spread))
    entry.put("_spread", spread)
    _slots.write(adata, key, [entry])


def _median_deviations(rows: Array) -> Array:
    return medians(abs(rows - medians(rows)[:, None]))


def _variances(x: Matrix) -> Array:
    counts = np.full(x.shape[1], x.shape[0])
    if not all_finite(x):
        missing = where(x, np.isnan)
        counts -= missing.sum(axis=0)
        x = fill(x, observed_means(x, missing), missing)  # a mean adds nothing to the squares
    return np.asarray(column_moments(x)[1] * x.shape[0] / np.maximum(counts - 1, 1))
