"""Hold clusters against the data: any ensemble also splits a single cloud, and does so stably."""

from collections.abc import Callable

import numpy as np
from scipy.special import bdtr

from coquorum.core import Array, Items, Links, by_size, nearest, one_hot

# The two halves of a Gaussian cloud are 2.7 standard deviations apart, and those of a flat one 3.5.
_NO_GAP = 3.3
# A part is split off if it has this many items, and a gap this wide and of this share of the usual one.
_LEAST_PART, _WIDE_GAP, _SHARE_OF_USUAL_GAP = 5, 5.0, 0.75
_CLOSEST_PAIRS_PER_CLUSTER = 3
# With fewer items, a fitted direction finds a gap in noise too.
_LEAST_ITEMS_FOR_A_GAP = 500
# Means and scatters are taken from up to this many items, and the search for a gap ends at this p-value.
_ENOUGH_ITEMS = 10_000
_DECISIVE = 1e-12


def merge_slices(points: Array, labels: Array, links: Links | None, is_cloud: Callable[[Array], bool]) -> Array:
    """Merge clusters with no gap between them.

    A continuum, such as a trajectory, has no gaps either. So they stay apart unless ``is_cloud`` holds for the mask
    of their items.
    """
    labels = by_size(labels)
    merged = _merge(points, labels, _NO_GAP, links, fewest=2)
    for rows in [merged == cluster for cluster in range(merged.max() + 1)]:
        if np.ptp(labels[rows]) and not _vouched(links, labels, rows) and not is_cloud(rows):
            merged[rows] = labels[rows] + merged.max() + 1
    return by_size(merged)


def _vouched(links: Links | None, labels: Array, rows: Array) -> bool:
    """Tell whether must-links tie all of the clusters among ``rows`` together."""
    if links is None:
        return False
    clusters = np.unique(labels[rows])
    return all(any(_verdict(links, labels, *sorted((a, b))) > 0 for b in clusters if b != a) for a in clusters)


def split_at_gaps(points: Array, labels: Array, finer: Array, links: Links | None) -> Array:
    """Split off the parts of the ``finer`` cut that stand well apart.

    Runs that are too coarse for the data join small clusters at random, which are then as far apart as any.
    """
    gaps = np.full(labels.max() + 1, np.inf)
    for pair in _close_pairs(points, labels):
        np.minimum.at(gaps, list(pair), _separation(points, labels, *pair, None))
    wide = max(_WIDE_GAP, _SHARE_OF_USUAL_GAP * np.median(gaps))
    finer = np.where(np.bincount(finer + 1)[finer + 1] >= _LEAST_PART, finer, -1)
    parts = np.full(len(labels), -1)
    for rows in (np.flatnonzero(labels == cluster) for cluster in range(len(gaps))):
        inside = _merge(points[rows], _completed(points[rows], finer[rows]), wide, links and links.subset(rows), 1)
        parts[rows] = inside + parts.max() + 1
    return by_size(parts)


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
    for merged in range(labels.max() + 1, 2 * labels.max() + 2 - fewest):
        pairs = _close_pairs(points, labels)
        known |= {pair: _separation(points, labels, *pair, links) for pair in pairs if pair not in known}
        if known[closest := min(pairs, key=known.__getitem__)] > bound:
            break
        labels = np.where(np.isin(labels, closest), merged, labels)
    return by_size(labels)


