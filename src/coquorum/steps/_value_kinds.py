"""Tell counts, intensities and logarithms apart by their values."""

import math
from typing import Literal, TypeAlias

import numpy as np

from coquorum._execution import entries, with_entries
from coquorum.core import Array, Matrix, dense

from ._imputation import missing_in

TransformName: TypeAlias = Literal["auto", "none", "counts", "log", "standardize"]

#: No logarithm of an expression value, in any base in use, gets this large.
MAX_LOG = 30
_MIN_FEATURES_FOR_COUNTS = 20
# Past this many values, the choice looks at evenly spaced rows.
_MAX_JUDGED = 1_000_000


def choose_transform(x: Matrix) -> TransformName:
    """Pick ``"counts"``, ``"log"`` or ``"none"`` from the observed values of an obs-by-var matrix."""
    x = _judged(x)
    values = entries(x)[entries(x) != 0]
    zeros, values = 1 - len(values) / np.prod(x.shape), values[~np.isnan(values)]
    if not len(positive := values[values > 0]):
        return "none"
    negative = 1 - len(positive) / len(values)
    top, middle = np.quantile(positive, [0.999, 0.5])
    unlogged = top > MAX_LOG and top > 8 * middle
    if not negative and x.shape[1] >= _MIN_FEATURES_FOR_COUNTS:
        # Large intensities are whole numbers too, by rounding.
        if unlogged and has_detection_limit(x) and (zeros or positive.min() > 1000 or missing_in(x) is not None):
            return "log"
        if _are_counts(positive) or (zeros > 0.05 and (unlogged or _spreads_like_counts(x))):
            return "counts"
    # Subtracting a background leaves many small negative values, and centring leaves half or more.
    near_positive = negative < 0.45 and -np.quantile(values, 0.001) < top / 4
    return "log" if unlogged and zeros <= 0.05 and near_positive else "none"


def looks_logged(x: Matrix, raw_maximum: float) -> bool:
    """Tell whether ``x`` holds logarithms, where it ought to have raw values up to about ``raw_maximum``."""
    values = np.nan_to_num(entries(x))
    return bool(values.max(initial=0) < min(MAX_LOG, raw_maximum / 5) and not _are_whole(values[values > 0]))


def _judged(x: Matrix) -> Matrix:
    return x[:: max(math.ceil(entries(x).size / _MAX_JUDGED), 1)]


def _are_whole(positive: Array) -> bool:
    """Tell whether most values are at or next to whole numbers, as counts are after a slight correction."""
    near = (abs(positive - positive.round()) < 0.1) & (positive > 0.5)
    # A count of 1 is still 1 after log2(1 + x) or a square root, so the other values have to be whole too.
    others = near[abs(positive - 1) >= 0.1]
    return not len(others) or bool(others.mean() > 0.6)


def _are_counts(positive: Array) -> bool:
    # A score often reaches the end of its scale, and a count does not. Large counts span orders of magnitude.
    whole = positive.round()
    has_tail = whole.max() >= (3 if (middle := np.median(whole)) < MAX_LOG else 8) * middle
    return _are_whole(positive) and has_tail and np.mean(whole == whole.max()) < 0.005


def _spreads_like_counts(x: Matrix) -> bool:
    """Tell whether the most abundant features are skewed, and vary about as much as Poisson counts or more.

    That holds for counts after any scaling or ambient correction. A logarithm takes away one or the other.
    """
    x = with_entries(x, np.nan_to_num(entries(x)))
    top = np.ma.masked_equal(dense(x[:, np.argsort(-x.sum(axis=0))[: max(x.shape[1] // 50, 5)]]), 0)
    dispersion = top.var(axis=0) / top.mean(axis=0)
    skewness = ((top - top.mean(axis=0)) ** 3).mean(axis=0) / top.std(axis=0) ** 3
    return bool(np.median(dispersion.filled(0)) > 0.5 and np.median(skewness.filled(0)) > 0.5)


def has_detection_limit(x: Matrix) -> bool:
    """Tell whether the positive values lie far above 0, and not because they are abundant or scaled-up counts."""
    rows = np.ma.masked_less_equal(np.nan_to_num(dense(x[:: math.ceil(x.shape[0] / 50)])), 0)
    if not rows.count() or np.quantile(rows.compressed(), 0.01) < MAX_LOG:
        return False
    positive, totals = entries(x)[entries(x) > 0], rows.sum(axis=1)
    reaches_zero = positive.min() < MAX_LOG and (positive == positive.round()).all()
    if reaches_zero or np.ma.allclose(totals, 1e6, rtol=0.01):  # the latter are counts or transcripts per million
        return False
    # A count of 1 is the commonest, and so is whatever it was scaled to.
    return bool((rows == rows.min(axis=1, keepdims=True)).sum() < 0.05 * rows.count() + len(rows))
