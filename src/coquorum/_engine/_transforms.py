"""Put values on a scale on which distances mean something, and fill those that are missing."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy import sparse

from coquorum.core import Array, InputError, Matrix, argument, dense, one_of

from ._imputation import Imputation, fill, missing_in, observed_means
from ._values import column_moments, entries, where, with_entries

TransformName: TypeAlias = Literal["auto", "none", "counts", "log", "standardize"]

# No logarithm of an expression value, in any base in use, gets this large.
_MAX_LOG = 30
_MIN_FEATURES_FOR_COUNTS = 20
# Cells have at least this many times the counts of empty droplets; cell types seldom differ so much.
_MIN_DEPTH_RATIO = 20
# Past this many values, the choice looks at evenly spaced rows.
_MAX_JUDGED = 4_000_000


@dataclass(frozen=True)
class Normalize:
    """Transform the values, and fill those that are missing."""

    #: ``"counts"`` scales each item to one depth and takes log1p, ``"log"`` takes log2, and ``"standardize"`` z-scores
    #: each feature. ``"auto"`` picks one of the first two, or ``"none"``, from the values.
    transform: TransformName = "auto"
    #: Counts are scaled to their median depth, or to this if it is less. In deeper libraries a pseudocount of 1 would
    #: leave the logarithms of barely expressed genes too noisy.
    max_depth: float = 1e6
    #: Items that typically have at most this many counts, beside others that have far more, are empty droplets.
    empty_depth: float = 50

    def __post_init__(self) -> None:
        one_of("transform", self.transform, get_args(TransformName))

    def fit(self, x: Matrix) -> tuple["Normalization", Matrix]:
        """Learn from an obs-by-var matrix, and return also its normalised copy."""
        name = choose_transform(x) if self.transform == "auto" else self.transform
        scaling = self._scaling(name, x)
        x = scaling(x)
        missing = missing_in(x)
        imputation = Imputation.fit(x, missing, censored=scaling.zeros_are_missing)
        return Normalization(scaling, imputation), x if missing is None else imputation(x, missing)

    def empty_droplets(self, totals: Array) -> Array:
        """Mark any separate mode of tiny ``totals``, and totals of 0 unless many others are nearly 0."""
        empty, logs = np.zeros(len(totals), bool), np.log1p(totals)
        # Unfiltered barcodes have several such modes: sequencing errors, then ambient RNA.
        while (low := _lower_mode(logs[~empty], np.log1p(self.empty_depth))).any():
            empty[~empty] = low
        rest = totals[~empty & (totals > 0)]
        return empty | ((totals == 0) & (np.sum(rest < self.empty_depth / 10) <= 0.05 * len(rest)))

    def _scaling(self, name: str, x: Matrix) -> "Scaling":
        if name == "none":
            return Scaling()
        missing = missing_in(x)
        means = x.mean(axis=0, dtype=np.float64) if missing is None else np.nan_to_num(observed_means(x, missing))
        if name == "standardize":
            x = x if missing is None else fill(x, means, missing)
            variance = column_moments(x)[1]
            # Rounding leaves a constant feature a trace of variance, which must not be blown up.
            varies = (variance > 0) & (_column_ranges(x) > 0)
            return Scaling(name, means=means, spread=np.sqrt(np.where(varies, variance, 1)))
        levels = _depths(x, means) if name == "counts" else entries(x)
        if not (levels := levels[levels > 0]).size:
            raise InputError(f"{argument('transform', name)} needs positive values, and the data has none.")
        if name == "counts":
            return Scaling(name, min(float(np.median(levels)), self.max_depth), means)
        if levels.size == np.prod(x.shape) - (0 if missing is None else missing.nnz):
            return Scaling(name, float(levels.min()))
        if not (entries(x) < 0).any() and _has_detection_limit(_judged(x)):
            return Scaling(name, float(levels.min()), zeros_are_missing=True)
        # Where a background was subtracted, the values next to zero are noise that a logarithm would blow up.
        return Scaling(name, float(np.quantile(levels, 0.01)))


@dataclass(frozen=True)
class Scaling:
    """A transform with what it learned from the data. Missing values stay missing."""

    name: str = "none"
    #: The depth that counts are scaled to, or the least value that is logged.
    level: float = 1.0
    #: Per feature, before the transform.
    means: Array | None = None
    spread: Array | None = None
    #: Whether 0 stands for a value under the detection limit.
    zeros_are_missing: bool = False

    def __call__(self, x: Matrix) -> Matrix:
        """Return the transformed copy of ``x``. A sparse matrix stays sparse, and then differs by a shift."""
        if self.name == "counts":
            depths = _depths(x, self.means)
            factors = (self.level / np.where(depths > 0, depths, 1)).astype(x.dtype)
            values = entries(x) * (factors[:, None] if isinstance(x, np.ndarray) else factors.repeat(np.diff(x.indptr)))
            return with_entries(x, np.log1p(values, out=values))
        if self.name == "log":
            x = dense(x)
            return np.log2(np.maximum(np.where(x == 0, np.nan, x) if self.zeros_are_missing else x, self.level))
        if self.name == "standardize":
            if isinstance(x, np.ndarray):
                return np.asarray((x - self.means) / self.spread, dtype=x.dtype)
            return sparse.csr_array(x / self.spread, dtype=x.dtype)
        return x


@dataclass(frozen=True)
class Normalization:
    """What `Normalize` learned. It treats any block of rows alike."""

    scaling: Scaling
    imputation: Imputation

    def __call__(self, x: Matrix) -> Matrix:
        """Return ``x`` transformed, and without missing values."""
        x = self.scaling(x)
        return x if (missing := missing_in(x)) is None else self.imputation(x, missing)


def choose_transform(x: Matrix) -> TransformName:
    """Pick ``"counts"``, ``"log"`` or ``"none"`` from the observed values of an obs-by-var matrix."""
    x = _judged(x)
    values = entries(x)[entries(x) != 0]
    zeros, values = 1 - len(values) / np.prod(x.shape), values[~np.isnan(values)]
    if not len(positive := values[values > 0]):
        return "none"
    negative = 1 - len(positive) / len(values)
    top, middle = np.quantile(positive, [0.999, 0.5])
    unlogged = top > _MAX_LOG and top > 8 * middle
    if not negative and x.shape[1] >= _MIN_FEATURES_FOR_COUNTS:
        # Large intensities are whole numbers too, by rounding.
        if unlogged and _has_detection_limit(x) and (zeros or positive.min() > 1000 or missing_in(x) is not None):
            return "log"
        if _are_counts(positive) or (zeros > 0.05 and (unlogged or _spreads_like_counts(x))):
            return "counts"
    # Subtracting a background leaves many small negative values, and centring leaves half or more.
    near_positive = negative < 0.45 and -np.quantile(values, 0.001) < top / 4
    return "log" if unlogged and zeros <= 0.05 and near_positive else "none"


def looks_logged(x: Matrix, raw_maximum: float) -> bool:
    """Tell whether ``x`` holds logarithms, where it ought to have raw values up to about ``raw_maximum``."""
    values = np.nan_to_num(entries(x))
    return bool(values.max(initial=0) < min(_MAX_LOG, raw_maximum / 5) and not _are_whole(values[values > 0]))


def _judged(x: Matrix) -> Matrix:
    return x[:: max(math.ceil(entries(x).size / _MAX_JUDGED), 1)]


def _are_whole(positive: Array) -> bool:
    """Tell whether most values are at or next to whole numbers, as counts are after a slight correction."""
    return not len(positive) or bool(np.mean((abs(positive - positive.round()) < 0.1) & (positive > 0.5)) > 0.6)


def _are_counts(positive: Array) -> bool:
    # A score often reaches the end of its scale, and a count does not. Large counts span orders of magnitude.
    whole = positive.round()
    has_tail = whole.max() >= (3 if (middle := np.median(whole)) < _MAX_LOG else 8) * middle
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


def _has_detection_limit(x: Matrix) -> bool:
    """Tell whether all positive values lie far above 0, and not because they are single counts scaled up."""
    rows = np.ma.masked_less_equal(np.nan_to_num(dense(x[:: math.ceil(x.shape[0] / 50)])), 0)
    if not rows.count() or np.quantile(rows.compressed(), 0.01) < _MAX_LOG:
        return False
    # A count of 1 is the commonest, and so is whatever it was scaled to.
    return bool((rows == rows.min(axis=1, keepdims=True)).sum() < 0.05 * rows.count() + len(rows))


def _lower_mode(logs: Array, limit: float) -> Array:
    """Split log depths by 2-medians, and mark the lower part if it lies under ``limit`` and far from the upper."""
    low = logs < min(limit + np.log(2), logs.max(initial=0) - np.log(_MIN_DEPTH_RATIO))
    while low.any():
        lower, upper = np.median(logs[low]), np.median(logs[~low])
        if ((moved := logs < (lower + upper) / 2) == low).all():
            # Empty droplets outnumber the cells. A minority may be a type with little RNA, unless it has next to none.
            is_empty = lower <= (limit if low.mean() > 0.5 else limit - np.log(5))
            return low & (is_empty and upper >= max(lower + np.log(_MIN_DEPTH_RATIO), limit + np.log(2)))
        low = moved
    return low


def _depths(x: Matrix, means: Array | None) -> Array:
    """Return each row's total count. Where values are missing, estimate it from the others by the ``means``."""
    if (entries(x) < 0).any():
        raise InputError(
            f"{argument('transform', 'counts')} needs values of 0 or more, and the data has negative ones."
        )
    totals = x.sum(axis=1, dtype=np.float64)
    if means is None or not np.isnan(totals).any():
        return np.asarray(totals)
    observed = 1 - (where(x, np.isnan) @ means) / (means.sum() or 1)
    return with_entries(x, np.nan_to_num(entries(x))).sum(axis=1, dtype=np.float64) / observed.clip(1e-6)


def _column_ranges(x: Matrix) -> Array:
    return np.ptp(x, axis=0) if isinstance(x, np.ndarray) else (x.max(axis=0) - x.min(axis=0)).toarray()
