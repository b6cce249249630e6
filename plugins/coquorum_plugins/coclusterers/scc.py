"""Spectral co-clustering."""

import numpy as np

from coquorum.core import Array, Items, Matrix, kmeans, one_of, truncated_svd
from coquorum.plugin import CoClusterer

from ._starts import INITS, Init, Scaled, inverse_root, standardized

# The first singular value is 1, and vectors whose values are below this are rounding errors.
_MIN_VALUE = 1e-6


def fit(
    items: Items, n_clusters: tuple[int, int], *, rng: np.random.Generator, init: Init = "seeded"
) -> tuple[Array, Array]:
    """Spectral co-clustering of the bipartite graph of rows and columns (Dhillon 2001).

    Singular vectors 2 to ``1 + ceil(log2(max(k, l)))`` of ``Dr^-1/2 X Dc^-1/2``, where the ``D`` hold the row and
    column sums, embed both axes. Each axis gets a k-means run of its own, so that k and l may differ. It starts
    from k-means++ seeds or, with ``init="random"``, from random items.
    """
    one_of("init", init, INITS)
    rank = max(int(np.ceil(np.log2(max(n_clusters)))), 1)
    embeddings = items.cached(("scc", rank), lambda: _embed(items.values, rank))
    labels = []
    for points, k in zip(embeddings, n_clusters, strict=True):
        start = rng.choice(len(points), k, replace=False) if init == "random" else None
        labels.append(kmeans(points, k, rng, start=start).labels)
    return labels[0], labels[1]


def _embed(x: Matrix, rank: int) -> list[Array]:
    left, right = inverse_root(x @ np.ones(x.shape[1], x.dtype)), inverse_root(x.T @ np.ones(x.shape[0], x.dtype))
    u, s, v = truncated_svd(Scaled(x, left, right), rank + 1, np.random.default_rng(0))
    kept = s > _MIN_VALUE
    kept[0] = False
    return [standardized(scale[:, None] * vectors * kept) for scale, vectors in ((left, u), (right, v))]


RECORD = CoClusterer("scc", fit, sparse=True, nonnegative=True, geometries=("euclidean",))
