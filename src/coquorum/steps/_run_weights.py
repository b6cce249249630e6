"""Weigh the runs, and put them in a form that does not depend on the names of their labels or on their order."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from coquorum._execution import axes_of, paired
from coquorum.core import Array, Ensemble, InputError, Overlap, kernel, one_of

Weights: TypeAlias = Literal["kappa", "nmi"] | Sequence[float] | Array | None

_MEASURES = {"kappa": Overlap.kappa, "nmi": Overlap.nmi}


def run_weights(ensemble: Ensemble, weights: Weights) -> Array:
    """Return a weight per run, summing to 1: equal, the user's, or each run's mean agreement with the others."""
    if weights is None:
        return ensemble.weights
    found = _by_agreement(ensemble, weights) if isinstance(weights, str) else _checked(weights, ensemble.n_runs)
    return np.asarray(found / found.sum())


def _by_agreement(ensemble: Ensemble, measure: str) -> Array:
    one_of("weights", measure, _MEASURES)
    agreement = np.sum([axis.between_runs(_MEASURES[measure]) for axis in axes_of(ensemble)], axis=0)
    np.fill_diagonal(agreement, 0)
    # Sorted, so that the order of the runs does not change the rounding.
    totals = np.sort(agreement, axis=1).sum(axis=1).round(10).clip(0)
    return np.asarray(totals if totals.any() else np.ones_like(totals))


def _checked(weights: Sequence[float] | Array, n_runs: int) -> Array:
    given = np.asarray(weights)
    if given.shape != (n_runs,) or given.dtype.kind not in "iufb":
        raise InputError(f"`weights` must be 'kappa', 'nmi' or one number for each of the {n_runs} runs.")
    if not np.isfinite(given).all() or (given < 0).any() or not given.any():
        raise InputError("`weights` must be finite, 0 or more, and not all 0.")
    return given.astype(np.float64)


def canonical(ensemble: Ensemble, weights: Array) -> tuple[Ensemble, Array]:
    """Return the runs with weight, renumbered and sorted by content, and their positions in ``ensemble``.

    Consensus functions break ties by position and draw random starts, so only this makes all of them invariant.
    """
    axes = axes_of(ensemble)
    tables, digests = zip(*(_renumbered(axis.labels) for axis in axes), strict=True)
    order = np.lexsort((weights, *(axis.n_clusters for axis in axes), *digests))
    order = order[weights[order] > 0]
    ordered = [
        Ensemble(table.take(order, axis=1), weights[order], axis.n_clusters[order])
        for axis, table in zip(axes, tables, strict=True)
    ]
    return paired(ordered), order


def _renumbered(labels: Array) -> tuple[Array, Array]:
    return _number_by_appearance(np.require(labels, requirements=["C", "W"]), int(labels.max()) + 1)


@kernel
def _number_by_appearance(labels: Array, n_clusters: int) -> tuple[Array, Array]:
    """Return the labels counted up in order of first appearance in each run, and a hash of each run."""
    out, n_runs = np.empty_like(labels), labels.shape[1]
    number, found = np.full((n_runs, max(n_clusters, 1)), -1, np.int32), np.zeros(n_runs, np.int32)
    digests = np.zeros(n_runs, np.int64)
    for i in range(len(labels)):
        for run in range(n_runs):
            label = np.int64(labels[i, run])
            if label >= 0:
                if number[run, label] < 0:
                    number[run, label] = found[run]
                    found[run] += 1
                label = number[run, label]
            out[i, run] = label
            digests[run] = digests[run] * 1_000_003 + label
    return out, digests
