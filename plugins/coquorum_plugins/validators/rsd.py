"""The row standard deviation of a co-clustering."""

from coquorum.core import Array, Items
from coquorum.plugin import FEATURES, Validator

from ._deviations import moments, summed_deviations


def score(labels: Array, *, items: Items, column_labels: Array) -> float:
    """Standard deviation of each row within each block, summed; it depends on the column labels alone."""
    return summed_deviations(*moments(items, column_labels))


RECORD = Validator("rsd", score, better="lower", geometries=FEATURES)
