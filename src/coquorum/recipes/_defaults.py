"""Every default that depends on the size of the data, and every algorithm that the recipes name."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from coquorum.core import MAX_DENSE, Matrix
from coquorum.plugin import Clusterer, CoClusterer, ConsensusFunction, builtin
from coquorum.steps import LINEAR_METRICS, BaseRuns, choose_transform

from ._inputs import Dataset

if TYPE_CHECKING:
    from ._clustering import Recipe
    from ._coclustering import CoclusterRecipe

_Step = TypeVar("_Step")

# Up to this many features are used as they are. More are reduced to this many components.
_MAX_PLAIN_FEATURES, _N_COMPONENTS = 100, 50
_MAX_RUN_K = 30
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
    n_components = 0 if is_linear and p <= _MAX_PLAIN_FEATURES else _N_COMPONENTS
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


def sample_size(n_features: int) -> int:
    """Return the number of rows to learn from: about 33 million values."""
    return int(np.clip(2**25 // max(n_features, 1), 10_000, 20_000))


def n_probes(n_items: int, n_landmarks: int) -> int:
    """Return 0 where the search for the nearest landmarks can be exact."""
    return 2 if n_items * n_landmarks > _MAX_EXACT_COMPARISONS else 0


def _n_landmarks(n_items: int, k: int) -> int:
    size = int(max(np.clip(6 * np.sqrt(n_items), 2_500, 5_000), 10 * k))
    return n_items if n_items <= 2 * size else size


def _runs(step: BaseRuns, methods: Any, n_items: int, least_k: int, k: int) -> BaseRuns:
    most_k = max(min(_MAX_RUN_K, np.sqrt(n_items)), 4)
    if k <= most_k or step.n_clusters is not None:
        return _filled(step, methods=methods, n_clusters=(least_k, most_k))
    # The runs that find k themselves are too coarse for this one, and must not outvote those that are told it.
    return _filled(replace(step, n_clusters=(k, 1.2 * k), told_k_share=max(step.told_k_share, 0.5)), methods=methods)


def _filled(step: _Step, **defaults: Any) -> _Step:
    return replace(step, **{name: value for name, value in defaults.items() if getattr(step, name) is None})  # type: ignore[type-var]
