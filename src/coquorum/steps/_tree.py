"""The tree of clusters, as it is stored and cut."""

import heapq
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
import pandas as pd

from coquorum.core import Array, one_hot

from ._node import UNSUPPORTED, Node

# Splits are ranked by the squared distance of the means, times the harmonic size to this power. At 1 this is Ward's
# criterion, which halves a large cluster before it parts two small ones.
_SIZE_POWER = 0.4
_SPLIT_FIELDS = ("kind", "p_value", "separation", "stability", "depth")


@dataclass(frozen=True)
class ClusterTree:
    """A binary tree whose splits are in order, so that the first ``k - 1`` make ``k`` clusters.

    Node 0 is the root, and split ``i`` makes the nodes ``2 * i + 1`` and ``2 * i + 2``.
    """

    #: Per item, the node that is its leaf.
    leaves: Array
    #: A row per split: the ``node`` that it divides, and its ``kind``, ``p_value``, ``separation``, ``stability`` and
    #: ``depth``.
    splits: pd.DataFrame
    #: The numbers of splits in the coarse level and in the answer. The fine level has all.
    n_coarse: int
    n_answer: int
    #: The nodes that are the sum of two others.
    mixtures: Array
    #: Items by depths from 1 on: the confidence and the membership that the runs inside a cluster gave, or 1.
    confidences: Array
    memberships: Array

    @classmethod
    def of(cls, root: Node, coordinates: Array, confidences: Array, memberships: Array) -> Self:
        """Rank the splits below ``root``: first those in the answer, and among them the supported and wide ones."""
        leaves, labels = root.leaves(), root.labels(len(coordinates))
        sums = one_hot(labels).T.astype(np.float32) @ coordinates
        moments = {leaf: np.r_[len(leaf.rows), total] for leaf, total in zip(leaves, sums, strict=True)}
        for node in (node for node in reversed(list(root.walk())) if node.children):
            moments[node] = moments[node.children[0]] + moments[node.children[1]]
        number, ordered, order = {root: 0}, [], count()
        queue: list[tuple[bool, bool, float, int, Node]] = []

        def offer(node: Node) -> None:
            if node.children:
                a, b = (moments[child] for child in node.children)
                height = np.square(a[1:] / a[0] - b[1:] / b[0]).sum() * (a[0] * b[0] / (a[0] + b[0])) ** _SIZE_POWER
                heapq.heappush(queue, (not node.in_answer, node.kind == UNSUPPORTED, -height, next(order), node))

        offer(root)
        while queue:
            ordered.append(node := heapq.heappop(queue)[-1])
            for child in sorted(node.children, key=lambda child: -moments[child][0]):
                number[child] = len(number)
                offer(child)
        splits = pd.DataFrame({name: [getattr(node, name) for node in ordered] for name in _SPLIT_FIELDS})
        splits = splits.assign(node=[number[node] for node in ordered]).astype(
            {"node": int, "depth": int, "kind": object}
        )
        n_answer = next((i for i, node in enumerate(ordered) if not node.in_answer), len(ordered))
        numbers = np.array([number[leaf] for leaf in leaves], np.int32)
        return cls(numbers[labels], splits, n_answer, n_answer, np.empty(0, int), confidences, memberships)

    @property
    def parents(self) -> Array:
        """Per node, its parent; -1 for the root."""
        return np.r_[-1, self.splits["node"].to_numpy().repeat(2)]

    @property
    def sizes(self) -> Array:
        """Per node, the number of its items."""
        return self.totals(self._leaf_sizes)

    def totals(self, values: Array) -> Array:
        """Add up ``values`` of the leaves, in a row per node, for each node above them."""
        values, parents = values.copy(), self.parents
        for node in range(len(values) - 1, 0, -1):
            values[parents[node]] += values[node]
        return values

    def ancestors(self, made: int | Array) -> Array:
        """Return, per node, the cluster that it is in after the first splits, or after those in a mask."""
        is_made = np.arange(len(self.splits)) < made if np.ndim(made) == 0 else np.asarray(made)
        top, parents = np.arange(len(self.parents)), self.parents
        for node in range(1, len(top)):
            if not is_made[(node - 1) // 2] or top[parents[node]] != parents[node]:
                top[node] = top[parents[node]]
        return top

    def labels(self, made: int | Array) -> Array:
        """Return the clusters after these splits, numbered by size."""
        top, first = self.ancestors(made), np.full(len(self.parents), len(self.leaves))
        np.minimum.at(first, top, self._first_items)
        sizes = np.bincount(top, self._leaf_sizes, len(top))
        return np.argsort(np.lexsort((first, -sizes))).astype(np.int32)[top][self.leaves]

    @cached_property
    def _leaf_sizes(self) -> Array:
        return np.bincount(self.leaves, minlength=len(self.parents))

    @cached_property
    def _first_items(self) -> Array:
        first = np.full(len(self.parents), len(self.leaves))
        first[self.leaves[::-1]] = np.arange(len(self.leaves))[::-1]
        return first

    def take(self, rows: Array) -> Self:
        """Return the tree on some of its items."""
        return replace(
            self, leaves=self.leaves[rows], confidences=self.confidences[rows], memberships=self.memberships[rows]
        )

    def without_empty(self) -> Self:
        """Drop the splits of which subsetting has emptied a side."""
        if self.sizes.all():
            return self
        splits, numbers = self._among(self.sizes > 0, 0, 0)
        n_coarse, n_answer = (int((splits.index < n).sum()) for n in (self.n_coarse, self.n_answer))
        mixtures = numbers[self.mixtures[self.sizes[self.mixtures] > 0]]
        return replace(
            self,
            leaves=numbers[self.leaves],
            splits=splits.reset_index(drop=True),
            n_coarse=n_coarse,
            n_answer=n_answer,
            mixtures=mixtures,
        )

    def above(self, finer: Self) -> Self:
        """Put under each leaf the supported splits of another tree, among those of its leaves that lie mostly there."""
        theirs = finer.ancestors((finer.splits["kind"] != UNSUPPORTED).to_numpy())[finer.leaves]
        shared = (one_hot(theirs, len(finer.parents)).T @ one_hot(self.leaves)).toarray()
        leaves, tables = self.leaves.copy(), [self.splits]
        for leaf in np.unique(self.leaves):
            if (is_own := 2 * shared[:, leaf] > shared.sum(axis=1)).sum() > 1:
                splits, numbers = finer._among(finer.totals(is_own), leaf, sum(map(len, tables)))
                rows = np.flatnonzero(self.leaves == leaf)
                largest = (shared[:, leaf] * is_own).argmax()
                leaves[rows] = numbers[np.where(is_own[theirs[rows]], theirs[rows], largest)]
                tables.append(splits)
        joined = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
        return replace(
            finer, leaves=leaves, splits=joined, n_coarse=self.n_coarse, n_answer=self.n_answer, mixtures=self.mixtures
        )

    def _among(self, is_kept: Array, root: int, n_before: int) -> tuple[pd.DataFrame, Array]:
        """Return the splits with kept nodes on both sides, and new numbers that hang them below ``root``."""
        numbers, kept = np.full(len(is_kept), root, np.int32), is_kept[1::2] * is_kept[2::2] > 0
        first_children = 2 * (n_before + np.cumsum(kept)) - 1
        for split, node in enumerate(self.splits["node"]):
            numbers[2 * split + 1 : 2 * split + 3] = (
                first_children[split] + np.arange(2) if kept[split] else numbers[node]
            )
        return self.splits[kept].assign(node=numbers[self.splits["node"][kept]].astype(int)), numbers

    def cut(self, n_clusters: int, other: Array | None) -> Self | None:
        """Return the tree with an answer of ``n_clusters``, or ``None`` if there is none.

        If the tree has too few leaves, the largest pieces into which the clusters ``other`` divide them are split off.
        """
        if (n_splits := n_clusters - 1) <= len(self.splits):
            return replace(self, n_coarse=min(self.n_coarse, n_splits), n_answer=n_splits)
        if other is None:
            return None
        width = int(other.max()) + 1
        pieces = self.leaves * width + other
        sizes = np.bincount(pieces, minlength=len(self.parents) * width).reshape(-1, width)
        n_more = n_clusters - sizes.any(axis=1).sum()
        sizes[np.arange(len(sizes)), sizes.argmax(axis=1)] = 0
        if np.count_nonzero(sizes) < n_more:
            return None
        node_of = np.arange(len(sizes), dtype=np.int32).repeat(width).reshape(-1, width)
        divided: list[int] = []
        rest = np.arange(len(sizes))
        for leaf, piece in (divmod(i, width) for i in np.argsort(-sizes.ravel(), kind="stable")[:n_more]):
            new = len(sizes) + 2 * len(divided)
            divided.append(rest[leaf])
            node_of[leaf, node_of[leaf] == rest[leaf]], node_of[leaf, piece], rest[leaf] = new, new + 1, new
        more = {"node": divided, "kind": UNSUPPORTED, "depth": 0}
        splits = pd.DataFrame([*self.splits.to_dict("records"), *pd.DataFrame(more).to_dict("records")])
        return replace(
            self,
            leaves=node_of.ravel()[pieces],
            splits=splits.reindex(columns=self.splits.columns),
            n_answer=len(splits),
        )
