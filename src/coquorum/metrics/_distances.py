"""Distances on plain arrays."""

from typing import Any

import numpy as np
import pandas as pd

from coquorum._execution import in_memory, refuse_infinite
from coquorum.core import Array, InputError, Items, MetricLike, spread
from coquorum.steps import Normalize, missing_in


def pairwise_distances(x: Any, metric: MetricLike = "euclidean") -> Array:
    """Return the distances between all rows of ``x``, for up to 25,000 of them.

    Missing values are filled, and a row without any value has NaN for its distances. Where a correlation is
    undefined, as for a constant row, the distance to other rows is 1.

    Parameters
    ----------
    x
        A dense or sparse matrix, or a data frame.
    metric
        ``euclidean``, ``manhattan``, ``pearson``, ``abs_pearson``, ``uncentered``, ``abs_uncentered``, ``spearman``,
        ``kendall``, a SciPy name, or a function of two vectors.

    Returns
    -------
    A symmetric matrix.

    Examples
    --------
    >>> cq.metrics.pairwise_distances([[1, 2, 3], [1, 3, 2]], "kendall").round(2).tolist()
    [[0.0, 0.67], [0.67, 0.0]]
    """
    if metric == "precomputed":
        raise InputError("metric='precomputed' leaves nothing to compute.")
    values = in_memory(x)
    refuse_infinite(values, pd.RangeIndex(values.shape[0]))
    if (missing := missing_in(values)) is None:
        return Items(values, metric).distances
    rows, columns = (missing.sum(axis=axis) < values.shape[axis] for axis in (1, 0))
    if not rows.any():
        raise InputError("All values are missing.")
    distances = Items(Normalize("none").fit(values[rows][:, columns])[1], metric).distances
    return distances if rows.all() else spread(spread(distances, rows, np.nan).T, rows, np.nan)
