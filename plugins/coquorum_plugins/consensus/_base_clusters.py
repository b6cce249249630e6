"""Operations on base clusters that several consensus functions share: incidence, overlap, votes and sampling."""

import numpy as np
from scipy import sparse

from coquorum.core import Array, Ensemble, Items


def incidence(ensemble: Ensemble, per_run: Array, rows: Array | slice = slice(None)) -> sparse.csr_array:
    """Return items by slots: the runs' one-hot labels side by side, each times its number in ``per_run``."""
    slots = ensemble.slots[rows].astype(np.int64)
    per_slot = per_run[ensemble.run_of] * ensemble.is_cluster
    indptr = np.arange(len(slots) + 1) * ensemble.n_runs
    return sparse.csr_array((per_slot[slots.ravel()], slots.ravel(), indptr), shape=(len(slots), len(per_slot)))


def jaccard(ensemble: Ensemble, labels: Array) -> Array:
    """Return, clusters of ``labels`` by slots, ``items in both / items in either`` among those that both runs saw."""
    found = ensemble.overlap(labels)
    either = found.seen.take(ensemble.run_of, axis=1) + found.joint.sum(axis=0) - found.joint
    return (found.joint / np.maximum(either, 1))[: found.n_clusters]


def winners(votes: Array) -> Array:
    """Give each item its best cluster, from ``votes``, items by clusters; -1 if it has no vote.

    A cluster that wins nothing gets the item that loses least by moving there, with any that have the same votes.
    """
    labels = votes.argmax(axis=1)
    top = votes[np.arange(len(labels)), labels]
    voters = Items(votes)  # whose duplicates are found only if a cluster is empty
    for empty in np.flatnonzero(np.bincount(labels[top > 0], minlength=votes.shape[1]) == 0):
        distinct = np.flatnonzero((voters.twins == np.arange(len(labels))) & (top > 0))
        spare = distinct[np.bincount(labels[distinct])[labels[distinct]] > 1]
        if len(spare):
            mover = spare[(top[spare] - votes[spare, empty]).argmin()]
            labels[voters.twins == mover] = empty
    return np.where(top > 0, labels, -1)


def balanced_sample(ensemble: Ensemble, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw about ``size`` items, and about as many from a rare base cluster as from a large one.

    Returns their positions, and how many items each stands for.
    """
    if len(ensemble) <= size:
        return np.arange(len(ensemble)), np.ones(len(ensemble))
    counts = ensemble.table(np.zeros(len(ensemble), np.int32))
    rarity = ensemble.gather(ensemble.weights[ensemble.run_of] / counts.clip(1))[:, 0]
    chances = np.minimum(size * rarity / rarity.sum(), 1)
    rows = np.flatnonzero(rng.random(len(chances)) < chances)
    return rows, 1 / chances[rows]
