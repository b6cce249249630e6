"""Agglomerative hierarchical clustering."""

from numbers import Real

import numpy as np

from coquorum.core import Array, InputError, Items, cut_tree, linkage_tree
from coquorum.plugin import FEATURES, Clusterer


def fit(items: Items, n_clusters: list[int] | None, *, linkage: str = "average", height: float | None = None) -> Array:
    """Hierarchical clustering with single, complete, average, centroid or Ward linkage.

    The tree is cut by merge order into ``n_clusters``, or else before the first merge above ``height``.
    """
    if (n_clusters is None) == (height is None):
        raise InputError("'hierarchical' needs either `n_clusters` or `height`.")
    if height is not None and not (isinstance(height, Real) and height >= 0):
        raise InputError(f"`height` must be a number of 0 or more, not {height!r}.")
    # Without resampling, every repetition sees the same items.
    tree = items.cached(("tree", linkage), lambda: linkage_tree(items, linkage))
    if n_clusters is not None:
        return cut_tree(tree, n_clusters)
    return cut_tree(tree, [1 + int((np.maximum.accumulate(tree[:, 2]) > height).sum())])[:, 0]


RECORD = Clusterer("hierarchical", fit, k="optional", all_k=True, sparse=True, geometries=(*FEATURES, "precomputed"))
