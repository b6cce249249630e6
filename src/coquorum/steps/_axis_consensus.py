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
from ._result import CUTS_AROUND, ConsensusResult, Cut
from ._select_k import SelectK

#: Gives the data behind an ensemble, or ``None``. Few steps need it, so it is read only when asked for.
Data: TypeAlias = Callable[[], Items | None]

GIVEN_REASON = "The number of clusters was given."
MEDIAN_REASON = "The number of clusters is the median of the runs."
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
    def _k_is_given(self) -> bool:
        return self.ks is not None and len(self.ks) == 1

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

    def call(self, n_clusters: Any, select: SelectK | None = None) -> Cut:
        """Call the function once, and let ``select`` score its cuts."""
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
        result = checked_result(function, returned, len(runs), n_columns, runs.n_runs)
        return Cut(
            **vars(result if select is None else select.scored(result, runs, self.links)),
            made_by={"method": function.name},
        )

    def cut(self, select: SelectK | None = None) -> Cut:
        """Return the function's labels at a number of clusters that is allowed, and feasible under the constraints.

        That number is the user's, else the choice of ``select``, else the function's own.
        """
        if select is not None and not self._k_is_given and select.function != self.function:
            # The cuts that are kept, and the answer within a range, are those that asking for their number gives.
            chosen = replace(self, function=select.function, params={}).cut(select)
            asked = self.call(max(int(chosen.labels.max()) + 1, 1)) if chosen.cuts else chosen
            chosen = replace(chosen, cuts={k: asked.cuts.get(k, labels) for k, labels in chosen.cuts.items()})
            return chosen if self.ks is None else replace(chosen, labels=asked.labels, made_by=asked.made_by)
        cut = self.call(self.first_k, select)
        if self._k_is_given:
            return cut
        ranked = [k for k in cut.ranking if self.ks is None or k in self.ks]
        if select is not None and ranked and cut.cuts:
            reason = select.explained(cut, ranked[0], self.ensemble.n_runs, self.ks is not None)
            return replace(cut, labels=cut.cuts[ranked[0]], reason=reason)
        if self.ks is None:
            return cut if self.links is None else self._feasible(cut, self.links)
        if (found := self._count(cut)) in self.ks:
            return cut
        k = ranked[0] if ranked else _closest(self.ks, found)
        reason = f"Left free, the consensus has {found} clusters; of the numbers allowed, {k} fits best."
        return replace(self.call(k, select), reason=reason)

    def with_cuts_around(self, cut: Cut, k: int, select: SelectK) -> Cut:
        """Give ``cut`` the cuts next to ``k`` in place of its own, and add their scores."""
        most = max(cut.cuts, default=0)
        if not all(other in cut.cuts for other in range(max(k - CUTS_AROUND, 2), min(k + CUTS_AROUND, most) + 1)):
            near = self.call(min(k, most), select)
            cut = replace(cut, cuts={**near.cuts, **cut.cuts}, scores={**near.scores, **cut.scores})
        return replace(cut, cuts={other: raw for other, raw in cut.cuts.items() if abs(other - k) <= CUTS_AROUND})

    def finish(self, cut: Cut) -> ConsensusResult:
        """Give every item a label, at the chosen number of clusters and at the others."""
        labels, outlier = self._placed(cut.labels, self._runs_behind(cut), self._min_size)
        weights = np.zeros(self.n_runs)
        weights[self.order] = self.ensemble.weights if cut.weights is None else cut.weights / cut.weights.sum()
        cuts = {k: self._placed(raw, self.ensemble, 1)[0] for k, raw in cut.cuts.items()}
        reason = cut.reason or (GIVEN_REASON if self._k_is_given else MEDIAN_REASON if self.function.needs_k else "")
        return ConsensusResult(labels, outlier, weights, reason, cut.made_by, cuts, cut.scores, cut.arrays, cut.details)

    def scored(self, result: ConsensusResult, cut: Cut, coordinates: Array | None) -> ConsensusResult:
        """Add the confidence, by the runs that ``cut`` rests on."""
        result = Confidence().score(result, ItemConsensus.of(self._runs_behind(cut), result.labels), coordinates)
        result.confidence[self._never_seen] = 0
        return result

    def _runs_behind(self, cut: Cut) -> Ensemble:
        if cut.weights is None:
            return self.ensemble
        return Ensemble(self.ensemble.labels, cut.weights).select(np.flatnonzero(cut.weights))

    def _feasible(self, free: Cut, links: Links) -> Cut:
        found = self._count(free)

        @lru_cache(maxsize=1)
        def result_at(k: int) -> Cut:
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
