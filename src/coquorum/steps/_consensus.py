"""Reduce an ensemble to one answer, through a consensus function."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from coquorum._execution import Runs, axes_of, candidates, check_parameters, paired, per_axis
from coquorum.core import NOISE, Ensemble, InputError, Items, Links, positive
from coquorum.plugin import ConsensusFunction, find

from ._axis_consensus import FEASIBLE_REASON, AxisConsensus, Data
from ._result import ConsensusResult, Cut
from ._run_weights import Weights, canonical, run_weights


@dataclass(frozen=True)
class Consensus:
    """A consensus function with its settings. The fields are the arguments of `~coquorum.tl.consensus`."""

    #: In a recipe, by default ``agglomerative``; under 500 items with k given, ``rejoin``.
    method: str | ConsensusFunction | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    weights: Weights = None
    #: In a recipe, by default 2 to 4.
    min_cluster_size: int | None = None

    def __post_init__(self) -> None:
        if self.method is not None:
            check_parameters(self.params, [self.function])
        if self.min_cluster_size is not None:
            positive("min_cluster_size", self.min_cluster_size)

    @property
    def function(self) -> ConsensusFunction:
        """The record that ``method`` names."""
        return find(ConsensusFunction, self.method or "")

    def combine(self, runs: Runs, n_clusters: Any, data: Data, links: Links | None, seed: int) -> list[ConsensusResult]:
        """Return the answer for each axis of the ``runs``, with the default `Confidence`."""
        if self.function.both_axes and runs.ensemble.T is not None:
            # A fit to the data would give a cluster to the rows and columns that are noise in every run.
            kept = [(axis.labels != NOISE).any(axis=1) for axis in axes_of(runs.ensemble)]
            if not all(mask.all() for mask in kept) and all(mask.any() for mask in kept):
                at, items = [np.flatnonzero(mask) for mask in kept], data()
                rest = Runs(
                    paired([axis.subset(rows) for axis, rows in zip(axes_of(runs.ensemble), at, strict=True)]),
                    runs.table,
                )
                results = self.combine(
                    rest, n_clusters, lambda: items and items.subset(*at), links and links.block(*at), seed
                )
                return [result.with_outliers(mask) for result, mask in zip(results, kept, strict=True)]
        data = data if runs.coordinates is None else partial(Items, runs.coordinates)
        axes = self.along_axes(runs.ensemble, n_clusters, data, links, seed)
        cuts = _cut_together(*axes) if self.function.both_axes else [axis.cut() for axis in axes]
        return [axis.scored(axis.finish(cut), cut, runs.coordinates) for axis, cut in zip(axes, cuts, strict=True)]

    def along_axes(
        self, ensemble: Ensemble, n_clusters: Any, data: Data, links: Links | None, seed: int
    ) -> list[AxisConsensus]:
        """Set the function up on each axis of ``ensemble``."""
        self._check(ensemble, links)
        ordered, order = canonical(ensemble, run_weights(ensemble, self.weights))
        along = partial(AxisConsensus, self.function, self.params, self.min_cluster_size, seed, order, ensemble.n_runs)
        if ordered.T is None:
            return [along(ordered, candidates(n_clusters), data, links)]
        row_ks, column_ks = map(candidates, per_axis(n_clusters))
        axes = [
            along(ordered, row_ks, data, links),
            along(ordered.T, column_ks, lambda: (items := data()) and items.T, links and links.T),
        ]
        paired([axis.ensemble for axis in axes])  # an axis may have made itself a new one
        return axes

    def describe(self) -> dict[str, Any]:
        """Return the settings but for the method, under the names that ``params`` of a result has."""
        weights = self.weights if isinstance(self.weights, str | None) else np.asarray(self.weights)
        return {"method_params": self.params, "weights": weights, "min_cluster_size": self.min_cluster_size}

    def _check(self, ensemble: Ensemble, links: Links | None) -> None:
        name = self.function.name
        if links is not None and not self.function.wants("constraints"):
            raise InputError(f"The consensus function {name!r} cannot use constraints; the default one can.")
        if links is not None and len(links.cross) and not self.function.both_axes:
            raise InputError(f"{name!r} works on one axis at a time, and cannot use pairs of an obs and a var.")
        if self.function.both_axes and ensemble.T is None:
            raise InputError(f"{name!r} needs an ensemble of co-clusterings, with labels for obs and var.")


def _cut_together(rows: AxisConsensus, columns: AxisConsensus) -> list[Cut]:
    """Call a function that labels both axes at once, and part its result by axis."""
    result = rows.call((rows.feasible_k, columns.feasible_k))
    of_columns = Cut(
        np.asarray(result.column_labels), arrays=result.column_arrays, weights=result.weights, made_by=result.made_by
    )
    return [
        replace(
            own, reason=result.reason if axis.feasible_k == axis.first_k else FEASIBLE_REASON.format(axis.feasible_k)
        )
        for own, axis in ((result, rows), (of_columns, columns))
    ]
