"""Put values on a scale on which distances mean something, and fill those that are missing."""

from dataclasses import dataclass
from typing import get_args

import numpy as np
from scipy import sparse

from coquorum._execution import column_moments, entries, where, with_entries
from coquorum.core import Array, InputError, Matrix, argument, dense, one_of

from ._imputation import Imputation, fill, missing_in, observed_means
from ._value_kinds import TransformName, choose_transform, has_detection_limit

# Cells have at least this many times the counts of empty droplets; cell types seldom differ so much.
_MIN_DEPTH_RATIO = 20
# Droplets are loaded thinly, so that few hold two cells. At least this share of them is then empty.
_MIN_EMPTY_SHARE = 0.8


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
        extremes = (
            float(np.fmin.reduce(entries(x), None, initial=0)),
            float(np.fmax.reduce(entries(x), None, initial=0)),
        )
        x = scaling(x)
        missing = missing_in(x)
        imputation = Imputation.fit(x, missing, censored=scaling.zeros_are_missing)
        x = x if missing is None else imputation(x, missing)
        means = imputation.values if imputation.method == "mean" else x.mean(axis=0, dtype=np.float64)
        return Normalization(scaling, imputation, means, *extremes), x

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
        if not (entries(x) < 0).any() and has_detection_limit(x):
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
    #: Per feature, after both.
    means: Array
    #: Of the values before the transform. They show whether new data is in the same units.
    minimum: float
    maximum: float

    def __call__(self, x: Matrix) -> Matrix:
        """Return ``x`` transformed, and without missing values."""
        x = self.scaling(x)
        return x if (missing := missing_in(x)) is None else self.imputation(x, missing)


def _lower_mode(logs: Array, limit: float) -> Array:
    """Split log depths by 2-medians, and mark the lower part if it lies under ``limit`` and far from the upper."""
    low = logs < min(limit + np.log(2), logs.max(initial=0) - np.log(_MIN_DEPTH_RATIO))
    while low.any():
        lower, upper = np.median(logs[low]), np.median(logs[~low])
        if ((moved := logs < (lower + upper) / 2) == low).all():
            # Fewer items may be a type with little RNA, unless it has next to none.
            is_empty = lower <= (limit if low.mean() > _MIN_EMPTY_SHARE else limit - np.log(5))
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
