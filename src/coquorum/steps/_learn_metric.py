"""Learn from pilot runs, and from must-links, which directions vary within clusters and so should count less."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from coquorum._execution import Workers
from coquorum.core import Array, Items, Links, one_hot, principal_axes, row_blocks

from ._base_runs import BaseRuns, n_informative
from ._embed import Components

_MAX_COMPONENTS = 50
# With this many components, the last one is taken to be noise.
_MIN_TO_REACH_NOISE = 30


@dataclass(frozen=True)
class Whitening:
    """What `LearnMetric` learned."""

    #: The map to the whitened components, in order of their variance.
    matrix: Array
    #: Neighbours and margins are judged on the leading ones, less their mean over the landmarks, which this is.
    center: Array

    def whitened(self, points: Array) -> Items:
        """Return the landmarks as the base runs see them."""
        return Items((points - points.mean(axis=0)) @ self.matrix)

    def coordinates(self, components: Components) -> Array:
        """Return the leading whitened components of any items."""
        leading = np.ascontiguousarray(self.matrix[:, : len(self.center)])
        out = np.empty((len(components.scores), len(self.center)), np.float32)
        for block in row_blocks(len(out), 32):
            np.subtract(components.take(block).points @ leading, self.center, out=out[block])
        return out


@dataclass(frozen=True)
class LearnMetric:
    """Whiten by the covariance within clusters, as in relevant component analysis (Bar-Hillel et al. 2005).

    Variation within clusters, such as depth or the cell cycle, then no longer outweighs finer differences between them.
    """

    #: The fine clusterings that give the covariance.
    pilot: BaseRuns = BaseRuns(n_runs=24, told_k_share=1 / 3, resolution=(0.4, 1.5), n_components=(8, 14, 26, 50))
    #: For these, each component is scaled by its variance to this power, so that the first few do not dominate.
    pilot_power: float = -0.25
    #: Whether the variance of the noise is first taken off each component. Pilot runs that split noise vary by seed.
    subtract_noise: bool = True
    #: The covariance is shrunk towards a sphere by this much, plus the number of dimensions over that of items.
    shrinkage: float = 0.1
    #: With many must-links, the covariance of their differences counts this many times that of the pilot clusters.
    must_link_weight: float = 10
    #: This share of the soft must-links, the shortest, is used: the wrong ones are among the longest.
    soft_share: float = 0.8
    #: Neighbours and margins are judged on this many components, or on more where more are informative.
    min_components: int = 19

    def fit(
        self, components: Components, landmarks: Array, links: Links | None, rng: np.random.Generator, workers: Workers
    ) -> Whitening:
        """Learn from pilot runs on the landmarks, and from the must-links among all items."""
        points = components.take(landmarks).points
        scores = (points - points.mean(axis=0)) @ principal_axes(points, _MAX_COMPONENTS)
        variances = scores.var(axis=0, dtype=np.float64) + 1e-60
        noise = variances[-1] if self.subtract_noise and len(variances) >= _MIN_TO_REACH_NOISE else 0
        gains = np.sqrt((1 - noise / variances).clip(0.01)) * (variances * variances[0]) ** self.pilot_power
        partitions = self.pilot.run(Items(scores * gains.astype(np.float32)), None, rng, workers).ensemble.labels.T
        return self.fit_labels(points, partitions, None if links is None else self._differences(components, links))

    def fit_labels(self, points: Array, partitions: Iterable[Array], differences: Array | None = None) -> Whitening:
        """Learn from clusters that are known, and from the ``differences`` within must-link pairs."""
        (n, d), covariance = points.shape, _within_covariance(points, partitions)
        # Groups of identical items have no variance at all.
        variance = max(np.trace(covariance) / d, 1e-6 * points.var(axis=0).mean()) or 1.0
        covariance = covariance + (self.shrinkage + d / n) * variance * np.eye(d)
        if differences is not None and len(differences):
            # A few pairs may be a few mistakes, so it takes many to declare a long difference meaningless.
            longest = np.sqrt(2 * np.trace(covariance) * (1 + len(differences) / 10))
            differences = differences / np.maximum(np.linalg.norm(differences, axis=1, keepdims=True) / longest, 1)
            covariance += self.must_link_weight * differences.T @ differences / (2 * (len(differences) + d))
        variances, directions = np.linalg.eigh(covariance)
        sphering = directions / np.sqrt(variances)
        matrix = (sphering @ principal_axes(points @ sphering, _MAX_COMPONENTS)).astype(np.float32)
        n_leading = max(self.min_components, int(1.25 * n_informative(points @ matrix)))
        return Whitening(matrix, (points @ np.ascontiguousarray(matrix[:, :n_leading])).mean(axis=0))

    def _differences(self, components: Components, links: Links) -> Array:
        differences = np.subtract(*(components.take(end).points for end in links.must.T))
        lengths = np.vecdot(differences, differences)
        return differences[links.hard[links.together] | (lengths <= np.quantile(np.r_[lengths, 0], self.soft_share))]


def _within_covariance(points: Array, partitions: Iterable[Array]) -> Array:
    """Return the covariance of the points about their clusters' means, averaged over the partitions."""
    x = points - points.mean(axis=0, dtype=np.float64)
    between = []
    for labels in partitions:
        sums = one_hot(labels).T @ x
        between.append((sums.T / np.bincount(labels[labels >= 0]).clip(1)) @ sums)
    return (x.T @ x - np.mean(between, axis=0)) / len(x)
