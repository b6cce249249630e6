"""Merge clusters that the data does not separate, and split those that hide well separated parts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from coquorum._execution import Workers
from coquorum.core import Array, Items, Links, by_size, nearest, one_hot

from ._result import Cut
from ._unimodal_null import is_far_from_unimodal

_CLOSEST_PAIRS_PER_CLUSTER = 3
#: Means and covariances are taken from up to this many items.
MAX_ITEMS = 10_000
# A few items can look tight by chance, so their variance is pulled towards the pooled one, as by this many more.
_PRIOR_ITEMS = 5


@dataclass(frozen=True)
class MergeAndSplit:
    """Compare neighbouring clusters along Fisher's discriminant, since runs also split one population stably."""

    #: Clusters merge under this many standard deviations. The halves of a Gaussian are 2.7 apart, and of a uniform 3.5.
    merge_below: float = 3.3
    #: A part is split off if it lies this many standard deviations away,
    split_above: float = 5.0
    #: and this share as far as clusters usually lie from their neighbours,
    share_of_usual: float = 0.75
    #: and has this many items.
    min_part: int = 5

    def revise(
        self, cut: Cut, points: Array, scores: Array, links: Links | None, rng: np.random.Generator, workers: Workers
    ) -> Cut:
        """Relabel ``cut`` where its items' whitened ``points`` and component ``scores`` call for it."""
        if not cut.cuts:
            return cut

        def is_unimodal(rows: Array) -> bool:
            return not is_far_from_unimodal(Items(scores[rows]), rng, workers)

        labels = self._merged(points, cut.labels, links, is_unimodal)
        parts = self._split(points, labels, cut.cuts[max(cut.cuts)], links)
        if parts.max() > labels.max():  # a part that was split off may belong with another cluster
            labels = self._merged(points, parts, links, is_unimodal)
        if np.array_equal(labels, by_size(cut.labels)):
            return cut
        change = f"Merging those that overlap, and splitting off distinct parts, leaves {labels.max() + 1}."
        made_by = {**cut.made_by, "revised_by": "merge_and_split"}
        return replace(cut, labels=labels, reason=f"{cut.reason} {change}", made_by=made_by)

    def _merged(self, points: Array, labels: Array, links: Links | None, is_unimodal: Callable[[Array], bool]) -> Array:
        """Merge overlapping clusters. The pieces of a trajectory overlap too, and stay unless they are unimodal."""
        labels = by_size(labels)
        merged = _merge(points, labels, self.merge_below, links, fewest=2)
        for rows in [merged == cluster for cluster in range(merged.max() + 1)]:
            if np.ptp(labels[rows]) and not _are_linked(links, labels, rows) and not is_unimodal(rows):
                merged[rows] = labels[rows] + merged.max() + 1
        return by_size(merged)

    def _split(self, points: Array, labels: Array, finer: Array, links: Links | None) -> Array:
        """Split off distinct parts of a ``finer`` cut: runs that are too coarse join small clusters at random."""
        nearest = np.full(labels.max() + 1, np.inf)
        for pair in close_pairs(points, labels):
            np.minimum.at(nearest, list(pair), _separation(points, labels, *pair))
        bound = max(self.split_above, self.share_of_usual * np.median(nearest))
        finer = np.where(np.bincount(finer + 1)[finer + 1] >= self.min_part, finer, -1)
        parts = np.full(len(labels), -1)
        for rows in (np.flatnonzero(labels == cluster) for cluster in range(len(nearest))):
            inside = _merge(points[rows], _completed(points[rows], finer[rows]), bound, links and links.subset(rows), 1)
            parts[rows] = inside + parts.max() + 1
        return by_size(parts)


def _are_linked(links: Links | None, labels: Array, rows: Array) -> bool:
    """Tell whether must-links tie all of the clusters among ``rows`` together."""
    if links is None:
        return False
    clusters = np.unique(labels[rows])
    return all(any(_vote(links, labels, *sorted((a, b))) > 0 for b in clusters if b != a) for a in clusters)


def _completed(points: Array, labels: Array) -> Array:
    """Put each item without a label in the cluster with the nearest mean."""
    labels = by_size(labels)
    if labels.max() < 1:
        return np.zeros_like(labels)
    centers = one_hot(labels).T @ points / np.bincount(labels[labels >= 0])[:, None]
    return np.where(labels < 0, nearest(points, centers, 1)[0][:, 0], labels)


