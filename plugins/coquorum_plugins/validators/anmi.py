"""Average normalised mutual information."""

from coquorum.core import Array, Ensemble
from coquorum.plugin import Validator


def score(labels: Array, *, ensemble: Ensemble, column_labels: Array | None = None) -> float:
    """Mean NMI with the runs of an ensemble; for a co-clustering, the sum for rows and columns."""
    rows = float(ensemble.overlap(labels).nmi() @ ensemble.weights)
    return rows if column_labels is None or ensemble.T is None else rows + score(column_labels, ensemble=ensemble.T)


RECORD = Validator("anmi", score)
