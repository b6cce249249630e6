"""The agglomerative majority vote."""

from dataclasses import replace

import numpy as np

from coquorum.core import SOFT_PENALTY, Ensemble, Links, fraction
from coquorum.plugin import ConsensusFunction, Result

from ._tree import Tree


def combine(
    ensemble: Ensemble,
    n_clusters: int | None,
    *,
    rng: np.random.Generator,
    min_cluster_size: int = 2,
    constraints: Links | None = None,
    threshold: float = 0.5,
) -> Result:
    """Majority vote by average linkage, which finds the number of clusters and the outliers.

    Two groups merge while the runs split less than ``threshold`` of their pairs, or until ``n_clusters`` are left.
    Constraints between two groups count as further votes.
    """
    threshold = fraction("threshold", threshold)
    tree = Tree(ensemble, rng, min_cluster_size, constraints)
    return with_soft_constraints(cut(tree, n_clusters, threshold), ensemble, constraints)


def cut(tree: Tree, n_clusters: int | None, threshold: float = 0.5) -> Result:
    """Cut the tree into ``n_clusters``, or else where the runs split ``threshold`` of the pairs."""
    if n_clusters is not None:
        return tree.result(tree.into(n_clusters), "")
    reason = f"Groups were merged for as long as the runs joined more than {1 - threshold:.0%} of their pairs."
    return tree.result(tree.at(1 - threshold), reason)


def with_soft_constraints(result: Result, ensemble: Ensemble, links: Links | None) -> Result:
    """Let soft constraints move the items that they name."""
    if links is None or links.hard.all() or result.labels.max() < 0:
        return result
    association = ensemble.association(result.labels)
    moved = links.assign(association / association.sum(axis=1, keepdims=True).clip(1e-12), SOFT_PENALTY)
    return replace(result, labels=np.where(links.linked & (result.labels >= 0), moved, result.labels))


RECORD = ConsensusFunction("agglomerative", combine)
