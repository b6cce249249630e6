"""The agglomerative vote, with its last merges decided by the data."""

from dataclasses import replace

import numpy as np

from coquorum.core import Array, Ensemble, Items, Links, by_size, one_hot
from coquorum.plugin import ConsensusFunction, Result

from . import agglomerative
from ._tree import Tree

_MERGES_UNDONE = 3
_N_COMPONENTS = 50
# At 1 this is Ward's criterion, which splits large clusters. At 0 a few outlying items would keep a cluster.
_SIZE_POWER = 0.4
# The tree's cut is kept if it separates fewer than this share of the neighbours that the new cut separates.
_SHARE_AT_A_DIP, _N_NEIGHBORS, _MAX_SAMPLED_ITEMS = 0.25, 5, 2_000
_ITEMS_FOR_HALF_TRUST = 100
# A small cluster's variance is shrunk towards the pooled variance, which counts as this many items.
_PRIOR_ITEMS = 3


def combine(
    ensemble: Ensemble,
    n_clusters: int | None,
    *,
    rng: np.random.Generator,
    items: Items,
    min_cluster_size: int = 2,
    constraints: Links | None = None,
) -> Result:
    """Cut the agglomerative tree three clusters too finely, and merge the clusters with the closest means.

    Runs with more clusters than the answer say little about which of them belong together. A merge costs
    ``d ** 2 * (1 / m + 1 / n) ** -0.4`` for clusters of ``m`` and ``n`` items with means ``d`` apart. The tree's own
    cut is kept where it meets more of the constraints, agrees far better with the runs, or follows a dip in density,
    as between two rings.
    """
    tree, points = Tree(ensemble, rng, min_cluster_size, constraints), items.components(_N_COMPONENTS)

    def improved(own: Array, k: int) -> Array:
        finer = ensemble.complete(tree.into(min(k + _MERGES_UNDONE, tree.max_clusters)))
        rejoined = np.where(own < 0, own, _merged(points, finer, k))
        return own if _keeps_tree_cut(own, rejoined, ensemble, items, constraints) else rejoined

    result = agglomerative.cut(tree, n_clusters)
    cuts = {k: improved(own, k) for k, own in result.cuts.items()}
    result = replace(result, labels=cuts.get(result.labels.max() + 1, result.labels), cuts=cuts)
    return agglomerative.with_soft_constraints(result, ensemble, constraints)


def _merged(points: Array, labels: Array, k: int) -> Array:
    """Merge the cheapest two clusters until ``k`` are left. Outliers stay outliers."""
    members = one_hot(labels).T.astype(points.dtype)
    moments = members.sum(axis=1), members @ points, members @ np.vecdot(points, points)
    groups = np.arange(labels.max() + 1)
    while groups.max() >= k:
        costs = _merge_costs(*(one_hot(groups).T @ moment for moment in moments))
        first, second = np.unravel_index(costs.argmin(), costs.shape)
        groups = by_size(np.where(groups == first, second, groups))
    return np.append(groups, np.int32(-1))[labels]


def _merge_costs(sizes: Array, sums: Array, squares: Array) -> Array:
    means = sums / sizes[:, None]
    scatter = squares - np.vecdot(sums, means)
    variances = (scatter + _PRIOR_ITEMS * scatter.sum() / sizes.sum()) / (sizes - 1 + _PRIOR_ITEMS)
    # Sampling error alone sets the means of small clusters apart.
    errors = variances / sizes
    costs = (Items(means).distances ** 2 - errors[:, None] - errors) / (1 / sizes[:, None] + 1 / sizes) ** _SIZE_POWER
    np.fill_diagonal(costs, np.inf)
    return costs


def _keeps_tree_cut(own: Array, rejoined: Array, ensemble: Ensemble, items: Items, links: Links | None) -> bool:
    """Tell whether the tree's ``own`` cut is plainly the better one."""
    if links is not None and (excess := links.violated(rejoined).sum() - links.violated(own).sum()):
        return bool(excess > 0)
    return _agrees_far_better(own, rejoined, ensemble) or _follows_a_density_dip(own, rejoined, items)


def _agrees_far_better(own: Array, rejoined: Array, ensemble: Ensemble) -> bool:
    """Compare both with the runs. The more items there are, the less agreement the new cut may lose."""
    trust = len(ensemble) / (len(ensemble) + _ITEMS_FOR_HALF_TRUST)
    return bool(ensemble.overlap(rejoined).kappa().mean() < trust * ensemble.overlap(own).kappa().mean())


def _follows_a_density_dip(own: Array, rejoined: Array, items: Items) -> bool:
    rows = np.arange(0, len(items), -(-len(items) // _MAX_SAMPLED_ITEMS))
    neighbors = items.cached("some neighbors", lambda: rows[items.subset(rows).neighbors(_N_NEIGHBORS)])
    parted = [(labels[neighbors] != labels[rows, None]).sum() for labels in (own, rejoined)]
    return bool(parted[0] < _SHARE_AT_A_DIP * parted[1])


RECORD = ConsensusFunction("rejoin", combine)
