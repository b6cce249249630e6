"""The steps of the recipes, on plain arrays. Each is a frozen dataclass whose fields are its parameters."""

from coquorum._execution import Runs, Workers

from ._artefacts import jittered, originals_of, variable_features
from ._axis_consensus import FEASIBLE_REASON, GIVEN_REASON, AxisConsensus, Data
from ._base_runs import BaseRuns
from ._coclustering import CoclusterRuns, EmbedAxes
from ._confidence import Confidence, ItemConsensus
from ._consensus import Consensus
from ._descend import Descend
from ._embed import LINEAR_METRICS, Components, Embed, Embedding
from ._imputation import FILLED_WITH, Imputation, fill, missing_in, observed_means
from ._join import Joiner, Pairs
from ._landmark_ensemble import LandmarkEnsemble
from ._landmarks import Landmarks
from ._learn_metric import LearnMetric, Whitening
from ._levels import with_levels, with_major_groups, with_mixtures
from ._neighbors import LandmarkNeighbors, NearestLandmarks, Outliers
from ._node import DISTINCT, MIXTURE, UNSUPPORTED, Node
from ._normalize import Normalization, Normalize, Scaling
from ._result import CUTS_AROUND, ConsensusResult, Cut, Level
from ._run_weights import Weights
from ._scaling import geodesic_scaling
from ._select_k import SelectK
from ._split_test import Space, SplitTest, thinned
from ._tree import ClusterTree
from ._tree_constraints import meet_must_links
from ._value_kinds import MAX_LOG, TransformName, choose_transform, looks_logged

__all__ = [
    "CUTS_AROUND",
    "DISTINCT",
    "FEASIBLE_REASON",
    "FILLED_WITH",
    "GIVEN_REASON",
    "LINEAR_METRICS",
    "MAX_LOG",
    "MIXTURE",
    "UNSUPPORTED",
    "AxisConsensus",
    "BaseRuns",
    "ClusterTree",
    "CoclusterRuns",
    "Components",
    "Confidence",
    "Consensus",
    "ConsensusResult",
    "Cut",
    "Data",
    "Descend",
    "Embed",
    "EmbedAxes",
    "Embedding",
    "Imputation",
    "ItemConsensus",
    "Joiner",
    "LandmarkEnsemble",
    "LandmarkNeighbors",
    "Landmarks",
    "LearnMetric",
    "Level",
    "NearestLandmarks",
    "Node",
    "Normalization",
    "Normalize",
    "Outliers",
    "Pairs",
    "Runs",
    "Scaling",
    "SelectK",
    "Space",
    "SplitTest",
    "TransformName",
    "Weights",
    "Whitening",
    "Workers",
    "choose_transform",
    "fill",
    "geodesic_scaling",
    "jittered",
    "looks_logged",
    "meet_must_links",
    "missing_in",
    "observed_means",
    "originals_of",
    "thinned",
    "variable_features",
    "with_levels",
    "with_major_groups",
    "with_mixtures",
]
