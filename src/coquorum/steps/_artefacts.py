"""Take out of the data what passes for clusters in a single population: copies, rounding, uneven depth and skew."""

import numpy as np
from scipy.special import ndtri

from coquorum._execution import most_variable
from coquorum.core import Array, Items, Matrix, dense, principal_axes

_MIN_ITEMS_FOR_DEPTH, _MIN_GENES, _MAX_GENES = 20, 50, 2_000
_MIN_VARIATION = 0.02
_DEGREE_IN_DEPTH, _DEGREE_IN_ABUNDANCE = 3, 5
# Depth is an artefact if its trend is smooth in the genes' abundance by at least this share. Else types differ in it.
_MIN_SMOOTH_SHARE = 0.3
# A feature is discrete if this share of the distinct items, and more than two, have its most common value.
_MIN_TIED_SHARE, _N_CHECKED = 0.05, 1_000
# Copies are a cluster if there are fewer distinct items than this, or this many times more of them than is usual.
_MIN_DISTINCT, _MAX_COPIES = 10, 8
_N_SCREENED, _ROUNDING = 10_000, 1e-4
# Box-Cox transforms of the distance from a feature's least value: a power, or 0 for a logarithm, and a shift in SDs.
_BOX_COX = ((1, 0), (0.7, 0), (0.5, 0), (0.35, 0), (0.25, 0), (0, 3), (0, 1), (0, 0.4), (0, 0.15), (0, 0.05))
_N_QUANTILES = 64


def without_artefacts(items: Items, rng: np.random.Generator) -> Items:
    """Return the items without the effect of their depth or, if that is even, without rounding."""
    x = variable_features(items.values)
    if (corrected := without_depth(x)) is not None:
        # What is left has no ties and no zeros, on which ranks and most other metrics depend.
        return Items(corrected, items.metric if items.metric in {"pearson", "uncentered"} else "euclidean")
    return Items(jittered(x, rng) if items.metric == "euclidean" and x.shape[1] < _MIN_GENES else x, items.metric)


def variable_features(values: Matrix) -> Array:
    """Return as many of the most variable features as a test needs."""
    return dense(values if values.shape[1] <= _MAX_GENES else values[:, most_variable(values, _MAX_GENES)])


def jittered(x: Array, rng: np.random.Generator) -> Array:
    """Blur discrete features by half their spacing, which closes the gaps between their values; else return ``x``."""
    columns, spacings = _discrete_features(x)
    if not len(columns):
        return x
    x = x.astype(np.float32)
    x[:, columns] += rng.standard_normal((len(x), len(columns)), np.float32) * spacings / 2
    return x


