"""A node of the tree while that is grown."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coquorum.core import Array

DISTINCT, GRADIENT, MIXTURE, UNSUPPORTED, CONSTRAINED = "distinct", "gradient", "mixture", "unsupported", "constrained"

#: No two pieces of one population lie this many standard deviations apart.
MIN_SEPARATION_OF_TYPES = 6.0
_MAX_SHARE_OF_STRAYS = 0.1


@dataclass(eq=False)
class Node:
    """A cluster and, if it has ``children``, the evidence for its split."""

    #: Positions of items; once the tree is built, only those of its leaves count.
    rows: Array
    children: tuple["Node", ...] = ()
    kind: str = ""
    p_value: float = math.nan
    separation: float = math.nan
    #: One minus the cosine of the two sides' distributions over the clusters of the runs.
    stability: float = math.nan
    #: 0 for a split by the runs on all items, 1 for one by the runs inside one of their clusters, and so on.
    depth: int = 0
    in_answer: bool = False

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all below it, each before its children."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += node.children

    def leaves(self) -> list["Node"]:
        """Return the nodes below this one that have no split."""
        return [node for node in self.walk() if not node.children]

    def strays(self) -> Array:
        """Return the items of the small sides of unsupported splits that lie far apart all the same."""
        far = (node for node in self.walk() if node.kind == UNSUPPORTED and node.separation > MIN_SEPARATION_OF_TYPES)
        sides = (sorted((child.rows for child in node.children), key=len) for node in far)
        return np.concatenate(
            [self.rows[:0], *(small for small, large in sides if _MAX_SHARE_OF_STRAYS * len(large) > len(small))]
        )

    def prune(self) -> None:
        """Undo the splits that the data does not support. Each leaves its p-value behind."""
        for node in self.walk():
            if node.kind == UNSUPPORTED:
                node.children, node.kind = (), ""

    def drop_empty(self) -> None:
        """Take out the leaves that have lost their items, and with each its split."""
        for node in reversed(list(self.walk())):
            if len(left := [child for child in node.children if child.children or len(child.rows)]) == 1:
                node.become(left[0])
            elif node.children and not left:
                node.become(Node(node.rows[:0]))

    def labels(self, n_items: int) -> Array:
        """Number the items by their leaves."""
        labels = np.empty(n_items, np.int32)
        for number, leaf in enumerate(self.leaves()):
            labels[leaf.rows] = number
        return labels

    def become(self, other: "Node") -> None:
        """Take over all that ``other`` is."""
        vars(self).update(vars(other))
