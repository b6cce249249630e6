"""The average-linkage tree of an ensemble, built from contingency tables, with its leaves and its cuts."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from coquorum.core import NOISE, UNSEEN, Array, Ensemble, InputError, Links, cut_tree, kernel
from coquorum.plugin import Result

# Cuts are kept for this many numbers of clusters on either side of the answer, and for this many more on a log scale.
_CUTS_AROUND, _CUTS_BEYOND = 10, 16
# Between two groups, a pair counts as this share of all the runs together. So one pair moves an item, and it takes
# several to join or to part whole clusters.
_HARD_EVIDENCE, _SOFT_EVIDENCE = 0.5, 0.25
# A tree is exact for up to this many distinct rows of labels.
_MAX_LEAVES = 4_000
_MIN_SEEDS, _MAX_SEEDS = 512, 1_536


class Tree:
    """Groups merge in order of their similarity: the weighted share of their pairs that the runs joined.

    ``cluster_weights``, per slot, weighs the pairs that each base cluster joins.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        rng: np.random.Generator,
        min_size: int,
        links: Links | None = None,
        cluster_weights: Array | float = 1.0,
    ) -> None:
        linked = None if links is None else links.linked
        self._leaves, self._min_size = _leaves_of(ensemble, rng, linked), min_size
        table = ensemble.table(self._leaves)
        joined = (table * np.sqrt(ensemble.weights[ensemble.run_of] * cluster_weights))[:, ensemble.is_cluster]
        seen = ensemble.seen(table) * np.sqrt(ensemble.weights)
        self._merges, self.similarity = _agglomerate(joined @ joined.T, seen @ seen.T, *self._evidence(links))
        # A group with a known label is never too small to be a cluster.
        named = 0 if links is None or links.known is None else links.known.astype(bool) * min_size
        self._sizes = np.bincount(self._leaves, np.ones(len(ensemble)) + named)

    @property
    def max_clusters(self) -> int:
        """The largest number of groups that are large enough in any cut."""
        return int(self._counts.max())

    def at(self, threshold: float) -> Array:
        """Return the labels after all merges above ``threshold``; -1 in groups that are too small."""
        n_merges = int((np.minimum.accumulate(self.similarity) > threshold + 1e-9).sum())
        return self._labels(n_merges, self._min_size)

    def into(self, n_clusters: int) -> Array:
        """Return the labels of the coarsest cut with this many groups that are large enough, or else smaller."""
        min_size, counts = self._min_size, self._counts
        while n_clusters not in counts:
            if min_size == 1:
                raise InputError(
                    f"Cannot make {n_clusters:,} clusters: the runs tell only {len(self._sizes):,} groups of items "
                    "apart. Make the runs with more clusters."
                )
            min_size //= 2
            counts = _count_large(self._merges, self._sizes, min_size)
        return self._labels(np.flatnonzero(counts == n_clusters)[-1], min_size)

    def result(self, labels: Array, reason: str) -> Result:
        """Return ``labels`` with the cuts around them and, per cut, the similarity of the two groups it parts."""
        k = int(labels.max()) + 1
        around = np.r_[
            k - _CUTS_AROUND : k + _CUTS_AROUND + 1, np.geomspace(k / 4 + 1, 1.5 * k + _CUTS_AROUND, _CUTS_BEYOND)
        ]
        ks = [int(k) for k in np.unique(around.round()) if 2 <= k <= self.max_clusters]
        steps = {k: np.flatnonzero(self._counts == k)[-1] for k in ks}
        cuts = {other: labels if other == k else self._labels(step, self._min_size) for other, step in steps.items()}
        scores = {k: {"similarity": float(self.similarity[step])} for k, step in steps.items()}
        return Result(labels, cuts=cuts, scores=scores, reason=reason)

    @cached_property
    def _counts(self) -> Array:
        return _count_large(self._merges, self._sizes, self._min_size)

    def _labels(self, n_merges: int, min_size: int) -> Array:
        groups = cut_tree(self._merges, [len(self._sizes) - n_merges])[:, 0]
        large = np.bincount(groups, self._sizes) >= min_size
        return np.where(large, np.cumsum(large) - 1, -1).astype(np.int32)[groups][self._leaves]

    def _evidence(self, links: Links | None) -> list[Array]:
        """Weigh the must-links, and all links, between each two leaves."""
        if links is None:
            return [np.empty((0, 0)), np.empty((0, 0))]
        weights, shape = np.where(links.hard, _HARD_EVIDENCE, _SOFT_EVIDENCE), (self._leaves.max() + 1,) * 2
        counts = [
            sparse.coo_array((w, tuple(self._leaves[links.pairs].T)), shape)
            for w in (weights * links.together, weights)
        ]
        return [(count + count.T).toarray() for count in counts]


@kernel
def _similarities(
    a: int, joined: Array, seen: Array, must: Array, constrained: Array, removed: Array, out: Array
) -> None:
    for b in range(len(out)):
        out[b] = joined[a, b] / max(seen[a, b], 1e-300)
    if len(must):
        for b in range(len(out)):
            # Within one cluster, two parts would have as many must-links between them as in them. Far fewer are
            # exceptions, which move their own items.
            plausible = 2 * must[a, b] / max(np.sqrt(must[a, a] * must[b, b]), 1e-300)
            out[b] = min((out[b] + must[a, b]) / (1 + constrained[a, b]), max(out[b], plausible))
    for b in range(len(out)):
        out[b] -= removed[b]
    out[a] = -np.inf


@kernel
def _absorb(matrix: Array, a: int, b: int, alive: Array) -> None:
    if len(matrix):
        matrix[a, a] += matrix[a, b] + matrix[b, b]
        for other in alive:
            matrix[a, other] += matrix[b, other]
            matrix[other, a] = matrix[a, other]


