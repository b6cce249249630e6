"""Resolved constraints, as algorithms see them: pairs of positions on one axis."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ._arrays import Array, one_hot, read_only
from ._coloring import keep_apart
from ._kernel import kernel

#: What breaking a soft pair costs, against scores that range over about 1.
SOFT_PENALTY = 0.5
_MAX_SWEEPS = 50


@dataclass(eq=False)
class Links:
    """The constraints on one axis. An algorithm that names ``constraints`` in its signature gets one, read-only."""

    n_items: int
    #: Two positions per pair, as given: not closed transitively.
    pairs: Array
    #: Per pair, whether it is a must-link.
    together: Array
    #: Per pair, whether it has to be met.
    hard: Array
    #: Per item, the name that `Constraints.from_labels` gave it or ``None``; ``None`` without such labels.
    known: Array | None = None
    #: In a co-clustering, the constraints on the other axis.
    T: "Links | None" = field(default=None, repr=False)
    #: Rows of (position on this axis, position on the other, 1 for a must-link or -1 for a cannot-link).
    cross: Array = field(default_factory=lambda: np.empty((0, 3), np.int64))

    def __post_init__(self) -> None:
        for name in ("pairs", "together", "hard", "known", "cross"):
            setattr(self, name, read_only(getattr(self, name)))

    @classmethod
    def none(cls, n_items: int) -> "Links":
        """Return no constraints on this many items."""
        return cls(n_items, np.empty((0, 2), np.int64), np.empty(0, bool), np.empty(0, bool))

    @property
    def must(self) -> Array:
        """The must-link pairs, hard and soft."""
        return self.pairs[self.together]

    @property
    def cannot(self) -> Array:
        """The cannot-link pairs, hard and soft."""
        return self.pairs[~self.together]

    @cached_property
    def linked(self) -> Array:
        """Per item, whether any pair names it."""
        return read_only(np.bincount(self.pairs.ravel(), minlength=self.n_items) > 0)

    @cached_property
    def groups(self) -> Array:
        """Per item, the number of its connected component in the graph of hard must-links."""
        return read_only(csgraph.connected_components(self._graph(self.hard & self.together), directed=False)[1])

    @cached_property
    def apart(self) -> sparse.csr_array:
        """A symmetric matrix with an entry for each two `groups` that hard cannot-links keep apart."""
        return self._between_groups(self._graph(self.hard & ~self.together))

    @cached_property
    def pulls(self) -> sparse.csr_array:
        """A symmetric matrix of the soft must-links less the soft cannot-links between each two `groups`."""
        return self._between_groups(self._graph(~self.hard & self.together) - self._graph(~self.hard & ~self.together))

    def violated(self, labels: Array) -> Array:
        """Tell, per pair, whether ``labels`` breaks it."""
        return np.asarray((labels[self.pairs[:, 0]] == labels[self.pairs[:, 1]]) != self.together)

    def are_met(self, labels: Array) -> bool:
        """Tell whether ``labels`` meets all hard pairs."""
        return not self.violated(labels)[self.hard].any()

    def assign(self, scores: Array, penalty: float) -> Array:
        """Give each item a cluster with a high score, meeting the hard pairs wherever a way is found.

        ``scores`` is items by clusters, and each soft pair that is broken costs ``penalty``.
        """
        totals = np.asarray(self._members @ scores, dtype=np.float64, order="C")
        labels = keep_apart(self.apart, totals)
        pulls, apart = self.pulls, self.apart
        _local_moves(totals, labels, pulls.indptr, pulls.indices, penalty * pulls.data, apart.indptr, apart.indices)
        return np.asarray(labels[self.groups])

    def meet(self, labels: Array, scores: Array) -> Array:
        """Change ``labels`` only as far as it takes to meet the hard pairs, moving the least sure items first."""
        scores = scores.astype(np.float64)
        scores[np.arange(len(labels)), labels] = scores.max(axis=1) + 1e-6
        return self.assign(scores, penalty=0)

    def room(self, n_clusters: int, labels_at: Callable[[int], Array] | None = None) -> int:
        """Return the least feasible k: the fewest clusters, from ``n_clusters`` up, that meet the hard pairs.

        ``labels_at`` makes the labels for a number; by default `assign` does, with no preference. If no number
        helps, the answer is ``n_clusters``.
        """
        labels_at = labels_at or (lambda k: self.assign(np.zeros((self.n_items, k)), penalty=0))
        # The greatest degree plus one is enough to colour a graph, but a method may return fewer clusters than asked.
        max_degree = np.diff(self.apart.indptr).max()
        max_k = min(2 * (max_degree + 1), self.apart.shape[0])
        for k in range(n_clusters, max_k + 1):
            if self.are_met(labels_at(k)):
                return k
        return n_clusters

    def subset(self, rows: Array) -> "Links":
        """Return the constraints among the items at ``rows``, with those that hard ones imply through others."""
        position = _positions(rows, self.n_items)
        # In a hard pair, an item that is left out is replaced by another of its group.
        substitute = np.full(self.n_items, -1)
        substitute[self.groups[rows]] = np.arange(len(rows))
        pairs = position[self.pairs]
        pairs = np.where((pairs < 0) & self.hard[:, None], substitute[self.groups[self.pairs]], pairs)
        kept = (pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])
        known = None if self.known is None else self.known[rows]
        return Links(len(rows), pairs[kept], self.together[kept], self.hard[kept], known)

    def joined(self, columns: "Links", cross: Array) -> "Links":
        """Return the constraints of a co-clustering, of which these are the rows'."""
        rows = replace(self, cross=cross)
        rows.T = replace(columns, T=rows, cross=cross[:, [1, 0, 2]])
        return rows

    def block(self, rows: Array | None, columns: Array | None) -> "Links":
        """Return the `subset` on each axis that there is, with the pairs across; ``None`` stands for all items."""
        own = self if rows is None else self.subset(rows)
        if self.T is None:
            return own
        other, cross = self.T, self.cross.copy()
        if rows is not None:
            cross[:, 0] = _positions(rows, self.n_items)[cross[:, 0]]
        if columns is not None:
            cross[:, 1] = _positions(columns, other.n_items)[cross[:, 1]]
            other = other.subset(columns)
        return own.joined(other, cross[(cross[:, :2] >= 0).all(axis=1)])

    def contradiction(self) -> list[int]:
        """Return a chain of hard must-links between the two ends of a hard cannot-link; empty if there is none."""
        clashes = self.pairs[self.violated(self.groups) & self.hard & ~self.together]
        if not len(clashes):
            return []
        start, end = clashes[0]
        previous = csgraph.breadth_first_order(self._graph(self.hard & self.together), end)[1]
        chain = [int(start)]
        while chain[-1] != end:
            chain.append(int(previous[chain[-1]]))
        return chain

    @cached_property
    def _members(self) -> sparse.csr_array:
        return one_hot(self.groups).T.tocsr()

    def _graph(self, which: Array) -> sparse.csr_array:
        a, b = self.pairs[which].T
        return sparse.csr_array((np.ones(2 * len(a)), (np.r_[a, b], np.r_[b, a])), shape=(self.n_items,) * 2)

    def _between_groups(self, graph: sparse.csr_array) -> sparse.csr_array:
        upper = sparse.triu(self._members @ graph @ self._members.T, 1)
        return read_only(sparse.csr_array(upper + upper.T))


def _positions(rows: Array, n_items: int) -> Array:
    """Return each item's position among ``rows``, or -1."""
    position = np.full(n_items, -1)
    position[rows] = np.arange(len(rows))
    return position


@kernel
def _local_moves(
    scores: Array, labels: Array, indptr: Array, partners: Array, pulls: Array, cannot_ptr: Array, cannot: Array
) -> None:
    """Move one group at a time to its best cluster, soft pairs counted, that holds no cannot-link neighbour."""
    gain = np.empty(scores.shape[1])
    for _ in range(_MAX_SWEEPS):
        moved = False
        for g in range(len(labels)):
            if indptr[g] == indptr[g + 1] and cannot_ptr[g] == cannot_ptr[g + 1]:
                continue
            for c in range(len(gain)):
                gain[c] = scores[g, c]
            for entry in range(indptr[g], indptr[g + 1]):
                gain[labels[partners[entry]]] += pulls[entry]
            for neighbor in cannot[cannot_ptr[g] : cannot_ptr[g + 1]]:
                gain[labels[neighbor]] = -np.inf
            best = gain.argmax()
            if gain[best] > gain[labels[g]]:
                labels[g], moved = best, True
        if not moved:
            return
