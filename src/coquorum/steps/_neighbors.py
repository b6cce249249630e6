"""Find each item's nearest landmarks, and score how isolated it is among them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from coquorum._execution import Workers
from coquorum.core import Array, NeighborIndex, kernel, nearest, row_blocks

from ._embed import Components

# Duplicates have no distance and a lattice no spread, so both have a floor, the first relative to the median.
_MIN_DISTANCE, _MIN_SPREAD = 0.05, 0.03
_MAD_TO_SD = 1.4826


class LandmarkNeighbors(NamedTuple):
    """What `NearestLandmarks` finds."""

    #: The positions of the landmarks among the items.
    landmarks: Array
    #: Per item, the numbers of its nearest landmarks, which for a landmark start with its own.
    nearest: Array
    #: How much each of them counts; they sum to 1.
    weights: Array

    def average(self, values: Array) -> Array:
        """Average the landmarks' ``values`` for each item."""
        n, k = self.nearest.shape
        indptr = np.arange(n + 1, dtype=self.nearest.dtype) * k
        return sparse.csr_array((self.weights.ravel(), self.nearest.ravel(), indptr), (n, len(values))) @ values.astype(
            np.float32
        )


@dataclass(frozen=True)
class NearestLandmarks:
    """A k-nearest-neighbour query, through which items take the labels of landmarks."""

    #: The number of landmarks that an item follows.
    n: int = 5
    #: The cells of an inverted index to search, or 0 for an exact search. By default, 2 past 100 million comparisons.
    n_probes: int | None = None

    def search(self, coordinates: Array, landmarks: Array, workers: Workers) -> LandmarkNeighbors:
        """Return the nearest of the ``landmarks`` for every item."""
        points, k = coordinates[landmarks], min(self.n, len(landmarks))
        index = NeighborIndex(points) if self.n_probes else None
        found, weights = np.empty((len(coordinates), k), np.int32), np.empty((len(coordinates), k), np.float32)

        def visit(queries: Array, block: slice) -> None:
            found[block], squares = (
                index.query(queries[block], k, self.n_probes or 0) if index else nearest(queries[block], points, k)
            )
            closeness = 1 / (squares + squares[:, -1:] + 1e-12)
            weights[block] = closeness / (closeness @ np.ones(k, np.float32))[:, None]

        workers.local.map(visit, coordinates, list(row_blocks(len(coordinates), 32)), "Placing items")
        return LandmarkNeighbors(landmarks, found, weights)


@dataclass(frozen=True)
class Outliers:
    """Compare an item's neighbour distance with its neighbours', as the local outlier factor does (Breunig 2000)."""

    #: The outlier score rises from 0 to 1 between these robust z-scores of the log ratio. Above 0.5 it flags an item.
    z_range: tuple[float, float] = (3.0, 9.0)

    def score(self, components: Components, neighbors: LandmarkNeighbors, workers: Workers) -> Array:
        """Return each item's outlier score. Distances are taken before whitening, on a scale that the landmarks set."""
        landmarks, others = neighbors.landmarks, neighbors.nearest[:, 1:]
        marks = _with_squared_residuals(components.take(landmarks))

        def measure(items: Components, block: slice) -> Array:
            return _neighbor_distances(
                *_with_squared_residuals(items.take(block)), *marks, neighbors.nearest[block], landmarks - block.start
            )

        distances = np.concatenate(
            workers.local.map(measure, components, list(row_blocks(len(others), 32)), "Outliers")
        )
        logs = np.log(distances + _MIN_DISTANCE * (np.median(distances[landmarks]) or distances.max() or 1))
        ratios = logs - logs[landmarks][others] @ np.full(others.shape[1], 1 / max(others.shape[1], 1), np.float32)
        ratios -= np.median(ratios[landmarks])
        z_scores = ratios / max(_MAD_TO_SD * np.median(abs(ratios[landmarks])), _MIN_SPREAD)
        low, high = map(float, self.z_range)
        return ((z_scores - low) / (high - low)).clip(0, 1)


def _with_squared_residuals(items: Components) -> tuple[Array, Array]:
    squares = np.zeros(len(items.scores), np.float32) if items.residuals is None else np.square(items.residuals)
    return np.ascontiguousarray(items.scores), squares


@kernel
def _neighbor_distances(
    points: Array, rest: Array, marks: Array, marks_rest: Array, found: Array, positions: Array
) -> Array:
    """Return each item's distance to the second nearest of its landmarks, itself not counted.

    What the components leave out of two items is taken to be at right angles, as noise in many dimensions is.
    """
    distances = np.empty(len(points), np.float32)
    for i in range(len(points)):
        first = second = np.inf
        for j in found[i]:
            if positions[j] != i:
                total = rest[i] + marks_rest[j]
                for f in range(points.shape[1]):
                    total += (points[i, f] - marks[j, f]) ** 2
                first, second = min(first, total), min(second, max(first, total))
        distances[i] = np.sqrt(second if second < np.inf else first)
    return distances
