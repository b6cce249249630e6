"""The recipe of `consensus_cluster` and `stability`: its steps, and the order in which data flows through them."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np

from coquorum._execution import Runs, check_distinct, check_k
from coquorum.core import Array, Ensemble, InputError, Items
from coquorum.steps import (
    BaseRuns,
    Components,
    Confidence,
    Consensus,
    ConsensusResult,
    Data,
    Descend,
    Embed,
    LandmarkEnsemble,
    Landmarks,
    LearnMetric,
    NearestLandmarks,
    Normalization,
    Normalize,
    Outliers,
    SelectK,
    Space,
    SplitTest,
    Whitening,
    geodesic_scaling,
    originals_of,
)

from ._answers import Answers
from ._defaults import embedding_inside, inside
from ._descent import Clustered, Descent, Part
from ._inputs import Dataset, Features, Request, space_of
from ._model import Model


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The steps of `~coquorum.tl.consensus_cluster`. Replace any by one with other parameters, or by your own.

    A parameter that is ``None`` is set from the size of the data, and stored as it was set.

    Examples
    --------
    >>> recipe = cq.Recipe(landmarks=cq.steps.Landmarks(n=100), descend=None)
    >>> adata = cq.datasets.blobs()
    >>> cq.tl.consensus_cluster(adata, recipe=recipe)
    >>> adata.uns["consensus"]["recipe"]["landmarks"]["n"]
    100
    """

    #: The first two steps learn from this many rows. By default 10,000 to 20,000, the fewer the wider the matrix.
    n_sample: int | None = None
    normalize: Normalize = Normalize()
    embed: Embed = Embed()
    landmarks: Landmarks = Landmarks()
    learn_metric: LearnMetric = LearnMetric()
    base_runs: BaseRuns = BaseRuns()
    #: Whether half of the runs see a second embedding, so that not all share one's mistakes. It has genes of equal
    #: variance and weight, no common shift, and no learned metric.
    #: By default they do where k is given, genes are reduced to components, and all items are landmarks.
    second_embedding: bool | None = None
    neighbors: NearestLandmarks = NearestLandmarks()
    outliers: Outliers = Outliers()
    consensus: Consensus = field(default_factory=Consensus)
    select_k: SelectK = SelectK()
    test: SplitTest = SplitTest()
    #: With ``None``, the tree ends at the clusters of the first consensus.
    descend: Descend | None = Descend()
    confidence: Confidence = Confidence()

    def __post_init__(self) -> None:
        check_steps(self, optional=("descend",))

    def fit(self, data: Dataset, request: Request) -> "Fit":
        """Cluster ``data``. The recipe has to be `resolved` for it."""
        normalization, sample = data.normalized(self.normalize, self.n_sample)
        _check_sizes(data, sample, request.ks)
        embedding = self.embed.fit(sample)
        components = data.embedded(embedding, normalization, sample, request.workers)
        features, space = space_of(data, self.normalize, normalization, sample, components, request.rng("jitter"))
        if data.is_graph:  # it has no features to whiten, and its components serve the tests alone
            ensemble, whitening = self._runs(sample, request)
        elif self.second_embedding:
            scaled = replace(self.embed, scale_genes=True, n_ranking_components=0, shift_kept=0).fit(sample)
            second = data.embedded(scaled, normalization, sample, request.workers)
            ensemble, whitening = self._runs(components, request, second)
        else:
            ensemble, whitening = self._runs(components, request)

        # Shortest paths are too rough a picture of a few items for the simulations to keep their level.
        recipe = replace(self, test=replace(self.test, max_simulated=0)) if data.is_graph else self
        descent = recipe._descent(features, embedding_inside(self, embedding, data))
        part = Part(np.arange(data.shape[0]), space, sample if data.is_graph else components)
        result = self._answers(ensemble, request, lambda: sample).first(descent, part)
        model = Model.of(embedding, whitening, components, ensemble.landmarks, result) if whitening else None
        return Fit(ensemble, result, normalization, model)

    def recut(
        self, ensemble: LandmarkEnsemble, found: ConsensusResult, request: Request, graph: Data
    ) -> ConsensusResult:
        """Cut the tree that was ``found`` again, or else the stored runs."""

        def part() -> Part:
            points = ensemble.coordinates
            points = geodesic_scaling(cast("Items", graph())) if points is None else points
            return Part(np.arange(len(points)), Space(points, len(points)), Components(points))

        return self._answers(ensemble, request, graph).again(found, replace(self, descend=None)._descent(), part)

    def _runs(
        self, clustered: Components | Items, request: Request, second: Components | None = None
    ) -> tuple[LandmarkEnsemble, Whitening | None]:
        """Make the runs on components, and on ``second`` ones if there are any; or on a neighbour graph."""
        rng, workers, links = request.rng, request.workers, request.links
        if isinstance(clustered, Items):
            return LandmarkEnsemble(self.base_runs.run(clustered, links, rng("base_runs"), workers)), None
        landmarks = self.landmarks.choose(clustered, links, request.classes, rng("landmarks"))
        originals = None if links or request.classes is not None else originals_of(clustered.scores)
        landmarks = landmarks if originals is None else np.unique(originals[landmarks])
        marks, marks_links = clustered.take(landmarks), links and links.subset(landmarks)
        whitening = self.learn_metric.fit(clustered, landmarks, links, rng("learn_metric"), workers)
        base_runs = self.base_runs if second is None else self.base_runs.halved()
        runs = base_runs.run(whitening.whitened(marks.points), marks_links, rng("base_runs"), workers)
        if second is not None:
            points = second.take(landmarks).points
            # On this scale no component counts as informative, so the runs see the usual numbers of them.
            plain = Items((points - points.mean(axis=0)) / (points.std(axis=0).max() or 1))
            runs = runs.joined(base_runs.run(plain, marks_links, rng("second_runs"), workers), "embedding")
        coordinates = whitening.coordinates(clustered)
        neighbors = self.neighbors.search(coordinates, landmarks, workers)
        outlier_scores = self.outliers.score(clustered, neighbors, workers)
        outlier_scores = outlier_scores if originals is None else outlier_scores[originals]
        return LandmarkEnsemble(_with_coordinates(runs, marks, coordinates), neighbors, outlier_scores), whitening

    def _answers(self, ensemble: LandmarkEnsemble, request: Request, graph: Data) -> Answers:
        items = graph if ensemble.coordinates is None else ensemble.landmark_items
        links = request.links and request.links.subset(ensemble.landmarks)
        [consensus] = self.consensus.along_axes(ensemble.ensemble, None, cache(items), links, request.seed)
        return Answers(ensemble, consensus, self.select_k, partial(self._scored, ensemble), request)

    def _descent(self, features: Features | None = None, embed: Embed | None = None) -> Descent:
        def cluster(clustered: Components | Items, group_size: int | None, request: Request) -> Clustered:
            recipe = inside(self, len(clustered if isinstance(clustered, Items) else clustered.scores), group_size)
            ensemble, _ = recipe._runs(clustered, request)
            graph = clustered if isinstance(clustered, Items) else None
            found = recipe._answers(ensemble, request, lambda: graph).of_runs(None)
            return Clustered(ensemble, found.labels, found.outlier)

        return Descent(self.test, self.descend, cluster, self._scored, features, embed)

    def _scored(self, ensemble: LandmarkEnsemble, labels: Array) -> ConsensusResult:
        return self.confidence.score(ensemble.given(labels), ensemble.item_consensus(labels), ensemble.coordinates)


