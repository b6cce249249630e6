"""The transforms of the one-call functions, and the rule that picks one."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy import sparse

from coquorum.core import Array, InputError, Matrix, argument, dense, one_of

from ._values import column_moments, entries, with_entries

TransformName: TypeAlias = Literal["auto", "none", "counts", "log", "standardize"]

# No logarithm of an expression value, in any base in use, gets this large.
_LARGEST_LOG = 30
_LEAST_FEATURES_FOR_COUNTS = 20
# Past this many values, the rule looks at evenly spaced rows.
_MOST_JUDGED = 4_000_000


def choose_transform(x: Matrix) -> str:
    """Pick ``"counts"``, ``"log"`` or ``"none"`` from the values of an obs-by-var matrix."""
    stored_share = entries(x).size / (x.shape[0] * x.shape[1])
    judged = entries(x[:: max(math.ceil(entries(x).size / _MOST_JUDGED), 1)])
    values = judged[judged != 0]
    if not len(positive := values[values > 0]):
        return "none"
    zeros = 1 - stored_share * len(values) / judged.size
    negative = 1 - len(positive) / len(values)
    top, middle = np.quantile(positive, [0.999, 0.5])
    unlogged = top > _LARGEST_LOG and top > 8 * middle
    if not negative and x.shape[1] >= _LEAST_FEATURES_FOR_COUNTS:
        # A score often reaches the end of its scale, and a count does not.
        tail = positive.max() >= 3 * middle and np.mean(positive == positive.max()) < 0.005
        if (tail and (positive == positive.round()).all()) or (unlogged and zeros > 0.05):
            return "counts"
    # Subtracting a background leaves many small negative values, and centring leaves half or more.
    near_positive = negative < 0.45 and -np.quantile(values, 0.001) < top / 4
    return "log" if unlogged and zeros <= 0.05 and near_positive else "none"


@dataclass(frozen=True)
class Transform:
    """A transform with what it learned from the data, so that it treats any block of rows alike."""

    name: str = "none"
    #: The depth that counts are scaled to, or the least value that is logged.
    level: float = 1.0
    mean: Array | None = None
    spread: Array | None = None

    @classmethod
    def fit(cls, name: str, x: Matrix) -> "Transform":
        """Learn the transform ``name`` from an obs-by-var matrix without missing values."""
        one_of("transform", name, get_args(TransformName))
        name = choose_transform(x) if name == "auto" else name
        if name == "standardize":
            mean, variance = column_moments(x)
            # Rounding leaves a constant feature a trace of variance, which must not be blown up.
            varies = (variance > 0) & (_column_ranges(x) > 0)
            return cls(name, mean=mean, spread=np.sqrt(np.where(varies, variance, 1)))
        if name == "none":
            return cls()
        if name == "counts" and x.min() < 0:
            raise InputError(
                f"{argument('transform', name)} needs values of 0 or more, and the data has negative ones."
            )
        levels = x.sum(axis=1, dtype=np.float64) if name == "counts" else entries(x)
        if not (levels := levels[levels > 0]).size:
            raise InputError(f"{argument('transform', name)} needs positive values, and the data has none.")
        if name == "counts":
            return cls(name, float(np.median(levels)))
        # Where a background was subtracted, the values next to zero are noise that a logarithm would blow up.
        return cls(name, float(levels.min() if levels.size == np.prod(x.shape) else np.quantile(levels, 0.01)))

    def __call__(self, x: Matrix) -> Matrix:
        """Return the transformed copy of ``x``. A sparse matrix stays sparse, and then differs by a shift."""
        if self.name == "counts":
            depth = x.sum(axis=1, dtype=np.float64)
            scaled = _scale_rows(x, self.level / np.where(depth > 0, depth, 1))
            np.log1p(entries(scaled), out=entries(scaled))
            return scaled
        if self.name == "log":
            return np.asarray(np.log2(np.maximum(dense(x), self.level)))
        if self.name == "standardize":
            if isinstance(x, np.ndarray):
                return np.asarray((x - self.mean) / self.spread, dtype=x.dtype)
            return sparse.csr_array(x / self.spread, dtype=x.dtype)
        return x


def looks_logged(x: Matrix, raw: Matrix) -> bool:
    """Tell whether ``x`` holds logarithms, where it ought to have values like those of ``raw``."""
    values = entries(x)
    return bool(values.max(initial=0) < min(_LARGEST_LOG, raw.max() / 5) and (values != values.round()).any())


def _column_ranges(x: Matrix) -> Array:
    return np.ptp(x, axis=0) if isinstance(x, np.ndarray) else (x.max(axis=0) - x.min(axis=0)).toarray()


def _scale_rows(x: Matrix, factors: Array) -> Matrix:
    """Return a copy of ``x`` with each row multiplied by its factor."""
    factors = factors.astype(x.dtype)
    per_entry = factors[:, None] if isinstance(x, np.ndarray) else factors.repeat(np.diff(x.indptr))
    return with_entries(x, entries(x) * per_entry)