def _discrete_features(x: Array) -> tuple[Array, Array]:
    """Return the features that have ties among the distinct rows, and their spacings."""
    some = x[:: -(-len(x) // _N_CHECKED)]
    some = np.sort(some[np.unique(_twins(some))], axis=0)
    run = max(int(_MIN_TIED_SHARE * len(some)), 2)
    is_on_a_line = x.shape[1] == 1 and (some % 1 == 0).all()
    columns = np.flatnonzero((some[run:] == some[:-run]).any(axis=0) | is_on_a_line)
    spacings = np.array([_spacing(column) for column in some.T[columns]], np.float32)
    matter = spacings > _ROUNDING * np.ptp(some, axis=0).max()  # components beyond the rank have ties too
    return columns[matter], spacings[matter]


def _spacing(column: Array) -> float:
    """Return how far the nearer of the other values lie from the most common one."""
    values, counts = np.unique(column, return_counts=True)
    others = np.sort(abs(column - values[counts.argmax()]))[counts.max() :]
    return float(others[len(others) // 5]) if len(others) else 0.0


def originals_of(x: Array) -> Array | None:
    """Return, per row, the row that it is a copy of, as after resampling, or its own; ``None`` without copies.

    Rows that coincide by chance, as discrete ones do, are no copies. Nor are those of a group of identical items.
    """
    some = x[np.random.default_rng(0).choice(len(x), min(len(x), _N_SCREENED), replace=False)]
    if (_twins(some) == np.arange(len(some))).all() or len(_discrete_features(x)[0]):
        return None
    twins, own = _twins(x), np.arange(len(x))
    n_copies, is_first = np.bincount(twins), twins == own
    if is_first.sum() < _MIN_DISTINCT:
        return None
    return np.where(n_copies[twins] > _MAX_COPIES * np.median(n_copies[twins[is_first]]), own, twins)


def _twins(x: Array) -> Array:
    """Return, per row, the first that equals it but for rounding, as after a PCA."""
    keys = x @ np.random.default_rng(0).standard_normal(x.shape[1])
    order, tolerance = np.argsort(keys), _ROUNDING * np.median(abs(keys - np.median(keys)))
    close = np.flatnonzero(np.diff(keys[order]) <= 4 * tolerance)
    is_new = np.ones(len(x), bool)
    is_new[close + 1] = np.linalg.norm(x[order[close + 1]] - x[order[close]], axis=1) > tolerance
    twins = np.empty(len(x), np.int64)
    twins[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[np.cumsum(is_new) - 1]
    return twins if x.shape[1] > 2 else Items(x).twins  # on a line, distinct items come that close too


def without_depth(x: Array) -> Array | None:
    """Subtract what is smooth both in a cell's depth and in a gene's abundance; ``None`` if depth does not matter.

    Cell types often differ in depth too. But they differ in particular genes, and depth moves all genes of one
    abundance alike. Depth is the number of genes above their least value, which scaling leaves as it is.
    """
    detected = x > x.min(axis=0)
    is_censored = detected.sum(axis=0) < len(x) - 1  # every gene has a least value, and those with zeros have it often
    if is_censored.sum() < _MIN_GENES or not _is_uneven(depth := (detected | ~is_censored).sum(axis=1)):
        return None
    means = x.mean(axis=0)
    of_cells = np.linalg.qr(_polynomials(np.log1p(depth), _DEGREE_IN_DEPTH))[0][:, 1:].astype(x.dtype)
    of_genes = np.hstack([_polynomials(level, _DEGREE_IN_ABUNDANCE) for level in (means, detected.mean(axis=0))])
    x = x - means
    trends = of_cells.T @ x
    smooth = (of_genes @ np.linalg.lstsq(of_genes, trends.T, rcond=1e-8)[0]).T.astype(x.dtype)
    linear = trends[0] @ trends[0]
    if smooth[0] @ smooth[0] < _MIN_SMOOTH_SHARE * (linear - (np.vdot(x, x) - linear) / len(x)):
        return None
    x -= of_cells @ smooth
    return x


def in_like_space(features: Array, points: Array, n_components: int = 20) -> Array:
    """Return components of corrected ``features`` that are close to those of ``points``, by one power iteration."""
    points = points - points.mean(axis=0)
    leading = (points @ principal_axes(points, n_components)).astype(features.dtype)
    return features @ np.linalg.qr(features.T @ leading)[0]


def without_skew(items: Items) -> Items:
    """Give each feature the Box-Cox transform with the straightest normal probability plot, and keep its spread.

    The transforms are smooth and monotone, so a gap between clusters stays a gap.
    """
    if items.metric != "euclidean":
        return items
    x = dense(items.values)
    spread = x.std(axis=0, dtype=np.float64)
    z = ((x - x.mean(axis=0, dtype=np.float64)) / np.where(spread > 0, spread, 1)).astype(np.float32)
    signs = np.where((z * z * z).sum(axis=0) < 0, np.float32(-1), np.float32(1))
    z = z * signs - (z * signs).min(axis=0)
    ranks = np.unique(((np.arange(_N_QUANTILES) + 0.5) * len(z) / _N_QUANTILES).astype(int))
    quantiles, normal = np.sort(z, axis=0)[ranks], ndtri((ranks + 0.5) / len(z))
    best = np.argmax([normal @ _standardized(_box_cox(quantiles, *transform)) for transform in _BOX_COX], axis=0)
    for i, transform in enumerate(_BOX_COX):
        z[:, best == i] = _box_cox(z[:, best == i], *transform)
    return Items(_standardized(z) * signs * spread)


def _box_cox(x: Array, power: float, shift: float) -> Array:
    return x**power if power else np.log(x + shift)


def _standardized(x: Array) -> Array:
    return (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-12)


def _is_uneven(depth: Array) -> bool:
    n = len(depth)
    if n < _MIN_ITEMS_FOR_DEPTH or depth.std() <= _MIN_VARIATION * depth.mean():
        return False
    # Depths that fall into two separate ranges are groups, and not uneven depth.
    without_tails = np.sort(depth)[n // 10 : -n // 10]
    return bool(np.diff(without_tails).max() <= depth.std())


def _polynomials(x: Array, degree: int) -> Array:
    return np.vander((x - x.mean()) / (np.ptp(x) or 1), degree + 1, increasing=True)
