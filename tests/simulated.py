"""Planted data, and a few ways to look at a result, for the tests of the recipe and of robustness."""

import anndata as ad
import numpy as np
from sklearn.metrics import adjusted_rand_score


def clouds(sizes, n_features, separation=10.0, seed=0):
    """Round Gaussian groups with their centres `separation` apart, and their numbers in obs["label"]."""
    rng, label = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    if n_features >= len(sizes):
        centers = np.linalg.qr(rng.normal(size=(n_features, len(sizes))))[0].T * separation / np.sqrt(2)
    else:
        centers = np.outer(np.arange(len(sizes)), np.eye(n_features)[0]) * separation
    adata = ad.AnnData(centers[label] + rng.normal(size=(len(label), n_features)))
    adata.obs["label"] = label
    return adata


def counts(sizes, n_genes, seed=0):
    """Negative-binomial counts with very uneven depth."""
    rng, label = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    programs = (rng.random((len(sizes), n_genes)) < 0.15) * rng.normal(0, 1.5, (len(sizes), n_genes))
    means = np.exp(rng.normal(0, 1, n_genes) + programs[label] + rng.normal(0, 0.7, (len(label), 1)))
    adata = ad.AnnData(rng.negative_binomial(5, 5 / (5 + means)).astype(np.float32))
    adata.obs["label"] = label
    return adata


def atlas(n_cells, n_types, n_classes, seed=0):
    """Types around the centres of their classes, with sizes as one over their rank."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, n_types + 1)
    label, classes = rng.choice(n_types, n_cells, p=shares / shares.sum()), np.arange(n_types) % n_classes
    centers = rng.normal(0, 3, (n_classes, 50))[classes] + rng.normal(0, 1.2, (n_types, 50))
    adata = ad.AnnData((centers[label] + rng.normal(size=(n_cells, 50))).astype(np.float32))
    adata.obs["label"], adata.obs["class"] = label, classes[label]
    return adata


def codes(adata, key="consensus"):
    return (adata.obs if key in adata.obs else adata.var)[key].cat.codes.to_numpy()


def ari(adata, key="consensus", truth="label"):
    return adjusted_rand_score((adata.obs if key in adata.obs else adata.var)[truth], codes(adata, key))
