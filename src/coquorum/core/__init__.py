"""The data types and shared numerics that the engine and the plugins stand on."""

from ._arrays import (
    MAX_DENSE,
    MAX_PAIRWISE,
    Array,
    Matrix,
    by_size,
    check_pairwise,
    dense,
    is_large,
    one_hot,
    read_only,
    row_blocks,
    spread,
    unit_rows,
)
from ._checks import fraction, non_negative, one_of, positions, positive
from ._cluster_distances import ClusterDistances, cluster_distances
from ._constraints import Constraints, resolve, resolve_cross
from ._ensemble import NOISE, UNSEEN, Ensemble, Overlap
from ._items import Items
from ._kernel import kernel
from ._kmeans import KMeans, kmeans, plus_plus
from ._linalg import ShiftedRows, centered, principal_axes, truncated_svd
from ._links import SOFT_PENALTY, Links
from ._messages import CoquorumWarning, InputError, argument, arguments_as, log, some, unknown, warn
from ._metrics import Geometry, MetricLike, find_metric, manhattan, whiten
from ._neighbors import NeighborIndex, nearest
from ._trees import LINKAGES, consensus_tree, cut_tree, linkage_tree

__all__ = [
    "LINKAGES",
    "MAX_DENSE",
    "MAX_PAIRWISE",
    "NOISE",
    "SOFT_PENALTY",
    "UNSEEN",
    "Array",
    "ClusterDistances",
    "Constraints",
    "CoquorumWarning",
    "Ensemble",
    "Geometry",
    "InputError",
    "Items",
    "KMeans",
    "Links",
    "Matrix",
    "MetricLike",
    "NeighborIndex",
    "Overlap",
    "ShiftedRows",
    "argument",
    "arguments_as",
    "by_size",
    "centered",
    "check_pairwise",
    "cluster_distances",
    "consensus_tree",
    "cut_tree",
    "dense",
    "find_metric",
    "fraction",
    "is_large",
    "kernel",
    "kmeans",
    "linkage_tree",
    "log",
    "manhattan",
    "nearest",
    "non_negative",
    "one_hot",
    "one_of",
    "plus_plus",
    "positions",
    "positive",
    "principal_axes",
    "read_only",
    "resolve",
    "resolve_cross",
    "row_blocks",
    "some",
    "spread",
    "truncated_svd",
    "unit_rows",
    "unknown",
    "warn",
    "whiten",
]
