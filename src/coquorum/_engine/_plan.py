"""Plan the runs of an ensemble: which algorithm sees which items, with which parameters and seed."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from coquorum.core import Array, InputError, Items, MetricLike, dense, positive
from coquorum.plugin import BaseAlgorithm, CoClusterer, find, from_estimator

from ._arguments import K, accepted, check_distinct, check_k, check_parameters, per_axis

_GRID_AXES = ("n_clusters", "metric")


class View(Protocol):
    """A hashable way of seeing the items. Runs with equal views share all that is derived from them."""

    def __hash__(self) -> int: ...

    def __call__(self, items: Items) -> Items:
        """Return the same items as a run should see them."""

    def describe(self) -> dict[str, Any]:
        """Return this view's entries in the table of runs."""


@dataclass(frozen=True)
class Under:
    """The matrix as it is, under a metric; with ``filled``, dense even if it was sparse."""

    metric: MetricLike
    filled: bool = False

    def __call__(self, items: Items) -> Items:
        seen = Items(dense(items.values) if self.filled else items.values, self.metric, items.missing)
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


def algorithms_of(methods: Any) -> list[tuple[BaseAlgorithm, Mapping[str, Any]]]:
    """Look up a method, a list of methods, or a dict from method to its own parameters."""
    several = methods if isinstance(methods, list | tuple | Mapping) else [methods]
    found: list[tuple[BaseAlgorithm, Mapping[str, Any]]] = [
        (
            from_estimator(method) if hasattr(method, "fit_predict") else find(BaseAlgorithm, method),
            (methods[method] or {}) if isinstance(methods, Mapping) else {},
        )
        for method in several
    ]
    if not found:
        raise InputError("`methods` is empty.")
    if len({isinstance(algorithm, CoClusterer) for algorithm, _ in found}) > 1:
        raise InputError("An ensemble holds either clusterers or co-clusterers, not both.")
    return found


def grid(
    methods: Sequence[tuple[BaseAlgorithm, Mapping[str, Any]]], shared: Mapping[str, Any]
) -> list[tuple[BaseAlgorithm, dict[str, Any]]]:
    """Expand each method's parameters, where a list or a range spans a grid. ``n_clusters`` stays a list."""
    check_parameters(shared, (algorithm for algorithm, _ in methods), _GRID_AXES)
    if shared["n_clusters"] is not None and all(algorithm.k == "unused" for algorithm, _ in methods):
        raise InputError(f"{methods[0][0].name!r} finds the number of clusters itself, and takes no `n_clusters`.")
    points = []
    for algorithm, own in methods:
        axes = ["metric"] if algorithm.k == "unused" else _GRID_AXES
        check_parameters(own, [algorithm], axes)
        params = {"n_clusters": None} | accepted(shared, algorithm, axes) | dict(own)
        spans = {name: _span(name, value) for name, value in params.items()}
        ks = [_checked_k(algorithm, k) for k in spans.pop("n_clusters")]
        combinations = (dict(zip(spans, values, strict=True)) for values in itertools.product(*spans.values()))
        points += [(algorithm, {"n_clusters": ks, **combination}) for combination in combinations]
    return points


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
        raise InputError("Precomputed distances have no features to resample: leave `feature_fraction` at 1.")
    if subsamples is not None and item_fraction != 1:
        raise InputError("Pass either `subsamples` or `item_fraction`, not both.")
    if subsamples is None:
        drawn = [_draw("item_fraction", item_fraction, len(items), rng) for _ in range(positive("n_runs", n_runs))]
    elif not (drawn := list(subsamples)):
        raise InputError("`subsamples` is empty.")
    return [
        Sample(repetition, rows, _draw("feature_fraction", feature_fraction, items.shape[1], rng))
        for repetition, rows in enumerate(drawn)
    ]


def plan(
    items: Items,
    points: Sequence[tuple[BaseAlgorithm, dict[str, Any]]],
    samples: Sequence[Sample],
    rng: np.random.Generator,
) -> list[Task]:
    """Make the tasks for every sample at every grid point, refusing any that could not work."""
    for algorithm, params in points:
        _check_point(items, algorithm, params, samples)
    return [task for sample in samples for point in points for task in _tasks(*point, sample, rng)]


def _tasks(algorithm: BaseAlgorithm, point: dict[str, Any], sample: Sample, rng: np.random.Generator) -> Iterator[Task]:
    params = dict(point)
    ks, view = params.pop("n_clusters"), Under(params.pop("metric"), filled=not algorithm.sparse)
    # Runs that can share a subsample or a fit make one task; the others spread over the threads.
    together = algorithm.all_k or sample.rows is not None or sample.features is not None
    for batch in [ks] if together else [[k] for k in ks]:
        yield Task(algorithm, view, batch, int(rng.integers(2**63)), params, sample)


def _span(name: str, value: Any) -> list[Any]:
    spans = isinstance(value, list | range) or (
        name == "n_clusters" and np.ndim(value) == 1 and not isinstance(value, tuple)
    )
    if spans and not len(value):
        raise InputError(f"`{name}` is empty.")
    return list(value) if spans else [value]


def _checked_k(algorithm: BaseAlgorithm, k: Any) -> K | None:
    if k is None:
        if algorithm.k == "required":
            raise InputError(f"{algorithm.name!r} needs `n_clusters`. `consensus_cluster` finds it for you.")
        return None
    if isinstance(algorithm, CoClusterer):
        rows, columns = per_axis(k)
        return positive("n_clusters", rows), positive("n_clusters", columns)
    return positive("n_clusters", k)


def _draw(name: str, fraction: float, n: int, rng: np.random.Generator) -> Array | None:
    if not isinstance(fraction, int | float) or not 0 < fraction <= 1:
        raise InputError(f"`{name}` must lie above 0 and at most at 1, not {fraction!r}.")
    size = max(int(n * fraction), min(n, 2))
    return None if size == n else np.sort(rng.choice(n, size, replace=False, shuffle=False))


def _check_point(items: Items, algorithm: BaseAlgorithm, params: dict[str, Any], samples: Sequence[Sample]) -> None:
    seen = Items(items.values, params["metric"])
    if (seen.metric == "precomputed") != (items.metric == "precomputed"):
        raise InputError("metric='precomputed' cannot be mixed with other metrics in one ensemble.")
    if seen.geometry not in algorithm.geometries:
        if seen.geometry == "graph":
            raise InputError(f"A sparse precomputed matrix is a neighbour graph, which {algorithm.name!r} cannot use.")
        raise InputError(f"{algorithm.name!r} does not work under the metric {params['metric']!r}.")
    if algorithm.nonnegative and items.cached("least", items.values.min) < 0:
        hint = " 'bcc' takes them." if isinstance(algorithm, CoClusterer) else ""
        raise InputError(f"{algorithm.name!r} needs values of 0 or more, and the data has negative ones.{hint}")
    for k in (k for k in params["n_clusters"] if k is not None):
        check_k(per_axis(k)[0], len(items))
        check_k(per_axis(k)[0], min(len(items if s.rows is None else s.rows) for s in samples), "items in a subsample")
        if isinstance(k, tuple):
            check_k(k[1], min(items.shape[1] if s.features is None else len(s.features) for s in samples), "columns")
            check_distinct(k[1], items.T, "columns")
        check_distinct(per_axis(k)[0], items)
