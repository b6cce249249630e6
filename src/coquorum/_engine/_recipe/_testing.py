"""Are there any clusters at all? Either of two tests can show that there are."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from coquorum.core import Array, Items, argument, log

from .._consensus import Answer
from .._parallel import Workers
from ._cloud import cloud_p_value
from ._separation import ENOUGH_ITEMS, close_pairs, project

# The two tests share alpha, and this much of it goes to the one for a gap.
_GAP_SHARE = 0.2
# With fewer items, a fitted direction finds a gap in noise too.
_LEAST_ITEMS_FOR_A_GAP = 500
# The search for a gap ends at this p-value.
_DECISIVE = 1e-12


def tested(
    answer: Answer, points: Array, sample: Items, alpha: float, rng: np.random.Generator, workers: Workers
) -> Answer:
    """Give the answer its p-value, and make it one cluster if that is above ``alpha``."""
    p_value = min(_gap_p_value(points, answer.partition.labels) / _GAP_SHARE, 1)
    if p_value > alpha:
        share = 1 - _GAP_SHARE
        p_value = min(p_value, cloud_p_value(sample, share * alpha, rng, workers) / share)
    answer = replace(answer, p_value=p_value)
    return answer if p_value <= alpha else _as_one_cluster(answer)


def _as_one_cluster(answer: Answer) -> Answer:
    reason = f"The data cannot be told from a single cloud (p = {answer.p_value:.2f}), so it is one cluster."
    log.info("%s To force a split, give %s.", reason, argument("n_clusters"))
    split = answer.partition
    ones = np.ones(len(split.labels), np.float32)
    confidence = np.where(split.outlier, split.confidence, ones)
    whole = replace(split, labels=np.zeros_like(split.labels), membership=ones[:, None], confidence=confidence)
    return replace(answer, partition=whole, reason=reason)


def _gap_p_value(points: Array, labels: Array) -> float:
    """Test for an empty stretch between two clusters, which shows a rare population that the bulk would drown.

    Under one peak, a window midway between two clusters holds as many items as the emptier of the windows on them.
    The binomial tail is multiplied by the number of items, for the search that found the clusters.
    """
    least, sizes = 1.0, np.bincount(labels)
    thinned = slice(None, None, -(-len(labels) // ENOUGH_ITEMS))
    rows = np.union1d(np.arange(len(labels))[thinned], np.flatnonzero(sizes[labels] < ENOUGH_ITEMS // 10))
    for first, second in close_pairs(points[rows], labels[rows]):
        if least > _DECISIVE and sizes[first] + sizes[second] >= _LEAST_ITEMS_FOR_A_GAP:
            a, b = project(points, labels, first, second)
            centers = np.linspace(np.median(a), np.median(b), 3)[:, None]
            left, middle, right = (abs(np.r_[a, b] - centers) < np.ptp(centers) / 8).sum(axis=1)
            least = min(least, len(labels) * bdtr(middle, middle + min(left, right), 0.5))
    return float(least)
