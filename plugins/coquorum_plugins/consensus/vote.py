"""Relabelling and voting."""

import numpy as np

from coquorum.core import Array, Ensemble
from coquorum.plugin import ConsensusFunction

from ._base_clusters import balanced_sample, winners
from .best import starting_labels

_MAX_ROUNDS = 20
# The first reference only has to be roughly right, so it is made from about this many items.
_REFERENCE_ITEMS = 10_000


def combine(ensemble: Ensemble, n_clusters: int, *, rng: np.random.Generator) -> Array:
    """Match each run's clusters to a reference by the Hungarian method, and take the weighted vote.

    Item i goes to the c with the greatest ``sum_m w_m [run m's cluster of i is matched to c]``. The reference is first
    the best run, and then the last vote, until the matches stay the same. A cluster that is left over votes for the
    one that it overlaps most.
    """
    rows = balanced_sample(ensemble, _REFERENCE_ITEMS, rng)[0]
    labels = np.full(len(ensemble), -1)
    labels[rows] = starting_labels(ensemble.subset(rows), n_clusters, rng)
    votes = None
    for _ in range(_MAX_ROUNDS):
        previous, votes = votes, _votes(ensemble, labels)
        if previous is not None and np.array_equal(votes, previous):
            break
        labels = winners(ensemble.gather(votes))
    return labels


def _votes(ensemble: Ensemble, labels: Array) -> Array:
    """Return, clusters by slots, the weight with which each slot votes for each cluster."""
    from scipy.optimize import linear_sum_assignment

    table = ensemble.table(labels)
    choice = table.argmax(axis=0)
    base = np.flatnonzero(ensemble.is_cluster)
    run_starts = np.flatnonzero(np.diff(ensemble.run_of[base])) + 1
    for slots in np.split(base, run_starts):
        clusters, matched = linear_sum_assignment(table[:, slots], maximize=True)
        overlapping = table[clusters, slots[matched]] > 0
        choice[slots[matched[overlapping]]] = clusters[overlapping]
    is_chosen = choice == np.arange(len(table))[:, None]
    return is_chosen * ensemble.weights[ensemble.run_of] * ensemble.is_cluster


RECORD = ConsensusFunction("vote", combine, needs_k=True)
