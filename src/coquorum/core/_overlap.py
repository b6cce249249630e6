"""Measures of agreement between one partition and each of several runs, from their contingency tables."""

from dataclasses import dataclass

import numpy as np

from ._arrays import Array


@dataclass(frozen=True)
class Overlap:
    """The contingency tables of one partition against each run, as `Ensemble.overlap` gives them.

    Each method returns one number per run. An item that a side calls noise is a cluster of its own there.
    """

    #: Clusters by slots: the items in both.
    joint: Array
    #: Clusters by runs: the items of the cluster that the run saw.
    seen: Array
    #: Per run, its first slot.
    starts: Array
    #: The rows that are clusters. A row past them holds the items that the partition calls noise.
    n_clusters: int

    def disagreement(self) -> Array:
        """Count the pairs of items that one side joins and the other splits."""
        both, ours, theirs = self.joined_pairs()
        return np.asarray(ours + theirs - 2 * both)

    def kappa(self) -> Array:
        """Return Cohen's kappa on pairs together or apart, which is the adjusted Rand index."""
        both, ours, theirs = self.joined_pairs()
        pairs = _pairs(self.seen.sum(axis=0))
        expected = ours * theirs / np.maximum(pairs, 1)
        room = (ours + theirs) / 2 - expected
        return np.asarray(np.divide(both - expected, room, out=(pairs > 0).astype(float), where=room > 1e-9))

    def nmi(self) -> Array:
        """Return mutual information over the geometric mean of the entropies; 0 if a side has one cluster."""
        total = _x_log_x(self.seen.sum(axis=0))
        ours = total - _x_log_x(self.seen[: self.n_clusters]).sum(axis=0)
        theirs = total - self._per_run(_x_log_x(self.joint.sum(axis=0)))
        joint = total - self._per_run(_x_log_x(self.joint[: self.n_clusters]).sum(axis=0))
        scale = np.sqrt((ours * theirs).clip(0))
        return np.asarray(np.divide(ours + theirs - joint, scale, out=np.zeros_like(scale), where=scale > 0).clip(0, 1))

    def joined_pairs(self) -> tuple[Array, Array, Array]:
        """Count the pairs of items that both sides join, that the partition joins, and that the run joins."""
        both, ours = (_pairs(counts[: self.n_clusters]).sum(axis=0) for counts in (self.joint, self.seen))
        return self._per_run(both), ours, self._per_run(_pairs(self.joint.sum(axis=0)))

    def _per_run(self, per_slot: Array) -> Array:
        return np.add.reduceat(per_slot, self.starts)


def _pairs(counts: Array) -> Array:
    return counts * (counts - 1) / 2


def _x_log_x(counts: Array) -> Array:
    return np.asarray(counts * np.log(np.maximum(counts, 1)))
