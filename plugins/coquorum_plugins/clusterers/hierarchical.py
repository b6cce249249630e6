"""Agglomerative hierarchical clustering."""

import numpy as np

from coquorum.core import Array, InputError, Items, argument, cut_tree, linkage_tree, non_negative
from coquorum.plugin import FEATURES, Clusterer


def fit(items: Items, n_clusters: list[int] | None, *, linkage: str = "average", height: float | None = None) -> Array:
    """Hierarchical clustering with single, complete, average, centroid or Ward linkage.

    The two nearest clusters merge first. Their distance is the least, the greatest or the mean of ``d(a, b)`` over
    their members, ``d(mean A, mean B)``, or under Ward's ``sqrt(2 |A| |B| / (|A| + |B|)) |mean A - mean B|``.
    The tree is cut by merge order into ``n_clusters``, or else before the first merge above ``height``.
    """
    if (n_clusters is None) == (height is None):
        raise InputError(f"'hierarchical' needs either {argument('n_clusters')} or `height`.")
    height = None if height is None else non_negative("height", height)
    # Without resampling, every repetition sees the same items.
    tree = items.cached(("tree", linkage), lambda: linkage_tree(items, linkage))
    if n_clusters is not None:
        return cut_tree(tree, n_clusters)
    undone = np.maximum.accumulate(tree[:, 2]) > height  # under centroid linkage, heights can fall again
    return cut_tree(tree, [1 + int(undone.sum())])[:, 0]


RECORD = Clusterer("hierarchical", fit, k="optional", all_k=True, sparse=True, geometries=(*FEATURES, "precomputed"))
