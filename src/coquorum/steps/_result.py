"""What the consensus step returns, and later steps add to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from coquorum.core import Array, spread
from coquorum.plugin import Result

from ._tree import ClusterTree

#: A recipe keeps the cuts into up to this many more and fewer clusters than its answer has.
CUTS_AROUND = 10


@dataclass(frozen=True)
class Cut(Result):
    """What a consensus function returned, with outliers still unlabelled."""

    made_by: Mapping[str, Any] = field(default_factory=dict, kw_only=True)


class Level(NamedTuple):
    """A level of the tree other than the answer. Clusters are numbered from 0, the largest first."""

    labels: Array
    confidence: Array

    def with_outliers(self, mask: Array | None, home: int) -> "Level":
        """Add the items outside ``mask``, in the cluster of the item at ``home``."""
        return Level(spread(self.labels, mask, self.labels[home]), spread(self.confidence, mask, 0))


@dataclass(frozen=True)
class ConsensusResult:
    """The answer on one axis. Clusters are numbered from 0, the largest first."""

    labels: Array
    #: The items that fitted no cluster, and were given the nearest.
    outlier: Array
    #: The weight of each run in this answer.
    weights: Array
    #: Why there are this many clusters.
    reason: str = ""
    #: What made the labels, for ``params``.
    made_by: Mapping[str, Any] = field(default_factory=dict)
    #: Labels and scores at other numbers of clusters.
    cuts: Mapping[int, Array] = field(default_factory=dict)
    scores: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    #: Further arrays with a row per item, and all else that the consensus function reports.
    arrays: Mapping[str, Array] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    #: Of the first split; NaN if it was not tested.
    p_value: float = np.nan
    #: The names of the clusters, if they are not their numbers.
    names: Sequence[Any] | None = None
    #: From `Confidence`: items by clusters, with rows that sum to 1, and a score per item.
    membership: Array = field(default_factory=lambda: np.empty((0, 0)))
    confidence: Array = field(default_factory=lambda: np.empty(0))
    #: From a recipe: the tree of which ``labels`` are a cut, and its levels above and below them.
    tree: ClusterTree | None = None
    coarse: Level | None = None
    fine: Level | None = None

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1

    def with_outliers(self, mask: Array | None) -> "ConsensusResult":
        """Add the items outside ``mask`` as outliers: in the largest cluster, and with no confidence."""
        if mask is None:
            return self
        home = 0 if self.fine is None else int(np.where(self.labels == 0, self.fine.labels, len(mask)).argmin())
        return replace(
            self,
            tree=self.tree and self.tree.take(spread(np.arange(len(self.labels)), mask, home)),
            coarse=self.coarse and self.coarse.with_outliers(mask, home),
            fine=self.fine and self.fine.with_outliers(mask, home),
            labels=spread(self.labels, mask, 0),
            outlier=spread(self.outlier, mask, True),
            cuts={k: spread(labels, mask, 0) for k, labels in self.cuts.items()},
            arrays={name: spread(np.asarray(values), mask, 0) for name, values in self.arrays.items()},
            membership=spread(self.membership, mask, 1 / self.membership.shape[1]),
            confidence=spread(self.confidence, mask, 0),
        )
