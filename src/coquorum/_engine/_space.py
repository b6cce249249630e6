"""The few dozen coordinates that the one-call recipe and `predict` work in."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator

from coquorum.core import Array, Items, Matrix, MetricLike, check_pairwise, find_metric, truncated_svd

from ._values import column_moments, entries, with_entries

N_COMPONENTS = 50
# Data with up to this many features is used as it is. With more, they are taken to be genes.
_MOST_PLAIN_FEATURES = 100
_MOST_GENES = 5_000
# A gene's squared weight is 1 / (its rank as a share of all genes + this).
_RANK_OFFSET = 0.03
# A shift of all genes together is mostly an artefact of the array or the library. This much of it is kept.
_LEVEL_KEPT = 0.3
_SMALL = 2**24


class Coordinates(NamedTuple):
    """Items in a `Space`."""

    #: Items by coordinates: a linear image of the data, or the data itself.
    points: Array
    #: Per item, the length of what the points leave out; ``None`` if they leave out nothing.
    residuals: Array | None = None
    #: Per item, a factor that evens out the strength of the items' profiles.
    scales: Array | None = None

    def take(self, rows: Array | slice) -> "Coordinates":
        """Return some of the items."""
        return Coordinates(*(part if part is None else part[rows] for part in self))  # type: ignore[arg-type]

    @property
    def scaled(self) -> Array:
        """The points to cluster."""
        return self.points if self.scales is None else self.points * self.scales[:, None]


@dataclass(frozen=True)
class Space:
    """A map from blocks of rows to `Coordinates`, learned from a sample."""

    metric: str
    origin: Array
    #: The positions of the features that count, their weights, and the map from them to the points.
    features: Array | None = None
    weights: Array | None = None
    loadings: Array | None = None
    level_kept: float = 1.0
    #: The median length of a weighted profile, if the features are genes.
    typical_length: float | None = None
    #: Whether sparse rows are made dense, as they are where that is cheap, so as to give the very same labels.
    filled: bool = True

    @staticmethod
    def suits(metric: MetricLike) -> bool:
        """Tell whether a metric has a map, which new items can go through too."""
        return metric in {"euclidean", "pearson", "uncentered", "spearman"}

    @classmethod
    def fit(cls, items: Items, genes: bool) -> "Space":
        """Learn the map. With ``genes``, the features that carry the main patterns weigh more."""
        (n, p), metric, rng = items.shape, str(items.metric), np.random.default_rng(0)
        filled = p <= _MOST_PLAIN_FEATURES or n * p <= _SMALL
        x = _prepared(items.values, metric, filled)
        origin, variances = column_moments(x)
        if p <= _MOST_PLAIN_FEATURES:
            return cls(metric, origin.astype(x.dtype))
        genes = genes and metric == "euclidean"
        level_kept = _LEVEL_KEPT if genes else float(not find_metric(metric).center)
        features = np.sort(np.argsort(-variances, kind="stable")[: _MOST_GENES if genes else p])
        x, origin = x if len(features) == p else x[:, features], origin[features]
        profiles = _Profiles(x, origin, np.ones(len(features)), level_kept)
        if genes:
            _, strength, axes = truncated_svd(profiles.evened(), min(10, max(n // 4, 1)), rng, n_iter=2)
            ranks = np.argsort(np.argsort(-np.square(axes * strength).sum(axis=1), kind="stable")) / len(features)
            # With many more items than genes, the components need no help to find the telling ones.
            scarcity = len(features) / (len(features) + n)
            profiles = _Profiles(x, origin, (ranks + _RANK_OFFSET) ** (-scarcity / 2), level_kept)
        # Many items can reveal a faint pattern, such as a rare population, which takes more iterations to single out.
        n_iter = 8 if n > 4 * len(features) else 4
        loadings = profiles.loadings(truncated_svd(profiles.evened(), N_COMPONENTS, rng, n_iter=n_iter)[2])
        typical = profiles.typical_length if genes else None
        return cls(metric, origin, features, profiles.weights, loadings, level_kept, typical, filled)

    def __call__(self, block: Matrix) -> Array:
        """Return the coordinates of a block as one array, for `unpack`."""
        x = _prepared(block, self.metric, self.filled)
        if self.features is None or self.weights is None or self.loadings is None:
            return (x - self.origin).astype(np.float32, copy=False)
        x = x if len(self.features) == x.shape[1] else x[:, self.features]
        profiles = _Profiles(x, self.origin, self.weights, self.level_kept)
        return np.column_stack([profiles.times(self.loadings), profiles.lengths]).astype(np.float32)

    def unpack(self, packed: Array) -> Coordinates:
        """Split what calls to this space returned."""
        if self.loadings is None:
            return Coordinates(packed)
        points, lengths = packed[:, :-1], packed[:, -1]
        residuals = np.sqrt((lengths**2 - np.vecdot(points, points)).clip(0))
        if self.typical_length is None:
            return Coordinates(points, residuals)
        return Coordinates(points, residuals, _evening(lengths, self.typical_length))


def classical_scaling(items: Items) -> Coordinates:
    """Place items whose metric has no map so that their distances are kept as well as they can be."""
    check_pairwise(len(items), f"The one-call recipe under {items.metric!r}", "'euclidean' or 'pearson'")
    left, strength, right = truncated_svd(inner_products(items), N_COMPONENTS, np.random.default_rng(0))
    # A negative eigenvalue shows as opposite singular vectors, and has no coordinate.
    return Coordinates(left * np.sqrt(strength * (np.vecdot(left.T, right.T) > 0)))


def inner_products(items: Items, dtype: type = np.float32) -> Array:
    """Return the inner products of centred points that would have the distances of ``items``."""
    # One minus a cosine is half a squared distance already.
    gram = np.power(items.distances, 1 if items.geometry in {"angular", "axial"} else 2, dtype=dtype)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    gram *= -0.5
    return gram


class _Profiles:
    """Centred and weighted rows, with their common level damped. Sparse ones stay sparse."""

    def __init__(self, x: Matrix, origin: Array, weights: Array, level_kept: float) -> None:
        if isinstance(x, np.ndarray):
            x, origin = x - origin.astype(x.dtype), np.zeros_like(origin)
        self._x, self._origin, self.weights = x.astype(np.float32, copy=False), origin.astype(np.float32), weights
        self._level, self._damping = weights / np.linalg.norm(weights), 1 - level_kept
        squares = with_entries(self._x, np.square(entries(self._x))) @ np.square(weights, dtype=np.float32)
        cross, level = self.times(np.column_stack([weights**2 * origin, weights * self._level])).T
        squares = squares - 2 * cross - weights**2 @ origin**2 - (1 - level_kept**2) * level**2
        self.lengths = np.sqrt(squares.clip(0))

    @property
    def typical_length(self) -> float:
        return float(np.median(self.lengths) or self.lengths.max() or 1)

    def times(self, loadings: Array) -> Array:
        loadings = loadings.astype(np.float32, copy=False)
        return self._x @ loadings - self._origin @ loadings

    def loadings(self, axes: Array) -> Array:
        """Turn axes among the profiles into a map from the centred features."""
        return self.weights[:, None] * self._damped(axes)

    def evened(self) -> LinearOperator:
        """Return the profiles at about equal lengths, so that no few items decide the axes."""
        scales = _evening(self.lengths, self.typical_length)[:, None]

        def forward(axes: Array) -> Array:
            return scales * self.times(self.loadings(axes))

        def backward(scores: Array) -> Array:
            scores = scales * scores
            sums = self._x.T @ scores - np.outer(self._origin, scores.sum(axis=0))
            return self._damped(self.weights[:, None] * sums).astype(np.float32)

        return LinearOperator(self._x.shape, forward, backward, forward, np.float32, backward)

    def _damped(self, vectors: Array) -> Array:
        vectors = vectors.reshape(len(self._level), -1)
        return vectors - self._damping * np.outer(self._level, self._level @ vectors)


def _evening(lengths: Array, typical: float) -> Array:
    """Shrink long profiles, but keep their order: groups that differ only in strength stay apart."""
    return (typical / np.hypot(lengths, typical / 2)).astype(np.float32)


def _prepared(x: Matrix, metric: str, filled: bool) -> Matrix:
    """Return rows whose Euclidean distances follow the metric; sparse ones still have to lose their level."""
    x = x.toarray() if filled and not isinstance(x, np.ndarray) else x
    if metric == "euclidean":
        return x
    return find_metric(metric).prepare(x) if isinstance(x, np.ndarray) else find_metric(metric).prepare_sparse(x).matrix
