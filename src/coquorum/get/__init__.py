"""Stored results as data frames. They follow subsetting and renaming, or say that a call has to be run again."""

from ._blocks import blocks, reconstruction
from ._clusters import clusters, markers, membership
from ._runs import consensus_matrix, k_scores, runs
from ._tree import tree

__all__ = [
    "blocks",
    "clusters",
    "consensus_matrix",
    "k_scores",
    "markers",
    "membership",
    "reconstruction",
    "runs",
    "tree",
]
