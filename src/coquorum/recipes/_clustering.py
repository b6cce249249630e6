"""The recipe of `consensus_cluster` and `stability`: its steps, and the order in which data flows through them."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from coquorum._execution import Runs, check_distinct, check_k
from coquorum.core import Array, Ensemble, InputError, Items
from coquorum.steps import (
    BaseRuns,
    ClusterTest,
    Components,
    Confidence,
    Consensus,
    ConsensusResult,
    Data,
    Embed,
    LandmarkEnsemble,
    Landmarks,
    LearnMetric,
    MergeAndSplit,
    NearestLandmarks,
    Normalization,
    Normalize,
    Outliers,
    SelectK,
)

from ._inputs import Dataset, Request
from ._model import Model


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The steps of `~coquorum.tl.consensus_cluster`. Replace any by one with other parameters, or by your own.

    A parameter that is ``None`` is set from the size of the data, and stored as it was set.

    Examples
    --------
    >>> recipe = cq.Recipe(landmarks=cq.steps.Landmarks(n=100), test=None)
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
    neighbors: NearestLandmarks = NearestLandmarks()
    outliers: Outliers = Outliers()
    consensus: Consensus = field(default_factory=Consensus)
    select_k: SelectK = SelectK()
    #: This and the next apply only where the number of clusters is free. ``None`` skips them.
    merge_and_split: MergeAndSplit | None = MergeAndSplit()
    test: ClusterTest | None = ClusterTest()
    confidence: Confidence = Confidence()

    def __post_init__(self) -> None:
        check_steps(self, optional=("merge_and_split", "test"))

    def fit(self, data: Dataset, request: Request) -> "Fit":
        """Cluster ``data``. The recipe has to be `resolved` for it."""
        rng, workers, links = request.rng, request.workers, request.links
        normalization, sample = data.normalized(self.normalize, self.n_sample)
        _check_sizes(data, sample, request.ks)
        if data.is_graph:  # it has no features to embed or to whiten
            ensemble = LandmarkEnsemble(self.base_runs.run(sample, rng("base_runs"), workers))
            return Fit(ensemble, self._scored(self._cut(ensemble, request, lambda: sample), ensemble))

        embedding = self.embed.fit(sample)
        components = data.embedded(embedding, normalization, sample, workers)
        landmarks = self.landmarks.choose(components, links, request.classes, rng("landmarks"))
        marks = components.take(landmarks)
        whitening = self.learn_metric.fit(components, landmarks, links, rng("learn_metric"), workers)
        runs = self.base_runs.run(whitening.whitened(marks.points), rng("base_runs"), workers)
        coordinates = whitening.coordinates(components)
        neighbors = self.neighbors.search(coordinates, landmarks, workers)
        outlier_scores = self.outliers.score(components, neighbors, workers)
        ensemble = LandmarkEnsemble(_with_coordinates(runs, marks, coordinates), neighbors, outlier_scores)
        result = self._cut(ensemble, request, ensemble.landmark_items, marks.scores)
        if self.test is not None and request.may_be_one:
            result = self.test.apply(result, components.scores, sample, rng("test"), workers)
        return Fit(ensemble, self._scored(result, ensemble), normalization, Model.of(embedding, whitening, marks))

    def recut(
        self, runs: Runs, landmarks: Array, outlier_scores: Array, found: ConsensusResult, request: Request, graph: Data
    ) -> ConsensusResult:
        """Cut stored ``runs`` again. If the number of clusters that was ``found`` is allowed, that is the answer."""
        neighbors = (
            None if runs.coordinates is None else self.neighbors.search(runs.coordinates, landmarks, request.workers)
        )
        ensemble = LandmarkEnsemble(replace(runs, ensemble=runs.ensemble.subset(landmarks)), neighbors, outlier_scores)
        first = {found.n_clusters: found.labels} if found.made_by else {}  # the clusters of `stability` are no cut
        is_found = not first.keys().isdisjoint(request.ks or ())
        request = replace(request, ks=None) if is_found else request  # for the cuts around it
        result = self._cut(ensemble, request, graph if neighbors is None else ensemble.landmark_items)
        cuts = {k: first.get(k, labels) for k, labels in result.cuts.items()}
        result = found if is_found else replace(result, p_value=found.p_value)
        return self._scored(replace(result, cuts=cuts | first if is_found and found.labels.any() else cuts), ensemble)

    def _cut(
        self, ensemble: LandmarkEnsemble, request: Request, items: Data, scores: Array | None = None
    ) -> ConsensusResult:
        """Combine the runs into clusters of the landmarks, and carry those to all items."""
        if request.classes is not None:
            return ensemble.given(request.classes)
        links = request.links and request.links.subset(ensemble.landmarks)
        [consensus] = self.consensus.along_axes(ensemble.ensemble, request.ks, cache(items), links, request.seed)
        cut = consensus.cut(self.select_k)
        if self.merge_and_split and request.ks is None and scores is not None and (points := consensus.data()):
            rng = request.rng("merge_and_split")
            cut = self.merge_and_split.revise(cut, points.values, scores, links, rng, request.workers)
        return ensemble.extend(consensus.finish(cut), request.links, k_is_free=request.ks is None)

    def _scored(self, result: ConsensusResult, ensemble: LandmarkEnsemble) -> ConsensusResult:
        result = replace(result, details={**result.details, "n_landmarks": len(ensemble.landmarks)})
        return self.confidence.score(result, ensemble.item_consensus(result.labels), ensemble.coordinates)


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
