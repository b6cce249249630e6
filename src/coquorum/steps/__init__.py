"""The steps of the recipes, on plain arrays. Each is a frozen dataclass whose fields are its parameters."""

from coquorum._execution import Runs, Workers

from ._axis_consensus import FEASIBLE_REASON, GIVEN_REASON, Data
from ._base_runs import BaseRuns
from ._cluster_test import ClusterTest
from ._coclustering import CoclusterRuns, EmbedAxes
from ._confidence import Confidence, ItemConsensus
from ._consensus import Consensus
from ._embed import LINEAR_METRICS, Components, Embed, Embedding
from ._imputation import FILLED_WITH, Imputation, fill, missing_in, observed_means
from ._landmark_ensemble import LandmarkEnsemble
from ._landmarks import Landmarks
from ._learn_metric import LearnMetric, Whitening
from ._merge_and_split import MergeAndSplit
from ._neighbors import LandmarkNeighbors, NearestLandmarks, Outliers
from ._normalize import Normalization, Normalize, Scaling
from ._result import ConsensusResult, Cut
from ._run_weights import Weights
from ._select_k import SelectK
from ._value_kinds import MAX_LOG, TransformName, choose_transform, looks_logged

__all__ = [
    "FEASIBLE_REASON",
    "FILLED_WITH",
    "GIVEN_REASON",
    "LINEAR_METRICS",
    "MAX_LOG",
    "BaseRuns",
    "ClusterTest",
    "CoclusterRuns",
    "Components",
    "Confidence",
    "Consensus",
    "ConsensusResult",
    "Cut",
    "Data",
    "Embed",
    "EmbedAxes",
    "Embedding",
    "Imputation",
    "ItemConsensus",
    "LandmarkEnsemble",
    "LandmarkNeighbors",
    "Landmarks",
    "LearnMetric",
    "MergeAndSplit",
    "NearestLandmarks",
    "Normalization",
    "Normalize",
    "Outliers",
    "Runs",
    "Scaling",
    "SelectK",
    "TransformName",
    "Weights",
    "Whitening",
    "Workers",
    "choose_transform",
    "fill",
    "looks_logged",
    "missing_in",
    "observed_means",
]
