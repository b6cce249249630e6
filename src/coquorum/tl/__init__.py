"""Tools: cluster, combine and score. They store their results in the AnnData, and never change ``X``."""

from ._cluster import cluster
from ._consensus import consensus
from ._consensus_cluster import consensus_cluster
from ._consensus_cocluster import consensus_cocluster
from ._ensemble import ensemble
from ._markers import markers
from ._predict import predict
from ._recut import recut
from ._stability import stability
from ._validate import validate

__all__ = [
    "cluster",
    "consensus",
    "consensus_cluster",
    "consensus_cocluster",
    "ensemble",
    "markers",
    "predict",
    "recut",
    "stability",
    "validate",
]
