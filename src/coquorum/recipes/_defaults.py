"""Every default that depends on the size of the data, and every algorithm that the recipes name."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from coquorum.core import MAX_DENSE, Matrix
from coquorum.plugin import Clusterer, CoClusterer, ConsensusFunction, builtin
from coquorum.steps import LINEAR_METRICS, BaseRuns, Components, Descend, Embed, Embedding, choose_transform

from ._inputs import MAX_PLAIN_FEATURES, Dataset, sample_size

if TYPE_CHECKING:
    from ._clustering import Recipe
    from ._coclustering import CoclusterRecipe

_Step = TypeVar("_Step")

_N_COMPONENTS = 50
#: The most clusters that a run is told to make, unless the user asks for more.
MAX_RUN_K = 30
# The landmarks that a group needs to show in the runs.
_PER_GROUP = 15
# From this many items on, small distinct populations would keep a cluster of `rejoin`'s at the cost of two large ones.
_MAX_FOR_REJOIN = 500
_MAX_EXACT_COMPARISONS = 10**8


def resolved(recipe: "Recipe", data: Dataset, ks: list[int] | None) -> "Recipe":
    """Return ``recipe`` with every parameter that is ``None`` set for this data."""
    (n, p), k, is_linear = data.shape, ks[0] if ks else 0, data.metric in LINEAR_METRICS
    # Only a map that is learned from rows can be applied to the rows that were not in the sample.
    n_sample = min(recipe.n_sample or sample_size(p), n) if is_linear and not data.by_column else None
    n_landmarks = n if data.is_graph else min(recipe.landmarks.n or _n_landmarks(n, k), n)
    genes = data.has_genes and data.metric == "euclidean"
    methods = {
        builtin(Clusterer, "leiden"): {"n_iterations": 1},
        builtin(Clusterer, "spectral" if data.is_graph else "kmeans"): {},
    }
    tree = builtin(ConsensusFunction, "agglomerative")
    n_components = 0 if is_linear and p <= MAX_PLAIN_FEATURES else _N_COMPONENTS
    embed = _filled(recipe.embed, n_components=n_components, genes=genes)
    can_scale = bool(embed.genes and embed.n_components and not embed.scale_genes)
    return replace(
        # Where k is free, a second embedding makes the answer vary more with the seed, and no more accurate.
        _filled(recipe, second_embedding=can_scale and n_landmarks == n and k > 0),
        n_sample=n_sample,
        embed=embed,
        landmarks=replace(recipe.landmarks, n=n_landmarks),
        learn_metric=replace(recipe.learn_metric, pilot=_runs(recipe.learn_metric.pilot, methods, n_landmarks, 3, k)),
        base_runs=_runs(recipe.base_runs, methods, n_landmarks, 2, k),
        neighbors=_filled(recipe.neighbors, n_probes=n_probes(n, n_landmarks)),
        consensus=_filled(
            recipe.consensus,
            method=builtin(ConsensusFunction, "rejoin") if n < _MAX_FOR_REJOIN and not data.is_graph else tree,
            min_cluster_size=int(np.clip(n // 100, 2, 4)),
        ),
        select_k=_filled(recipe.select_k, method=recipe.consensus.method or tree),
    )


def resolved_coclustering(recipe: "CoclusterRecipe", x: Matrix) -> "CoclusterRecipe":
    """Do the same for a co-clustering of ``x``."""
    scc, itcc, bcc = (builtin(CoClusterer, name) for name in ("scc", "itcc", "bcc"))
    methods: Any = [scc, itcc, bcc]
    if not isinstance(x, np.ndarray) and np.prod(x.shape) > MAX_DENSE and (x.data < 0).any():
        methods = {bcc: {"basis": [2, 5, 6]}}  # the others need a shift, which would make the matrix dense
    transform = choose_transform(x) if recipe.normalize.transform == "auto" else recipe.normalize.transform
    consensus = _filled(recipe.consensus, method=builtin(ConsensusFunction, "kpmsce"))
    if "counts" in consensus.function.parameters:
        consensus = replace(consensus, params={"counts": transform == "counts", **consensus.params})
    normalize, base_runs = replace(recipe.normalize, transform=transform), _filled(recipe.base_runs, methods=methods)
    return replace(recipe, normalize=normalize, base_runs=base_runs, consensus=consensus)


def inside(recipe: "Recipe", n_items: int, group_size: int | None) -> "Recipe":
    """Return the recipe for a cluster: fewer runs than the whole has, and enough landmarks for its small groups."""
    step, pilot = recipe.descend or Descend(), recipe.learn_metric.pilot
    n_landmarks = max(step.n_landmarks, min(_PER_GROUP * n_items // (group_size or n_items), step.max_landmarks))
    n_landmarks = n_items if n_items <= 1.25 * n_landmarks else n_landmarks
    most_k = _most_k(n_landmarks)
    # The differences among very many types are spread over all components.
    views = recipe.base_runs.n_components if group_size is None else (_N_COMPONENTS,)
    low, high = recipe.base_runs.resolution
    finer = max(float(np.sqrt(n_items / (group_size or n_items))) / 4, 1)  # or the runs would join the groups
    # One view of the components, so that the pilot runs share their search for neighbours.
    pilot = replace(
        pilot,
        n_runs=step.n_pilot_runs,
        told_k_share=0.5,
        n_components=(14,) if group_size is None else views,
        n_clusters=(3, most_k),
    )
    return replace(
        recipe,
        landmarks=replace(recipe.landmarks, n=n_landmarks),
        learn_metric=replace(recipe.learn_metric, pilot=pilot),
        base_runs=replace(
            recipe.base_runs,
            n_runs=step.n_runs,
            n_components=views,
            resolution=(finer * low, finer * high),
            n_clusters=(2, most_k),
            told_k_share=BaseRuns.told_k_share,
        ),
        neighbors=replace(recipe.neighbors, n_probes=n_probes(n_items, n_landmarks)),
        consensus=replace(
            recipe.consensus,
            method=recipe.select_k.method,
            weights=recipe.consensus.weights if isinstance(recipe.consensus.weights, str) else None,
        ),
    )


def embedding_inside(recipe: "Recipe", embedding: Embedding | Components, data: Dataset) -> Embed | None:
    """Return what makes the components inside a cluster; ``None`` where those of the whole leave nothing to choose."""
    step = replace(recipe.embed, n_components=(recipe.descend or Descend()).n_components)
    if data.genes is not None:
        return replace(step, genes=True) if data.genes.shape[1] > MAX_PLAIN_FEATURES else None
    return step if isinstance(embedding, Embedding) and embedding.loadings is not None else None


def n_probes(n_items: int, n_landmarks: int) -> int:
    """Return 0 where the search for the nearest landmarks can be exact."""
    return 2 if n_items * n_landmarks > _MAX_EXACT_COMPARISONS else 0


def _n_landmarks(n_items: int, k: int) -> int:
    size = int(max(np.clip(6 * np.sqrt(n_items), 2_500, 5_000), 10 * k))
    return n_items if n_items <= 2 * size else size


def _most_k(n_items: int) -> float:
    return float(np.clip(np.sqrt(n_items), 4, MAX_RUN_K))


def _runs(step: BaseRuns, methods: Any, n_items: int, least_k: int, k: int) -> BaseRuns:
    most_k = _most_k(n_items)
    if k <= most_k or step.n_clusters is not None:
        return _filled(step, methods=methods, n_clusters=(least_k, most_k))
    # The runs that find k themselves are too coarse for this one, and must not outvote those that are told it.
    return _filled(replace(step, n_clusters=(k, 1.2 * k), told_k_share=max(step.told_k_share, 0.5)), methods=methods)


def _filled(step: _Step, **defaults: Any) -> _Step:
    return replace(step, **{name: value for name, value in defaults.items() if getattr(step, name) is None})  # type: ignore[type-var]