def gap_p_value(points: Array, labels: Array) -> float:
    """Test for an empty stretch between two clusters, which shows a rare population that the bulk would drown.

    Under one peak, a window midway between two clusters holds as many items as the emptier of the windows on them.
    The binomial tail is multiplied by the number of items, for the search that found the clusters.
    """
    least, sizes = 1.0, np.bincount(labels)
    thinned = slice(None, None, -(-len(labels) // _ENOUGH_ITEMS))
    rows = np.union1d(np.arange(len(labels))[thinned], np.flatnonzero(sizes[labels] < _ENOUGH_ITEMS // 10))
    for first, second in _close_pairs(points[rows], labels[rows]):
        if least > _DECISIVE and sizes[first] + sizes[second] >= _LEAST_ITEMS_FOR_A_GAP:
            a, b = _project(points, labels, first, second)
            centers = np.linspace(np.median(a), np.median(b), 3)[:, None]
            left, middle, right = (abs(np.r_[a, b] - centers) < np.ptp(centers) / 8).sum(axis=1)
            least = min(least, len(labels) * bdtr(middle, middle + min(left, right), 0.5))
    return float(least)


def _close_pairs(points: Array, labels: Array) -> list[tuple[int, int]]:
    sizes = np.bincount(labels[labels >= 0])
    present = np.flatnonzero(sizes)
    if len(present) < 2:
        return []
    centers = Items((one_hot(labels).T @ points)[present] / sizes[present, None])
    nearest = np.argsort(centers.distances, axis=1)[:, : _CLOSEST_PAIRS_PER_CLUSTER + 1]
    return sorted(
        {
            (min(a, b), max(a, b))
            for a, row in zip(present.tolist(), present[nearest].tolist(), strict=True)
            for b in row
            if a != b
        }
    )


def _project(points: Array, labels: Array, first: int, second: int) -> tuple[Array, Array]:
    """Project two clusters on Fisher's discriminant, with each item left out of its own cluster's mean."""
    sides = [points[labels == cluster] for cluster in (first, second)]
    a, b = (side[:: -(-len(side) // _ENOUGH_ITEMS)].astype(np.float64) for side in sides)
    n, d = len(a) + len(b), points.shape[1]
    inside_a, inside_b = a - a.mean(axis=0), b - b.mean(axis=0)
    scatter = (inside_a.T @ inside_a + inside_b.T @ inside_b) / n
    precision = np.linalg.inv(scatter + np.eye(d) * ((np.trace(scatter) / d or 1) * (0.05 + 5 * d / n)))
    middle, direction = (a.mean(axis=0) + b.mean(axis=0)) / 2, precision @ (a.mean(axis=0) - b.mean(axis=0))

    def along(side: Array, inside: Array, sign: int) -> Array:
        if len(side) > len(inside):  # among so many, one item does not move the mean
            return side @ direction.astype(side.dtype) - middle @ direction
        return np.vecdot(side - middle, direction + sign * inside @ precision / len(side))

    return along(sides[0], inside_a, -1), along(sides[1], inside_b, 1)


def _verdict(links: Links, labels: Array, first: int, second: int) -> int:
    """Return 1 if the constraints join two clusters, -1 if they part them, and 0 if they are too few to say."""
    ends = np.sort(labels[links.pairs], axis=1)
    across = (ends == (first, second)).all(axis=1)
    vote = 2 * links.together[across].sum() - across.sum()
    inside = [links.together[(ends == cluster).all(axis=1)].sum() for cluster in (first, second)]
    if vote >= max(2, np.sqrt(inside[0] * inside[1]) / 2):
        return 1
    return -1 if vote <= -2 or (vote < 0 and links.hard[across].all()) else 0


def _separation(points: Array, labels: Array, first: int, second: int, links: Links | None) -> float:
    """Return how many standard deviations two clusters are apart, unless constraints between them decide."""
    if links is not None and (verdict := _verdict(links, labels, first, second)):
        return 0.0 if verdict > 0 else np.inf
    a, b = _project(points, labels, first, second)
    n = len(a) + len(b)
    # A few items can look tight by chance, so their spread is pulled towards that of the other side.
    pooled = (len(a) * a.var() + len(b) * b.var()) / n
    variances = [(len(side) * side.var() + _LEAST_PART * pooled) / (len(side) + _LEAST_PART) for side in (a, b)]
    # The clusters were chosen to be apart. That inflates the gap more with few items per dimension, and for the thin
    # tail of a cloud than for its half.
    inflation = (1 + max(points.shape[1], 12) / n) * (1 + 0.1 * np.log(n / (2 * min(len(a), len(b)))))
    return float((a.mean() - b.mean()) / np.sqrt(np.mean(variances) + 1e-300) / inflation)
