"""Finish raw labels into an answer: place outliers, meet constraints, and give each item a confidence."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from coquorum.core import Array, Ensemble, Items, Links, by_size, row_blocks, spread

from ._confidence import Backing

#: Gives the data behind an ensemble, or ``None``. Few steps need it, so it is read only when asked for.
Data: TypeAlias = Callable[[], Items | None]

# A spread of this many items is enough to tell a stray's cluster, and bounds the work.
_MOST_CANDIDATES = 5_000


@dataclass(frozen=True)
class Partition:
    """The answer on one axis. Clusters are numbered from 0, the largest first."""

    labels: Array
    #: Items by clusters, with rows that sum to 1.
    membership: Array
    confidence: Array
    outlier: Array
    #: Labels at other numbers of clusters.
    cuts: Mapping[int, Array] = field(default_factory=dict)
    #: Further arrays with a row per item.
    arrays: Mapping[str, Array] = field(default_factory=dict)

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return int(self.membership.shape[1])

    @classmethod
    def scored(cls, labels: Array, backing: Backing, outlier: Array, coordinates: Array | None = None) -> "Partition":
        """Give each item its membership and its confidence."""
        membership = backing.membership(labels)
        return cls(labels, membership, backing.confidence(labels, membership, coordinates), outlier)

    def with_outliers(self, mask: Array | None) -> "Partition":
        """Add the items outside ``mask`` as outliers: in the largest cluster, and with no confidence."""
        return Partition(
            spread(self.labels, mask, 0),
            spread(self.membership, mask, 1 / self.n_clusters),
            spread(self.confidence, mask, 0),
            spread(self.outlier, mask, True),
            {k: spread(labels, mask, 0) for k, labels in self.cuts.items()},
            {name: spread(np.asarray(values), mask, 0) for name, values in self.arrays.items()},
        )


def settle(ensemble: Ensemble, raw: Array, min_size: int, data: Data, links: Links | None) -> tuple[Array, Array]:
    """Return labels for all items that meet the hard constraints, and which items were outliers."""
    labels = by_size(raw) if (raw >= 0).any() else np.arange(len(raw))
    sizes = np.bincount(labels[labels >= 0])
    kept = sizes >= min(min_size, sizes[0])
    if links is not None and links.known is not None:  # what the user has named is no outlier
        kept[labels[links.known.astype(bool) & (labels >= 0)]] = True
    if links is not None and not kept.all() and links.room(kept.sum()) > kept.sum():
        kept[labels[links.cannot].clip(0)] = True  # the cannot-links need the small clusters
    outlier = (labels < 0) | ~kept[labels.clip(0)]
    if outlier.any():
        labels = ensemble.complete(by_size(np.where(outlier, -1, labels)))
        if (strays := labels < 0).any():
            labels[strays] = labels[nearest_among(data(), strays, ~outlier)]
    if links is not None and not links.are_met(labels):
        labels = links.meet(labels, ensemble.association(labels))
    return by_size(labels), outlier


def nearest_among(items: Items | None, askers: Array, candidates: Array) -> Array:
    """Return, for each item in the mask ``askers``, the nearest in ``candidates``; without data, the first."""
    rows, others = np.flatnonzero(askers), np.flatnonzero(candidates)
    if items is None:
        return np.full(len(rows), others[0])
    if items.geometry == "graph":
        # The last column serves an item with no candidate among its neighbours.
        neighbors = np.column_stack([items.neighbors(30)[rows], np.full(len(rows), others[0])])
        first = (candidates[neighbors] & (neighbors >= 0)).argmax(axis=1)
        return np.asarray(neighbors[np.arange(len(rows)), first])
    others = others[:: math.ceil(len(others) / _MOST_CANDIDATES)]
    nearest = [items.between(rows[block], others).argmin(axis=1) for block in row_blocks(len(rows), 1024)]
    return others[np.concatenate(nearest)]
