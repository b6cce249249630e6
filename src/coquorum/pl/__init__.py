"""Plots of stored results. Each takes ``ax`` and ``show``, and shares its colours with scanpy through ``uns``."""

from ._agreement import agreement
from ._certainty import confidence, membership
from ._coclusters import blocks, coclusters
from ._consensus_matrix import consensus_matrix
from ._crosstab import crosstab
from ._k_scores import k_scores
from ._markers import markers
from ._profiles import profiles
from ._silhouette import silhouette
from ._tracking import tracking
from ._validation import validation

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
    "validation",
]
