"""Plots of stored results. Each takes ``ax`` and ``show``, and shares its colours with scanpy through ``uns``."""

from ._certainty import confidence, membership, silhouette
from ._coclusters import blocks, coclusters
from ._comparison import crosstab, validation
from ._expression import markers, profiles
from ._runs import agreement, consensus_matrix
from ._selection_of_k import k_scores, tracking
from ._tree import tree

__all__ = [
    "agreement",
    "blocks",
    "coclusters",
    "confidence",
    "consensus_matrix",
    "crosstab",
    "k_scores",
    "markers",
    "membership",
    "profiles",
    "silhouette",
    "tracking",
    "tree",
    "validation",
]
