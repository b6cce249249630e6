"""Micro-precision."""

from typing import Literal

from coquorum.core import Array, Ensemble, unknown
from coquorum.plugin import Validator

_MATCHINGS = ("one_to_one", "majority")


def score(labels: Array, *, truth: Array, matching: Literal["one_to_one", "majority"] = "one_to_one") -> float:
    """Share of the items that are right once clusters are matched to known classes."""
    from scipy.optimize import linear_sum_assignment

    if matching not in _MATCHINGS:
        raise unknown("matching", matching, _MATCHINGS)
    table = Ensemble(truth[:, None]).overlap(labels).joint
    right = table.max(axis=1) if matching == "majority" else table[linear_sum_assignment(table, maximize=True)]
    return float(right.sum() / table.sum())


RECORD = Validator("micro_precision", score)
