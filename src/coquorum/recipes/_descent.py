"""Grow the tree: test the clusters of a consensus, and cluster each of them again."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import numpy as np

from coquorum._execution import Workers, draw_seed
from coquorum.core import Array, Items, by_size, log
from coquorum.steps import (
    DISTINCT,
    UNSUPPORTED,
    ClusterTree,
    Components,
    ConsensusResult,
    Descend,
    Embed,
    Embedding,
    Joiner,
    LandmarkEnsemble,
    Node,
    Pairs,
    Space,
    SplitTest,
    geodesic_scaling,
    meet_must_links,
    thinned,
)

from ._inputs import Features, Request, sample_size

# The clusters of a node share a budget for the rows that are read, in which each gets at least this many.
_MIN_HELD = 300


class Part(NamedTuple):
    """The items of a node, with all that it takes to cluster them again."""

    #: Their positions among all items.
    rows: Array
    space: Space
    #: What is clustered where no features give fresh components: those of the node above, or a neighbour graph.
    clustered: Components | Items


class Clustered(NamedTuple):
    """The runs on the items of a node, and their consensus."""

    ensemble: LandmarkEnsemble
    labels: Array
    outlier: Array


class Grown(NamedTuple):
    """What a `Descent` returns."""

    tree: ClusterTree
    #: Of the first split, even if that was undone.
    p_value: float
    #: The items that are outliers inside their cluster too, and groups that lie far out but are too small for a test.
    outlier: Array


@dataclass
class Descent:
    """One growth of a tree."""

    test: SplitTest
    step: Descend | None
    #: Makes the runs inside a cluster, for groups of a given size if any, and their consensus.
    cluster: Callable[[Components | Items, int | None, Request], Clustered]
    #: Holds labels against runs.
    score: Callable[[LandmarkEnsemble, Array], ConsensusResult]
    features: Features | None = None
    #: What makes components from the features, if they are too many to be taken as they are.
    embed: Embed | None = None
    _scores: list[tuple[int, Array, Array, Array]] = field(default_factory=list, init=False)
    _strays: Array = field(init=False)
    _outlier: Array = field(init=False)

    def grow(self, part: Part, first: Clustered, request: Request, keep: bool) -> Grown:
        """Grow the tree over the ``first`` clusters. With ``keep``, those are the answer, whatever the tests say."""
        self._scores, self._strays, self._outlier = [], np.zeros(len(part.rows), bool), first.outlier.copy()
        root = self._grown(part, first, request, 0, keep)
        if not (root.children or keep) and self.step is not None:  # the runs may have been too coarse to see anything
            again = self._inside(part, part.rows, request, 1, groups_alone=True)
            root = again if again.children else root
        if not keep:
            meet_must_links(root, request.links)
        for node in root.walk():
            for child in node.children:
                child.in_answer &= node.in_answer
        shape = len(part.rows), max((depth for depth, *_ in self._scores), default=0)
        confidences, memberships = np.ones((2, *shape), np.float16)
        for depth, rows, confidence, membership in self._scores:
            confidences[rows, depth - 1], memberships[rows, depth - 1] = confidence, membership
        return Grown(
            ClusterTree.of(root, _coordinates(part, first), confidences, memberships),
            root.p_value,
            self._outlier | self._strays,
        )

    def _grown(self, part: Part, found: Clustered, request: Request, depth: int, keep: bool = False) -> Node:
        joiner = Joiner(
            Pairs(self.test, part.space), found.labels, found.ensemble.profiles(found.labels), request.links
        )
        tree = joiner.tree(_coordinates(part, found), request.rng("test"))
        for node in tree.walk():
            node.depth, node.in_answer = depth, True
        if not keep:
            self._strays[part.rows[tree.strays()]] = True
            tree.prune()
        if self.step is not None and (tree.children or keep):
            self._record(tree, part, found, depth)
            self._descend(self.step, tree, part, request, keep)
        return tree

    def _descend(self, step: Descend, tree: Node, part: Part, request: Request, keep: bool) -> None:
        """Put under each leaf of ``tree`` the tree that its own runs give."""
        leaves, rng = tree.leaves(), request.rng("descend")
        doubtful = {leaf for node in tree.walk() if node.kind == UNSUPPORTED for leaf in node.leaves()}

        def divide(leaves: list[Node]) -> None:
            for leaf in leaves:
                leaf.rows = np.sort(leaf.rows)
            large = sorted((leaf for leaf in leaves if len(leaf.rows) >= step.min_size), key=lambda x: -len(x.rows))
            for leaf, subtree in zip(
                large,
                self._subtrees(self._holding(part, large, step.n_sample), large, tree.depth + 1, request, rng),
                strict=True,
            ):
                # A piece of a single population need not look like one, but it has no dip.
                if subtree.children and (leaf not in doubtful or subtree.kind == DISTINCT):
                    step.choose_for_answer(subtree)
                    for node in subtree.walk():
                        node.rows, node.in_answer = leaf.rows[node.rows], node.in_answer and not keep
                    leaf.become(subtree)

        divide(leaves)
        are_too_coarse = any(leaf.children and leaf.in_answer for leaf in leaves)
        if are_too_coarse and (request.links is None or not request.links.hard.any()):
            divide(step.mend(tree, leaves, Pairs(self.test, part.space)))

    def _subtrees(
        self, part: Part, leaves: list[Node], depth: int, request: Request, rng: np.random.Generator
    ) -> list[Node]:
        workers = request.workers
        tasks = [(leaf.rows, Request(draw_seed(rng), Workers(1, workers.executor))) for leaf in leaves]
        return workers.local.map(lambda _, task: self._inside(part, *task, depth), None, tasks, "Splitting clusters")

    def _inside(self, above: Part, rows: Array, request: Request, depth: int, groups_alone: bool = False) -> Node:
        """Return the tree of one cluster, with positions that count within it. A screen decides whether to look."""
        space, rng, workers = above.space.subset(rows), request.rng("screen"), request.workers.local
        screened, clustered, embedding = space, above.clustered, None
        if isinstance(clustered, Items):
            clustered = clustered.subset(rows)
            screened = space = replace(space, points=geodesic_scaling(clustered))
        elif (
            self.embed is not None
            and space.features is not None
            and space.feature_rows is not None
            and not groups_alone
        ):
            screened = space.subset(np.flatnonzero(space.feature_rows >= 0))
            values = space.features.values[screened.feature_rows]
            fitted = values if screened.distinct is None else values[screened.distinct]
            embedding = cast("Embedding", self.embed.fit(Items(fitted, space.features.metric)))
            clustered = embedding.transform(values, None, workers)
            screened = replace(screened, points=clustered.scores)
        is_whole = len(screened.points) == len(rows)
        groups = self.test.small_groups(screened if is_whole else space, rng)
        if groups.clearest is None and (groups_alone or not self.test.may_split(screened, rng)):
            return Node(np.arange(len(rows)))
        if embedding is None or self.features is None:
            clustered = clustered.take(rows) if isinstance(clustered, Components) else clustered
        else:
            clustered = clustered if is_whole else self.features.components(embedding, above.rows[rows], workers)
            space = replace(space, points=cast("Components", clustered).scores)
        request = replace(request, links=None)  # the first runs alone follow constraints, so subtypes still show
        try:
            found = self.cluster(clustered, groups.usual_size, request)
        except ValueError as error:  # a method of the user's may need more items than a cluster has
            log.info("A cluster of %d items was not clustered again: %s", len(rows), error)
            return Node(np.arange(len(rows)))
        if groups.clearest is not None:  # a group that is smaller than the runs' neighbourhoods is tested too
            found = found._replace(labels=_set_apart(found.labels, groups.clearest))
        return self._grown(Part(above.rows[rows], space, clustered), found, request, depth)

    def _holding(self, part: Part, leaves: list[Node], n_sample: int) -> Part:
        """Make sure that the features of enough items of each leaf are at hand, in at most one reading."""
        space, held = part.space, np.full(len(part.rows), -1, np.int32)
        if self.features is None or space.features is None or space.feature_rows is None or not leaves:
            return part
        wanted = np.concatenate([thinned(leaf.rows, n_sample) for leaf in leaves])
        if (space.feature_rows[wanted] >= 0).all():
            held[wanted] = space.feature_rows[wanted]
            return part._replace(space=replace(space, feature_rows=held))
        most = np.clip(sample_size(space.features.shape[1]) // len(leaves), min(_MIN_HELD, n_sample), n_sample)
        wanted = np.sort(np.concatenate([thinned(leaf.rows, most) for leaf in leaves]))
        held[wanted] = np.arange(len(wanted))
        return part._replace(space=replace(space, features=self.features.items(part.rows[wanted]), feature_rows=held))

    def _record(self, tree: Node, part: Part, found: Clustered, depth: int) -> None:
        if depth:
            self._outlier[part.rows] &= found.outlier  # a rare type without landmarks above has them here
            scored = self.score(found.ensemble, labels := tree.labels(len(part.rows)))
            self._scores.append(
                (depth, part.rows, scored.confidence, scored.membership[np.arange(len(labels)), labels])
            )


def _set_apart(labels: Array, group: Array) -> Array:
    """Make ``group`` a cluster, unless it is most of one already."""
    home = np.bincount(labels[group]).argmax()
    if 2 * (labels[group] == home).sum() > (labels == home).sum():
        return labels
    labels = labels.copy()
    labels[group] = labels.max() + 1
    return by_size(labels)


def _coordinates(part: Part, found: Clustered) -> Array:
    return part.space.points if found.ensemble.coordinates is None else found.ensemble.coordinates
