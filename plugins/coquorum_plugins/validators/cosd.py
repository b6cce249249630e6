"""The block standard deviation of a co-clustering."""

from coquorum.core import Array, Items, one_hot
from coquorum.plugin import FEATURES, Validator

from ._deviations import moments, summed_deviations


def score(labels: Array, *, items: Items, column_labels: Array) -> float:
    """Standard deviation of all entries of each block, summed."""
    return summed_deviations(*(one_hot(labels).T @ per_row for per_row in moments(items, column_labels)))


RECORD = Validator("cosd", score, better="lower", geometries=FEATURES)
