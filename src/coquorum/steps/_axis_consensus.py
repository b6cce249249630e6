"""Apply a consensus function along one axis: settle the number of clusters, place outliers and meet constraints."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np

from coquorum._execution import check_k
from coquorum.core import UNSEEN, Array, Ensemble, Items, Links, by_size, row_blocks
from coquorum.plugin import ConsensusFunction, Result, checked_result

from ._confidence import Confidence, ItemConsensus
from ._result import ConsensusResult
from ._select_k import SelectK

#: Gives the data behind an ensemble, or ``None``. Few steps need it, so it is read only when asked for.
Data: TypeAlias = Callable[[], Items | None]

GIVEN_REASON = "The number of clusters was given."
FEASIBLE_REASON = "It takes {} clusters to meet the cannot-links."
# A spread of this many items is enough to find an outlier's nearest cluster, and bounds the work.
_MAX_CANDIDATES = 5_000


@dataclass
class AxisConsensus:
    """The consensus on one axis. An item that no run saw borrows the labels of its nearest neighbour."""

    function: ConsensusFunction
    params: Mapping[str, Any]
    min_cluster_size: int | None
    seed: int
    #: The positions of the runs of ``ensemble`` among all that were given, and the number of those.
    order: Array
    n_runs: int
    ensemble: Ensemble
    #: The numbers of clusters that the user allows.
    ks: list[int] | None
    data: Data
    links: Links | None

    def __post_init__(self) -> None:
        runs = self.ensemble
        if self.ks is not None:
            check_k(self.ks[0], len(runs))
        self._never_seen = np.zeros(len(runs), bool)
        if runs.labels.min() < 0 and (never_seen := (runs.labels == UNSEEN).all(axis=1)).any():
            labels, self._never_seen = runs.labels.copy(), never_seen
            labels[never_seen] = labels[_nearest_among(self.data(), never_seen, ~never_seen)]
            self.ensemble = Ensemble(labels, runs.weights, runs.n_clusters)

    @property
    def first_k(self) -> int | None:
        """The k to try first: the user's, else none or, if one is needed, the nearest to the runs' median."""
        if self.ks is not None and len(self.ks) == 1:
            return self.ks[0]
        if not self.function.needs_k:
            return None
        runs = self.ensemble
        median = max(int(np.quantile(runs.n_clusters, 0.5, weights=runs.weights, method="inverted_cdf")), 1)
        return min(median, len(runs)) if self.ks is None else _closest(self.ks, median)

    @cached_property
    def feasible_k(self) -> int | None:
        """`first_k` or, if the user left k free, the least from there at which the cannot-links can be met."""
        k = self.first_k
        return k if k is None or self.ks is not None or self.links is None else self.links.room(k)

    def call(self, n_clusters: Any) -> Result:
        """Call the function once."""
        function, runs = self.function, self.ensemble
        returned = function.call(
            runs,
            n_clusters,
            params=self.params,
            rng=np.random.default_rng(self.seed),
            items=self.data() if function.wants("items") else None,
            constraints=self.links,
            min_cluster_size=self.min_cluster_size or 2,
        )
        n_columns = len(runs.T) if runs.T and function.both_axes else None
        return checked_result(function, returned, len(runs), n_columns, runs.n_runs)

    def by(self, function: ConsensusFunction) -> "AxisConsensus":
        """Return the same problem for another function, with its default parameters."""
        return self if function == self.function else replace(self, function=function, params={})

    def cut(self, select: SelectK | None = None) -> Result:
        """Return the function's labels at a number of clusters that is allowed, and feasible under the constraints.

        That number is the user's, else the choice of ``select``, else the function's own.
        """
        result = self.call(self.first_k)
        result = result if select is None else select.scored(result, self.ensemble, self.links)
        if self.ks is not None and len(self.ks) == 1:
            return replace(result, reason=result.reason or GIVEN_REASON)
        ranked = [k for k in result.ranking if self.ks is None or k in self.ks]
        if select is not None and ranked:
            reason = select.explained(result, ranked[0], self.ensemble.n_runs, self.ks is not None)
            return replace(result, labels=result.cuts[ranked[0]], reason=reason)
        if self.function.needs_k:
            result = replace(result, reason=result.reason or "The number of clusters is the median of the runs.")
        if self.ks is None:
            return result if self.links is None else self._feasible(result, self.links)
        if (found := self._count(result)) in self.ks:
            return result
        k = ranked[0] if ranked else _closest(self.ks, found)
        result = self.call(k) if select is None else select.scored(self.call(k), self.ensemble, self.links)
        return replace(
            result, reason=f"Left free, the consensus has {found} clusters; of the numbers allowed, {k} fits best."
        )

    def finish(self, cut: Result) -> ConsensusResult:
        """Give every item a label, at the chosen number of clusters and at the others."""
        labels, outlier = self._placed(cut.labels, self._runs_behind(cut), self._min_size)
        weights = np.zeros(self.n_runs)
        weights[self.order] = self.ensemble.weights if cut.weights is None else cut.weights / cut.weights.sum()
        cuts = {k: self._placed(raw, self.ensemble, 1)[0] for k, raw in cut.cuts.items()}
        reason = cut.reason or (GIVEN_REASON if self.ks and len(self.ks) == 1 else "")
        return ConsensusResult(
            labels, outlier, weights, reason, {"method": self.function.name}, cuts, cut.scores, cut.arrays, cut.details
        )

    def scored(self, result: ConsensusResult, cut: Result, coordinates: Array | None) -> ConsensusResult:
        """Add the confidence, by the runs that ``cut`` rests on."""
        result = Confidence().score(result, ItemConsensus.of(self._runs_behind(cut), result.labels), coordinates)
        result.confidence[self._never_seen] = 0
        return result

    def _runs_behind(self, cut: Result) -> Ensemble:
        if cut.weights is None:
            return self.ensemble
        return Ensemble(self.ensemble.labels, cut.weights).select(np.flatnonzero(cut.weights))

    def _feasible(self, free: Result, links: Links) -> Result:
        found = self._count(free)

        @lru_cache(maxsize=1)
        def result_at(k: int) -> Result:
            return free if k == found else replace(self.call(k), reason=FEASIBLE_REASON.format(k))

        return result_at(
            links.room(found, lambda k: self._placed(result_at(k).labels, self.ensemble, self._min_size)[0])
        )

    def _count(self, result: Result) -> int:
        return int(self._placed(result.labels, self.ensemble, self._min_size)[0].max()) + 1

    @property
    def _min_size(self) -> int:
        """The size below which a cluster of the function's is taken for outliers."""
        if self.function.wants("min_cluster_size"):  # it has marked them itself
            return 1
        told_k = self.ks is not None or self.function.needs_k
        return self.min_cluster_size or (1 if told_k else 2)

    def _placed(self, raw: Array, ensemble: Ensemble, min_size: int) -> tuple[Array, Array]:
        """Return labels for all items that meet the hard constraints, and which items were outliers."""
        labels, links = by_size(raw) if (raw >= 0).any() else np.arange(len(raw)), self.links
        sizes = np.bincount(labels[labels >= 0])
        kept = sizes >= min(min_size, sizes[0])
        if links is not None and links.known is not None:  # what the user has named is no outlier
            kept[labels[links.known.astype(bool) & (labels >= 0)]] = True
        if links is not None and not kept.all() and links.room(kept.sum()) > kept.sum():
            kept[labels[links.cannot].clip(0)] = True  # the cannot-links need the small clusters
        outlier = (labels < 0) | ~kept[labels.clip(0)]
        if outlier.any():
            labels = ensemble.complete(by_size(np.where(outlier, -1, labels)))
            if (unplaced := labels < 0).any():
                labels[unplaced] = labels[_nearest_among(self.data(), unplaced, ~outlier)]
        if links is not None and not links.are_met(labels):
            labels = links.meet(labels, ensemble.association(labels))
        return by_size(labels), outlier


def _closest(ks: list[int], target: int) -> int:
    return min(ks, key=lambda k: abs(k - target))


def _nearest_among(items: Items | None, queries: Array, candidates: Array) -> Array:
    """Return, for each item in the mask ``queries``, the nearest in ``candidates``; without data, the first."""
    rows, others = np.flatnonzero(queries), np.flatnonzero(candidates)
    if items is None:
        return np.full(len(rows), others[0])
    if items.geometry == "graph":
        # The last column serves an item with no candidate among its neighbours.
        neighbors = np.column_stack([items.neighbors(30)[rows], np.full(len(rows), others[0])])
        first = (candidates[neighbors] & (neighbors >= 0)).argmax(axis=1)
        return np.asarray(neighbors[np.arange(len(rows)), first])
    others = others[:: math.ceil(len(others) / _MAX_CANDIDATES)]
    nearest = [items.between(rows[block], others).argmin(axis=1) for block in row_blocks(len(rows), 1024)]
    return others[np.concatenate(nearest)]
