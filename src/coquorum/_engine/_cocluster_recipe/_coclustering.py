"""The steps of `consensus_cocluster`, and the algorithms that it runs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coquorum.core import MAX_DENSE, Items, Links, dense
from coquorum.plugin import BaseAlgorithm, ConsensusFunction, find

from .._arguments import candidates, check_distinct, draw_seed, per_axis
from .._consensus import Answer, Combiner
from .._parallel import Workers
from .._plan import Sample, Task
from .._runs import Runs, execute
from .._transforms import Normalize, TransformName
from ._sizes import choose_sizes

_REPETITIONS = 3


@dataclass(frozen=True)
class _Seen:
    """The matrix under a transform; if ``shifted``, with each column moved to start at 0."""

    transform: TransformName = "none"
    shifted: bool = False

    def __call__(self, items: Items) -> Items:
        x = Normalize(self.transform).fit(items.values)[1]
        if self.shifted:
            x = dense(x)
            x = x - x.min(axis=0)
        return items if x is items.values else Items(x)

    def describe(self) -> dict[str, Any]:
        return {}


def cocluster_combiner(counts: bool) -> Combiner:
    """Return the consensus step of the recipe, which `recut` repeats."""
    return Combiner(find(ConsensusFunction, "kpmsce"), {"counts": counts})


def cocluster_recipe(
    items: Items, counts: bool, n_clusters: Any, rng: np.random.Generator, workers: Workers, links: Links | None
) -> tuple[Runs, list[Answer]]:
    """Settle k and l, make three runs of each base algorithm, and combine them by KPMSCE."""
    for wanted, side, what in zip(per_axis(n_clusters), (items, items.T), ("items", "columns"), strict=True):
        check_distinct(min(candidates(wanted) or [1]), side, what)
    # Squared distances between raw counts say little but their depth.
    euclidean = _Seen("counts" if counts else "none")
    choices = choose_sizes(items.cached(euclidean, lambda: euclidean(items)), counts, n_clusters, rng, workers, links)
    sizes, bases = (choices[0].n_clusters, choices[1].n_clusters), _bases(items, euclidean)
    tasks = [
        Task(find(BaseAlgorithm, name), view, [sizes], draw_seed(rng), params, Sample(repetition))
        for repetition in range(_REPETITIONS)
        for name, view, params in bases
    ]
    runs = execute(items, tasks, workers)
    answers = cocluster_combiner(counts)(runs.ensemble, sizes, rng, lambda: items, links)
    return runs, [replace(a, reason=c.reason, scores=c.scores) for a, c in zip(answers, choices, strict=True)]


def _bases(items: Items, euclidean: _Seen) -> list[tuple[str, _Seen, dict[str, Any]]]:
    x = items.values
    nonnegative = _Seen(shifted=bool(x.min() < 0))
    if nonnegative.shifted and not isinstance(x, np.ndarray) and np.prod(x.shape) > MAX_DENSE:
        return [("bcc", euclidean, {"basis": basis}) for basis in (2, 5, 6)]  # a shift would fill the matrix
    return [("scc", nonnegative, {}), ("itcc", nonnegative, {}), ("bcc", euclidean, {})]
