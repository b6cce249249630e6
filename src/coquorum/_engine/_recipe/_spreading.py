"""Carry the runs and the answer from the landmarks to all items."""

import numpy as np

from coquorum.core import NOISE, Array, kernel

from .._surroundings import Surroundings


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


def anchors_of(labels: Array, association: Array, around: Surroundings) -> Array:
    """Return, per item, the nearest of its landmarks in the cluster that they back most."""
    return _anchors(labels, association.astype(np.float32), around.landmarks, around.shares)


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
