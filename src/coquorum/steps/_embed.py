"""Reduce the items to a few dozen principal components."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator

from coquorum._execution import Workers, column_moments, entries, map_rows, most_variable, with_entries
from coquorum.core import Array, Items, Matrix, find_metric, is_large, truncated_svd

from ._kurtosis_test import kurtosis_test
from ._scaling import classical_scaling, geodesic_scaling

#: The metrics under which a linear map gives the components. New items can go through that map too.
LINEAR_METRICS = ("euclidean", "pearson", "uncentered", "spearman")
# Of a gene that is scaled, as a share of the median.
_MIN_VARIANCE = 0.25
_UNIFORM_KURTOSIS = 1.8


class Components(NamedTuple):
    """Items after `Embed`."""

    #: Items by components.
    scores: Array
    #: Per item, the length of what the components leave out; ``None`` if they leave out nothing.
    residuals: Array | None = None
    #: Per item, the factor of its norm shrinkage; ``None`` without any.
    shrinkage: Array | None = None

    def take(self, rows: Array | slice) -> "Components":
        """Return some of the items."""
        return Components(*(part if part is None else part[rows] for part in self))  # type: ignore[arg-type]

    def joined(self, other: "Components") -> "Components":
        """Return these items, and then the ``other`` ones."""
        parts: list[Any] = [a if a is None else np.concatenate([a, b]) for a, b in zip(self, other, strict=True)]
        return Components(*parts)

    @property
    def points(self) -> Array:
        """The scores after norm shrinkage, which are what is clustered."""
        return self.scores if self.shrinkage is None else self.scores * self.shrinkage[:, None]


@dataclass(frozen=True)
class Embed:
    """Weighted PCA by randomised SVD (Halko et al. 2011); under other metrics, classical scaling (Torgerson 1952)."""

    #: The number of components, or 0 to take the features as they are. By default it follows their number.
    n_components: int | None = None
    #: Whether the features are genes, which the fields below apply to. By default, if they come from ``X`` or a layer.
    genes: bool | None = None
    #: Only this many of the most variable genes are used.
    max_genes: int = 5_000
    #: Whether each gene is first divided by its standard deviation, so that the most variable ones do not dominate.
    scale_genes: bool = False
    #: Genes are ranked by their variance in this many leading components; 0 weighs them all alike.
    n_ranking_components: int = 10
    #: A gene's squared weight falls as one over its rank, as a share of all genes, plus this.
    rank_offset: float = 0.03
    #: A shift of all genes together is mostly an artefact of the array or the library. This share of it is kept,
    #: or all of it if the items fall into groups along it.
    shift_kept: float = 0.3
    #: Whether each item is partly L2-normalised, so that extreme ones do not dominate the PCA.
    shrink_norms: bool = True

    def fit(self, items: Items) -> "Embedding | Components":
        """Learn the map from a sample of the items. Where the metric has none, return their components."""
        if items.geometry == "graph":
            return Components(geodesic_scaling(items))
        if items.metric not in LINEAR_METRICS:
            return Components(classical_scaling(items, self.n_components or 1))
        # The seed is fixed, as the components are meant to be exact. Small sparse data gives what dense data does.
        metric, rng, as_dense = (
            str(items.metric),
            np.random.default_rng(0),
            not (self.n_components and is_large(items.values)),
        )
        x = _prepared(items.values, metric, as_dense)
        if not self.n_components:
            return Embedding(metric, column_moments(x)[0].astype(x.dtype))
        shift_kept = self.shift_kept if self.genes else float(not find_metric(metric).center)
        features = (
            most_variable(x, self.max_genes) if self.genes and x.shape[1] > self.max_genes else np.arange(x.shape[1])
        )
        x = x if len(features) == x.shape[1] else x[:, features]
        means, variances = column_moments(x)
        scales = np.ones(len(features))
        if self.genes and self.scale_genes:  # the floor keeps barely expressed genes from being blown up
            scales = (np.maximum(variances / (np.median(variances) or variances.max() or 1), _MIN_VARIANCE)) ** -0.5
        if self.genes and _parts_groups(x @ scales.astype(x.dtype)):
            shift_kept = 1.0
        profiles = _Profiles(x, means, scales, shift_kept)
        if self.genes and self.n_ranking_components:
            profiles = _Profiles(x, means, scales * self._gene_weights(profiles, rng), shift_kept)
        # Among many items, a rare population may make a component just above the noise, which converges slowly.
        n_iter = 8 if x.shape[0] > 4 * x.shape[1] else 4
        axes = truncated_svd(profiles.operator(self.shrink_norms), self.n_components, rng, n_iter=n_iter)[2]
        median_norm = profiles.median_norm if self.genes and self.shrink_norms else None
        return Embedding(
            metric, means, features, profiles.weights, profiles.loadings(axes), shift_kept, median_norm, as_dense
        )

    def _gene_weights(self, profiles: "_Profiles", rng: np.random.Generator) -> Array:
        operator = profiles.operator(self.shrink_norms)
        n_items, n_genes = operator.shape
        _, strength, axes = truncated_svd(operator, min(self.n_ranking_components, max(n_items // 4, 1)), rng, n_iter=2)
        ranks = np.argsort(np.argsort(-np.square(axes * strength).sum(axis=1), kind="stable")) / n_genes
        # With many more items than genes, the PCA needs no help to find the informative ones.
        return (ranks + self.rank_offset) ** (-n_genes / (n_genes + n_items) / 2)


@dataclass(frozen=True)
class Embedding:
    """What `Embed` learned: a map from blocks of rows to their components."""

    metric: str
    means: Array
    #: The positions of the features that count, their weights, and the map from them to the components.
    features: Array | None = None
    weights: Array | None = None
    loadings: Array | None = None
    shift_kept: float = 1.0
    #: The median norm of a weighted row, if norms are shrunk.
    median_norm: float | None = None
    #: Whether sparse rows are made dense.
    as_dense: bool = True

    def __call__(self, block: Matrix) -> Array:
        """Return the scores of a block and, after a PCA, each row's norm as a last column."""
        x = _prepared(block, self.metric, self.as_dense)
        if self.features is None or self.weights is None or self.loadings is None:
            return (x - self.means).astype(np.float32, copy=False)
        x = x if len(self.features) == x.shape[1] else x[:, self.features]
        profiles = _Profiles(x, self.means, self.weights, self.shift_kept)
        return np.column_stack([profiles.times(self.loadings), profiles.norms]).astype(np.float32)

    def transform(self, matrix: Any, prepare: Callable[[Matrix], Matrix] | None, workers: Workers) -> Components:
        """Return the components of all rows, which are read block by block and passed through ``prepare``."""
        width = len(self.means) if self.loadings is None else self.loadings.shape[1] + 1
        packed = map_rows(matrix, self if prepare is None else partial(_chained, prepare, self), width, workers)
        if self.loadings is None:
            return Components(packed)
        scores, norms = packed[:, :-1], packed[:, -1]
        residuals = np.sqrt((norms**2 - np.vecdot(scores, scores)).clip(0))
        return Components(scores, residuals, _shrinkage(norms, self.median_norm) if self.median_norm else None)


