"""Local search on the disagreement."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from coquorum.core import SOFT_PENALTY, Array, Ensemble, InputError, Links, by_size, kernel, one_hot
from coquorum.plugin import ConsensusFunction, Result

from .best import agglomerated, disagreement, starting_labels

# A sweep costs items x runs x clusters, so new clusters are limited to about this number over the items.
# Past that limit an item stays a singleton, which no other can join.
_MAX_ITEM_CLUSTER_PAIRS = 1_000_000


class _Runs(NamedTuple):
    """The ensemble, as the kernels take it."""

    slots: Array
    run_of: Array
    #: Per slot, its run's weight if the run saw its items, and if it joined them; else 0.
    saw: Array
    joins: Array


class _Groups(NamedTuple):
    """The must-link groups, with their cannot-link neighbours and soft pairs, as the parts of three CSR matrices."""

    members_ptr: Array
    members: Array
    cannot_ptr: Array
    cannot: Array
    partners_ptr: Array
    partners: Array
    pulls: Array


def combine(
    ensemble: Ensemble, n_clusters: int | None, *, rng: np.random.Generator, constraints: Links | None = None
) -> Result:
    """Start from the best run, and move one item at a time to where it lowers disagreement most.

    Joining cluster c gains ``sum_m w_m (2 N_m - S_m)`` over the runs that saw the item, where run m saw ``S_m`` other
    members of c and put ``N_m`` of them with the item. It stops when no move helps. Given ``n_clusters``, no cluster
    is opened or emptied, no item moves to where it loses more per member, and the start is the agglomerative consensus
    if that disagrees less. Items under hard must-links move together.
    """
    labels = by_size(_start(ensemble, n_clusters, rng))
    groups = np.arange(len(ensemble))
    if constraints is not None:
        labels, groups = constraints.meet(labels.clip(0), ensemble.association(labels)), constraints.groups
    n_start = int(labels.max()) + 1
    max_new = max(_MAX_ITEM_CLUSTER_PAIRS // len(labels), 2)
    table = np.zeros((n_clusters or min(n_start + max_new, len(labels)), len(ensemble.run_of)))
    table[: max(n_start, 1)] = ensemble.table(labels)
    joined, seen = ensemble.pair_weights(table)
    of_group = np.empty(groups.max() + 1, np.int64)
    of_group[groups] = labels
    saw = ensemble.weights[ensemble.run_of] * ~ensemble.is_unseen
    _search(
        _Runs(ensemble.slots, ensemble.run_of, saw, saw * ensemble.is_cluster),
        _groups(groups, constraints, SOFT_PENALTY * len(labels) / max(n_start, 1)),
        np.ascontiguousarray((2 * joined - seen).T),
        of_group,
        n_clusters is None,
    )
    reason = "" if n_clusters else "No move of one item, to another cluster or to a new one, lowers the disagreement."
    return Result(of_group[groups], reason=reason)


def _start(ensemble: Ensemble, n_clusters: int | None, rng: np.random.Generator) -> Array:
    """Return the better start. With k fixed, single moves cannot recover a small cluster that the best run lost."""
    starts = [starting_labels(ensemble, n_clusters, rng)]
    if n_clusters is not None and n_clusters in ensemble.n_clusters:
        with suppress(InputError):  # the tree of large data may have fewer leaves than a run has clusters
            starts.append(agglomerated(ensemble, n_clusters, rng))
    return min(starts, key=lambda labels: disagreement(ensemble, labels))


def _groups(groups: Array, links: Links | None, penalty: float) -> _Groups:
    if links is None:
        each, empty = np.arange(len(groups) + 1), np.zeros(len(groups) + 1, np.int64)
        return _Groups(each, each[:-1], empty, empty[:0], empty, empty[:0], np.empty(0))
    matrices = (one_hot(groups).T.tocsr(), links.apart, links.pulls)
    parts = [part.astype(np.int64) for matrix in matrices for part in (matrix.indptr, matrix.indices)]
    return _Groups(*parts, penalty * links.pulls.data)  # type: ignore[call-arg]


@kernel
def _update(runs: _Runs, members: Array, gains: Array, cluster: int, sign: int) -> None:
    """Add items to a cluster, or take them out. ``gains[slot, c]`` is what an item of that slot gains in ``c``."""
    slots, run_of, saw, joins = runs
    for i in members:
        for slot in range(len(run_of)):
            if saw[slot]:
                gains[slot, cluster] -= sign * saw[slots[i, run_of[slot]]]
        for slot in slots[i]:
            gains[slot, cluster] += 2 * sign * joins[slot]


@kernel
def _best_cluster(gain: Array, own: int, free: bool) -> int:
    """Return where to move. A tie, or a rounding error, moves nothing."""
    if own >= 0:
        best, best_gain = own, gain[own] + 1e-7
    else:  # an item without a cluster takes even an empty one, so that others can join it there
        best, best_gain = own, -1e-7 if free else -np.inf
    for c in range(len(gain)):
        if gain[c] > best_gain:
            best, best_gain = c, gain[c]
    return -1 if free and best_gain < -1e-8 else best


@kernel
def _search(runs: _Runs, groups: _Groups, gains: Array, labels: Array, free: bool) -> None:
    """Sweep until no group moves. The label -1 is "alone", and only a ``free`` search opens and empties clusters."""
    slots, _, saw, joins = runs
    gain, sizes = np.empty(gains.shape[1]), np.zeros(gains.shape[1] + 1, np.int64)
    for g, label in enumerate(labels):
        sizes[label] += groups.members_ptr[g + 1] - groups.members_ptr[g]
    moved = True
    while moved:
        moved = False
        for g, own in enumerate(labels):
            members = groups.members[groups.members_ptr[g] : groups.members_ptr[g + 1]]
            if not free and own >= 0 and sizes[own] == len(members):
                continue
            # A single item need not leave its cluster to be evaluated: its pair with itself is known.
            inside = own >= 0 and len(members) == 1
            if own >= 0 and not inside:
                _update(runs, members, gains, own, -1)
            gain[:], itself = 0, 0.0
            for i in members:
                for slot in slots[i]:
                    itself += 2 * joins[slot] - saw[slot]
                    for c in range(len(gain)):
                        gain[c] += gains[slot, c]
            if inside:
                gain[own] -= itself
            for entry in range(groups.partners_ptr[g], groups.partners_ptr[g + 1]):
                if labels[groups.partners[entry]] >= 0:
                    gain[labels[groups.partners[entry]]] += groups.pulls[entry]
            for neighbor in groups.cannot[groups.cannot_ptr[g] : groups.cannot_ptr[g + 1]]:
                if labels[neighbor] >= 0:
                    gain[labels[neighbor]] = -np.inf
            if not free and own >= 0:
                # An item that loses everywhere loses least in the smallest cluster, which such items would swamp.
                per_member = min(gain[own] / (sizes[own] - len(members)), 0)
                for c in range(len(gain)):
                    if c != own and gain[c] < per_member * sizes[c]:
                        gain[c] = -np.inf
            best = _best_cluster(gain, own, free)
            if inside and best != own:
                _update(runs, members, gains, own, -1)
            if best >= 0 and (best != own or not inside):
                _update(runs, members, gains, best, 1)
            if best != own:
                sizes[own] -= len(members)
                sizes[best] += len(members)
                labels[g], moved = best, True


RECORD = ConsensusFunction("local_search", combine)
