"""How a cluster is clustered again, and how what that finds is set right across clusters."""

from dataclasses import dataclass

import numpy as np

from coquorum.core import Array, nearest, positive, row_blocks

from ._join import Pairs
from ._node import DISTINCT, GRADIENT, Node
from ._split_test import thinned

# Two pieces of one population are at most 2.7 standard deviations apart.
_MAX_SEPARATION_OF_PIECES = 3.0
# An item moves if another cluster's mean is this many times nearer than its own, in squared distance, and that distance
# is at most this many times the cluster's median.
_NEARER, _TYPICAL = 2.0, 2.0
_RARE_SHARE = 0.05


@dataclass(frozen=True)
class Descend:
    """Cluster each cluster again, with genes, components and landmarks of its own, for as long as splits hold."""

    #: These take the place of the recipe's, inside a cluster.
    n_runs: int = 18
    n_pilot_runs: int = 4
    n_landmarks: int = 2_000
    n_components: int = 20
    #: A cluster that consists of many small groups gets more landmarks, up to this many.
    max_landmarks: int = 16_000
    #: Genes and components are chosen on up to this many items.
    n_sample: int = 2_000
    #: Smaller clusters are left as they are.
    min_size: int = 12
    #: A split inside a cluster enters the answer if it is distinct, and its sides lie this many standard deviations
    #: apart. The runs above were then too coarse. Other splits show in the fine level alone.
    min_separation: float = 5.0

    def __post_init__(self) -> None:
        for name in ("n_runs", "n_pilot_runs", "n_landmarks", "n_components", "max_landmarks", "n_sample", "min_size"):
            positive(name, getattr(self, name))

    def choose_for_answer(self, tree: Node) -> None:
        """Of the splits by one consensus inside a cluster, leave in the answer the clear ones and those above them."""
        own = [node for node in tree.walk() if node.children and node.depth == tree.depth]
        for node in reversed(own):
            smaller, larger = sorted(len(child.rows) for child in node.children)
            # A handful of like items, such as the cells of one embryo, needs far more, unless it stands beside many.
            factor = max(self.min_size / smaller, 1) ** 3 if smaller > _RARE_SHARE * larger else 1
            is_clear = node.kind == DISTINCT and node.separation > factor * self.min_separation
            # Between two clusters that each hold many types no split is clear, but several below it are.
            below = [other.depth for other in node.walk() if other.children and other.in_answer and other is not node]
            node.in_answer = is_clear or tree.depth in below or len(below) > 1

    def mend(self, tree: Node, parts: list[Node], pairs: Pairs) -> list[Node]:
        """Gather the small types that lacked landmarks, and so were scattered over the ``parts`` of ``tree``.

        Return the leaves that have changed enough to be clustered again.
        """
        part_of = {leaf: part for part in parts for leaf in part.leaves()}
        before = tree.labels(len(pairs.space.points))
        _move_strays(list(part_of), pairs.space.points)
        parent_of = {child: node for node in tree.walk() for child in node.children}
        for leaf in sorted(part_of, key=lambda leaf: len(leaf.rows)):
            if parent_of[leaf].kind == DISTINCT and parent_of[leaf].depth > tree.depth:
                others = [other for other, part in part_of.items() if part is not part_of[leaf] and len(other.rows)]
                if len(leaf.rows) and _are_pieces(leaf, other := pairs.neighbors(leaf, others, 1)[0], pairs):
                    other.rows, leaf.rows = np.r_[other.rows, leaf.rows], leaf.rows[:0]
        tree.drop_empty()
        # Between clusters that hold many types, or strays, the dip was less clear than that of their nearest leaves.
        for node in tree.walk():
            if node.kind in {GRADIENT, DISTINCT} and node.separation <= self.min_separation:
                dip, adjusted = pairs(*pairs.closest(*(child.leaves() for child in node.children)))
                if adjusted <= pairs.test.alpha and dip.separation > self.min_separation:
                    node.kind, node.p_value, node.separation, node.in_answer = DISTINCT, adjusted, dip.separation, True
        changed = ((leaf, np.unique(before[leaf.rows], return_counts=True)[1]) for leaf in tree.leaves())
        return [leaf for leaf, origins in changed if origins.sum() - origins.max() >= self.min_size]


def _are_pieces(smaller: Node, larger: Node, pairs: Pairs) -> bool:
    dip, adjusted = pairs(smaller, larger)
    return (
        len(smaller.rows) <= len(larger.rows)
        and adjusted > pairs.test.alpha
        and 0 <= dip.separation < _MAX_SEPARATION_OF_PIECES
    )


def _spread(x: Array) -> tuple[Array, float]:
    """Return the mean, and the median squared distance from it."""
    x = thinned(x, 500)
    return x.mean(axis=0), float(np.median(np.square(x - x.mean(axis=0)).sum(axis=1)))


def _move_strays(leaves: list[Node], points: Array) -> None:
    """Move the items that lie far from their leaf and are typical of another."""
    centers, usual = map(np.array, zip(*(_spread(points[thinned(leaf.rows, 500)]) for leaf in leaves), strict=True))
    moved: list[list[Array]] = [[] for _ in leaves]
    for i, leaf in enumerate(leaves):
        own = np.concatenate(
            [np.square(points[leaf.rows[block]] - centers[i]).sum(axis=1) for block in row_blocks(len(leaf.rows), 64)]
        )
        if len(far := np.flatnonzero(own > _NEARER * usual[i])):
            target, squares = (found[:, 0] for found in nearest(points[leaf.rows[far]], centers, 1))
            moves = (_NEARER * squares < own[far]) & (squares < _TYPICAL * usual[target])
            for other in np.unique(target[moves]):
                moved[other].append(leaf.rows[far[moves & (target == other)]])
            leaf.rows = np.delete(leaf.rows, far[moves])
    for leaf, more in zip(leaves, moved, strict=True):
        leaf.rows = np.concatenate([leaf.rows, *more])
