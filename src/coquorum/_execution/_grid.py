"""Expand the methods and parameters that the user gives into the points of a grid."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from coquorum.core import InputError, MetricLike, argument, positive
from coquorum.plugin import BaseAlgorithm, CoClusterer, find, from_estimator

from ._arguments import K, check_parameters, per_axis


class GridPoint(NamedTuple):
    """One algorithm with one setting of all but the number of clusters."""

    algorithm: BaseAlgorithm
    ks: list[K | None]
    metric: MetricLike
    params: dict[str, Any]


def grid(methods: Any, shared: Mapping[str, Any]) -> list[GridPoint]:
    """Expand a method, a list of them, or a dict from each to parameters of its own.

    ``shared`` has ``n_clusters``, ``metric`` and parameters for the methods that take them. A list or a range spans
    a grid. Without the entry ``n_clusters``, that is left to the caller wherever a method has none of its own.
    """
    found = _look_up(methods)
    algorithms = [algorithm for algorithm, _ in found]
    if len({isinstance(algorithm, CoClusterer) for algorithm in algorithms}) > 1:
        raise InputError("An ensemble holds either clusterers or co-clusterers, not both.")
    check_parameters(shared, algorithms, ["n_clusters", "metric"])
    if shared.get("n_clusters") is not None and all(algorithm.k == "unused" for algorithm in algorithms):
        raise InputError(
            f"{algorithms[0].name!r} finds the number of clusters itself, and takes no {argument('n_clusters')}."
        )
    return [point for algorithm, own in found for point in _points(algorithm, own, shared)]


def _look_up(methods: Any) -> list[tuple[BaseAlgorithm, Mapping[str, Any]]]:
    found: list[tuple[BaseAlgorithm, Mapping[str, Any]]] = []
    for method in methods if isinstance(methods, list | tuple | Mapping) else [methods]:
        algorithm = from_estimator(method) if hasattr(method, "fit_predict") else find(BaseAlgorithm, method)
        own = methods[method] if isinstance(methods, Mapping) else None
        if not isinstance(own, Mapping | None):
            raise InputError(f"In `methods`, the parameters of {algorithm.name!r} must be a dict, not {own!r}.")
        found.append((algorithm, own or {}))
    if not found:
        raise InputError("`methods` is empty.")
    return found


def _points(algorithm: BaseAlgorithm, own: Mapping[str, Any], shared: Mapping[str, Any]) -> Iterator[GridPoint]:
    general = ["metric"] if algorithm.k == "unused" else ["n_clusters", "metric"]
    check_parameters(own, [algorithm], general)
    taken = {name: value for name, value in shared.items() if name in {*algorithm.parameters, *general}}
    spans = {name: _span(name, value) for name, value in (taken | dict(own)).items()}
    ks = [_checked_k(algorithm, k) for k in spans.pop("n_clusters", [None] if algorithm.k == "unused" else [])]
    for values in itertools.product(*spans.values()):
        params = dict(zip(spans, values, strict=True))
        metric = params.pop("metric")
        yield GridPoint(algorithm, ks, metric, params)


def _span(name: str, value: Any) -> list[Any]:
    """Return the values of one parameter. An array is one value, except as ``n_clusters``."""
    several = isinstance(value, list | range)
    if name == "n_clusters" and not several and not isinstance(value, tuple):
        several = np.ndim(value) == 1
    if several and not len(value):
        raise InputError(f"`{name}` is empty.")
    return list(value) if several else [value]


def _checked_k(algorithm: BaseAlgorithm, k: Any) -> K | None:
    if k is None:
        if algorithm.k == "required":
            raise InputError(
                f"{algorithm.name!r} needs {argument('n_clusters')}. "
                f"As one of {argument('methods')} in the default recipe, it needs none."
            )
        return None
    if isinstance(algorithm, CoClusterer):
        rows, columns = per_axis(k)
        return positive("n_clusters", rows), positive("n_clusters", columns)
    return positive("n_clusters", k)
