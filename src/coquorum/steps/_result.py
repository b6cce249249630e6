"""What the consensus step returns, and later steps add to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coquorum.core import Array, spread
from coquorum.plugin import Result

#: A recipe keeps the cuts into up to this many more and fewer clusters than its answer has.
CUTS_AROUND = 10


@dataclass(frozen=True)
class Cut(Result):
    """What a consensus function returned, with outliers still unlabelled."""

    made_by: Mapping[str, Any] = field(default_factory=dict, kw_only=True)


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
    #: Of the test for any clusters at all; NaN if it was not made.
    p_value: float = np.nan
    #: The names of the clusters, if they are not their numbers.
    names: Sequence[Any] | None = None
    #: From `Confidence`: items by clusters, with rows that sum to 1, and a score per item.
    membership: Array = field(default_factory=lambda: np.empty((0, 0)))
    confidence: Array = field(default_factory=lambda: np.empty(0))

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return int(self.labels.max()) + 1

    def with_outliers(self, mask: Array | None) -> "ConsensusResult":
        """Add the items outside ``mask`` as outliers: in the largest cluster, and with no confidence."""
        return replace(
            self,
            labels=spread(self.labels, mask, 0),
            outlier=spread(self.outlier, mask, True),
            cuts={k: spread(labels, mask, 0) for k, labels in self.cuts.items()},
            arrays={name: spread(np.asarray(values), mask, 0) for name, values in self.arrays.items()},
            membership=spread(self.membership, mask, 1 / self.membership.shape[1]),
            confidence=spread(self.confidence, mask, 0),
        )
