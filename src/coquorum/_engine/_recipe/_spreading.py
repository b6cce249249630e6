"""Carry the runs and the answer from the landmarks to all items."""

import numpy as np
from scipy import sparse

from coquorum.core import NOISE, Array, kernel

from ._landmarks import Surroundings

# The runs call an item noise from this many robust standard deviations of isolation on, each at its own limit.
_NOISE_FROM, _NOISE_TO = 3.0, 9.0
# Some runs never do, so that even the most isolated item has a nearest cluster.
_MOST_NOISE = 0.85


def noise_shares(isolation: Array) -> Array:
    """Return, per item, the share of the runs that call it noise."""
    sample = isolation[:: -(-len(isolation) // 50_000)]
    middle = np.median(sample)
    spread = max(1.4826 * np.median(abs(sample - middle)), 0.05)
    return (((isolation - middle) / spread - _NOISE_FROM) / (_NOISE_TO - _NOISE_FROM)).clip(0, _MOST_NOISE)


def with_noise(labels: Array, shares: Array) -> Array:
    """Mark each item as noise in its share of the runs, in place."""
    rows = np.flatnonzero(shares)
    limits = (0.5 + 0.618034 * np.arange(labels.shape[1])) % 1  # evenly over the kinds of run
    labels[rows] = np.where(shares[rows, None] > limits, NOISE, labels[rows])
    return labels


def spread_runs(labels: Array, around: Surroundings) -> Array:
    """Give each item the labels of its nearest landmarks, a different one in each run in turn."""
    k = around.landmarks.shape[1]
    out = np.empty((len(around.landmarks), labels.shape[1]), labels.dtype)
    _interleave(labels, around.landmarks, np.arange(labels.shape[1]) % k, out)
    return out


def spread_answer(labels: Array, association: Array, around: Surroundings) -> tuple[Array, Array, Array]:
    """Return each item's label and association, and the nearest of its landmarks that has that label."""
    n, k = around.landmarks.shape
    blend = sparse.csr_array((around.shares.ravel(), around.landmarks.ravel(), np.arange(n + 1) * k), (n, len(labels)))
    anchors = _anchors(labels, association.astype(np.float32), around.landmarks, around.shares)
    return labels[anchors], blend @ association.astype(np.float32), anchors


@kernel
def _interleave(labels: Array, landmarks: Array, turns: Array, out: Array) -> None:
    for i in range(len(out)):
        for run in range(len(turns)):
            out[i, run] = labels[landmarks[i, turns[run]], run]


@kernel
def _anchors(labels: Array, association: Array, landmarks: Array, shares: Array) -> Array:
    anchors = np.empty(len(landmarks), np.int32)
    for i in range(len(landmarks)):
        most = -1.0
        for candidate in landmarks[i]:
            support = 0.0
            for a, j in enumerate(landmarks[i]):
                support += shares[i, a] * (association[j, labels[candidate]] + (labels[j] == labels[candidate]))
            if support > most:
                anchors[i], most = candidate, support
    return anchors
