"""What the co-clusterers start from: scaled matrices, initial labels, and the refilling of empty clusters."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from coquorum.core import Array, Items, Matrix, kmeans, one_of, truncated_svd, unit_rows

Init: TypeAlias = Literal["seeded", "random"]
INITS = get_args(Init)

# Singular vectors are computed in steps of this many, so that runs of different sizes share them.
_RANK_STEP = 6
# A start has only to be near: the alternation does the rest.
_POWER_STEPS, _LLOYD_STEPS = 2, 20


def start_labels(
    items: Items,
    sizes: tuple[int, int],
    rng: np.random.Generator,
    init: Init,
    *,
    counts: bool = False,
    own_effects: tuple[bool, bool] = (False, False),
) -> list[Array]:
    """Assign rows and columns at random to clusters of equal size, or run k-means on each axis of a truncated SVD.

    For the SVD, the rows of ``counts`` are L2-normalised. On an axis whose items have ``own_effects``, those that
    differ only by an offset, or for counts by a factor, lie together.
    """
    if one_of("init", init, INITS) == "random":
        return [rng.permutation(n) % k for n, k in zip(items.shape, sizes, strict=True)]
    rank = 2 * max(sizes)
    shared = math.ceil(rank / _RANK_STEP) * _RANK_STEP
    u, s, v = items.cached(("start", shared, counts), lambda: _factors(items.values, shared, counts))
    u, s, v = u[:, :rank], s[:rank], v[:, :rank]
    labels = []
    for own, other, k, has_own_effect in zip((u, v), (v, u), sizes, own_effects, strict=True):
        points = own * s
        if has_own_effect:
            points = unit_rows(points) if counts else _without_offsets(points, other)
        labels.append(kmeans(standardized(points), k, rng, max_iter=_LLOYD_STEPS).labels.astype(np.int64))
    return labels


def refilled(labels: Array, costs: Array) -> Array:
    """Give each empty cluster, in place, the item whose cost rises least; ``costs`` is clusters by items."""
    sizes = np.bincount(labels, minlength=len(costs))
    for empty in np.flatnonzero(sizes == 0):
        rise = costs[empty] - costs[labels, np.arange(len(labels))]
        item = np.where(sizes[labels] > 1, rise, np.inf).argmin()
        sizes[labels[item]] -= 1
        labels[item], sizes[empty] = empty, 1
    return labels


def _without_offsets(points: Array, basis: Array) -> Array:
    """Return points as far apart as the rows of ``points @ basis.T`` are once each is centred."""
    return points @ np.linalg.qr(basis - basis.mean(axis=0)).R.T


def _factors(x: Matrix, rank: int, counts: bool) -> tuple[Array, Array, Array]:
    operator: Any = x
    if counts:
        squares = np.vecdot(x, x) if isinstance(x, np.ndarray) else x.power(2).sum(axis=1)
        operator = Scaled(x, inverse_root(squares), np.ones(x.shape[1], x.dtype))
    return truncated_svd(operator, rank, np.random.default_rng(0), n_iter=_POWER_STEPS)


@dataclass(frozen=True)
class Scaled:
    """A matrix with its rows and columns scaled, for `truncated_svd`. SciPy's operators would copy a sparse one."""

    x: Any
    left: Array
    right: Array

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return len(self.left), len(self.right)

    @property
    def dtype(self) -> Any:
        """The type of the values."""
        return self.x.dtype

    @property
    def T(self) -> "Scaled":
        """The transpose."""
        return Scaled(self.x.T, self.right, self.left)

    def __matmul__(self, block: Array) -> Array:
        return self.left[:, None] * (self.x @ (self.right[:, None] * block))


def inverse_root(values: Array) -> Array:
    """Return ``1 / sqrt(values)``, and 0 for 0."""
    return 1 / np.sqrt(np.where(values > 0, values, np.inf))


def standardized(points: Array) -> Array:
    """Centre and scale points, so that k-means in 32 bits sees their differences in any unit."""
    points = points - points.mean(axis=0, dtype=np.float64)
    return points / (np.abs(points).max() or 1)
