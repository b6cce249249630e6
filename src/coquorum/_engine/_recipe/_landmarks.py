"""Large data is clustered through a sample of landmarks, and every item follows its nearest ones."""

from typing import NamedTuple

import numpy as np

from coquorum.core import Array, Links, NeighborIndex, kernel, kmeans, nearest, row_blocks

from .._parallel import Workers
from .._space import Coordinates

N_NEAREST = 5
_LEAST, _MOST = 2_500, 6_000
# Rare populations are looked for among this many items, and get up to this share of the landmarks.
_SCREENED, _RARE_SHARE = 100_000, 0.08
_STRATA, _LEAST_PER_STRATUM = 60, 12
# Past this many comparisons, the search for the nearest landmarks is approximate.
_MOST_EXACT, _PROBES = 10**8, 3


class Surroundings(NamedTuple):
    """Where each item lies among the landmarks."""

    #: Its nearest landmarks, which for a landmark start with itself.
    landmarks: Array
    #: How much each of them counts; they sum to 1.
    shares: Array
    #: The log ratio of its distance from its neighbours to theirs from their own.
    isolation: Array


def n_landmarks(n_items: int, k: int | None) -> int:
    """Return the number of landmarks; for data that is not much larger, the number of items."""
    size = int(max(np.clip(6 * np.sqrt(n_items), _LEAST, _MOST), 10 * (k or 0)))
    return n_items if n_items <= 2 * size else size


def choose_landmarks(coordinates: Coordinates, size: int, links: Links | None, rng: np.random.Generator) -> Array:
    """Return sorted positions: a random sample, enriched for rare populations and for constrained items."""
    n = len(coordinates.points)
    if size >= n:
        return np.arange(n)
    screened = rng.choice(n, min(max(_SCREENED, size), n), replace=False)
    wanted = [screened[_rare(coordinates.take(screened).scaled, int(size * _RARE_SHARE), rng)]]
    if links is not None:
        wanted.append(links.pairs[rng.permutation(len(links.pairs))[: size // 8]].ravel())
        if links.known is not None:  # every named class, however few it has
            named = np.flatnonzero(links.known.astype(bool))
            wanted.append(named[_first_of_each(np.unique(links.known[named], return_inverse=True)[1], 5)])
    chosen = np.unique(np.concatenate(wanted))
    return np.union1d(chosen, screened[~np.isin(screened, chosen)][: max(size - len(chosen), 0)])


def survey(coordinates: Coordinates, landmarks: Array, projection: Array, workers: Workers) -> Surroundings:
    """Find each item's nearest landmarks after the ``projection``, and how isolated it is before it."""
    marks = coordinates.take(landmarks)
    points, whole, n = marks.scaled @ projection, np.ascontiguousarray(marks.whole), len(coordinates.points)
    k, index = min(N_NEAREST, len(landmarks)), NeighborIndex(points) if n * len(points) > _MOST_EXACT else None
    found, shares, gaps = np.empty((n, k), np.int32), np.empty((n, k), np.float32), np.empty(n, np.float32)

    def visit(items: Coordinates, block: slice) -> None:
        part = items.take(block)
        queries = part.scaled @ projection
        found[block], squares = index.query(queries, k, _PROBES) if index else nearest(queries, points, k)
        closeness = 1 / (squares + squares[:, -1:] + 1e-12)
        shares[block] = closeness / closeness.sum(axis=1, keepdims=True)
        gaps[block] = _gaps(np.ascontiguousarray(part.whole), whole, found[block], landmarks - block.start)

    workers.local.map(visit, coordinates, list(row_blocks(n, 32)), "Placing items")
    logs = np.log(gaps + 0.05 * (np.median(gaps) or gaps.max() or 1))
    return Surroundings(found, shares, logs - logs[landmarks][found[:, 1:]].mean(axis=1))


def _rare(points: Array, most: int, rng: np.random.Generator) -> Array:
    """Return items of small groups: those with a k-means centre of their own, and those that have none."""
    centers = kmeans(points[:10_000], min(_STRATA, len(points) // 50), rng, max_iter=5).centers
    strata, squares = (found[:, 0] for found in nearest(points, centers, 1))
    small = np.bincount(strata)[strata] < len(points) * _LEAST_PER_STRATUM * _RARE_SHARE / most
    with_center = np.flatnonzero(small)[_first_of_each(strata[small], _LEAST_PER_STRATUM)]
    # Stray items lie far from each other too, and a population that no centre covers does not.
    far = np.argsort(-squares)[: max(len(points) // 100, 10)]
    ratios = nearest(points[far], points[far], 6)[1][:, -1] / (squares[far] + 1e-12)
    without = far[ratios < 0.7]
    return np.r_[with_center[:most], rng.permutation(without)[: most // 2]]


def _first_of_each(groups: Array, count: int) -> Array:
    order = np.argsort(groups, kind="stable")
    return order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < count]


@kernel
def _gaps(items: Array, landmarks: Array, found: Array, positions: Array) -> Array:
    """Return each item's distance to the second nearest of its landmarks, itself not counted."""
    gaps = np.empty(len(items), np.float32)
    for i in range(len(items)):
        first = second = np.inf
        for j in found[i]:
            if positions[j] != i:
                total = np.float32(0)
                for f in range(items.shape[1]):
                    total += (items[i, f] - landmarks[j, f]) ** 2
                first, second = min(first, total), min(second, max(first, total))
        gaps[i] = np.sqrt(second if second < np.inf else first)
    return gaps