class _Profiles:
    """Centred and weighted rows, of whose common shift only a share is kept. Sparse ones stay sparse."""

    def __init__(self, x: Matrix, means: Array, weights: Array, shift_kept: float) -> None:
        if isinstance(x, np.ndarray):
            x, means = x - means.astype(x.dtype), np.zeros_like(means)
        self._x, self._means, self.weights = x.astype(np.float32, copy=False), means.astype(np.float32), weights
        self._shift, self._removed = weights / np.linalg.norm(weights), 1 - shift_kept
        squares = with_entries(self._x, np.square(entries(self._x))) @ np.square(weights, dtype=np.float32)
        cross, shifts = self.times(np.column_stack([weights**2 * means, weights * self._shift])).T
        self.norms = np.sqrt((squares - 2 * cross - weights**2 @ means**2 - (1 - shift_kept**2) * shifts**2).clip(0))

    @property
    def median_norm(self) -> float:
        return float(np.median(self.norms) or self.norms.max() or 1)

    def times(self, loadings: Array) -> Array:
        loadings = loadings.astype(np.float32, copy=False)
        return self._x @ loadings - self._means @ loadings

    def loadings(self, axes: Array) -> Array:
        """Turn axes among the profiles into a map from the centred features."""
        return self.weights[:, None] * self._without_shift(axes)

    def operator(self, shrink_norms: bool) -> LinearOperator:
        factors = _shrinkage(self.norms, self.median_norm)[:, None] if shrink_norms else np.float32(1)

        def forward(axes: Array) -> Array:
            return factors * self.times(self.loadings(axes))

        def backward(scores: Array) -> Array:
            scores = factors * scores
            sums = self._x.T @ scores - np.outer(self._means, scores.sum(axis=0))
            return self._without_shift(self.weights[:, None] * sums).astype(np.float32)

        return LinearOperator(self._x.shape, forward, backward, forward, np.float32, backward)

    def _without_shift(self, vectors: Array) -> Array:
        vectors = vectors.reshape(len(self._shift), -1)
        return vectors - self._removed * np.outer(self._shift, self._shift @ vectors)


def _parts_groups(shifts: Array) -> bool:
    """Tell whether the shifts are far from those of one population, and two-valued rather than flat."""
    z = (shifts - shifts.mean()) / (shifts.std() or 1)
    is_two_valued = np.mean(z**4) - np.mean(z**3) ** 2 < _UNIFORM_KURTOSIS
    return bool(is_two_valued and kurtosis_test(shifts[:, None], None, None, None) < 1e-3)


def _chained(first: Callable[[Matrix], Matrix], second: Callable[[Matrix], Array], block: Matrix) -> Array:
    return second(first(block))


def _shrinkage(norms: Array, median: float) -> Array:
    """Shorten long rows, but keep their order, so that groups which differ only in strength stay apart."""
    return (median / np.hypot(norms, median / 2)).astype(np.float32)


def _prepared(x: Matrix, metric: str, as_dense: bool) -> Matrix:
    """Return rows whose Euclidean distances follow the metric; sparse ones still have to lose their mean."""
    x = x.toarray() if as_dense and not isinstance(x, np.ndarray) else x
    if metric == "euclidean":
        return x
    return find_metric(metric).prepare(x) if isinstance(x, np.ndarray) else find_metric(metric).prepare_sparse(x).matrix
