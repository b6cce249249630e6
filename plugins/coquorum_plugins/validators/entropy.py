"""The entropy of the cluster sizes."""

import numpy as np
from scipy.special import entr

from coquorum.core import Array
from coquorum.plugin import Validator


def score(labels: Array) -> float:
    """Entropy of the clusters' shares of the items, in nats."""
    return float(entr(np.bincount(labels) / len(labels)).sum())


RECORD = Validator("entropy", score, better=None)
