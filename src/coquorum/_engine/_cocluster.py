"""The default recipe of `consensus_cocluster`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coquorum.core import Items, Links, dense
from coquorum.plugin import BaseAlgorithm, ConsensusFunction, find

from ._arguments import candidates, check_k, per_axis
from ._consensus import Answer, Combiner
from ._parallel import Workers
from ._plan import Sample, Task
from ._recipe import Recipe
from ._rows import Rows
from ._runs import Runs, execute

_REPETITIONS = 3


@dataclass(frozen=True)
class _Shifted:
    """The matrix with no negative values: if it has any, each column is shifted to start at 0."""

    def __call__(self, items: Items) -> Items:
        if items.values.min() >= 0:
            return items
        x = dense(items.values)
        return Items(x - x.min(axis=0))

    def describe(self) -> dict[str, Any]:
        return {}


def cocluster_combiner(counts: bool) -> Combiner:
    """Return the consensus step of the recipe."""
    return Combiner(find(ConsensusFunction, "kpmsce"), {"counts": counts})


def cocluster_recipe(
    items: Items, counts: bool, n_clusters: Any, rng: np.random.Generator, workers: Workers, links: Links | None
) -> tuple[Runs, list[Answer]]:
    """Settle k and l, make three runs each of SCC, ITCC and BCC, and combine them by KPMSCE."""
    sizes = []
    for side, asked in zip((items, items.T), per_axis(n_clusters), strict=True):
        ks = candidates(asked)
        if ks is None or len(ks) > 1:
            ks = [Recipe(candidates(asked), None, rng, workers)(Rows(side.values, side), genes=False)[1].partition.n_clusters]
        check_k(ks[0], len(side))
        sizes.append(ks[0])
    tasks = [
        Task(find(BaseAlgorithm, name), _Shifted(), [tuple(sizes)], int(rng.integers(2**63)), sample=Sample(repetition))
        for repetition in range(_REPETITIONS)
        for name in ("scc", "itcc", "bcc")
    ]
    runs = execute(items, tasks, workers)
    return runs, cocluster_combiner(counts)(runs.ensemble, tuple(sizes), rng, lambda: items, links)
