"""Fill missing values in the way that suits why they are missing."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from coquorum._execution import entries, where, with_entries
from coquorum.core import Array, Items, Matrix, centered, dense, row_blocks, truncated_svd

#: What a missing value gets under each method, in words.
FILLED_WITH = {
    "mean": "their gene's mean",
    "minimum": "a value below their gene's lowest, as they seem to lie under a detection limit",
    "low_rank": "estimates from the other genes, as whole blocks are missing",
}

# Values count as censored if a feature's share of missing ones falls with its mean at least this clearly.
_CENSORED_CORRELATION, _MIN_FEATURES_FOR_CORRELATION = -0.5, 30
# They are missing in blocks if one pattern, of this many rows, has this share of the variance of where they are.
_BLOCK_SHARE, _MIN_BLOCK_ROWS = 0.1, 5
_RANK, _N_SWEEPS, _MAX_ENTRIES_FITTED = 20, 8, 2**23


@dataclass(frozen=True)
class Imputation:
    """What to put in place of missing values."""

    #: A key of `FILLED_WITH`.
    method: str
    #: A value for each feature.
    values: Array
    #: For ``"low_rank"``, features by factors, in units of the noise; the factors are added to ``values``.
    loadings: Array | None = None
    noise: float = 1.0
    #: For ``"low_rank"``, the least and the greatest observed value of each feature, which no estimate passes.
    bounds: Array | None = None

    @classmethod
    def fit(cls, x: Matrix, missing: sparse.csr_array | None, censored: bool = False) -> Self:
        """Learn from ``x`` and the places of its NaN. With ``censored``, those were zeros, so likely low."""
        if missing is None:
            return cls("mean", np.asarray(x.mean(axis=0, dtype=np.float64)))
        means = np.nan_to_num(observed_means(x, missing))
        is_joined = _repeats_patterns(missing)
        if not is_joined and (censored or _is_censored(x, missing, means)):
            observed = np.ma.masked_invalid(dense(x))
            lows = (observed.min(axis=0) - np.median(observed.std(axis=0).filled(0))).filled(0)
            return cls("minimum", lows if observed.min() < 0 else lows.clip(0))
        if is_joined or _is_in_blocks(missing):
            rows = np.random.default_rng(0).permutation(x.shape[0])[: max(_MAX_ENTRIES_FITTED // x.shape[1], 200)]
            sample = dense(x[rows])
            bounds = np.stack([np.fmin(np.fmin.reduce(sample), means), np.fmax(np.fmax.reduce(sample), means)])
            return cls("low_rank", *_factorize(sample - means, means), bounds)
        return cls("mean", means)

    def __call__(self, x: Matrix, missing: sparse.csr_array) -> Matrix:
        """Return a copy of ``x`` without NaN."""
        filled = fill(x, self.values, missing)
        if self.loadings is not None and self.bounds is not None:
            products = filled @ self.loadings - self.values @ self.loadings
            factors = _ridge(products, self.loadings, missing, self.noise)
            estimates = [(factors[block] @ self.loadings.T)[missing[block].nonzero()] for block in row_blocks(*x.shape)]
            estimated = self.values[missing.indices] + np.concatenate(estimates)
            entries(filled)[np.isnan(entries(x))] = estimated.clip(*self.bounds[:, missing.indices])
        return filled


def missing_in(x: Matrix) -> sparse.csr_array | None:
    """Return where ``x`` is NaN, or ``None`` if it is nowhere."""
    return where(x, np.isnan) if np.isnan(entries(x).min(initial=0)) else None


def fill(x: Matrix, by_column: Array, missing: sparse.csr_array) -> Matrix:
    """Return a copy of ``x`` in which each ``missing`` entry has its column's value."""
    values = entries(x).copy()
    values[np.isnan(values)] = by_column[missing.indices]
    return with_entries(x, values)


