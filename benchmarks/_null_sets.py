"""Simulated data without any groups."""

import anndata as ad
import numpy as np


def null_set(kind, seed, sizes):
    """Return the values of one of `KINDS`. The number of items, within ``sizes``, and all else vary by seed."""
    rng = np.random.default_rng([list(KINDS).index(kind), seed])
    n, p = _between(rng, *sizes), _between(rng, 200 if kind == "uneven depth" else 3, 1_500)
    return KINDS[kind](rng, n, min(p, max(10**7 // n, 200))).astype(np.float32)


def after_scanpy(x, *, are_counts, scale):
    """Return an AnnData as the usual workflow leaves it."""
    import scanpy as sc

    adata = ad.AnnData(x)
    if are_counts:
        sc.pp.normalize_total(adata)
        sc.pp.log1p(adata)
    if scale:
        sc.pp.scale(adata, max_value=10)
    sc.pp.pca(adata, min(50, min(adata.shape) - 1))
    return adata


def _between(rng, low, high):
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def _gaussian(rng, n, p):
    noise = rng.normal(size=(n, p))
    if rng.random() < 0.3:  # neighbouring genes are correlated
        for j in range(1, p):
            noise[:, j] += 0.8 * noise[:, j - 1]
        return noise
    rank = rng.integers(1, 9)
    return noise + rng.normal(size=(n, rank)) * rng.uniform(0.2, 2, rank) @ rng.normal(size=(rank, p))


def _heavy_tailed(rng, n, p):
    df = rng.choice([3, 4, 6])
    if rng.random() < 0.5:  # the tails are in single entries, and else in whole items
        return rng.standard_t(df, size=(n, p))
    return _gaussian(rng, n, p) / np.sqrt(rng.chisquare(df, size=(n, 1)) / df)


def _skewed(rng, n, p):
    if rng.random() < 0.5:
        return rng.gamma(rng.choice([0.5, 1, 2]), size=(n, p))
    return rng.lognormal(sigma=rng.uniform(0.5, 1), size=(n, p))


def _discrete(rng, n, p):
    return rng.poisson(rng.uniform(0.3, 3), size=(n, 2 + p % 30 if rng.random() < 0.5 else p))


def _resampled(rng, n, p):
    if rng.random() < 0.5:
        return np.repeat(_gaussian(rng, max(n // 5, 20), p), 5, axis=0)
    return rng.choice(_gaussian(rng, n, p), n)


def _skewed_and_correlated(rng, n, p):
    if rng.random() < 0.5:
        x = _gaussian(rng, n, p)
        return np.exp(0.6 * x / x.std(axis=0))
    rank = rng.integers(1, 5)
    return rng.normal(size=(n, p)) + rng.gamma(rng.choice([1, 2]), size=(n, rank)) @ rng.normal(size=(rank, p))


def _counts(rng, n, p):
    means = np.exp(rng.normal(rng.uniform(-1, 2), 1.3, p) + rng.normal(0, rng.uniform(0.2, 0.8), (n, 1)))
    size = rng.choice([1, 3, 10])
    return rng.negative_binomial(size, size / (size + means))


KINDS = {
    "correlated Gaussian": _gaussian,
    "heavy-tailed": _heavy_tailed,
    "skewed": _skewed,
    "skewed and correlated": _skewed_and_correlated,
    "discrete": _discrete,
    "resampled": _resampled,
    "uneven depth": _counts,
}
