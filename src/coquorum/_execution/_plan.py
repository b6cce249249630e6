"""Plan the runs of an ensemble: which algorithm sees which items, with which parameters and seed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from coquorum.core import Array, InputError, Items, MetricLike, argument, dense, positive, some
from coquorum.plugin import BaseAlgorithm, installed

from ._arguments import K, check_distinct, check_k, draw_seed, per_axis
from ._grid import GridPoint


class View(Protocol):
    """A hashable way of seeing the items. Runs with equal views share all that is derived from them."""

    def __hash__(self) -> int: ...

    def __call__(self, items: Items) -> Items:
        """Return the same items as a run should see them."""

    def describe(self) -> dict[str, Any]:
        """Return this view's entries in the table of runs."""


@dataclass(frozen=True)
class WithMetric:
    """The matrix as it is, under a metric; with ``as_dense``, dense even if it was sparse."""

    metric: MetricLike
    as_dense: bool = False

    def __call__(self, items: Items) -> Items:
        seen = Items(dense(items.values) if self.as_dense else items.values, self.metric, items.missing)
        return items if seen.values is items.values and seen.metric == items.metric else seen

    def describe(self) -> dict[str, Any]:
        """Return the metric."""
        return {"metric": self.metric}


class Sample(NamedTuple):
    """The items and features of one repetition, as positions; ``None`` for all."""

    repetition: int = 0
    rows: Array | None = None
    features: Array | None = None


@dataclass(frozen=True)
class Task:
    """One algorithm on one view of one sample. It makes a run for each entry of ``ks``."""

    algorithm: BaseAlgorithm
    view: View
    ks: Sequence[K | None]
    seed: int
    params: Mapping[str, Any] = field(default_factory=dict)
    sample: Sample = field(default_factory=Sample)


def draw_samples(
    items: Items,
    rng: np.random.Generator,
    n_runs: int,
    item_fraction: float = 1.0,
    feature_fraction: float = 1.0,
    subsamples: Sequence[Array] | None = None,
) -> list[Sample]:
    """Draw each repetition's items and features without replacement, or take the user's ``subsamples``."""
    if feature_fraction != 1 and items.metric == "precomputed":
        raise InputError(
            f"Precomputed distances have no features to resample: leave {argument('feature_fraction')} at 1."
        )
    if subsamples is not None and item_fraction != 1:
        raise InputError("Pass either `subsamples` or `item_fraction`, not both.")
    if subsamples is None:
        drawn = [_draw("item_fraction", item_fraction, len(items), rng) for _ in range(positive("n_runs", n_runs))]
    elif not (drawn := list(subsamples)):
        raise InputError("`subsamples` is empty.")
    elif _fewest(drawn, len(items)) == 0:
        raise InputError("One of the `subsamples` has none of the items that take part.")
    return [
        Sample(repetition, rows, _draw("feature_fraction", feature_fraction, items.shape[1], rng))
        for repetition, rows in enumerate(drawn)
    ]


def plan(items: Items, points: Sequence[GridPoint], samples: Sequence[Sample], rng: np.random.Generator) -> list[Task]:
    """Make the tasks for every sample at every grid point, refusing any that could not work."""
    for point in points:
        check_data(items, point)
        for k in point.ks:
            _check_sizes(items, k, samples)
    return [task for sample in samples for point in points for task in _tasks(point, sample, rng)]


def _tasks(point: GridPoint, sample: Sample, rng: np.random.Generator) -> Iterator[Task]:
    view = WithMetric(point.metric, as_dense=not point.algorithm.sparse)
    # Runs that can share a subsample or a fit make one task; the others spread over the threads.
    together = point.algorithm.all_k or sample.rows is not None or sample.features is not None
    for ks in [point.ks] if together else [[k] for k in point.ks]:
        yield Task(point.algorithm, view, ks, draw_seed(rng), point.params, sample)


def _draw(name: str, fraction: float, n: int, rng: np.random.Generator) -> Array | None:
    if not isinstance(fraction, int | float | np.integer | np.floating) or not 0 < fraction <= 1:
        raise InputError(f"`{name}` must lie above 0 and at most at 1, not {fraction!r}.")
    size = max(int(n * fraction), min(n, 2))
    return None if size == n else np.sort(rng.choice(n, size, replace=False, shuffle=False))


def check_data(items: Items, point: GridPoint) -> None:
    """Refuse items that the algorithm cannot take."""
    seen, algorithm = Items(items.values, point.metric), point.algorithm
    if (seen.metric == "precomputed") != (items.metric == "precomputed"):
        raise InputError("Precomputed distances cannot be mixed with other metrics in one ensemble.")
    if seen.geometry not in algorithm.geometries:
        if seen.geometry == "graph":
            raise InputError(
                f"A sparse precomputed matrix is a neighbour graph, which {algorithm.name!r} cannot use. "
                f"Name a matrix of features with {argument('use')}."
            )
        raise InputError(f"{algorithm.name!r} does not work under the metric {point.metric!r}.")
    if algorithm.nonnegative and items.cached("least", items.values.min) < 0:
        able = [other.name for other in installed(type(algorithm)) if not other.nonnegative]
        hint = f" {some(able)} can take them." if able else ""
        raise InputError(f"{algorithm.name!r} needs values of 0 or more, and the data has negative ones.{hint}")


def _check_sizes(items: Items, k: K | None, samples: Sequence[Sample]) -> None:
    if k is None:
        return
    n_rows, n_columns = per_axis(k)
    check_k(n_rows, len(items))
    check_k(n_rows, _fewest([sample.rows for sample in samples], len(items)), "items in a subsample")
    if isinstance(k, tuple):
        check_k(n_columns, _fewest([sample.features for sample in samples], items.shape[1]), "columns")
        check_distinct(n_columns, items.T, "columns")
    check_distinct(n_rows, items)


def _fewest(draws: Sequence[Array | None], n_all: int) -> int:
    return min(n_all if drawn is None else len(drawn) for drawn in draws)