def _merge(points: Array, labels: Array, bound: float, links: Links | None, fewest: int) -> Array:
    """Merge the least separated two clusters while they are within ``bound``, or the constraints say so."""
    labels = by_size(labels)
    known: dict[tuple[int, int], float] = {}
    for _ in range(labels.max() + 1 - fewest):
        pairs = close_pairs(points, labels)
        known |= {pair: _distance(points, labels, pair, links) for pair in pairs if pair not in known}
        if known[closest := min(pairs, key=known.__getitem__)] > bound:
            break
        # A new number, so that what is known of the two is not taken for their union.
        labels = np.where(np.isin(labels, closest), labels.max() + 1, labels)
    return by_size(labels)


def _distance(points: Array, labels: Array, pair: tuple[int, int], links: Links | None) -> float:
    """Return the separation of two clusters, unless constraints between them decide."""
    if links is not None and (vote := _vote(links, labels, *pair)):
        return 0.0 if vote > 0 else np.inf
    return _separation(points, labels, *pair)


def _vote(links: Links, labels: Array, first: int, second: int) -> int:
    """Return 1 if the constraints join two clusters, -1 if they part them, and 0 if they are too few to say."""
    ends = np.sort(labels[links.pairs], axis=1)
    across = (ends == (first, second)).all(axis=1)
    vote = 2 * links.together[across].sum() - across.sum()
    inside = [links.together[(ends == cluster).all(axis=1)].sum() for cluster in (first, second)]
    if vote >= max(2, np.sqrt(inside[0] * inside[1]) / 2):
        return 1
    return -1 if vote <= -2 or (vote < 0 and links.hard[across].all()) else 0


def close_pairs(points: Array, labels: Array) -> list[tuple[int, int]]:
    """Pair each cluster with the few whose means are closest, the lower number first."""
    sizes = np.bincount(labels[labels >= 0])
    present = np.flatnonzero(sizes)
    if len(present) < 2:
        return []
    centers = Items((one_hot(labels).T @ points)[present] / sizes[present, None])
    closest = present[np.argsort(centers.distances, axis=1)[:, : _CLOSEST_PAIRS_PER_CLUSTER + 1]]
    pairs = ((a, b) for a, row in zip(present.tolist(), closest.tolist(), strict=True) for b in row if a != b)
    return sorted({(min(pair), max(pair)) for pair in pairs})


def project(points: Array, labels: Array, first: int, second: int) -> tuple[Array, Array]:
    """Project two clusters on Fisher's discriminant, with each item left out of its own cluster's mean."""
    sides = [points[labels == cluster] for cluster in (first, second)]
    a, b = (side[:: -(-len(side) // MAX_ITEMS)].astype(np.float64) for side in sides)
    n, d = len(a) + len(b), points.shape[1]
    inside_a, inside_b = a - a.mean(axis=0), b - b.mean(axis=0)
    covariance = (inside_a.T @ inside_a + inside_b.T @ inside_b) / n
    precision = np.linalg.inv(covariance + np.eye(d) * ((np.trace(covariance) / d or 1) * (0.05 + 5 * d / n)))
    middle, direction = (a.mean(axis=0) + b.mean(axis=0)) / 2, precision @ (a.mean(axis=0) - b.mean(axis=0))

    def along(side: Array, inside: Array, sign: int) -> Array:
        if len(side) > len(inside):  # among so many, one item does not move the mean
            return side @ direction.astype(side.dtype) - middle @ direction
        return np.vecdot(side - middle, direction + sign * inside @ precision / len(side))

    return along(sides[0], inside_a, -1), along(sides[1], inside_b, 1)


def _separation(points: Array, labels: Array, first: int, second: int) -> float:
    """Return how many standard deviations two clusters are apart."""
    a, b = project(points, labels, first, second)
    n = len(a) + len(b)
    pooled = (len(a) * a.var() + len(b) * b.var()) / n
    variances = [(len(side) * side.var() + _PRIOR_ITEMS * pooled) / (len(side) + _PRIOR_ITEMS) for side in (a, b)]
    # The clusters were chosen to be apart. That inflates the distance more with few items per dimension, and for the
    # thin tail of a population than for its half.
    inflation = (1 + max(points.shape[1], 12) / n) * (1 + 0.1 * np.log(n / (2 * min(len(a), len(b)))))
    return float((a.mean() - b.mean()) / np.sqrt(np.mean(variances) + 1e-300) / inflation)
