"""Put items without any counts back into a result that was made without them, as outliers."""

from collections.abc import Sequence
from dataclasses import replace

from coquorum.core import NOISE, Array, Ensemble, spread

from ._axes import axes_of, paired
from ._consensus import Answer
from ._runs import Runs


def with_outliers(runs: Runs, answers: Sequence[Answer], kept: Sequence[Array | None]) -> tuple[Runs, list[Answer]]:
    """Give each axis a row for every item. ``kept`` has, per axis, the mask of those that were clustered."""
    if all(mask is None for mask in kept):
        return runs, list(answers)
    axes = [
        Ensemble(spread(axis.labels, mask, NOISE), n_clusters=axis.n_clusters)
        for axis, mask in zip(axes_of(runs.ensemble), kept, strict=True)
    ]
    coordinates = None if runs.coordinates is None else spread(runs.coordinates, kept[0], 0)
    answers = [replace(a, partition=a.partition.with_outliers(mask)) for a, mask in zip(answers, kept, strict=True)]
    return Runs(paired(axes), runs.table, coordinates), answers
