"""Simulated data without any groups."""

import anndata as ad
import numpy as np

KINDS = ("correlated Gaussian", "heavy-tailed", "negative binomial")
HARDER_KINDS = ("skewed", "discrete", "resampled", "skewed and correlated")


def null_set(seed, kinds=KINDS):
    """Return the kind and the data of null set number ``seed``; sizes and parameters vary with it."""
    rng, kind = np.random.default_rng([7, seed]), kinds[seed % len(kinds)]
    n = round(np.exp(rng.uniform(np.log(20), np.log(600))))
    p = round(np.exp(rng.uniform(np.log(200 if kind == KINDS[2] else 5), np.log(1500))))
    makers = (_gaussian, _heavy_tailed, _counts, _skewed, _discrete, _resampled, _skewed_and_correlated)
    make = dict(zip(KINDS + HARDER_KINDS, makers, strict=True))[kind]
    return kind, ad.AnnData(make(rng, n, p).astype(np.float32))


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
    return rng.poisson(rng.uniform(0.3, 3), size=(n, 2 + p % 30))


def _resampled(rng, n, p):
    return rng.choice(_gaussian(rng, n, p), n)


def _skewed_and_correlated(rng, n, p):
    rank = rng.integers(1, 5)
    return rng.normal(size=(n, p)) + rng.gamma(rng.choice([1, 2]), size=(n, rank)) @ rng.normal(size=(rank, p))


def _counts(rng, n, p):
    means = np.exp(rng.normal(rng.uniform(-1, 2), 1.3, p) + rng.normal(0, rng.uniform(0.2, 0.8), (n, 1)))
    size = rng.choice([1, 3, 10])
    return rng.negative_binomial(size, size / (size + means))
