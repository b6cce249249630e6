"""From the runs on all items to an answer: which cut of which tree, for the numbers of clusters that are allowed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from coquorum.core import Array, argument, log, warn
from coquorum.steps import (
    CUTS_AROUND,
    DISTINCT,
    GIVEN_REASON,
    UNSUPPORTED,
    AxisConsensus,
    ClusterTree,
    ConsensusResult,
    Cut,
    LandmarkEnsemble,
    SelectK,
    with_levels,
    with_major_groups,
    with_mixtures,
)

from ._defaults import MAX_RUN_K
from ._descent import Clustered, Descent, Part
from ._inputs import Request


@dataclass
class Answers:
    """The answers that one set of runs can give to one request."""

    ensemble: LandmarkEnsemble
    consensus: AxisConsensus
    select_k: SelectK
    score: Callable[[Array], ConsensusResult]
    request: Request

    def of_runs(self, ks: list[int] | None) -> ConsensusResult:
        """Return the consensus of the runs, before any test, with one of these numbers of clusters."""
        cut = self._free_cut if ks is None else replace(self.consensus, ks=ks).cut(self.select_k)
        result = replace(self.consensus, ks=ks).finish(replace(cut, cuts={}))
        return self.ensemble.extend(result, self.request.links, k_is_free=ks is None)

    def first(self, descent: Descent, part: Part) -> ConsensusResult:
        """Grow the tree. It follows the data if that gives a number of clusters that is allowed, and else the runs."""
        request = self.request
        if request.classes is not None:
            given = self._grown(self.ensemble.given(request.classes), descent, part, keep=True)
            return _numbered_as(self._finished(given), request.classes)
        if request.k_is_given:
            return self._with_cuts(self._of_given_k(descent, part))
        free = self._grown(self.of_runs(None), descent, part, keep=False)
        needs_a_split = request.at_least_two and free.n_clusters == 1 and bool(self._free_cut.cuts)
        if (free.n_clusters in request.ks) if request.ks else not needs_a_split:
            return self._with_cuts(free)
        return self._with_cuts(self._grown(self.of_runs(request.ks or [2]), descent, part, keep=True))

    def again(self, found: ConsensusResult, descent: Descent, part: Callable[[], Part]) -> ConsensusResult:
        """Cut the tree that was ``found``. Where it has no cut that will do, test the consensus of the runs."""
        ks, stored = self.request.ks, _tree(found)
        if found.n_clusters in (ks or ()) and found.made_by:  # the clusters of `stability` are the user's, and no cut
            return self._with_cuts(found)
        of_runs = self.of_runs(ks) if ks is None or len(ks) > 1 else None
        k = of_runs.n_clusters if of_runs else min(ks or ())
        if found.made_by or k != found.n_clusters:
            if (tree := self._cut(stored, k, None)) is None:
                of_runs = of_runs or self.of_runs(ks)
                tree = self._cut(stored, k, of_runs.labels)
            if tree is not None:
                made_by = {**self._free_cut.made_by, **found.made_by, "revised_by": "tree"}
                reason = GIVEN_REASON if of_runs is None else of_runs.reason
                return self._with_cuts(replace(found, tree=tree, reason=reason, made_by=made_by))
        grown = self._grown(of_runs or self.of_runs(ks), descent, part(), keep=True)
        return self._with_cuts(replace(grown, tree=_tree(grown).above(stored)))

    @cached_property
    def _free_cut(self) -> Cut:
        return self.consensus.cut(self.select_k)

    def _of_given_k(self, descent: Descent, part: Part) -> ConsensusResult:
        """Take the runs' k clusters, or the free tree's if it has k and the runs are too coarse for so many.

        They are where k is large, and where they part one type while they join others.
        """
        k = min(self.request.ks or ())
        if k > MAX_RUN_K and (found := self._free_at(k, self.of_runs([MAX_RUN_K]), descent, part)):
            return found
        kept = self._grown(self.of_runs([k]), descent, part, keep=True)
        made, hidden = np.split(_tree(kept).splits["kind"].to_numpy(), [_tree(kept).n_answer])
        if k <= MAX_RUN_K and (made == UNSUPPORTED).any() and (hidden == DISTINCT).any():
            return self._free_at(k, self.of_runs(None), descent, part) or kept
        return kept

    def _free_at(self, k: int, start: ConsensusResult, descent: Descent, part: Part) -> ConsensusResult | None:
        free = self._grown(start, descent, part, keep=False)
        if (tree := self._cut(_tree(free), k, None)) is None:
            return None
        made_by = {**free.made_by, "revised_by": "tree"}
        return replace(free, labels=tree.labels(tree.n_answer), tree=tree, reason=GIVEN_REASON, made_by=made_by)

    def _grown(self, result: ConsensusResult, descent: Descent, part: Part, keep: bool) -> ConsensusResult:
        tree, p_value, outlier = descent.grow(
            part, Clustered(self.ensemble, result.labels, result.outlier), self.request, keep
        )
        tree = with_mixtures(with_major_groups(tree, part.space.points), part.space)
        grown = replace(result, labels=tree.labels(tree.n_answer), tree=tree, p_value=p_value, outlier=outlier)
        if keep or np.array_equal(grown.labels, result.labels):
            return grown
        reason = f"{result.reason} Testing each split, and looking inside each cluster, leaves {grown.n_clusters}."
        if grown.n_clusters == 1:
            reason = f"The data cannot be told from a single population (p = {p_value:.2f}), so it is one cluster."
            if self.request.ks is None and not self.request.at_least_two:
                log.info("%s To force a split, give %s.", reason, argument("n_clusters"))
        return replace(grown, reason=reason.strip(), made_by={**result.made_by, "revised_by": "tree"})

    def _cut(self, tree: ClusterTree, k: int, of_runs: Array | None) -> ClusterTree | None:
        """Return the tree with an answer of k clusters, if that meets the constraints."""
        cut, links = tree.cut(k, of_runs), self.request.links
        return cut if cut is None or links is None or links.are_met(cut.ancestors(cut.n_answer)[cut.leaves]) else None

    def _finished(self, result: ConsensusResult) -> ConsensusResult:
        result = replace(result, details={**result.details, "n_landmarks": len(self.ensemble.landmarks)})
        kinds, reason = _tree(result).splits["kind"][: _tree(result).n_answer], result.reason
        if self.request.ks and len(kinds) + 1 not in self.request.ks:
            reason = f"The runs and any constraints make {len(kinds) + 1} clusters, and not the number asked for."
            warn(reason)
        if n_unsupported := int((kinds == UNSUPPORTED).sum()):
            which = "the split" if len(kinds) == 1 else f"{n_unsupported} of the {len(kinds)} splits"
            log.info("%s `get.tree` has the evidence.", warning := f"The data does not support {which}.")
            reason = reason if reason.startswith(warning) else f"{warning} {reason}"
        return with_levels(replace(result, reason=reason), _tree(result), self.score)

    def _with_cuts(self, result: ConsensusResult) -> ConsensusResult:
        """Add the levels, and the labels that `again` gives at the numbers of clusters next to the answer's."""
        result, links = self._finished(result), self.request.links
        k, cuts = result.n_clusters, {}
        near = self.consensus.finish(self.consensus.with_cuts_around(self._free_cut, k, self.select_k))
        for other in range(max(k - CUTS_AROUND, 2), k + CUTS_AROUND + 1):
            tree = self._cut(_tree(result), other, None)
            if tree is None and other in near.cuts:
                of_runs = self.ensemble.by_nearest(near.cuts[other], links)
                tree = self._cut(_tree(result), other, of_runs)
                if tree is None and np.count_nonzero(np.bincount(of_runs)) == other:
                    cuts[other] = of_runs
            if tree is not None:
                cuts[other] = tree.labels(tree.n_answer)
        return replace(result, cuts=cuts | ({k: result.labels} if k > 1 else {}), scores=near.scores)


def _tree(result: ConsensusResult) -> ClusterTree:
    return cast("ClusterTree", result.tree)


def _numbered_as(result: ConsensusResult, classes: Array) -> ConsensusResult:
    """Give the clusters the numbers that the user's have."""
    order = np.empty(result.n_clusters, int)
    order[classes] = result.labels
    return replace(result, labels=classes, membership=result.membership[:, order])
