"""Join the clusters of one consensus into a binary tree, and test each of its splits."""

import heapq
import math
from itertools import count

import numpy as np

from coquorum.core import Array, Items, Links

from ._dip_test import Dip
from ._node import CONSTRAINED, DISTINCT, GRADIENT, MIN_SEPARATION_OF_TYPES, UNSUPPORTED, Node
from ._split_test import Space, SplitTest, thinned
from ._tree_constraints import verdict_of_links

_N_NEIGHBORS = 3
# The separation of a cluster of this many items counts half, so that the smallest are pooled first.
_ITEMS_FOR_HALF = 10
# Two clusters touch if they have no dip even before adjustment, this separation at most, and this many items.
_MAX_SEPARATION_TO_TOUCH, _MIN_ITEMS_TO_TOUCH = 4.5, 15
# A gradient supports only a split into coherent sides that the runs tend to part too.
_MIN_SEPARATION, _MIN_STABILITY = 2.0, 0.15
# Clusters that the runs never part are joined as if they lay at this share of their distance.
_ALWAYS_JOINED = 0.1


class Pairs:
    """The tests for a dip between neighbouring clusters, each made once."""

    def __init__(self, test: SplitTest, space: Space) -> None:
        self.test, self.space = test, space
        self._found: dict[frozenset[Node], tuple[Dip, float]] = {}
        self._centers: dict[Node, Array] = {}

    def __call__(self, a: Node, b: Node) -> tuple[Dip, float]:
        """Return the test, and its adjusted p-value."""
        if (pair := frozenset((a, b))) not in self._found:
            self._found[pair] = self.test.dip(self.space, a.rows, b.rows)
        return self._found[pair]

    def of_pools(self, a: Node, b: Node) -> tuple[Dip, float]:
        """Do the same for pooled clusters. One that holds many types may show no dip, though its nearest part does."""
        found = self(a, b)
        if found[1] <= self.test.alpha or not (a.children or b.children):
            return found
        nearest = self(*self.closest(a.leaves(), b.leaves()))
        return nearest if nearest[1] <= self.test.alpha and nearest[0].separation > MIN_SEPARATION_OF_TYPES else found

    def centers(self, nodes: list[Node]) -> Array:
        """Return the mean of each node."""
        for node in (node for node in nodes if node not in self._centers):
            self._centers[node] = self.space.points[thinned(node.rows, 1_000)].mean(axis=0, dtype=np.float64)
        return np.array([self._centers[node] for node in nodes])

    def neighbors(self, node: Node, others: list[Node], n: int = _N_NEIGHBORS) -> list[Node]:
        """Return those of the ``others`` whose means are nearest."""
        if len(others) <= n:
            return others
        differences = self.centers(others) - self.centers([node])
        return [others[i] for i in np.argsort(np.vecdot(differences, differences), kind="stable")[:n]]

    def closest(self, first: list[Node], second: list[Node]) -> tuple[Node, Node]:
        """Return the two nodes, one from each list, whose means are nearest."""
        distances = Items(self.centers(first + second)).between(slice(len(first)), slice(len(first), None))
        i, j = np.unravel_index(distances.argmin(), distances.shape)
        return first[i], second[j]

    def touch(self, a: Node, b: Node) -> bool:
        """Tell whether any two leaves of two nodes were found to touch."""
        found = ((x, y, self._found.get(frozenset((x, y)))) for x in a.leaves() for y in b.leaves())
        return any(
            test is not None
            and test[0].p_value > self.test.alpha
            and test[0].separation < _MAX_SEPARATION_TO_TOUCH
            and min(len(x.rows), len(y.rows)) >= _MIN_ITEMS_TO_TOUCH
            for x, y, test in found
        )


