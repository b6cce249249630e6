"""Monti's resampling consensus, as ConsensusClusterPlus does it."""

from typing import NamedTuple

import numpy as np

from coquorum.core import (
    Array,
    Ensemble,
    InputError,
    by_size,
    check_pairwise,
    consensus_tree,
    cut_tree,
    kernel,
    one_hot,
    some,
)
from coquorum.plugin import ConsensusFunction, Result

_BINS = 100
# A k that adds less than this share to the area under the CDF has only peeled off a few items.
_MIN_DELTA_AREA = 0.025
_PAC_TIE = 0.005


class _AtK(NamedTuple):
    labels: Array
    item_consensus: Array
    cdf: Array
    pac: float

    @property
    def cluster_consensus(self) -> Array:
        own = self.item_consensus[np.arange(len(self.labels)), self.labels]
        with np.errstate(invalid="ignore"):
            return np.asarray(np.bincount(self.labels, np.nan_to_num(own)) / np.bincount(self.labels, ~np.isnan(own)))


def combine(ensemble: Ensemble, n_clusters: int | None, *, linkage: str = "average") -> Result:
    """For each k, cut the tree of the consensus matrix of that k's runs (Monti et al. 2003).

    A pair's consensus is ``runs that joined it / runs that saw it``. ``A_k`` is the area under its CDF, the delta area
    is ``(A_k - A_(k-1)) / A_(k-1)``, and PAC is the share of pairs between 0.1 and 0.9. The recommended k has the
    lowest PAC among those with enough delta area; of near ties, the largest.
    """
    if not ensemble.n_clusters.any():
        raise InputError("'monti' needs runs with clusters, and these found nothing but noise.")
    check_pairwise(len(ensemble), "'monti'", "'agglomerative' or 'hbgf', which need no n x n matrix")
    ks = [int(k) for k in np.unique(ensemble.n_clusters) if k > 1] or [1]
    if n_clusters not in {None, 1, *ks}:
        raise InputError(f"'monti' needs runs with {n_clusters} clusters, and they have {some(ks, 20)}.")
    at = {k: _consensus(ensemble.select(np.flatnonzero(ensemble.n_clusters == k)), k, linkage) for k in ks}
    scores, cuts = _scores(at), {k: at[k].labels for k in ks}
    ranking = _rank(scores)
    k = n_clusters or ranking[0]
    if k not in at:  # one cluster was asked for
        return Result(np.zeros(len(ensemble), np.int32), cuts=cuts, scores=scores)
    reason = f"At k = {k}, {at[k].pac:.1%} of the pairs are ambiguous: the least among the k that add structure."
    return Result(
        at[k].labels,
        cuts=cuts,
        arrays={"item_consensus": at[k].item_consensus},
        scores=scores,
        ranking=ranking,
        weights=ensemble.weights * (ensemble.n_clusters == k),
        reason="" if n_clusters else reason,
        details={
            "cdf": {str(k): at[k].cdf for k in ks},
            "cluster_consensus": {str(k): at[k].cluster_consensus for k in ks},
        },
    )


def _consensus(runs: Ensemble, k: int, linkage: str) -> _AtK:
    matrix = runs.coassociation()
    counts, ambiguous = _histogram(matrix)
    labels = by_size(cut_tree(consensus_tree(matrix, linkage), [k])[:, 0])
    members, n_known = one_hot(labels).toarray(), max(counts.sum(), 1)
    # Items by clusters: the other members that an item was ever drawn with.
    if counts.sum() == len(matrix) * (len(matrix) - 1) // 2:
        others = members.sum(axis=0) - members
    else:
        others, matrix = ~np.isnan(matrix) @ members - members, np.nan_to_num(matrix)
    item_consensus = (matrix @ members - members) / np.where(others > 0, others, np.nan)
    return _AtK(labels, item_consensus, np.cumsum(counts) / n_known, ambiguous / n_known)


def _scores(at: dict[int, _AtK]) -> dict[int, dict[str, float]]:
    scores, before = {}, None
    for k, found in at.items():
        area = float(found.cdf.mean())
        delta = area if before is None else (area - before) / max(before, 1e-12)
        scores[k], before = {"pac": found.pac, "area": area, "delta_area": delta}, area
    return scores


def _rank(scores: dict[int, dict[str, float]]) -> list[int]:
    """Recommend one k, and then each time the best of those that are left."""
    ranking: list[int] = []
    while left := [k for k in scores if k not in ranking]:
        useful = [k for k in left if scores[k]["delta_area"] >= _min_delta_area(k)] or left[:1]
        least = min(scores[k]["pac"] for k in useful)
        ranking.append(max(k for k in useful if scores[k]["pac"] <= least + _PAC_TIE))
    return ranking


def _min_delta_area(k: int) -> float:
    # Going from k - 1 to k clusters of equal size adds only 1 / (k (k - 2)), so ask for no more than half of that.
    return min(_MIN_DELTA_AREA, 0.5 / max(k * (k - 2), 1))


@kernel
def _histogram(matrix: Array) -> tuple[Array, int]:
    """Count the known pairs in right-closed bins, and those strictly between 0.1 and 0.9."""
    counts, zeros, ones, ambiguous = np.zeros(_BINS, np.int64), 0, 0, 0
    for i in range(len(matrix)):
        for value in matrix[i, :i]:
            zeros, ones = zeros + (value == 0), ones + (value == 1)
            if 0 < value < 1:
                # As in R's hist, a value within rounding of an edge falls in the bin below it.
                counts[max(int(value * _BINS - 1e-7), 0)] += 1
                ambiguous += 0.1 < value < 0.9
    counts[0] += zeros
    counts[-1] += ones
    return counts, ambiguous


RECORD = ConsensusFunction("monti", combine)
