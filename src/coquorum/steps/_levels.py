"""Read the three levels off a tree: the major groups, a confidence in each level, and the mixtures."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coquorum.core import Array, Items, by_size, one_hot

from ._confidence import mixture_parents
from ._node import DISTINCT, UNSUPPORTED
from ._result import ConsensusResult, Level
from ._split_test import Space, thinned
from ._tree import ClusterTree
from ._value_kinds import MAX_LOG

_N_SCORED, _MAX_COARSE = 1_000, 100
_N_AVERAGED = 200
# Narrower or smaller splits inside a cluster are states of one type, and say nothing of whether an item belongs to it.
_TYPE_SEPARATION, _TYPE_SIZE = 5.0, 12


def with_major_groups(tree: ClusterTree, points: Array) -> ClusterTree:
    """Set the coarse level: the cut with the widest mean silhouette, weighted by how many pairs of items it parts.

    Without the weight, it would set one small, distant cluster against all the rest. The answer is a candidate only if
    all its splits are distinct, and no cut with an unsupported split is.
    """
    if tree.n_answer < 2:
        return tree
    rows, kinds = thinned(np.arange(len(points)), _N_SCORED), tree.splits["kind"].to_numpy()[: tree.n_answer]
    leaves, sizes = tree.leaves[rows], tree.take(rows).sizes
    sums = tree.totals(one_hot(leaves, len(tree.parents)).T @ Items(points[rows]).distances)

    def score(n_splits: int) -> float:
        clusters, own = np.unique(tree.ancestors(n_splits)[leaves], return_inverse=True)
        at, n = (own, np.arange(len(own))), sizes[clusters]
        means = sums[clusters] / n[:, None]
        within, means[at] = means[at] * n[own] / (n[own] - 1).clip(1), np.inf
        ratios = within / (means.min(axis=0) + 1e-30)
        widths = np.where(ratios < 1, 1 - ratios, 1 / ratios.clip(1) - 1) * (n[own] > 1)
        return float(widths.mean() * np.sqrt(1 - np.square(n / len(own)).sum()))

    most = max(np.flatnonzero(kinds == UNSUPPORTED).min(initial=tree.n_answer - (kinds != DISTINCT).any()), 1)
    return replace(tree, n_coarse=int(max([*range(1, min(most, _MAX_COARSE)), most], key=score)))


def with_mixtures(tree: ClusterTree, space: Space) -> ClusterTree:
    """Find the clusters of the answer, and the leaves, that lie midway between two distinct ones, as doublets do."""
    if not (is_distinct := _has_distinct_below(tree)).any():
        return tree
    sizes, modes, found = tree.sizes, tree.ancestors(is_distinct), []
    for n_splits in {tree.n_answer, len(tree.splits)}:
        clusters = tree.ancestors(n_splits)[tree.leaves]
        nodes = np.flatnonzero(np.bincount(clusters))
        for centers in _centers(space, clusters, nodes):
            for child, a, b in nodes[mixture_parents(centers, sizes[nodes])]:
                if len({modes[child], modes[a], modes[b]}) == 3:
                    found.append(child)
    return replace(tree, mixtures=np.unique(np.array(found, int)))


def _centers(space: Space, clusters: Array, nodes: Array) -> list[Array]:
    """Return the clusters' means, in the space that was clustered and, as counts add up, with logarithms undone."""
    step = max(int(np.bincount(clusters)[nodes].min()) // _N_AVERAGED, 1)
    labels = np.searchsorted(nodes, clusters[::step])
    found = [_means(space.points[::step], labels, len(nodes))]
    if space.features is not None and space.feature_rows is not None:
        x = space.features.values
        if x.min() == 0 and x.max() < MAX_LOG:
            labels = np.full(x.shape[0], -1)
            labels[space.feature_rows[space.feature_rows >= 0]] = np.searchsorted(
                nodes, clusters[space.feature_rows >= 0]
            )
            counts = _means(np.expm1(x), labels, len(nodes))
            found.append(counts / np.sqrt(counts.mean(axis=0) + 1e-12))
    return found


def _means(x: Array, labels: Array, n_clusters: int) -> Array:
    sums = one_hot(labels, n_clusters).T.astype(x.dtype) @ x
    sums = sums if isinstance(sums, np.ndarray) else sums.toarray()
    return sums / np.bincount(labels[labels >= 0], minlength=n_clusters).clip(1)[:, None]


def _has_distinct_below(tree: ClusterTree, counted: Array | bool = True) -> Array:
    """Mark the splits that are distinct and ``counted``, or above one that is."""
    nodes, counts = tree.splits["node"].to_numpy(), np.zeros(len(tree.parents), int)
    counts[nodes] = (tree.splits["kind"] == DISTINCT) & counted
    return tree.totals(counts)[nodes] > 0


class _Scored(NamedTuple):
    labels: Array
    confidence: Array
    #: The result for the clusters that the runs on all items made, and the share of each item's own part of its one.
    top: ConsensusResult
    own_share: Array


def with_levels(
    result: ConsensusResult, tree: ClusterTree, score: Callable[[Array], ConsensusResult]
) -> ConsensusResult:
    """Give ``result`` the levels of ``tree``. ``score`` holds labels against the runs on all items."""
    depths, parents, tops = tree.splits["depth"].to_numpy(), tree.parents, {}

    def scored(n_splits: int) -> _Scored:
        made = (np.arange(len(depths)) < n_splits) & (depths == 0)
        if made.sum() not in tops:
            tops[made.sum()] = score(tree.labels(made))
        top = tops[made.sum()]
        if made.sum() == n_splits:
            return _Scored(top.labels, top.confidence, top, np.ones(1))
        reached = np.r_[0, depths.repeat(2)]
        for node in range(1, len(parents)):
            reached[node] = max(reached[node], reached[parents[node]])
        clusters = tree.ancestors(n_splits)[tree.leaves]
        counts = np.arange(tree.confidences.shape[1]) < reached[clusters, None]
        inside = [
            np.prod(values, axis=1, where=counts, dtype=np.float32) for values in (tree.confidences, tree.memberships)
        ]
        return _Scored(by_size(clusters), top.confidence * inside[0], top, inside[1])

    coarse, answer, fine = (scored(n) for n in (tree.n_coarse, tree.n_answer, len(depths)))
    confidence = answer.confidence * _share_of_own_type(tree)
    return replace(
        result,
        labels=answer.labels,
        confidence=confidence,
        membership=_membership(answer),
        tree=tree,
        coarse=Level(coarse.labels, confidence if tree.n_coarse == tree.n_answer else coarse.confidence),
        fine=Level(fine.labels, fine.confidence),
    )


def _share_of_own_type(tree: ClusterTree) -> Array:
    """Return the share of an item's cluster that no wide, distinct split parts from it."""
    in_answer, sizes = np.arange(len(tree.splits)) < tree.n_answer, tree.sizes.clip(1)
    is_wide = tree.splits["separation"].to_numpy(float) >= _TYPE_SEPARATION
    parts_types = _has_distinct_below(tree, is_wide & (np.minimum(sizes[1::2], sizes[2::2]) >= _TYPE_SIZE))
    shares = sizes[tree.ancestors(in_answer | parts_types)] / sizes[tree.ancestors(in_answer)]
    return shares.astype(np.float32)[tree.leaves]


def _membership(scored: _Scored) -> Array:
    """Share out the membership of each cluster that was divided further: by its own runs, and for others by size."""
    labels, top = scored.labels, scored.top
    if labels is top.labels:
        return top.membership
    sizes, above = np.bincount(labels), np.empty(labels.max() + 1, int)
    above[labels] = top.labels
    shares = (sizes / np.bincount(top.labels)[above]).astype(np.float32)
    rows, own_share = np.arange(len(labels)), np.where(shares[labels] < 1, scored.own_share, 1)
    of_top = top.membership.copy()
    own = of_top[rows, top.labels]
    of_top[rows, top.labels] = own * (1 - own_share) / (1 - shares[labels]).clip(1e-6)
    membership = of_top[:, above]
    membership *= shares
    membership[rows, labels] = own * own_share
    return membership
