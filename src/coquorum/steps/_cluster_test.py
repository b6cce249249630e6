"""Test whether there are any clusters at all."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtr

from coquorum._execution import Workers
from coquorum.core import Array, Items, argument, fraction, log

from ._artefacts import is_on_a_grid, jittered
from ._merge_and_split import MAX_ITEMS, close_pairs, project
from ._result import ConsensusResult
from ._unimodal_null import unimodal_p_value

# With fewer items, a fitted direction finds a dip in noise too.
_MIN_ITEMS_FOR_A_DIP = 500
# The search for a dip ends at this p-value.
_DECISIVE = 1e-12


@dataclass(frozen=True)
class ClusterTest:
    """Look for a dip in density between two clusters, and else compare the data with a unimodal null."""

    #: The level. If neither test rejects, the answer is one cluster.
    alpha: float = 0.05
    #: The share of ``alpha`` that goes to the test for a dip, which finds a rare population.
    dip_share: float = 0.2

    def __post_init__(self) -> None:
        fraction("alpha", self.alpha)
        fraction("dip_share", self.dip_share)

    def apply(
        self, result: ConsensusResult, scores: Array, sample: Items, rng: np.random.Generator, workers: Workers
    ) -> ConsensusResult:
        """Add the p-value, from the components of all items and a ``sample`` of their values."""
        scores = jittered(scores, rng) if is_on_a_grid(sample) else scores
        p_value = min(_dip_p_value(scores, result.labels) / self.dip_share, 1)
        if p_value > self.alpha:
            share = 1 - self.dip_share
            p_value = min(p_value, unimodal_p_value(sample, share * self.alpha, rng, workers) / share)
        if p_value <= self.alpha:
            return replace(result, p_value=p_value)
        reason = f"The data cannot be told from a single population (p = {p_value:.2f}), so it is one cluster."
        log.info("%s To force a split, give %s.", reason, argument("n_clusters"))
        made_by = {**result.made_by, "revised_by": "test"}
        return replace(result, labels=np.zeros_like(result.labels), reason=reason, p_value=p_value, made_by=made_by)


def _dip_p_value(points: Array, labels: Array) -> float:
    """Test for a dip in density between any two neighbouring clusters.

    Under one peak, a window midway between two clusters holds as many items as the emptier of the windows on them.
    The binomial tail is multiplied by the number of items, for the search that found the clusters.
    """
    least, sizes = 1.0, np.bincount(labels)
    thinned = slice(None, None, -(-len(labels) // MAX_ITEMS))
    rows = np.union1d(np.arange(len(labels))[thinned], np.flatnonzero(sizes[labels] < MAX_ITEMS // 10))
    for first, second in close_pairs(points[rows], labels[rows]):
        if least > _DECISIVE and sizes[first] + sizes[second] >= _MIN_ITEMS_FOR_A_DIP:
            a, b = project(points, labels, first, second)
            centers = np.linspace(np.median(a), np.median(b), 3)[:, None]
            left, middle, right = (abs(np.r_[a, b] - centers) < np.ptp(centers) / 8).sum(axis=1)
            least = min(least, len(labels) * bdtr(middle, middle + min(left, right), 0.5))
    return float(least)
