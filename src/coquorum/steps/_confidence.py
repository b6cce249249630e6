"""How firmly each item belongs to its cluster."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from coquorum.core import Array, Ensemble, Items, kernel, one_hot, row_blocks

from ._result import ConsensusResult

# A mixture has at most this share of the size of either parent, and lengthens the way between them by at most this.
_MIXTURE_SIZE, _MIXTURE_DETOUR = 0.25, 1.1
# Mixtures come from common clusters, so only this many are tried.
_MAX_PARENTS = 40


class ItemConsensus(NamedTuple):
    """What the runs say of each item, given its cluster."""

    #: Items by clusters: the share of its pairs with that cluster that the runs joined (Monti et al. 2003).
    by_cluster: Array
    #: Per item, the size of the part of its cluster that a run put it in, over that of the largest part.
    core_share: Array
    #: Per item, the share of the runs that saw it in which it was no noise.
    not_noise: Array

    @classmethod
    def of(cls, ensemble: Ensemble, labels: Array) -> "ItemConsensus":
        """Hold ``labels`` against the runs."""
        table = ensemble.table(labels) * ensemble.is_cluster
        starts = np.flatnonzero(np.diff(ensemble.run_of, prepend=-1))
        weights = ensemble.weights[ensemble.run_of]
        parts = weights * table / np.maximum.reduceat(table, starts, axis=1).clip(1)[:, ensemble.run_of]
        shares = _own_shares(
            ensemble.slots, labels.astype(np.int32), parts, weights * ensemble.is_cluster, weights * ~ensemble.is_unseen
        )
        return cls(ensemble.association(labels), *shares)

    def membership(self, labels: Array) -> Array:
        """Scale each item's consensus with the clusters to sum to 1."""
        membership, own = self.by_cluster.astype(np.float32), (np.arange(len(labels)), labels)
        membership[own] = np.maximum(membership[own], 1e-9)  # an item that was joined with nothing still has a row
        membership /= (membership @ np.ones(membership.shape[1], np.float32))[:, None]
        return membership


@dataclass(frozen=True)
class Confidence:
    """The product of an item's margin, its support by the runs, and the share of them in which it was no noise."""

    #: The powers of the core share and of the item consensus. They are small, as both fall in large clusters too.
    core_power: float = 1 / 4
    consensus_power: float = 1 / 8
    #: Whether a small cluster midway between two large ones, as doublets make, counts as lying on a border.
    doubt_mixtures: bool = True

    def score(
        self,
        result: ConsensusResult,
        consensus: ItemConsensus,
        coordinates: Array | None = None,
        landmarks: tuple[Array, Array] | None = None,
    ) -> ConsensusResult:
        """Add the membership and the confidence.

        Without whitened ``coordinates``, an item's margin is its membership of its own cluster. For new items, the
        clusters' means come from the coordinates and labels of ``landmarks``.
        """
        labels, membership = result.labels, consensus.membership(result.labels)
        if membership.shape[1] == 1:  # there is no other cluster to belong to
            return replace(result, membership=membership, confidence=consensus.not_noise.astype(np.float32))
        own = np.arange(len(labels)), labels
        margin = membership[own]
        if coordinates is not None:
            by_means = self._margins(coordinates, labels, *(landmarks or (coordinates, labels)))
            margin = np.minimum(by_means, _against_runner_up(membership, labels.astype(np.int32)))
        support = consensus.core_share**self.core_power * consensus.by_cluster[own] ** self.consensus_power
        return replace(
            result,
            membership=membership,
            confidence=(margin * support * consensus.not_noise).astype(np.float32).clip(0, 1),
        )

    def _margins(self, coordinates: Array, labels: Array, known: Array, classes: Array) -> Array:
        """Score each item's distance from the nearest border between means: 0.2 on it, and near 1 far from it."""
        sizes = np.bincount(classes)
        centers = (one_hot(classes).T.astype(np.float32) @ known / sizes.clip(1)[:, None]).astype(np.float32)
        sample = slice(None, None, -(-len(classes) // 20_000))
        deviation = np.sqrt(np.mean(np.square(known[sample] - centers[classes[sample]]))) + 1e-12
        halves = np.vecdot(centers, centers) / 2
        apart = np.sqrt((2 * (halves[:, None] + halves - centers @ centers.T)).clip(1e-12))
        margins = np.empty(len(labels), np.float32)
        for block in row_blocks(len(labels), 8 * len(centers)):
            distances, shares = _nearest_border(
                coordinates[block] @ centers.T - halves, labels[block].astype(np.int32), apart
            )
            margins[block] = _margin(distances / deviation, shares)
        if self.doubt_mixtures:
            margins[np.isin(labels, mixture_parents(centers, sizes)[:, 0])] = _margin(np.zeros(1), np.zeros(1))
        return margins


def _margin(deviations: Array, shares: Array) -> Array:
    """Score the distance to a border, in standard ``deviations`` and as ``shares`` of the way to the own mean."""
    by_deviations = ((deviations + 0.1) / (deviations + 1)) ** 0.35  # 0.45 on the border, and 0.9 at three
    return by_deviations * np.minimum(
        0.5 + shares, 1
    )  # tight clusters put many deviations between a doublet and either


def mixture_parents(centers: Array, sizes: Array) -> Array:
    """Return a row for each small cluster that lies midway between two large ones, with the numbers of all three."""
    large = np.argsort(-sizes, kind="stable")[:_MAX_PARENTS]
    apart = Items(centers).between(slice(None), large)
    a, b, direct, is_larger = (
        apart[:, :, None],
        apart[:, None],
        apart[large],
        sizes[large] * _MIXTURE_SIZE > sizes[:, None],
    )
    between = (a + b < _MIXTURE_DETOUR * direct) & (np.minimum(a, b) > direct / 4)
    found = np.argwhere(between & is_larger[:, :, None] & is_larger[:, None])
    return np.column_stack([found[:, 0], large[found[:, 1:]]])


@kernel
def _own_shares(slots: Array, labels: Array, parts: Array, placed: Array, seen: Array) -> tuple[Array, Array]:
    core_share, not_noise = np.empty(len(labels), np.float32), np.empty(len(labels), np.float32)
    for i, label in enumerate(labels):
        total, in_cluster, in_sample = 0.0, 1e-300, 1e-200
        for slot in slots[i]:
            total, in_cluster, in_sample = total + parts[label, slot], in_cluster + placed[slot], in_sample + seen[slot]
        core_share[i], not_noise[i] = total / in_cluster, in_cluster / in_sample
    return core_share, not_noise


@kernel
def _against_runner_up(membership: Array, labels: Array) -> Array:
    """Score the own cluster against the next: 0.5 for a tie, and 1 from three to one."""
    out = np.empty(len(labels), np.float32)
    for i, own in enumerate(labels):
        second = 0.0
        for other in range(membership.shape[1]):
            second = max(second, membership[i, other] * (other != own))
        out[i] = min(max(2 * membership[i, own] / (membership[i, own] + second) - 0.5, 0), 1)
    return out


@kernel
def _nearest_border(scores: Array, labels: Array, apart: Array) -> tuple[Array, Array]:
    """Return the least distance to a border, and the least share of the way from one to the own cluster's mean."""
    distances, shares = np.full(len(labels), np.inf, np.float32), np.full(len(labels), np.inf, np.float32)
    for i, own in enumerate(labels):
        for other in range(len(apart)):
            if other != own:
                step = max(scores[i, own] - scores[i, other], 0) / apart[own, other]
                distances[i], shares[i] = min(distances[i], step), min(shares[i], 2 * step / apart[own, other])
    return distances, shares
