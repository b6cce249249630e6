"""The recipe of `consensus_cluster` and `stability`: its steps, and the order in which data flows through them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache, partial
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
    Cut,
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
    #: Whether half of the runs see a second embedding, made with ``scale_genes``, so that not all share one's mistakes.
    #: By default they do where k is given, genes are reduced to components, and all items are landmarks.
    second_embedding: bool | None = None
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
            ensemble = LandmarkEnsemble(self.base_runs.run(sample, links, rng("base_runs"), workers))
            return Fit(ensemble, self._scored(self._cut(ensemble, request, lambda: sample), ensemble))

        embedding = self.embed.fit(sample)
        components = data.embedded(embedding, normalization, sample, workers)
        landmarks = self.landmarks.choose(components, links, request.classes, rng("landmarks"))
        marks, marks_links = components.take(landmarks), links and links.subset(landmarks)
        whitening = self.learn_metric.fit(components, landmarks, links, rng("learn_metric"), workers)
        base_runs = self.base_runs.halved() if self.second_embedding else self.base_runs
        runs = base_runs.run(whitening.whitened(marks.points), marks_links, rng("base_runs"), workers)
        if self.second_embedding:
            scaled = data.embedded(replace(self.embed, scale_genes=True).fit(sample), normalization, sample, workers)
            metric = self.learn_metric.fit(scaled, landmarks, links, rng("second_embed"), workers)
            whitened = metric.whitened(scaled.take(landmarks).points)
            runs = runs.joined(base_runs.run(whitened, marks_links, rng("second_runs"), workers), "embedding")
        coordinates = whitening.coordinates(components)
        neighbors = self.neighbors.search(coordinates, landmarks, workers)
        outlier_scores = self.outliers.score(components, neighbors, workers)
        ensemble = LandmarkEnsemble(_with_coordinates(runs, marks, coordinates), neighbors, outlier_scores)

        def revise(cut: Cut) -> Cut:
            step, points = self.merge_and_split, coordinates[landmarks]
            return step.revise(cut, points, marks.scores, marks_links, rng("merge_and_split"), workers) if step else cut

        result = self._cut(ensemble, request, ensemble.landmark_items, revise)
        if self.test is not None and request.may_be_one:
            result = self.test.apply(result, components.scores, sample, rng("test"), workers)
        return Fit(ensemble, self._scored(result, ensemble), normalization, Model.of(embedding, whitening, marks))

    def recut(
        self, ensemble: LandmarkEnsemble, found: ConsensusResult, request: Request, graph: Data
    ) -> ConsensusResult:
        """Cut stored runs again. If the number of clusters that was ``found`` is allowed, that is the answer."""
        items = graph if ensemble.coordinates is None else ensemble.landmark_items
        first = {found.n_clusters: found.labels} if found.made_by else {}  # the clusters of `stability` are no cut
        if found.n_clusters in first.keys() & set(request.ks or ()):
            revise = partial(replace, labels=found.labels[ensemble.landmarks])
            result = replace(found, cuts=self._cut(ensemble, replace(request, ks=None), items, revise).cuts)
        else:
            result = replace(self._cut(ensemble, request, items), p_value=found.p_value)
        return self._scored(replace(result, cuts={k: first.get(k, cut) for k, cut in result.cuts.items()}), ensemble)

    def _cut(
        self, ensemble: LandmarkEnsemble, request: Request, items: Data, revise: Callable[[Cut], Cut] | None = None
    ) -> ConsensusResult:
        """Combine the runs into clusters of the landmarks, ``revise`` those if k is free, and extend them to all."""
        if request.classes is not None:
            return ensemble.given(request.classes)
        links = request.links and request.links.subset(ensemble.landmarks)
        [consensus] = self.consensus.along_axes(ensemble.ensemble, request.ks, cache(items), links, request.seed)
        cut = consensus.cut(self.select_k)
        if revise is not None and request.ks is None:
            cut = consensus.with_cuts_around(revise(cut), self.select_k)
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
