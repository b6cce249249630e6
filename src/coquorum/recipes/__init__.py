"""The default pipelines, as lists of steps."""

from ._clustering import Fit, Recipe
from ._coclustering import CoclusterRecipe
from ._defaults import resolved, resolved_coclustering
from ._inputs import Dataset, Request, sample_of, sample_size
from ._model import Model, model_of_labels

__all__ = [
    "CoclusterRecipe",
    "Dataset",
    "Fit",
    "Model",
    "Recipe",
    "Request",
    "model_of_labels",
    "resolved",
    "resolved_coclustering",
    "sample_of",
    "sample_size",
]