class Joiner:
    """Build the tree over clusters with these ``profiles``: their counts in each cluster of each run."""

    def __init__(self, pairs: Pairs, labels: Array, profiles: Array, links: Links | None) -> None:
        self._pairs, self._links, self._alpha = pairs, links, pairs.test.alpha
        self._clusters = [Node(rows) for rows in members(labels)]
        self._profiles = dict(zip(self._clusters, profiles, strict=True))

    def tree(self, coordinates: Array, rng: np.random.Generator) -> Node:
        """Pool the clusters without a dip between them, test the splits within each pool, and join the pools."""
        pools = self._pooled()
        for pool in pools:
            self._test_downwards(pool, rng)
        root = self._joined(pools, coordinates)
        for node in reversed(list(root.walk())):  # what holds a split that stands is no single population
            standing = [child for child in node.children if child.kind not in {"", UNSUPPORTED}]
            if node.kind == UNSUPPORTED and standing:
                node.kind, node.p_value = standing[0].kind, standing[0].p_value
            elif node.kind == UNSUPPORTED and self._vote(*node.children) < 0:
                node.kind, node.p_value = CONSTRAINED, math.nan
        return root

    def _pooled(self) -> list[Node]:
        """Merge the least separated two clusters without a dip, until all neighbours have one."""
        alive, order = list(self._clusters), count()
        queue: list[tuple[int, float, int, Node, Node]] = []

        def offer(a: Node) -> None:
            for b in self._pairs.neighbors(a, [other for other in alive if other is not a]):
                (dip, adjusted), smaller = self._pairs.of_pools(a, b), min(len(a.rows), len(b.rows))
                # The two arms of a curve have a dip between them along any straight line, though they touch.
                if adjusted > self._alpha or self._pairs.touch(a, b):
                    strength = dip.separation**2 * smaller / (smaller + _ITEMS_FOR_HALF)
                    heapq.heappush(queue, (-self._vote(a, b), strength, next(order), a, b))

        for cluster in self._clusters:
            offer(cluster)
        while queue:
            *_, a, b = heapq.heappop(queue)
            if a in alive and b in alive:
                alive = [other for other in alive if other not in {a, b}] + [self._parent(a, b, *self._pairs(a, b))]
                offer(alive[-1])
        return alive

    def _test_downwards(self, pool: Node, rng: np.random.Generator) -> None:
        """Test a split only below supported ones: a piece of a single population need not look like one."""
        stack, test = [(pool, 0.0)], self._pairs.test
        while stack:
            node, above = stack.pop()
            if not node.children:
                continue
            a, b = node.children
            dip, adjusted = self._pairs(a, b)
            if adjusted <= self._alpha and (above <= self._alpha or dip.separation > _MAX_SEPARATION_TO_TOUCH):
                node.p_value = adjusted  # sides that touch somewhere are still no single population if they have a dip
            elif node.separation < _MIN_SEPARATION or node.stability < _MIN_STABILITY:
                node.p_value = 1.0  # whatever structure the node has, this split does not follow it
            elif above <= self._alpha:
                node.p_value = max(test.gradient(self._pairs.space, a.rows, b.rows, rng), above)
            else:
                node.p_value = above
            level = self._alpha * (1 if dip.separation > MIN_SEPARATION_OF_TYPES else self._pairs.test.dip_share)
            has_dip = dip.p_value <= level and not self._pairs.touch(a, b)
            node.kind = UNSUPPORTED if node.p_value > self._alpha else DISTINCT if has_dip else GRADIENT
            above = 0.0 if node.kind == UNSUPPORTED and self._vote(a, b) < 0 else node.p_value
            stack += [(a, above), (b, above)]

    def _joined(self, pools: list[Node], coordinates: Array) -> Node:
        """Join by average linkage, on the distance of the means weighted by how reliably the runs part them."""
        centers = np.array([coordinates[thinned(pool.rows, 5_000)].mean(axis=0) for pool in pools])
        profiles = np.array([self._profiles[pool] / (np.linalg.norm(self._profiles[pool]) or 1) for pool in pools])
        distances = Items(centers).distances.astype(np.float64) * (1 + _ALWAYS_JOINED - profiles @ profiles.T)
        np.fill_diagonal(distances, np.inf)
        nodes, inside = list(pools), [[pool] for pool in pools]
        for _ in range(len(pools) - 1):
            i, j = sorted(np.unravel_index(distances.argmin(), distances.shape))
            sizes = len(nodes[i].rows), len(nodes[j].rows)
            distances[i] = distances[:, i] = np.average(distances[[i, j]], axis=0, weights=sizes)
            distances[j] = distances[:, j] = np.inf
            nodes[i] = self._parent(nodes[i], nodes[j], *self._weakest(inside[i], inside[j]))
            inside[i] += inside[j]
        return nodes[0]

    def _weakest(self, first: list[Node], second: list[Node]) -> tuple[Dip, float]:
        """Return the test of the nearest two pools across a split. Two that are no neighbours may be too small."""
        dip, adjusted = self._pairs.of_pools(*self._pairs.closest(first, second))
        if adjusted > self._alpha:
            sides = [Node(np.concatenate([pool.rows for pool in side])) for side in (first, second)]
            return min(self._pairs(*sides), (dip, adjusted), key=lambda found: found[1])
        return dip, adjusted

    def _parent(self, a: Node, b: Node, dip: Dip, adjusted: float) -> Node:
        first, second = self._profiles[a], self._profiles[b]
        cosine = first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or math.nan)
        kind = DISTINCT if adjusted <= self._alpha else UNSUPPORTED
        node = Node(np.r_[a.rows, b.rows], (a, b), kind, adjusted, dip.separation, 1 - cosine)
        self._profiles[node] = first + second
        return node

    def _vote(self, a: Node, b: Node) -> int:
        return verdict_of_links(self._links, a.rows, b.rows)


def members(labels: Array) -> list[Array]:
    """Return the positions of the items of each cluster."""
    small = labels.astype(np.int16) if labels.max() < 2**15 else labels  # which NumPy sorts in linear time
    return np.split(np.argsort(small, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
