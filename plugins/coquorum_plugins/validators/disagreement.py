"""The disagreement with an ensemble."""

from coquorum.core import Array, Ensemble
from coquorum.plugin import Validator


def score(labels: Array, *, ensemble: Ensemble) -> float:
    """Mean over the runs of an ensemble of the number of pairs that one side joins and the other splits."""
    return float(ensemble.overlap(labels).disagreement() @ ensemble.weights)


RECORD = Validator("disagreement", score, better="lower")
