"""An ensemble is a table of labels, items by runs. Partitions are compared with it through contingency tables."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._arrays import MAX_PAIRWISE, Array, check_pairwise, read_only
from ._kernel import kernel
from ._messages import InputError

#: The label of an item that a run left out.
UNSEEN = -1
#: The label of an item that a run saw and joined with no other.
NOISE = -2


class Ensemble:
    """The labels that many runs gave to the same items.

    A *slot* is a column of the runs' one-hot encoding: there is one for each base cluster, and for each run's `NOISE`
    and `UNSEEN`. `table` is the contingency table of a partition against all slots, and `gather` sums values of the
    slots for each item. Together they give sums over the consensus matrix without forming it, in time linear in the
    items. A plugin gets a `read_only` view.

    Attributes
    ----------
    labels
        Items by runs: a cluster number from 0, `UNSEEN` or `NOISE`.
    weights
        One per run, summing to 1.
    n_clusters
        Per run, the number of clusters that it was asked for or, if none, that it found.
    T
        For a co-clustering ensemble, the same runs on the other axis; else ``None``.
    run_of
        Per slot, its run.
    is_cluster, is_unseen
        Per slot, whether it is a cluster, and whether it is `UNSEEN`.

    Examples
    --------
    >>> ensemble = Ensemble(np.array([[0, 0], [0, 1], [1, UNSEEN]]))
    >>> ensemble.coassociation()[0].tolist()
    [1.0, 0.5, 0.0]
    """

    def __init__(
        self,
        labels: Array,
        weights: Array | None = None,
        n_clusters: Array | None = None,
        *,
        columns: "Ensemble | None" = None,
    ) -> None:
        found = labels.max(axis=0, initial=UNSEEN).astype(np.int64) + 1
        self.labels = labels
        self.weights = np.full(len(found), 1 / len(found)) if weights is None else weights / weights.sum()
        self.n_clusters = found if n_clusters is None else n_clusters
        self.run_of = read_only(np.repeat(np.arange(len(found)), found - NOISE))
        self._starts = np.searchsorted(self.run_of, np.arange(len(found)))
        label_of = np.arange(len(self.run_of)) - self._starts[self.run_of] + NOISE
        self.is_cluster, self.is_unseen = read_only(label_of >= 0), read_only(label_of == UNSEEN)
        self.T = columns
        if columns is not None:
            columns.T = self

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def n_runs(self) -> int:
        """The number of runs."""
        return len(self.weights)

    @cached_property
    def slots(self) -> Array:
        """Items by runs: the slot of each label."""
        return read_only(np.add(self.labels, self._starts - NOISE, dtype=np.uint32, casting="unsafe", order="C"))

    def read_only(self) -> "Ensemble":
        """Return a view, on both axes, that refuses writes. The arrays themselves may be the user's, or become so."""
        view = self._view()
        if self.T is not None:
            view.T = self.T._view()
            view.T.T = view
        return view

    def select(self, runs: Array) -> "Ensemble":
        """Return the ensemble of the given runs alone, on this axis."""
        return Ensemble(self.labels[:, runs], self.weights[runs], self.n_clusters[runs])

    def subset(self, rows: Array) -> "Ensemble":
        """Return the ensemble of the given items alone, on this axis."""
        return Ensemble(self.labels[rows], self.weights, self.n_clusters)

    def table(self, labels: Array, first_run: int = 0) -> Array:
        """Count the items of each cluster of ``labels`` (down) in each slot (across).

        Items with a negative label, and runs before ``first_run``, are not counted.
        """
        shape = (int(labels.max(initial=0)) + 1, len(self.run_of))
        if shape[0] * shape[1] > MAX_PAIRWISE**2:
            raise InputError(
                f"{shape[0]:,} clusters are too many to compare with the {shape[1]:,} of the runs. "
                "Is one of the label columns an identifier?"
            )
        return _count(self.slots, labels.astype(np.int32), np.zeros(shape, np.int32), first_run).astype(np.float64)

    def run_tables(self) -> Iterator[tuple[slice, Array]]:
        """Yield, for each run with a cluster, the slots of its clusters and their `table`."""
        for start, labels in zip(self._starts - NOISE, np.ascontiguousarray(self.labels.T), strict=True):
            if labels.max() >= 0:
                yield slice(start, start + int(labels.max()) + 1), self.table(labels)

    def seen(self, table: Array) -> Array:
        """From a `table`, count the items of each cluster that each run saw."""
        return np.add.reduceat(table * ~self.is_unseen, self._starts, axis=1)

    def gather(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """Sum ``values``, clusters by slots, over the slots of each item in ``rows``; return items by clusters."""
        return _gather(read_only(self.slots[rows]), np.ascontiguousarray(values.T, dtype=np.float64))

    def pair_weights(self, table: Array) -> tuple[Array, Array]:
        """From a `table`, weigh how often an item of each slot is joined with, and seen with, each cluster."""
        weights = self.weights[self.run_of]
        seen = self.seen(table)[:, self.run_of]
        return table * (weights * self.is_cluster), seen * (weights * ~self.is_unseen)

    def association(self, labels: Array) -> Array:
        """Return, items by clusters, the share of its pairs with a cluster's other members that an item was joined in.

        This is item consensus (Monti et al. 2003), pooled over the pairs. It is 0 where no run saw such a pair, and 1
        for an item alone in its cluster.
        """
        table, own = self.table(labels), np.flatnonzero(labels >= 0)
        joined, seen = self.pair_weights(table)
        joined = self.gather(joined)
        if self.labels.min() >= 0:  # every run saw every item, and put it in a cluster
            seen = np.tile(np.bincount(labels[own]).astype(np.float64), (len(self), 1))
            self_joined = self_seen = np.ones(len(own))
        else:
            seen = self.gather(seen)
            per_slot = np.stack([self.is_cluster, ~self.is_unseen]) * self.weights[self.run_of]
            self_joined, self_seen = self.gather(per_slot)[own].T
        # An item's pair with itself does not count.
        joined[own, labels[own]] -= self_joined
        seen[own, labels[own]] -= self_seen
        joined /= np.where(seen > 1e-9, seen, np.inf)
        alone = own[np.bincount(labels[own])[labels[own]] == 1]
        joined[alone, labels[alone]] = 1
        return np.clip(joined, 0, 1, out=joined)

    def complete(self, labels: Array) -> Array:
        """Put each item with a negative label in the cluster that it was joined with most; -1 if with none."""
        rows, completed = np.flatnonzero(labels < 0), labels.copy()
        if len(rows):
            joined, seen = (self.gather(weights, rows) for weights in self.pair_weights(self.table(labels)))
            shares = joined / np.where(seen > 0, seen, np.inf)
            completed[rows] = np.where(shares.any(axis=1), shares.argmax(axis=1), -1)
        return completed

    def coassociation(self) -> Array:
        """Return, for all pairs of items, the weighted share of the runs that saw both in which they were joined.

        A pair that no run saw is NaN. This is the one n x n matrix here, and takes up to `MAX_PAIRWISE` items.
        """
        check_pairwise(len(self), "The consensus matrix", "the membership table, or a subset of the items")
        # Equal weights are counted in whole numbers, which is exact and quick.
        equal = (self.weights == self.weights[0]).all() and self.n_runs < 2**15
        weights = np.ones(self.n_runs, np.int16) if equal else self.weights
        by_run = self.labels.T.astype(np.int16 if self.labels.max(initial=0) < 2**15 else np.int32, order="C")
        return _shares(by_run, weights, np.empty((2, len(self)), weights.dtype), np.empty((len(self), len(self))))

    def overlap(self, labels: Array, first_run: int = 0) -> "Overlap":
        """Compare ``labels`` with every run, on the items that both have."""
        n_clusters = int(labels.max(initial=UNSEEN)) + 1
        if labels.min(initial=0) == NOISE:
            labels = np.where(labels == NOISE, n_clusters, labels.astype(np.int32))
        table = self.table(labels, first_run)
        return Overlap(table * self.is_cluster, self.seen(table), self._starts, n_clusters)

    def between_runs(self, measure: Callable[["Overlap"], Array]) -> Array:
        """Return a symmetric ``measure``, such as `Overlap.kappa`, for all pairs of runs."""
        by_run = np.ascontiguousarray(self.labels.T)
        upper = np.triu([measure(self.overlap(labels, run)) for run, labels in enumerate(by_run)])
        return upper + np.triu(upper, 1).T

    def _view(self) -> "Ensemble":
        view = copy(self)
        view.labels, view.weights, view.n_clusters = map(read_only, (self.labels, self.weights, self.n_clusters))
        view.slots = self.slots  # computed once for both
        return view


@kernel
def _count(slots: Array, labels: Array, table: Array, first_run: int) -> Array:
    for i in range(len(labels)):
        if labels[i] >= 0:
            counts = table[labels[i]]
            for slot in slots[i, first_run:]:
                counts[slot] += 1
    return table


@kernel
def _shares(by_run: Array, weights: Array, counts: Array, out: Array) -> Array:
    joined, seen = counts[0], counts[1]
    for i in range(len(out)):
        joined[:i], seen[:i] = 0, 0
        for run in range(len(by_run)):
            labels, own, weight = by_run[run], by_run[run, i], weights[run]
            if own != UNSEEN:
                for j in range(i):
                    joined[j] += weight * ((labels[j] == own) & (own >= 0))
                    seen[j] += weight * (labels[j] != UNSEEN)
        for j in range(i):
            out[i, j] = joined[j] / seen[j]
        out[i, i] = 1
    for start in range(0, len(out), 32):  # mirror a few rows at a time, so that they stay in the cache
        for j in range(min(start + 32, len(out))):
            for i in range(max(start, j + 1), min(start + 32, len(out))):
                out[j, i] = out[i, j]
    return out


@kernel
def _gather(slots: Array, values: Array) -> Array:
    out = np.zeros((len(slots), values.shape[1]))
    for i in range(len(slots)):
        for slot in slots[i]:
            for c in range(values.shape[1]):
                out[i, c] += values[slot, c]
    return out


@dataclass(frozen=True)
class Overlap:
    """The contingency tables of one partition against each run, as `Ensemble.overlap` gives them.

    Each method returns one number per run. An item that either partition calls noise is a singleton there.
    """

    #: Clusters by slots: the items in both.
    joint: Array
    #: Clusters by runs: the items of the cluster that the run saw.
    seen: Array
    #: Per run, its first slot.
    starts: Array
    #: The rows that are clusters. A row past them holds the items that the partition calls noise.
    n_clusters: int

    def disagreement(self) -> Array:
        """Count the pairs of items that one partition joins and the other splits."""
        both, ours, theirs = self.joined_pairs()
        return np.asarray(ours + theirs - 2 * both)

    def kappa(self) -> Array:
        """Return the adjusted Rand index (Hubert and Arabie 1985), which is Cohen's kappa on pairs of items."""
        both, ours, theirs = self.joined_pairs()
        pairs = _pairs(self.seen.sum(axis=0))
        expected = ours * theirs / np.maximum(pairs, 1)
        maximum_gain = (ours + theirs) / 2 - expected
        return np.asarray(
            np.divide(both - expected, maximum_gain, out=(pairs > 0).astype(float), where=maximum_gain > 1e-9)
        )

    def nmi(self) -> Array:
        """Return mutual information over the geometric mean of the entropies; 0 if either has one cluster."""
        total = _x_log_x(self.seen.sum(axis=0))
        ours = total - _x_log_x(self.seen[: self.n_clusters]).sum(axis=0)
        theirs = total - self._per_run(_x_log_x(self.joint.sum(axis=0)))
        joint = total - self._per_run(_x_log_x(self.joint[: self.n_clusters]).sum(axis=0))
        scale = np.sqrt((ours * theirs).clip(0))
        return np.asarray(np.divide(ours + theirs - joint, scale, out=np.zeros_like(scale), where=scale > 0).clip(0, 1))

    def joined_pairs(self) -> tuple[Array, Array, Array]:
        """Count the pairs of items that are joined by both, by the partition, and by the run."""
        both, ours = (_pairs(counts[: self.n_clusters]).sum(axis=0) for counts in (self.joint, self.seen))
        return self._per_run(both), ours, self._per_run(_pairs(self.joint.sum(axis=0)))

    def _per_run(self, per_slot: Array) -> Array:
        return np.add.reduceat(per_slot, self.starts)


def _pairs(counts: Array) -> Array:
    return counts * (counts - 1) / 2


def _x_log_x(counts: Array) -> Array:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))
