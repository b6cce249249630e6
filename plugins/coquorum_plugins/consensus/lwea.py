"""Locally weighted evidence accumulation."""

import numpy as np

from coquorum.core import Array, Ensemble, InputError, non_negative
from coquorum.plugin import ConsensusFunction, Result

from ._base_clusters import jaccard
from ._tree import Tree


def combine(
    ensemble: Ensemble, n_clusters: int, *, rng: np.random.Generator, min_cluster_size: int = 2, theta: float = 0.4
) -> Result:
    """Average linkage in which a base cluster counts less the more other runs split it (Huang, Wang and Lai 2018).

    Its weight is ``exp(-max(H - H0, 0) / theta)``, where ``H`` is the mean entropy, in bits, of its members' labels
    in the runs, and ``H0`` the mean ``H`` of its best match in each run.
    """
    if non_negative("theta", theta) == 0:
        raise InputError(f"`theta` must be above 0, not {theta!r}.")
    entropies = _entropies(ensemble)
    # A few misplaced items raise the entropy of a small cluster far more than that of a large one. By entropy alone,
    # the runs that lose an item to a large cluster would outweigh all those that place it rightly.
    excess = (entropies - _of_best_matches(ensemble, entropies)).clip(0)
    tree = Tree(ensemble, rng, min_cluster_size, cluster_weights=np.exp(-excess / theta))
    return tree.result(tree.into(n_clusters), "")


def _entropies(ensemble: Ensemble) -> Array:
    """Return, per slot, the mean entropy of a base cluster over the runs that saw any of it."""
    from scipy.special import entr

    entropies = np.zeros(len(ensemble.run_of))
    for slots, table in ensemble.run_tables():
        seen = ensemble.seen(table)
        shares = table * ensemble.is_cluster / np.maximum(seen, 1)[:, ensemble.run_of]
        total_weight = np.maximum((seen > 0) @ ensemble.weights, 1e-12)
        entropies[slots] = entr(shares) @ ensemble.weights[ensemble.run_of] / total_weight
    return entropies / np.log(2)


def _of_best_matches(ensemble: Ensemble, values: Array) -> Array:
    """Return, per slot, the mean over the runs of the value of the cluster that overlaps it most, where one does."""
    sums, weights = np.zeros((2, len(values)))
    for run, labels in enumerate(np.ascontiguousarray(ensemble.labels.T)):
        if labels.max() >= 0:
            overlap = jaccard(ensemble, labels)
            weight = ensemble.weights[run] * overlap.any(axis=0)
            sums += weight * values[ensemble.is_cluster & (ensemble.run_of == run)][overlap.argmax(axis=0)]
            weights += weight
    return sums / weights.clip(1e-12)


RECORD = ConsensusFunction("lwea", combine, needs_k=True)
