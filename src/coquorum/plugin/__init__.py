"""The contract with plugin authors: hooks, records and discovery."""

from ._estimators import from_estimator
from ._hooks import hookimpl
from ._records import (
    FEATURES,
    Algorithm,
    BaseAlgorithm,
    Clusterer,
    CoClusterer,
    ConsensusFunction,
    PluginError,
    Result,
    Validator,
    checked_labels,
    checked_result,
    checked_score,
)
from ._registry import available, builtin, find, installed, registered

__all__ = [
    "FEATURES",
    "Algorithm",
    "BaseAlgorithm",
    "Clusterer",
    "CoClusterer",
    "ConsensusFunction",
    "PluginError",
    "Result",
    "Validator",
    "available",
    "builtin",
    "checked_labels",
    "checked_result",
    "checked_score",
    "find",
    "from_estimator",
    "hookimpl",
    "installed",
    "registered",
]