class Fit(NamedTuple):
    """What a recipe made."""

    ensemble: LandmarkEnsemble
    result: ConsensusResult
    normalization: Normalization | None = None
    #: ``None`` if new items cannot be embedded.
    model: Model | None = None


def check_steps(recipe: Any, optional: Collection[str] = ()) -> None:
    """Refuse a step that is not of the class of the default one."""
    for step in fields(recipe):
        given, default = (
            getattr(recipe, step.name),
            step.default_factory() if callable(step.default_factory) else step.default,
        )
        if (
            is_dataclass(default)
            and not isinstance(given, type(default))
            and not (given is None and step.name in optional)
        ):
            raise InputError(
                f"`{step.name}` must be a `steps.{type(default).__name__}` or of a subclass of it, not {given!r}."
            )


def _check_sizes(data: Dataset, sample: Items, ks: list[int] | None) -> None:
    if data.shape[0] < 2:
        raise InputError("There is only one item, and nothing to cluster.")
    if ks is not None:
        check_k(ks[0], data.shape[0])
        if data.shape[0] == len(sample):
            check_distinct(ks[0], sample)


def _with_coordinates(runs: Runs, marks: Components, coordinates: Array) -> Runs:
    """Add the coordinates of all items. Duplicates get the same labels, which rounding or a plugin might not give."""
    labels = runs.ensemble.labels[Items(marks.points).twins]
    return Runs(Ensemble(labels, n_clusters=runs.ensemble.n_clusters), runs.table, coordinates)
