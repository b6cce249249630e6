"""Runs on landmarks, and the way from them to all items."""

from dataclasses import replace

import numpy as np

from coquorum._execution import Runs, label_dtype
from coquorum.core import NOISE, SOFT_PENALTY, Array, Ensemble, Items, Links, by_size, kernel, one_hot

from ._confidence import ItemConsensus
from ._neighbors import LandmarkNeighbors
from ._result import ConsensusResult

# Some runs never call an item noise, so that even the most isolated one has a nearest cluster.
_MAX_NOISE_SHARE = 0.85
# The score of a cluster that an item enters only to meet a hard pair.
_LAST_RESORT = -1e6


class LandmarkEnsemble:
    """The base runs of a recipe. In small data, and on a neighbour graph, every item is a landmark.

    ``runs`` are those on the landmarks. Each item is noise in a share of them that is its outlier score.
    """

    def __init__(
        self, runs: Runs, neighbors: LandmarkNeighbors | None = None, outlier_scores: Array | None = None
    ) -> None:
        self._runs, self.coordinates = runs, runs.coordinates
        self.landmarks = np.arange(len(runs.ensemble)) if neighbors is None else neighbors.landmarks
        self.outlier_scores = np.zeros(len(runs.ensemble), np.float32) if outlier_scores is None else outlier_scores
        #: ``None`` if all items are landmarks.
        self._neighbors = neighbors if len(self.landmarks) < len(self.outlier_scores) else None
        self._noise = self.outlier_scores.clip(0, _MAX_NOISE_SHARE)
        #: The runs on the landmarks.
        self.ensemble = self._with_noise(runs.ensemble.labels.copy(), self._noise[self.landmarks])

    def landmark_items(self) -> Items | None:
        """Return the landmarks' coordinates, if there are any."""
        return None if self.coordinates is None else Items(self.coordinates[self.landmarks])

    def all_runs(self) -> Runs:
        """Return the runs with a row for every item, which follows another of its nearest landmarks in each."""
        if self._neighbors is None:
            return replace(self._runs, ensemble=self.ensemble)
        labels, nearest = self._runs.ensemble.labels, self._neighbors.nearest
        table = np.empty((len(nearest), labels.shape[1]), labels.dtype)
        _interleave(labels, nearest, np.arange(labels.shape[1]) % nearest.shape[1], table)
        table[self.landmarks] = labels
        return replace(self._runs, ensemble=self._with_noise(table, self._noise))

    def extend(self, result: ConsensusResult, links: Links | None, k_is_free: bool) -> ConsensusResult:
        """Carry the landmarks' clusters to all items, under the ``links`` among all."""
        followed, outlier = self.landmarks, result.outlier
        if self._neighbors is not None:
            support = self.ensemble.association(result.labels).astype(np.float32)
            followed = _followed(result.labels, support, self._neighbors.nearest, self._neighbors.weights)
            if not k_is_free:  # a small cluster that no item follows keeps its landmarks, so that there are k
                lost = np.flatnonzero(~np.isin(result.labels, result.labels[np.flatnonzero(np.bincount(followed))]))
                followed[self.landmarks[lost]] = lost
            outlier = self.outlier_scores > 0.5
        labels = result.labels[followed]
        if links is not None:
            labels = _constrained(labels, self.item_consensus(labels).membership(labels), links, k_is_free)
        return replace(result, labels=by_size(labels), outlier=outlier)

    def by_nearest(self, labels: Array, links: Links | None) -> Array:
        """Carry other labels to all items, more quickly: each takes that of its nearest landmark."""
        labels = labels.astype(label_dtype(labels.max() + 1))
        labels = labels if self._neighbors is None else labels[self._neighbors.nearest[:, 0]]
        return labels if links is None else _meeting(links, labels)

    def profiles(self, labels: Array) -> Array:
        """Count the landmarks of each cluster in each cluster of each run."""
        table = self.ensemble.table(labels[self.landmarks])[:, self.ensemble.is_cluster]
        return np.pad(table, [(0, labels.max() + 1 - len(table)), (0, 0)])

    def given(self, labels: Array) -> ConsensusResult:
        """Return clusters of the user's as a result."""
        return ConsensusResult(labels, self.outlier_scores > 0.5, self.ensemble.weights, "The clusters were given.")

    def item_consensus(self, labels: Array) -> ItemConsensus:
        """Hold ``labels``, one for every item, against the runs."""
        if self._neighbors is None:
            return ItemConsensus.of(self.ensemble, labels)
        marked, (_, nearest, weights), not_noise = labels[self.landmarks], self._neighbors, 1 - self._noise
        of_landmarks = ItemConsensus.of(self.ensemble, marked)
        by_cluster = self._neighbors.average(
            np.pad(of_landmarks.by_cluster, [(0, 0), (0, labels.max() - marked.max())])
        )
        by_cluster *= not_noise[:, None]
        # A landmark of another cluster gives the item no support at all.
        core_shares = of_landmarks.core_share[nearest] * (marked[nearest] == labels[:, None])
        return ItemConsensus(by_cluster, np.vecdot(core_shares, weights), not_noise)

    def _with_noise(self, labels: Array, shares: Array) -> Ensemble:
        rows = np.flatnonzero(shares)
        limits = (0.5 + 0.618034 * np.arange(labels.shape[1])) % 1  # evenly over the kinds of run
        labels[rows] = np.where(shares[rows, None] > limits, NOISE, labels[rows])
        return Ensemble(labels, n_clusters=self._runs.ensemble.n_clusters)


def _constrained(labels: Array, scores: Array, links: Links, k_is_free: bool) -> Array:
    """Let the constraints move the items that they name, to new clusters if they must and k is free."""
    k = scores.shape[1]

    def moved(n_clusters: int) -> Array:
        return links.assign(np.pad(scores, [(0, 0), (0, n_clusters - k)], constant_values=_LAST_RESORT), SOFT_PENALTY)

    return np.where(links.linked, moved(links.room(k, moved) if k_is_free else k), labels)


def _meeting(links: Links, labels: Array) -> Array:
    """Meet the hard pairs that the landmarks did not carry."""
    if not links.are_met(labels):
        rows = np.unique(links.pairs[links.hard])
        labels[rows] = links.subset(rows).assign(one_hot(labels[rows], labels.max() + 1).toarray(), penalty=0)
    return labels


@kernel
def _interleave(labels: Array, nearest: Array, turns: Array, out: Array) -> None:
    for i in range(len(out)):
        for run in range(len(turns)):
            out[i, run] = labels[nearest[i, turns[run]], run]


@kernel
def _followed(labels: Array, association: Array, nearest: Array, weights: Array) -> Array:
    """Return, per item, the nearest of its landmarks in the cluster that they support most."""
    followed = np.empty(len(nearest), np.int32)
    for i in range(len(nearest)):
        most = -1.0
        for candidate in nearest[i]:
            support = 0.0
            for a, j in enumerate(nearest[i]):
                support += weights[i, a] * (association[j, labels[candidate]] + (labels[j] == labels[candidate]))
            if support > most:
                followed[i], most = candidate, support
    return followed