@kernel
def _agglomerate(joined: Array, seen: Array, must: Array, constrained: Array) -> tuple[Array, Array]:
    """Merge the most similar two groups, again and again.

    A group's best partner is looked for again only when its outdated similarity is the highest (Muellner 2011).
    """
    n = len(joined)
    merges, similarity, nodes = np.empty((n - 1, 2), np.int64), np.empty(n - 1), np.arange(n)
    best, partner, stale = np.full(n, np.inf), np.zeros(n, np.int64), np.ones(n, np.bool_)
    alive, removed, row = np.arange(n), np.zeros(n), np.empty(n)
    for step in range(n - 1):
        a = int(best.argmax())
        while stale[a]:
            _similarities(a, joined, seen, must, constrained, removed, row)
            partner[a] = row.argmax()
            best[a], stale[a] = row[partner[a]], False
            a = int(best.argmax())
        b = partner[a]
        merges[step, 0], merges[step, 1], similarity[step] = nodes[a], nodes[b], best[a]
        n_alive = 0
        for other in alive:
            stale[other] |= partner[other] == a or partner[other] == b
            alive[n_alive] = other
            n_alive += other != b
        alive = alive[:n_alive]
        for matrix in (joined, seen, must, constrained):
            _absorb(matrix, a, b, alive)
        nodes[a], best[a], best[b], removed[b] = n + step, np.inf, -np.inf, np.inf
    return merges, similarity


@kernel
def _count_large(merges: Array, sizes: Array, min_size: int) -> Array:
    """Count the groups of at least ``min_size`` after no merge, one merge, and so on."""
    n = len(sizes)
    size, counts = np.empty(2 * n), np.zeros(n, np.int64)
    for leaf in range(n):
        size[leaf] = sizes[leaf]
        counts[0] += sizes[leaf] >= min_size
    for step in range(n - 1):
        left, right = size[merges[step, 0]], size[merges[step, 1]]
        size[n + step] = left + right
        counts[step + 1] = counts[step] + int(left + right >= min_size) - int(left >= min_size) - int(right >= min_size)
    return counts


def _leaves_of(ensemble: Ensemble, rng: np.random.Generator, apart: Array | None = None) -> Array:
    """Return each item's leaf of the tree. Items with the same labels share one, unless marked in ``apart``.

    Past `_MAX_LEAVES`, an item joins the one that it agrees with most among a random 512. If most runs split it
    from each of them, it starts a leaf of its own, so that rare groups and outliers survive.
    """
    # A random number for each slot, summed, tells rows of labels apart.
    digests = ensemble.gather(rng.random((1, len(ensemble.run_of))))[:, 0]
    leaves = pd.factorize(digests)[0]
    if leaves.max() >= _MAX_LEAVES:
        leaves = _coarsen(ensemble, leaves, rng)
    if ensemble.labels.min() == NOISE:  # being called noise by the same runs is no sign of belonging together
        as_noise, as_member = (ensemble.labels == NOISE) @ ensemble.weights, (ensemble.labels >= 0) @ ensemble.weights
        leaves = _separate(leaves, as_noise >= as_member)
    return leaves if apart is None else _separate(leaves, apart)


def _coarsen(ensemble: Ensemble, leaves: Array, rng: np.random.Generator) -> Array:
    examples = np.empty(leaves.max() + 1, np.int64)
    examples[leaves] = np.arange(len(leaves))
    order = pd.unique(leaves[rng.permutation(len(leaves))])  # common label patterns come early, and so become seeds
    labels = ensemble.labels[examples[order]].astype(np.int16 if ensemble.labels.max() < 2**15 else np.int32)
    # Whole-number weights keep the comparison in 16 bits.
    weights = np.ceil(ensemble.weights * 2**14).astype(np.int16)
    seed_of_leaf = _nearest_seeds(labels, weights)[np.argsort(order)]
    return seed_of_leaf[leaves]


def _separate(leaves: Array, apart: Array) -> Array:
    """Give each item marked in ``apart`` a leaf of its own, if the tree has room for them all."""
    if leaves.max() + apart.sum() >= 1.5 * _MAX_LEAVES:
        return leaves
    return np.asarray(pd.factorize(np.where(apart, -1 - np.arange(len(leaves)), leaves))[0])


@kernel
def _nearest_seeds(labels: Array, weights: Array) -> Array:
    """Return, for each row of labels in turn, the seed that it agrees with most, or make it the next seed."""
    n, n_runs = labels.shape
    seeds = np.empty((n_runs, _MAX_SEEDS), labels.dtype)
    agreed, compared = np.empty(_MAX_SEEDS, np.int16), np.empty(_MAX_SEEDS, np.int16)
    leaves, n_seeds, complete = np.empty(n, np.int64), 0, labels.min() >= 0
    for i in range(n):
        agreed[:n_seeds], compared[:n_seeds] = 0, weights.sum() if complete else 1
        for run in range(n_runs):
            label, weight, theirs = labels[i, run], weights[run], seeds[run]
            if label >= 0:
                for s in range(n_seeds):
                    agreed[s] += weight * np.int16(theirs[s] == label)
            if not complete and label != UNSEEN:
                for s in range(n_seeds):
                    compared[s] += weight * np.int16(theirs[s] != UNSEEN)
        best, best_share = 0, 0.0
        for s in range(n_seeds):
            if agreed[s] > best_share * compared[s]:
                best, best_share = s, agreed[s] / compared[s]
        if n_seeds < _MIN_SEEDS or (best_share <= 0.5 and n_seeds < _MAX_SEEDS):
            for run in range(n_runs):
                seeds[run, n_seeds] = labels[i, run]
            best, n_seeds = n_seeds, n_seeds + 1
        leaves[i] = best
    return leaves
