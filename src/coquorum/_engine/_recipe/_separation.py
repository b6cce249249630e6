"""Hold clusters against the data: any ensemble also splits a single cloud, and does so stably."""

import numpy as np
from scipy.special import bdtr

from coquorum.core import Array, Items, Links, by_size, one_hot

# The two halves of a Gaussian cloud are 2.7 standard deviations apart, and those of a flat one 3.5.
_LEAST_SEPARATION = 3.3
_CLOSEST_PAIRS_PER_CLUSTER = 3
# With fewer items, a fitted direction finds a gap in noise too.
_LEAST_ITEMS_FOR_A_GAP = 500


def merge_slices(points: Array, labels: Array, links: Links | None) -> Array:
    """Merge clusters for as long as some two are no further apart than slices of one cloud, but leave two."""
    labels = by_size(labels)
    known: dict[tuple[int, int], float] = {}
    for merged in range(labels.max() + 1, 2 * labels.max()):
        pairs = [pair for pair in _close_pairs(points, labels) if not _kept_apart(links, labels, *pair)]
        known |= {pair: _separation(*_project(points, labels, *pair)) for pair in pairs if pair not in known}
        if not pairs or known[closest := min(pairs, key=known.__getitem__)] > _LEAST_SEPARATION:
            break
        labels = np.where(np.isin(labels, closest), merged, labels)
    return by_size(labels)


def gap_p_value(points: Array, labels: Array) -> float:
    """Test for an empty stretch between two clusters, which shows a rare population that the bulk would drown.

    Under one peak, a window midway between two clusters holds as many items as the emptier of the windows on them.
    The binomial tail is multiplied by the number of items, for the search that found the clusters.
    """
    least = 1.0
    for pair in _close_pairs(points, labels):
        a, b = _project(points, labels, *pair)
        if len(a) + len(b) >= _LEAST_ITEMS_FOR_A_GAP:
            centers = np.linspace(np.median(a), np.median(b), 3)
            left, middle, right = (abs(np.r_[a, b] - centers[:, None]) < abs(centers[2] - centers[0]) / 8).sum(axis=1)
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
        {(min(a, b), max(a, b)) for a, row in zip(present, present[nearest], strict=True) for b in row if a != b}
    )


def _kept_apart(links: Links | None, labels: Array, a: int, b: int) -> bool:
    if links is None:
        return False
    across = (np.sort(labels[links.pairs], axis=1) == (a, b)).all(axis=1)
    return bool(links.together[across].sum() < across.sum() / 2)


def _project(points: Array, labels: Array, first: int, second: int) -> tuple[Array, Array]:
    """Project two clusters on Fisher's discriminant, with each item left out of its own cluster's mean."""
    a, b = points[labels == first].astype(np.float64), points[labels == second].astype(np.float64)
    n, d = len(a) + len(b), points.shape[1]
    inside_a, inside_b = a - a.mean(axis=0), b - b.mean(axis=0)
    scatter = (inside_a.T @ inside_a + inside_b.T @ inside_b) / n
    precision = np.linalg.inv(scatter + np.eye(d) * ((np.trace(scatter) / d or 1) * (0.05 + 5 * d / n)))
    middle, direction = (a.mean(axis=0) + b.mean(axis=0)) / 2, precision @ (a.mean(axis=0) - b.mean(axis=0))
    return (
        np.vecdot(a - middle, direction - inside_a @ precision / len(a)),
        np.vecdot(b - middle, direction + inside_b @ precision / len(b)),
    )


def _separation(a: Array, b: Array) -> float:
    return float((a.mean() - b.mean()) / np.sqrt((a.var() + b.var()) / 2 + 1e-300))
