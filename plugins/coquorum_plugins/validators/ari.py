"""The adjusted Rand index."""

from coquorum.core import Array, Ensemble
from coquorum.plugin import Validator


def score(labels: Array, *, truth: Array) -> float:
    """Adjusted Rand index against known classes."""
    return float(Ensemble(truth[:, None]).overlap(labels).kappa()[0])


RECORD = Validator("ari", score)
