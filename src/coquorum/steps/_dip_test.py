"""Test for a dip in density between two clusters, along a discriminant that the tested items had no part in."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import bdtr

from coquorum.core import Array

#: A smaller cluster has too few items for a discriminant and a test.
MIN_SIDE = 3
_MAX_FITTED, _MAX_PROJECTED = 500, 10_000
# The smaller cluster is not thinned below this.
_ENOUGH = 200
# A few items can look tight by chance, so their variance is pulled towards the pooled one, as by this many more.
_PRIOR_ITEMS = 5
# The windows in which a dip is looked for, as shares of the way between those on the two clusters, and the
# share of the level that each gets.
_WINDOWS = np.array([[0, 1], [0.25, 0.75], [0.4, 0.6], [0, 0.7], [0.3, 1]])
_WEIGHTS = np.array([0.4, 0.2, 0.1, 0.15, 0.15])
_FAR_IN_THE_TAIL = 2.5
_MAD_TO_SD = 1.4826


class Dip(NamedTuple):
    """The result of `dip_test`."""

    p_value: float
    #: The distance of the two means, in standard deviations. The halves of a Gaussian have 2.7, and of a uniform 3.5.
    separation: float


def dip_test(points: Array, first: Array, second: Array) -> Dip:
    """Test whether the ``points`` at two lists of positions come from one unimodal distribution.

    Under one peak, the density in a window between two others is at least that of the emptier of them, whatever the
    skew and the tails. The counts in the windows then give an exact binomial test.
    """
    smaller = min(len(first), len(second))
    if smaller < MIN_SIDE:
        return Dip(1.0, 0.0)
    step = min(-(-(len(first) + len(second)) // _MAX_PROJECTED), max(smaller // _ENOUGH, 1))
    sides = cross_fitted(points[first[::step]], points[second[::step]])
    sizes, medians = np.array([len(side) for side in sides]), np.array([_median(side) for side in sides])
    if medians[1] <= medians[0]:
        return Dip(1.0, 0.0)
    deviations = np.array([_median(abs(side - median)) for side, median in zip(sides, medians, strict=True)])
    spreads = np.sqrt(_moderated((_MAD_TO_SD * deviations) ** 2, sizes))
    # A few items of other clusters must not hide how far apart these two are.
    a, b = (
        side.clip(at - 3 * spread, at + 3 * spread) for side, at, spread in zip(sides, medians, spreads, strict=True)
    )
    separation = (b.mean() - a.mean()) / np.sqrt(_moderated(np.array([a.var(), b.var()]), sizes).mean() + 1e-8)
    return Dip(_p_value(np.sort(np.concatenate(sides)), medians, spreads, sizes), float(separation))


def cross_fitted(first: Array, second: Array) -> tuple[Array, Array]:
    """Project every other item of two clusters on Fisher's discriminant of the remaining ones, and the other way round.

    A discriminant finds a gap among the items that it was fitted to in noise too.
    """
    out = np.empty(len(first)), np.empty(len(second))
    for fold in (0, 1):
        direction, middle = _discriminant(first[1 - fold :: 2], second[1 - fold :: 2])
        for projected, side in zip(out, (first, second), strict=True):
            projected[fold::2] = side[fold::2] @ direction.astype(side.dtype) - middle
    return out


def _discriminant(*sides: Array) -> tuple[Array, float]:
    """Return the direction, scaled so that the means lie 1 apart, and the point midway between them."""
    a, b = (side[:: -(-len(side) // _MAX_FITTED)].astype(np.float64) for side in sides)
    mean_a, mean_b = a.mean(axis=0), b.mean(axis=0)
    residuals, difference = np.concatenate([a - mean_a, b - mean_b]), mean_b - mean_a
    (n, d), covariance = residuals.shape, residuals.T @ residuals / len(residuals)
    variance = np.trace(covariance) / d + 1e-9 * difference @ difference or 1
    covariance.flat[:: d + 1] += variance * (0.05 + 2.5 * d / n)
    direction = lapack.dposv(covariance, difference)[1]
    direction /= direction @ difference or 1
    return direction, (mean_a + mean_b) @ direction / 2


def _p_value(ordered: Array, medians: Array, spreads: Array, sizes: Array) -> float:
    distance = medians[1] - medians[0]
    shares = 0.45 * distance * spreads / (spreads.sum() or 1)
    reach = np.clip(shares, spreads / 2, 1.3 * spreads).clip(distance / 50, distance / 4)
    on_clusters = np.diff(np.searchsorted(ordered, [medians - reach, medians + reach]), axis=0)
    # The tail of a far larger cluster has to thin out before a dip can show. With 2 for 2.7, this is where a Gaussian
    # tail is as dense as the smaller cluster's peak.
    tail = spreads * np.sqrt(2.7 * np.log(sizes / sizes.min()))
    start = np.maximum(reach, np.minimum(tail, 0.7 * (distance - reach[::-1])))
    windows = medians[0] + start[0] + (distance - start.sum()) * _WINDOWS
    between, widths = np.diff(np.searchsorted(ordered, windows)), np.diff(windows)
    shares, large = widths / (widths + 2 * reach), sizes.argmax()
    if start[large] >= _FAR_IN_THE_TAIL * spreads[large]:
        # Out there the density of any population falls at least as one over the distance, so widths count as logs.
        widths = abs(np.diff(np.log(abs(windows - medians[large]))))[:, 0]
        shares[:, 1 - large] = widths / (widths + np.log((distance + reach[1 - large]) / (distance - reach[1 - large])))
    tails = bdtr(between, between + on_clusters, shares)
    return min(float((tails.max(axis=1) / _WEIGHTS).min()), 1.0)


def _moderated(variances: Array, sizes: Array) -> Array:
    return (sizes * variances + _PRIOR_ITEMS * (sizes @ variances) / sizes.sum()) / (sizes + _PRIOR_ITEMS)


def _median(x: Array) -> float:
    return float(np.partition(x, len(x) // 2)[len(x) // 2])
