"""The default recipe of `consensus_cluster`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coquorum.core import Items, Links, unit_rows
from coquorum.plugin import BaseAlgorithm, ConsensusFunction, find

from ._arguments import candidates
from ._consensus import Answer, Combiner
from ._parallel import Workers
from ._plan import Task
from ._runs import Runs, execute


@dataclass(frozen=True)
class _Directions:
    n_components: int

    def __call__(self, items: Items) -> Items:
        return Items(unit_rows(items.components(self.n_components)))

    def describe(self) -> dict[str, Any]:
        return {"n_components": self.n_components}


def default_combiner() -> Combiner:
    """Return the consensus step of the recipe."""
    return Combiner(find(ConsensusFunction, "agglomerative"))


def consensus_recipe(
    items: Items, n_clusters: Any, rng: np.random.Generator, workers: Workers, links: Links | None
) -> tuple[Runs, Answer]:
    """Make Leiden and k-means runs on the directions of the leading components, and take their majority vote."""
    candidates(n_clusters)
    leiden, kmeans = find(BaseAlgorithm, "leiden"), find(BaseAlgorithm, "kmeans")
    tasks = []
    for run in range(60):
        view, seed = _Directions((8, 12, 18, 28, 50)[run % 5]), int(rng.integers(2**63))
        if run < 40:
            low, high = (0.25, 1.5) if run % 2 else (0.05, 0.5)
            params = {"n_neighbors": int(rng.integers(5, 31)), "resolution": low * (high / low) ** rng.random()}
            tasks.append(Task(leiden, view, [None], seed, params))
        else:
            k = int(rng.integers(2, max(min(30, len(items) ** 0.5), 2) + 1))
            tasks.append(Task(kmeans, view, [k], seed))
    runs = execute(items, tasks, workers)
    return runs, default_combiner()(runs.ensemble, n_clusters, rng, lambda: items, links)[0]
