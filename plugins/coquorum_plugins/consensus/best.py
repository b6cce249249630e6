"""Best Cluster: the run that agrees best with all others."""

from typing import Literal, TypeAlias, get_args

import numpy as np

from coquorum.core import UNSEEN, Array, Ensemble, InputError, Overlap, one_of, some
from coquorum.plugin import ConsensusFunction, Result

from ._tree import Tree

Criterion: TypeAlias = Literal["disagreement", "anmi"]

# The largest table of items by slots that `_by_pairs_of_items` may make.
_MAX_ENTRIES = 2**24


def combine(ensemble: Ensemble, n_clusters: int | None, *, criterion: Criterion = "disagreement") -> Result:
    """The run that disagrees least with the others (Gionis, Mannila and Tsaparas 2007).

    The disagreement is ``sum_m w_m (pairs that run m joins and it splits, or the reverse)``; on complete runs, that
    of the best is within twice the least possible. With ``criterion="anmi"`` it is the run with the highest mean NMI
    instead, summed over both axes of a co-clustering. Given ``n_clusters``, only runs with that many compete.
    """
    one_of("criterion", criterion, get_args(Criterion))
    if n_clusters is not None and n_clusters not in ensemble.n_clusters:
        raise InputError(f"No run has {n_clusters} clusters; they have {some(np.unique(ensemble.n_clusters), 20)}.")
    if criterion == "anmi":
        axes = [ensemble] if ensemble.T is None else [ensemble, ensemble.T]
        costs = -sum(axis.between_runs(Overlap.nmi) @ ensemble.weights for axis in axes)
    else:
        costs = _disagreements(ensemble)
    labels = _completed(ensemble, _least(ensemble, np.asarray(costs), n_clusters))
    return Result(labels, reason="" if n_clusters else "It is the number of clusters of the best run.")


def starting_labels(ensemble: Ensemble, n_clusters: int | None, rng: np.random.Generator) -> Array:
    """Return the best run or, if it has not got ``n_clusters``, the agglomerative consensus with that many."""
    if n_clusters is None or n_clusters in ensemble.n_clusters:
        labels = _completed(ensemble, _least(ensemble, _disagreements(ensemble), n_clusters))
        if n_clusters is None or np.count_nonzero(np.bincount(labels[labels >= 0])) == n_clusters:
            return labels
    return agglomerated(ensemble, n_clusters, rng)


def agglomerated(ensemble: Ensemble, n_clusters: int, rng: np.random.Generator) -> Array:
    """Return the agglomerative consensus, with its outliers placed."""
    return ensemble.complete(Tree(ensemble, rng, min_size=2).into(n_clusters))


def disagreement(ensemble: Ensemble, labels: Array) -> float:
    """Return the disagreement of ``labels`` with the runs, less a constant: the pairs that the runs join."""
    both, ours, _ = ensemble.overlap(labels).joined_pairs()
    return float((ours - 2 * both) @ ensemble.weights)


def _completed(ensemble: Ensemble, run: int) -> Array:
    """Return a run with each item that it left out in the cluster that lowers disagreement most, or else alone."""
    labels = ensemble.labels[:, run].astype(np.int32)
    if len(absent := np.flatnonzero(labels == UNSEEN)):
        joined, seen = ensemble.pair_weights(ensemble.table(labels))
        gains = ensemble.gather(2 * joined - seen, absent)
        labels[absent] = _best_gain(gains)
    return labels


def _best_gain(gains: Array) -> Array:
    return np.where(gains.max(axis=1) > 0, gains.argmax(axis=1), -1)


def _disagreements(ensemble: Ensemble) -> Array:
    """Return the disagreement of each completed run, up to a constant."""
    if len(ensemble) <= 2 * ensemble.n_runs and len(ensemble) * len(ensemble.run_of) <= _MAX_ENTRIES:
        return _by_pairs_of_items(ensemble)
    if ensemble.labels.min() >= 0:
        return np.asarray(ensemble.between_runs(Overlap.disagreement) @ ensemble.weights)
    return np.array([disagreement(ensemble, _completed(ensemble, run)) for run in range(ensemble.n_runs)])


def _by_pairs_of_items(ensemble: Ensemble) -> Array:
    """With many runs of few items, there are fewer pairs of items than of base clusters."""
    joined, seen = ensemble.pair_weights(ensemble.table(np.arange(len(ensemble))))
    gains, costs = ensemble.gather(2 * joined - seen), []
    np.fill_diagonal(gains, 0)
    for labels in ensemble.labels.T.astype(np.int32):
        absent, clusters = labels == UNSEEN, np.arange(max(labels.max(), 0) + 1)
        labels[absent] = _best_gain(gains[absent] @ (labels[:, None] == clusters))
        members = (labels[:, None] == clusters).astype(np.float64)
        costs.append(-np.vdot(members, gains @ members) / 2)
    return np.array(costs)


def _least(ensemble: Ensemble, costs: Array, n_clusters: int | None) -> int:
    return int(np.argmin(costs if n_clusters is None else np.where(ensemble.n_clusters == n_clusters, costs, np.inf)))


RECORD = ConsensusFunction("best", combine)
