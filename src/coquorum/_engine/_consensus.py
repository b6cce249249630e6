"""Reduce an ensemble to one answer, through a consensus function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coquorum.core import UNSEEN, Array, Ensemble, InputError, Links, positive
from coquorum.plugin import ConsensusFunction, Result, checked_result

from ._arguments import candidates, check_k, check_parameters, per_axis
from ._canonical import canonical
from ._confidence import Backing
from ._partition import Data, Partition, nearest_among, settle
from ._weights import Weights, run_weights

# When cannot-links need more clusters than the function found, up to this many are added.
_MOST_EXTRA_CLUSTERS = 100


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
        """Return the answer for each axis of ``ensemble``. ``coordinates`` that the runs saw refine the confidence."""
        self._check(ensemble, links)
        weights = run_weights(ensemble, self.weights)
        ensemble, order = canonical(ensemble, weights)
        axes = [_Axis(ensemble, candidates(per_axis(n_clusters)[0] if ensemble.T else n_clusters), data, links)]
        if ensemble.T:
            transposed = lambda: None if (items := data()) is None else items.T  # noqa: E731
            axes.append(_Axis(ensemble.T, candidates(per_axis(n_clusters)[1]), transposed, links and links.T))
            axes[0].ensemble.T, axes[1].ensemble.T = axes[1].ensemble, axes[0].ensemble
        seed = int(rng.integers(2**63))
        results = self._together(axes, seed) if self.function.both_axes else [self._alone(a, seed) for a in axes]
        answers = []
        for axis, result in zip(axes, results, strict=True):
            used = np.zeros(len(weights))
            used[order] = ensemble.weights if result.weights is None else result.weights / result.weights.sum()
            reason = result.reason or (
                "The number of clusters was given."
                if axis.ks and len(axis.ks) == 1
                else "The number of clusters is the median of the runs."
                if self.function.needs_k
                else ""
            )
            answers.append(Answer(self._finish(axis, result, coordinates), used, reason, result.scores, result.details))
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

    def _check(self, ensemble: Ensemble, links: Links | None) -> None:
        name = self.function.name
        if links is not None and not self.function.wants("constraints"):
            raise InputError(f"The consensus function {name!r} cannot use constraints; the default one can.")
        if links is not None and len(links.cross) and not self.function.both_axes:
            raise InputError(f"{name!r} works on one axis at a time, and cannot use pairs of an obs and a var.")
        if self.function.both_axes and not ensemble.T:
            raise InputError(f"{name!r} needs an ensemble of co-clusterings, with labels for obs and var.")

    def _min_size(self, axis: "_Axis") -> int:
        if self.min_cluster_size is not None:
            return self.min_cluster_size
        # A function that is told k and knows nothing of outliers keeps all of its clusters.
        free = self.function.wants("min_cluster_size") or (axis.ks is None and not self.function.needs_k)
        return 2 if free else 1

    def _call(self, axis: "_Axis", n_clusters: Any, seed: int) -> Result:
        function, ensemble = self.function, axis.ensemble
        returned = function.call(
            ensemble,
            n_clusters,
            params=self.params,
            rng=np.random.default_rng(seed),
            items=axis.data() if function.wants("items") else None,
            constraints=axis.links,
            min_cluster_size=self._min_size(axis),
        )
        n_columns = len(ensemble.T) if ensemble.T and function.both_axes else None
        return checked_result(function, returned, len(ensemble), n_columns, ensemble.n_runs)

    def _together(self, axes: list["_Axis"], seed: int) -> list[Result]:
        starts = [axis.start(self.function) for axis in axes]
        ks = [a.links.room(k) if k and a.links and a.ks is None else k for a, k in zip(axes, starts, strict=True)]
        result = self._call(axes[0], tuple(ks), seed)
        columns = Result(np.asarray(result.column_labels), arrays=result.column_arrays, weights=result.weights)
        return [
            replace(own, reason=result.reason if k == start else f"It takes {k} clusters to meet the cannot-links.")
            for own, k, start in zip((result, columns), ks, starts, strict=True)
        ]

    def _alone(self, axis: "_Axis", seed: int) -> Result:
        result = self._call(axis, axis.start(self.function), seed)
        if (
            axis.ks is not None
            and len(axis.ks) > 1
            and (found := self._settle(axis, result.labels).max() + 1) not in axis.ks
        ):
            k = next((k for k in result.ranking if k in axis.ks), min(axis.ks, key=lambda k: abs(k - found)))
            reason = f"Left free, the consensus has {found} clusters; of the numbers allowed, {k} fits best."
            result = replace(self._call(axis, k, seed), reason=reason)
        return result if axis.links is None or axis.ks is not None else self._make_room(axis, axis.links, result, seed)

    def _make_room(self, axis: "_Axis", links: Links, result: Result, seed: int) -> Result:
        """Add clusters until the hard cannot-links can be met."""
        labels = self._settle(axis, result.labels)
        for k in range(labels.max() + 2, min(labels.max() + _MOST_EXTRA_CLUSTERS, links.groups.max() + 1) + 1):
            if not links.violated(labels)[links.hard].any():
                break
            result = replace(self._call(axis, k, seed), reason=f"It takes {k} clusters to meet the cannot-links.")
            labels = self._settle(axis, result.labels)
        return result

    def _settle(self, axis: "_Axis", raw: Array) -> Array:
        return settle(axis.ensemble, raw, self._size_for(axis), axis.data, axis.links)[0]

    def _size_for(self, axis: "_Axis") -> int:
        # A function that takes the least size has marked its outliers itself.
        return 1 if self.function.wants("min_cluster_size") else self._min_size(axis)

    def _finish(self, axis: "_Axis", result: Result, coordinates: Array | None) -> Partition:
        ensemble = axis.ensemble
        if result.weights is not None:
            ensemble = Ensemble(ensemble.labels, result.weights).select(np.flatnonzero(result.weights))
        labels, outlier = settle(ensemble, result.labels, self._size_for(axis), axis.data, axis.links)
        partition = Partition.scored(labels, Backing.of(ensemble, labels), outlier, coordinates)
        partition.confidence[axis.never_seen] = 0
        cuts = {k: settle(axis.ensemble, cut, 1, axis.data, axis.links)[0] for k, cut in result.cuts.items()}
        return replace(partition, cuts=cuts, arrays=result.arrays)


class _Axis:
    """One axis of the problem. An item that no run saw borrows the labels of its nearest neighbour."""

    def __init__(self, ensemble: Ensemble, ks: list[int] | None, data: Data, links: Links | None) -> None:
        self.ensemble, self.ks, self.data, self.links = ensemble, ks, data, links
        if ks is not None:
            check_k(ks[0], len(ensemble))
        self.never_seen = np.zeros(len(ensemble), bool)
        if ensemble.labels.min() < 0 and (never_seen := (ensemble.labels == UNSEEN).all(axis=1)).any():
            labels, self.never_seen = ensemble.labels.copy(), never_seen
            labels[never_seen] = labels[nearest_among(data(), never_seen, ~never_seen)]
            self.ensemble = Ensemble(labels, ensemble.weights, ensemble.n_clusters)

    def start(self, function: ConsensusFunction) -> int | None:
        """Return the k to try first: the user's, else none or, if one is needed, the nearest to the runs' median."""
        if self.ks is not None and len(self.ks) == 1:
            return self.ks[0]
        if not function.needs_k:
            return None
        sizes = self.ensemble.n_clusters
        median = max(int(np.quantile(sizes, 0.5, weights=self.ensemble.weights, method="inverted_cdf")), 1)
        return min(self.ks or [min(median, len(self.ensemble))], key=lambda k: abs(k - median))
