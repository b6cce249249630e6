"""Test for a curve, a branch or overlapping clusters, by a kurtosis that is too low for the skew.

For whitened points x, take the variance of |x|^2 that x does not explain linearly: Mardia's kurtosis less the squared
skewness of Mori, Rohatgi and Szekely. In d dimensions it is 2d for a Gaussian, and more for any mixture of independent
gamma or log-normal sources, and for heavy tails. It falls to 0 as the items gather in clusters or along a curve.
"""

import numpy as np
from scipy.special import ndtr

from coquorum.core import Array, principal_axes

from ._dip_test import MIN_SIDE, cross_fitted

_DIMENSIONS, _ITEMS_PER_DIMENSION = (1, 2, 3, 4, 6), 4
# In simulations, the lower tail of the logarithm is that of a normal distribution with this share of Mardia's variance.
_LOWER_TAIL = 0.72
# No real population is exactly Gaussian, which among many items would be enough to reject.
_MISFIT = 0.07
# An item with this share of a leading component's variance would pass for a cluster by itself, and is left out.
_MAX_LEVERAGE = 0.5
_MIN_ITEMS, _N_FEATURES = 10, 300


def kurtosis_test(points: Array, features: Array | None, first: Array | None, n_on_sphere: int | None) -> float:
    """Return the p-value, over the leading components and the discriminant of the mask ``first``, by Simes' rule.

    What ``features`` that are flat or two-valued by themselves explain is no evidence. Nor is it if rows have been
    scaled to one length, in ``n_on_sphere`` dimensions.
    """
    rows = np.arange(len(points))
    for is_last in (False, False, True):
        x = points[rows] - points[rows].mean(axis=0, dtype=np.float64)
        if len(x) < _MIN_ITEMS or not x.any():
            return 1.0
        leading = x @ principal_axes(x, max(_DIMENSIONS))
        leading /= leading.std(axis=0)
        if is_last or (is_usual := np.square(leading[:, :2]).max(axis=1) < _MAX_LEVERAGE * len(x)).all():
            break
        rows = rows[is_usual]
    features, first = (None if values is None else values[rows] for values in (features, first))
    most = min(leading.shape[1], len(x) // _ITEMS_PER_DIMENSION)
    subspaces = [leading[:, :d] for d in _DIMENSIONS if d <= most]
    if first is not None and MIN_SIDE <= first.sum() <= len(x) - MIN_SIDE:
        along = np.empty((len(x), 1))
        along[first, 0], along[~first, 0] = cross_fitted(x[first], x[~first])
        subspaces += [(along - along.mean()) / (along.std() or 1)] * 2  # the split's own axis counts twice
    allowed = _Allowance(features, leading, n_on_sphere)
    p_values = np.sort([_p_value(z, allowed(z)) for z in subspaces if z.any()])
    return float((p_values * len(p_values) / np.arange(1, len(p_values) + 1)).min(initial=1))


def _p_value(z: Array, allowed: float) -> float:
    (n, d), squares = z.shape, np.vecdot(z, z)
    skewness = squares @ z / n
    expected = d * (d + 2) * ((n - 1) / (n + 1) - 2 * (n - 2) / ((n + 1) * (n + 3))) - d * d
    ratio = max(squares.var() - skewness @ skewness, 1e-3) / (max(allowed, 1e-9) * expected)
    return float(ndtr(np.log(ratio) / np.sqrt(_LOWER_TAIL * 2 * (d + 2) / (d * n) + _MISFIT**2)))


class _Allowance:
    """The share of a Gaussian's statistic that a single population may have in a subspace."""

    def __init__(self, features: Array | None, leading: Array, n_on_sphere: int | None) -> None:
        self._features, self._n_on_sphere = features, n_on_sphere
        if features is not None:
            loadings = np.square(leading.T.astype(features.dtype) @ features)
            weighty = np.argsort(-(loadings / (loadings.sum(axis=1, keepdims=True) + 1e-30)).max(axis=0))
            x = features[:, weighty[:_N_FEATURES]]
            self._features = x - x.mean(axis=0)
            z = self._features / (x.std(axis=0) + 1e-20)
            squares = z * z
            # Skew with light tails is a rare group, unless the feature is discrete.
            skews = np.where((x == x.min(axis=0)).sum(axis=0) > 1, (squares * z).mean(axis=0), 0)
            self._flatness = (3 + skews**2 - (squares * squares).mean(axis=0)).clip(0, 2)

    def __call__(self, z: Array) -> float:
        d, share = z.shape[1], 1.0
        if self._features is not None:
            leverages = np.square(np.linalg.qr(self._features.T @ z.astype(self._features.dtype))[0]).sum(axis=1)
            share -= self._flatness @ leverages**2 / (2 * d)
        return share if self._n_on_sphere is None else share * max(self._n_on_sphere - d, 0) / (self._n_on_sphere + 2)
