"""Make the base runs: each method on several views of the items, over a range of its settings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from coquorum._execution import GridPoint, Runs, Task, WithMetric, Workers, check_data, draw_seed, execute, grid
from coquorum.core import Array, InputError, Items, Links, MetricLike, positive, unit_rows
from coquorum.plugin import CoClusterer

# With fewer dimensions, directions alone say too little.
_MIN_DIMENSIONS_FOR_UNIT_LENGTH = 5
# Multiples of these two numbers cover the unit square evenly, even the first 16 of them.
_STRIDES = (0.6180339887, 0.4142135624)


@dataclass(frozen=True)
class BaseRuns:
    """Runs whose settings cover each range evenly on a log scale, in the same order for every seed."""

    #: As in `~coquorum.tl.ensemble`: names, records or scikit-learn estimators, or a dict from each to its parameters.
    #: By default, Leiden and k-means.
    methods: Any = None
    n_runs: int = 72
    #: Beside methods that find the number of clusters, those that are told it make this share of the runs.
    told_k_share: float = 2 / 9
    #: The range of k for those. By default from 2 to the root of the number of items, at most 30; or around yours.
    n_clusters: tuple[float, float] | None = None
    #: The ranges for any method that has a parameter of this name.
    resolution: tuple[float, float] = (0.1, 1.5)
    n_neighbors: tuple[float, float] = (6, 30)
    #: The numbers of leading components that the runs see in turn. By default four, around the informative ones.
    n_components: Sequence[int] | None = None
    #: Whether every other run sees the items L2-normalised.
    unit_length: bool = True

    def run(self, items: Items, links: Links | None, rng: np.random.Generator, workers: Workers) -> Runs:
        """Cluster whitened ``items``, or a neighbour graph. The methods that take constraints get the ``links``."""
        by_method: dict[str, list[GridPoint]] = {}
        for point in grid(self.methods, {"metric": items.metric}):
            if isinstance(point.algorithm, CoClusterer):
                raise InputError(f"{point.algorithm.name!r} is a co-clusterer. Pass it to `consensus_cocluster`.")
            check_data(items, point)
            by_method.setdefault(point.algorithm.name, []).append(point)
        is_told = [points[0].algorithm.k != "unused" for points in by_method.values()]
        share = float(all(is_told)) if len(set(is_told)) == 1 else self.told_k_share
        tasks = []
        for points, told in zip(by_method.values(), is_told, strict=True):
            n_runs = positive("n_runs", self.n_runs) * (share if told else 1 - share) / is_told.count(told)
            tasks += self._tasks(items, points, max(round(n_runs), len(points)), rng)
        return execute(items, tasks, workers, links)

    def halved(self) -> Self:
        """Return this step with half of its runs."""
        return replace(self, n_runs=-(-positive("n_runs", self.n_runs) // 2))

    def _tasks(self, items: Items, points: list[GridPoint], n_runs: int, rng: np.random.Generator) -> list[Task]:
        n_distinct, views, tasks = len(np.unique(items.twins)), self._views(items), []
        for run in range(n_runs):
            point = points[run // len(views) % len(points) if n_runs >= len(views) * len(points) else run % len(points)]
            ranged = {
                "resolution": round(_at(self.resolution, run), 3),
                "n_neighbors": round(_at(self.n_neighbors, run, 1)),
            }
            params = {name: value for name, value in ranged.items() if name in point.algorithm.parameters}
            ks = point.ks or [min(round(_at(self.n_clusters or (2, 2), run)), n_distinct)]
            turn, size = run // len(views), views[run % len(views)]
            unit_length = self.unit_length and (run + turn) % 2 == 0 and size >= _MIN_DIMENSIONS_FOR_UNIT_LENGTH
            view = WithMetric(point.metric) if items.geometry == "graph" else _Leading(size, unit_length, point.metric)
            tasks.append(Task(point.algorithm, view, [ks[run % len(ks)]], draw_seed(rng), params | point.params))
        return tasks

    def _views(self, items: Items) -> list[int]:
        n = 0 if items.geometry == "graph" else n_informative(items.values)
        sizes = self.n_components or np.geomspace(max(6, n / 2), max(26, 1.5 * n), 4).round()
        return [min(int(size), items.shape[1]) for size in sizes]


@dataclass(frozen=True)
class _Leading:
    """The view of the first components, as they are or with rows of length 1."""

    n_components: int
    unit_length: bool
    metric: MetricLike

    def __call__(self, items: Items) -> Items:
        x = np.ascontiguousarray(items.values[:, : self.n_components])
        return Items(unit_rows(x) if self.unit_length else x, self.metric)

    def describe(self) -> dict[str, Any]:
        metric = {} if self.metric == "euclidean" else {"metric": self.metric}
        return {"n_components": self.n_components, "unit_length": self.unit_length, **metric}


def n_informative(whitened: Array) -> int:
    """Count the whitened components that hold clusters: the others have a variance of just under 1."""
    return int((whitened.var(axis=0) > 1.05).sum())


def _at(bounds: tuple[float, float], run: int, dimension: int = 0) -> float:
    return float(bounds[0] * (bounds[1] / bounds[0]) ** ((0.5 + _STRIDES[dimension] * run) % 1))
