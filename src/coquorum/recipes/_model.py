"""Place new items in the clusters of a reference, through what a recipe learned from it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from coquorum._execution import Workers
from coquorum.core import Array, Items, one_hot
from coquorum.steps import Components, ConsensusResult, Embedding, ItemConsensus, Whitening

from ._defaults import n_probes

if TYPE_CHECKING:
    from ._clustering import Recipe

_MIN_LANDMARKS = 12


@dataclass(frozen=True)
class Model:
    """The way from normalised values to the landmarks of a reference."""

    embedding: Embedding
    whitening: Whitening
    landmarks: Components
    #: Their positions among the items, right after a fit.
    rows: Array | None = None

    @classmethod
    def of(
        cls,
        embedding: Embedding | Components,
        whitening: Whitening,
        components: Components,
        landmarks: Array,
        result: ConsensusResult,
    ) -> "Model | None":
        """Return the model, if the embedding is a map that can be stored. Rare clusters get further landmarks."""
        if type(embedding) is not Embedding or type(whitening) is not Whitening:
            return None
        labels = (result.fine or result).labels
        is_rare = np.bincount(labels[landmarks], minlength=labels.max() + 1) < _MIN_LANDMARKS
        others = np.setdiff1d(np.flatnonzero(is_rare[labels]), landmarks)
        rows = np.r_[landmarks, others[pd.Series(others).groupby(labels[others]).cumcount() < _MIN_LANDMARKS]]
        return cls(embedding, whitening, components.take(rows), rows)

    def place(self, components: Components, labels: Array, recipe: "Recipe", workers: Workers) -> ConsensusResult:
        """Let new items follow their nearest landmarks, whose clusters are ``labels``."""
        n = len(labels)
        joined = self.landmarks.joined(components)
        coordinates = self.whitening.coordinates(joined)
        neighbors = replace(recipe.neighbors, n_probes=n_probes(len(coordinates), n)).search(
            coordinates, np.arange(n), workers
        )
        outlier_scores = recipe.outliers.score(joined, neighbors, workers)[n:]
        votes = neighbors.average(one_hot(labels).toarray())[n:]
        result = ConsensusResult(votes.argmax(axis=1), outlier_scores > 0.5, np.empty(0))
        consensus = ItemConsensus(votes, votes.max(axis=1), 1 - outlier_scores)
        return recipe.confidence.score(result, consensus, coordinates[n:], (coordinates[:n], labels))


def model_of_labels(recipe: "Recipe", items: Items, labels: Array, workers: Workers) -> Model:
    """Fit a model to clusters that come without one. All ``items`` are its landmarks."""
    embedding = cast("Embedding", recipe.embed.fit(items))
    components = embedding.transform(items.values, None, workers)
    return Model(embedding, recipe.learn_metric.fit_labels(components.points, [labels]), components)
