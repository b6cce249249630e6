"""The overlap of base clusters."""

import numpy as np

from coquorum.core import Array, Ensemble


def jaccard(ensemble: Ensemble, labels: Array) -> Array:
    """Return, clusters of ``labels`` by slots, ``items in both / items in either`` among those that both runs saw."""
    found = ensemble.overlap(labels)
    either = found.seen.take(ensemble.run_of, axis=1) + found.joint.sum(axis=0) - found.joint
    return (found.joint / np.maximum(either, 1))[: found.n_clusters]
