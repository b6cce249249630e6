"""Take out of the data what passes for clusters in a single population: copies, rounding, uneven depth and skew."""

import numpy as np
from scipy.special import ndtri

from coquorum._execution import entries, most_variable
from coquorum.core import Array, Items, Matrix, MetricLike, dense

_MIN_ITEMS_FOR_DEPTH, _MIN_GENES, _MAX_GENES = 20, 50, 5_000
_MIN_VARIATION = 0.02
_DEGREE_IN_DEPTH, _DEGREE_IN_ABUNDANCE = 3, 5
# With fewer features, whole numbers form a coarse grid, on which items coincide by chance.
_MIN_FEATURES_FOR_NO_GRID = 20
# Copies are a cluster if there are fewer distinct items than this, or this many times more of them than is usual.
_MIN_DISTINCT, _MAX_COPIES = 10, 8
# Box-Cox transforms of the distance from a feature's least value: a power, or 0 for a logarithm, and a shift in SDs.
_BOX_COX = ((1, 0), (0.7, 0), (0.5, 0), (0.35, 0), (0.25, 0), (0, 3), (0, 1), (0, 0.4), (0, 0.15), (0, 0.05))
_N_QUANTILES = 64


def without_artefacts(items: Items, n_items: int, rng: np.random.Generator) -> Items:
    """Return a sample of at most ``n_items``, as a test for clusters should see it."""
    some = items.subset(np.sort(rng.permutation(len(items))[:n_items]))
    if some.metric == "precomputed":
        return some
    x = jittered(dense(some.values), rng) if is_on_a_grid(some) else some.values[_without_copies(some.twins)]
    if x.shape[1] >= _MIN_GENES and _is_uneven(depth := (x != 0).sum(axis=1)):
        return _without_depth(x, depth, some.metric)
    if some.metric == "euclidean":
        x = _without_skew(dense(x[:, most_variable(x, _MAX_GENES)]))
    return Items(x, some.metric)


def is_on_a_grid(items: Items) -> bool:
    """Tell whether the items are a few whole numbers each, between which there are gaps even in one population."""
    values = entries(items.values)
    is_narrow = items.metric == "euclidean" and items.shape[1] < _MIN_FEATURES_FOR_NO_GRID
    return bool(is_narrow and (values == values.round()).all())


def jittered(x: Array, rng: np.random.Generator) -> Array:
    """Spread whole numbers over the ranges that round to them."""
    return x + rng.uniform(-0.5, 0.5, x.shape)


def _without_copies(twins: Array) -> Array:
    """Return the rows that are left when copies, as from resampling, count once."""
    _, first, group, sizes = np.unique(twins, return_index=True, return_inverse=True, return_counts=True)
    are_clusters = (sizes > _MAX_COPIES * np.median(sizes)) | (len(sizes) < _MIN_DISTINCT)
    return np.union1d(first, np.flatnonzero(are_clusters[group]))


def _without_skew(x: Array) -> Array:
    """Give each feature the Box-Cox transform with the straightest normal probability plot, and keep its spread.

    The transforms are smooth and monotone, so a gap between clusters stays a gap.
    """
    spread = x.std(axis=0, dtype=np.float64)
    z = ((x - x.mean(axis=0, dtype=np.float64)) / np.where(spread > 0, spread, 1)).astype(np.float32)
    signs = np.where((z * z * z).sum(axis=0) < 0, np.float32(-1), np.float32(1))
    z = z * signs - (z * signs).min(axis=0)
    ranks = np.unique(((np.arange(_N_QUANTILES) + 0.5) * len(z) / _N_QUANTILES).astype(int))
    quantiles, normal = np.sort(z, axis=0)[ranks], ndtri((ranks + 0.5) / len(z))
    best = np.argmax([normal @ _standardized(_box_cox(quantiles, *transform)) for transform in _BOX_COX], axis=0)
    for i, transform in enumerate(_BOX_COX):
        z[:, best == i] = _box_cox(z[:, best == i], *transform)
    return _standardized(z) * signs * spread


def _box_cox(x: Array, power: float, shift: float) -> Array:
    return x**power if power else np.log(x + shift)


def _standardized(x: Array) -> Array:
    return (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-12)


def _without_depth(values: Matrix, depth: Array, metric: MetricLike) -> Items:
    """Subtract what is both smooth in a cell's depth and smooth in a gene's abundance.

    Cell types often differ in depth too. But they differ in particular genes, and depth moves all genes of one
    abundance alike. Depth is measured as the number of genes detected.
    """
    x = dense(values[:, most_variable(values, _MAX_GENES)]).astype(np.float64)
    of_cells = _polynomials(depth, _DEGREE_IN_DEPTH)
    of_genes = np.hstack([_polynomials(level.mean(axis=0), _DEGREE_IN_ABUNDANCE) for level in (x, x != 0)])
    trends = np.linalg.pinv(of_cells) @ (x - x.mean(axis=0))
    x -= of_cells @ (trends @ of_genes) @ np.linalg.pinv(of_genes, rtol=1e-10)
    # What is left has no ties and no zeros, on which ranks and most other metrics depend.
    return Items(x, metric if metric in {"pearson", "uncentered"} else "euclidean")


def _is_uneven(depth: Array) -> bool:
    n = len(depth)
    if n < _MIN_ITEMS_FOR_DEPTH or depth.std() <= _MIN_VARIATION * depth.mean():
        return False
    # Depths that fall into two separate ranges are groups, and not uneven depth.
    without_tails = np.sort(depth)[n // 10 : -n // 10]
    return bool(np.diff(without_tails).max() <= depth.std())


def _polynomials(x: Array, degree: int) -> Array:
    return np.vander((x - x.mean()) / (np.ptp(x) or 1), degree + 1)