def observed_means(x: Matrix, missing: sparse.csr_array) -> Array:
    """Return each column's mean over the entries that are not missing; NaN where there are none."""
    counts = x.shape[0] - missing.sum(axis=0)
    sums = with_entries(x, np.nan_to_num(entries(x))).sum(axis=0, dtype=np.float64)
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def _is_censored(x: Matrix, missing: sparse.csr_array, means: Array) -> bool:
    """Tell whether it is the low features that lack values, as in mass spectrometry. Data with zeros has no limit."""
    lacking = missing.sum(axis=0)
    if x.shape[1] < _MIN_FEATURES_FOR_CORRELATION or (x != 0).sum() < 0.99 * np.prod(x.shape):
        return False
    return bool(1 - Items(np.vstack([lacking, means]), "spearman").distances[0, 1] < _CENSORED_CORRELATION)


def _repeats_patterns(missing: sparse.csr_array) -> bool:
    """Tell whether most missing values lie in rows that lack exactly the same features as several others.

    A study or a multiplexed run drops its low features for all its samples. A detection limit drops single values.
    """
    twins, lacking = Items(missing.astype(np.float32)).twins, np.diff(missing.indptr)
    in_block = np.minimum(np.bincount(twins)[twins], lacking) >= _MIN_BLOCK_ROWS
    return bool(lacking[in_block].sum() > missing.nnz / 2)


def _is_in_blocks(missing: sparse.csr_array) -> bool:
    """Tell whether groups of items lack the same features, as after an outer join of data sets."""
    lacking = missing.sum(axis=0)
    shared = missing[:, (lacking > 1) & (lacking < missing.shape[0])].astype(np.float32)
    if min(shared.shape) < 2:
        return False
    (n, p), shares = shared.shape, shared.mean(axis=0)
    u, s, _ = truncated_svd(centered(shared), 1, np.random.default_rng(0))
    top, n_rows = s[0] ** 2 / (n * (shares * (1 - shares)).sum()), 1 / (u**4).sum()
    by_chance = (n**-0.5 + p**-0.5) ** 2  # the edge of the Marchenko-Pastur law
    return bool(n_rows >= _MIN_BLOCK_ROWS and top > min(max(_BLOCK_SHARE, 2 * by_chance), 0.95))


def _factorize(y: Array, means: Array) -> tuple[Array, Array, float]:
    """Fit factors to the observed entries by alternating ridge regressions (Hastie et al. 2015).

    Return the features' offsets and loadings, and the variance of the noise.
    """
    (n, p), lacks = y.shape, np.isnan(y)
    missing, y = sparse.csr_array(lacks), np.nan_to_num(y)
    rank = max(min(_RANK, n // 4, p // 3), 1)
    u, s, _ = truncated_svd(y, rank, np.random.default_rng(0))
    noise = max((np.square(y).sum() - np.square(s).sum()) / (~lacks).sum(), 1e-9 * np.square(y).mean(), 1e-30)
    # The largest singular value of the noise: a penalty of this size leaves no factor that the blocks alone explain.
    penalty = np.sqrt(noise) * (np.sqrt(n) + np.sqrt(p))
    factors = u * np.sqrt(s)
    for _ in range(4 * _N_SWEEPS):
        loadings = _ridge(y.T @ factors, factors, missing.T.tocsr(), penalty)
        factors = _ridge(y @ loadings, loadings, missing, penalty)
    # The penalty also shrinks the estimates, which would set the groups apart. So refit the factors that it left.
    u, s, _ = np.linalg.svd(factors, full_matrices=False)
    factors = u[:, : max(int((s**2 > 0.1 * penalty).sum()), 1)] * np.sqrt(n)
    for _ in range(_N_SWEEPS):
        design = np.column_stack([np.ones(n), factors])
        fitted = _ridge(y.T @ design, design, missing.T.tocsr(), 1.0)
        offsets, loadings = fitted[:, 0], fitted[:, 1:]
        factors = _ridge(np.where(lacks, 0, y - offsets) @ loadings, loadings, missing, noise)
    return means + offsets, loadings, float(noise)


def _ridge(products: Array, design: Array, missing: sparse.csr_array, penalty: float) -> Array:
    """Regress rows on ``design`` over their observed entries, given their ``products`` with it there."""
    first, pattern = np.unique(Items(missing.astype(np.float32)).twins, return_inverse=True)
    r = design.shape[1]
    lost = missing[first] @ (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    inverses = np.linalg.inv(design.T @ design + penalty * np.eye(r) - lost.reshape(-1, r, r))
    return np.einsum("ijk,ik->ij", inverses[pattern], products)
