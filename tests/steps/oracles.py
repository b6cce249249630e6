"""Plain n x n versions of what the package computes from count tables, and ensembles to try them on."""

import anndata as ad
import numpy as np
import pandas as pd

import coquorum as cq

BIO_NAMES = {
    "euclidean": "e",
    "manhattan": "b",
    "pearson": "c",
    "abs_pearson": "a",
    "uncentered": "u",
    "abs_uncentered": "x",
    "spearman": "s",
    "kendall": "k",
}


def same_partition(a, b):
    return np.array_equal(pd.factorize(np.asarray(a))[0], pd.factorize(np.asarray(b))[0])


def clustered(x, method, n_clusters=None, **params):
    adata = ad.AnnData(x)
    cq.tl.cluster(adata, method, n_clusters, key_added="found", **params)
    return adata.obs["found"].cat.codes.to_numpy()


def random_runs(seed, n=40, n_runs=9, k=4, redrawn=0.3, unseen=0.0, noise=0.0):
    """Return planted classes, and runs that agree with them but for the given shares of their labels."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n) % k
    labels = np.where(rng.random((n, n_runs)) < redrawn, rng.integers(k, size=(n, n_runs)), truth[:, None])
    labels = np.column_stack([rng.permutation(k)[run] for run in labels.T])
    labels[rng.random(labels.shape) < noise] = -2
    hidden = rng.random(labels.shape) < unseen
    hidden[np.arange(n), np.arange(n) % n_runs] = False
    return truth, np.where(hidden, -1, labels)


def with_columns(labels):
    """Return an AnnData with a column for each run, and the names of these columns."""
    columns = {f"run{m}": pd.Categorical(np.where(run >= 0, run, np.nan)) for m, run in enumerate(labels.T)}
    return ad.AnnData(obs=pd.DataFrame(columns, index=np.arange(len(labels)).astype(str))), list(columns)


def combined(labels, method, **params):
    adata, names = with_columns(labels)
    cq.tl.consensus(adata, names, method=method, **params)
    return adata.obs["consensus"].cat.codes.to_numpy()


def together(labels):
    return (labels[:, None] == labels) & (labels >= 0) & ~np.eye(len(labels), dtype=bool)


def pair_weights(labels, weights):
    """Return the weight of the runs that joined each pair of different items, and of those that saw it."""
    weights = weights / weights.sum()
    joined = sum(w * together(run) for w, run in zip(weights, labels.T, strict=True))
    seen = sum(w * together(np.where(run == -1, -1, 0)) for w, run in zip(weights, labels.T, strict=True))
    return joined, seen


def disagreement(partition, joined, seen):
    return np.where(together(partition), seen - joined, joined).sum() / 2


def partitions(n):
    """Return every partition of n items."""
    found = [[0]]
    for _ in range(n - 1):
        found = [[*labels, new] for labels in found for new in range(max(labels) + 2)]
    return np.array(found)


def average_linkage(joined, seen):
    """Yield the labels before each merge, and the similarity of the two groups that then merge."""
    labels = np.arange(len(joined))
    while labels.max() > 0:
        members = np.eye(labels.max() + 1)[labels]
        similarity = members.T @ joined @ members / np.maximum(members.T @ seen @ members, 1e-300)
        np.fill_diagonal(similarity, -1)
        a, b = np.unravel_index(similarity.argmax(), similarity.shape)
        yield labels, similarity[a, b]
        labels = pd.factorize(np.where(labels == a, b, labels))[0]
