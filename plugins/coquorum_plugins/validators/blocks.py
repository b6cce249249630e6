"""Standard deviations within the blocks of a co-clustering (Zhang 2017)."""

import numpy as np

from coquorum.core import Array, Items, one_hot, row_blocks
from coquorum.plugin import FEATURES, Validator


def rsd(labels: Array, *, items: Items, column_labels: Array) -> float:
    """Standard deviation of each row within each block, summed; it depends on the column labels alone."""
    return _summed_deviations(*_moments(items, column_labels))


def csd(labels: Array, *, items: Items, column_labels: Array) -> float:
    """Standard deviation of each column within each block, summed; it depends on the row labels alone."""
    return _summed_deviations(*_moments(items.T, labels))


def cosd(labels: Array, *, items: Items, column_labels: Array) -> float:
    """Standard deviation of all entries of each block, summed."""
    return _summed_deviations(*(one_hot(labels).T @ per_row for per_row in _moments(items, column_labels)))


def _moments(items: Items, column_labels: Array) -> Array:
    """Return the count, sum and sum of squares of each row's observed values in each column cluster."""
    clusters, x = one_hot(column_labels).toarray(), items.values
    # Subtracting the grand mean changes no deviation, and avoids cancellation in the sums of squares.
    grand_mean = x.mean(dtype=np.float64) if isinstance(x, np.ndarray) else 0
    out = np.empty((3, len(items), clusters.shape[1]))
    for rows in row_blocks(len(items), x.size // len(items)):
        values, absent = x[rows].astype(np.float64) - grand_mean, 0
        if items.missing is not None:
            values, absent = values - items.missing[rows] * values, items.missing[rows] @ clusters
        out[0, rows] = clusters.sum(axis=0) - absent
        out[1, rows] = values @ clusters
        out[2, rows] = values**2 @ clusters
    return out


def _summed_deviations(counts: Array, sums: Array, squares: Array) -> float:
    """Add up sample standard deviations, with 0 for fewer than two values."""
    variances = (squares - sums**2 / np.maximum(counts, 1)) / np.where(counts > 1, counts - 1, np.inf)
    return float(np.sqrt(variances.clip(0)).sum())


RECORDS = (
    Validator("rsd", rsd, better="lower", geometries=FEATURES),
    Validator("csd", csd, better="lower", geometries=FEATURES),
    Validator("cosd", cosd, better="lower", geometries=FEATURES),
)
