"""The steps that only co-clustering has: the numbers of clusters on both axes, and its base runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coquorum._execution import Runs, Sample, Task, WithMetric, Workers, column_moments, draw_seed, execute, grid
from coquorum.core import Array, InputError, Items, Links, centered, dense, positive, truncated_svd, unit_rows
from coquorum.plugin import CoClusterer


@dataclass(frozen=True)
class EmbedAxes:
    """Embed rows and columns by the singular vectors that stand out from the noise, to choose k and l on."""

    max_components: int = 30
    #: No more rows are used. Clusters too small to show among these are lost to k-means anyway.
    max_rows: int = 20_000

    def fit(self, items: Items, counts: bool, rng: np.random.Generator) -> tuple[Array | None, Array, Array]:
        """Return the positions of the rows used (``None`` for all), their points, and those of the columns."""
        used = None if len(items) <= self.max_rows else np.sort(rng.choice(len(items), self.max_rows, replace=False))
        x = items.subset(used).values
        (n, m), (mean, variance) = x.shape, column_moments(x)
        rank = max(min(self.max_components, n // 2, m), 1)
        u, s, v = truncated_svd(x - mean.astype(x.dtype) if isinstance(x, np.ndarray) else centered(x), rank, rng)
        squares = np.square(s, dtype=np.float64)
        noise = max(n * variance.sum() - squares.sum(), 0) / max((n - rank) * (m - rank), 1)
        # The largest singular value of pure noise is its deviation times sqrt(n) + sqrt(m).
        strength = np.sqrt((squares - noise * (np.sqrt(n) + np.sqrt(m)) ** 2).clip(0))
        kept = max(int((strength > 1e-4 * s[0]).sum()), 1)
        strength = np.maximum(strength, 1e-4 * s[0])[:kept]
        columns = np.column_stack([v[:, :kept] * strength, np.sqrt(n) * mean])  # their means tell columns apart too
        return used, u[:, :kept] * strength, unit_rows(columns) if counts else columns


@dataclass(frozen=True)
class CoclusterRuns:
    """Base runs of co-clusterers, all at the chosen k and l."""

    #: As in `~coquorum.tl.ensemble`. By default ``scc``, ``itcc`` and ``bcc``.
    methods: Any = None
    #: The number of runs of each.
    n_repetitions: int = 3

    def run(
        self,
        values: Items,
        normalized: Items,
        sizes: tuple[int, int],
        links: Links | None,
        rng: np.random.Generator,
        workers: Workers,
    ) -> Runs:
        """Give ``values`` to the methods that need them non-negative, and the ``normalized`` ones to the others."""
        points = grid(self.methods, {"n_clusters": sizes, "metric": "euclidean"})
        if not isinstance(points[0].algorithm, CoClusterer):
            raise InputError(f"{points[0].algorithm.name!r} is no co-clusterer. Pass it to `consensus_cluster`.")
        tasks = [
            Task(
                point.algorithm,
                _View(point.algorithm.nonnegative, point.algorithm.sparse, normalized),
                point.ks,
                draw_seed(rng),
                point.params,
                Sample(repetition),
            )
            for repetition in range(positive("n_repetitions", self.n_repetitions))
            for point in points
        ]
        return execute(values, tasks, workers, links)


@dataclass(frozen=True)
class _View:
    """The matrix as a method can take it. For non-negative values, each column is shifted to start at 0 if need be."""

    nonnegative: bool
    sparse: bool
    normalized: Items

    def __call__(self, items: Items) -> Items:
        if self.nonnegative and items.values.min() < 0:
            x = dense(items.values)
            return Items(x - x.min(axis=0))
        return WithMetric("euclidean", not self.sparse)(items if self.nonnegative else self.normalized)

    def describe(self) -> dict[str, Any]:
        return {}
