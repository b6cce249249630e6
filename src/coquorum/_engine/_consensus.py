"""Reduce an ensemble to one answer, through a consensus function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from coquorum.core import NOISE, Array, Ensemble, InputError, Items, Links, positive
from coquorum.plugin import ConsensusFunction, Result

from ._arguments import candidates, check_parameters, draw_seed, per_axis
from ._axes import axes_of, paired
from ._canonical import canonical
from ._partition import Data, Partition
from ._side import ROOM_REASON, Side
from ._weights import Weights, run_weights


@dataclass(frozen=True)
class Answer:
    """A consensus on one axis, with what the function had to say about it."""

    partition: Partition
    #: The weight of each run in this answer.
    weights: Array
    reason: str = ""
    scores: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    #: Of the test for any clusters at all; NaN if it was not made.
    p_value: float = np.nan
    #: The names of the clusters, if they are not their numbers.
    names: Sequence[Any] | None = None


@dataclass(frozen=True)
class Combiner:
    """A consensus function with its settings."""

    function: ConsensusFunction
    params: Mapping[str, Any] = field(default_factory=dict)
    weights: Weights = None
    min_cluster_size: int | None = None

    def __post_init__(self) -> None:
        check_parameters(self.params, [self.function])
        if self.min_cluster_size is not None:
            positive("min_cluster_size", self.min_cluster_size)

    def __call__(
        self,
        ensemble: Ensemble,
        n_clusters: Any,
        rng: np.random.Generator,
        data: Data = lambda: None,
        links: Links | None = None,
        coordinates: Array | None = None,
    ) -> list[Answer]:
        """Return the answer for each axis of ``ensemble``.

        ``coordinates`` that the runs saw stand in for the data, and refine the confidence.
        """
        self._check(ensemble, links)
        if self.function.both_axes:
            kept = [(axis.labels != NOISE).any(axis=1) for axis in axes_of(ensemble)]
            if not all(mask.all() for mask in kept) and all(mask.any() for mask in kept):
                return self._without_noise(kept, ensemble, n_clusters, rng, data, links)
        if coordinates is not None:
            data = partial(Items, coordinates)
        weights = run_weights(ensemble, self.weights)
        ensemble, order = canonical(ensemble, weights)
        sides = self._sides(ensemble, n_clusters, data, links, draw_seed(rng))
        results = _solve_together(*sides) if self.function.both_axes else [side.solve() for side in sides]
        answers = []
        for side, result in zip(sides, results, strict=True):
            used = np.zeros(len(weights))
            used[order] = ensemble.weights if result.weights is None else result.weights / result.weights.sum()
            partition = side.finish(result, coordinates)
            answers.append(Answer(partition, used, result.reason or side.usual_reason, result.scores, result.details))
        return answers

    def describe(self) -> dict[str, Any]:
        """Return the settings, to be stored with a result."""
        weights = self.weights if isinstance(self.weights, str | None) else np.asarray(self.weights)
        return {
            "method": self.function.name,
            "method_params": self.params,
            "weights": weights,
            "min_cluster_size": self.min_cluster_size,
        }

    def _without_noise(
        self,
        kept: list[Array],
        ensemble: Ensemble,
        n_clusters: Any,
        rng: np.random.Generator,
        data: Data,
        links: Links | None,
    ) -> list[Answer]:
        """Leave out the rows and columns that are noise in every run: a fit to the data would give them a cluster."""
        at = [np.flatnonzero(mask) for mask in kept]
        runs = paired([axis.subset(rows) for axis, rows in zip(axes_of(ensemble), at, strict=True)])
        items = data()
        answers = self(runs, n_clusters, rng, lambda: items and items.subset(*at), links and links.block(*at))
        return [replace(a, partition=a.partition.with_outliers(mask)) for a, mask in zip(answers, kept, strict=True)]

    def _check(self, ensemble: Ensemble, links: Links | None) -> None:
        name = self.function.name
        if links is not None and not self.function.wants("constraints"):
            raise InputError(f"The consensus function {name!r} cannot use constraints; the default one can.")
        if links is not None and len(links.cross) and not self.function.both_axes:
            raise InputError(f"{name!r} works on one axis at a time, and cannot use pairs of an obs and a var.")
        if self.function.both_axes and ensemble.T is None:
            raise InputError(f"{name!r} needs an ensemble of co-clusterings, with labels for obs and var.")

    def _sides(self, ensemble: Ensemble, n_clusters: Any, data: Data, links: Links | None, seed: int) -> list[Side]:
        side = partial(Side, self.function, self.params, self.min_cluster_size, seed)
        if ensemble.T is None:
            return [side(ensemble, candidates(n_clusters), data, links)]

        def transposed() -> Items | None:
            items = data()
            return None if items is None else items.T

        row_ks, column_ks = map(candidates, per_axis(n_clusters))
        sides = [side(ensemble, row_ks, data, links), side(ensemble.T, column_ks, transposed, links and links.T)]
        paired([each.ensemble for each in sides])  # a side may have made itself a new one
        return sides


def _solve_together(rows: Side, columns: Side) -> list[Result]:
    """Call a function that labels both axes at once, and part its result by axis."""
    result = rows.call((rows.roomy_k, columns.roomy_k))
    of_columns = Result(np.asarray(result.column_labels), arrays=result.column_arrays, weights=result.weights)
    return [
        replace(own, reason=result.reason if side.roomy_k == side.first_k else ROOM_REASON.format(side.roomy_k))
        for own, side in ((result, rows), (of_columns, columns))
    ]
