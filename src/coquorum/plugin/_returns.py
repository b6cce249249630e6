"""Check what a plugin returns, and name the plugin when it is wrong."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from coquorum.core import Array

from ._records import Algorithm, PluginError, Result


def checked_labels(algorithm: Algorithm, labels: Any, shape: tuple[int, ...]) -> Array:
    """Return ``labels`` as a writable array, if they are integers of the given shape."""
    if isinstance(labels, tuple):  # a co-clusterer's two axes, which need not make an array
        raise _wrong(algorithm, f"integer labels of shape {shape}", "a tuple")
    array = np.require(labels, requirements=["E", "W"])
    if array.shape != shape or array.dtype.kind not in "iub":
        raise _wrong(algorithm, f"integer labels of shape {shape}", f"{array.dtype} of shape {array.shape}")
    return array if array.dtype.kind == "i" else array.astype(np.int64)


def checked_result(algorithm: Algorithm, returned: Any, n_items: int, n_columns: int | None, n_runs: int) -> Result:
    """Return a consensus function's answer as a `Result`, if each part has the right size."""
    result = returned if isinstance(returned, Result) else Result(returned)
    for arrays, n in ((result.arrays, n_items), (result.column_arrays, n_columns)):
        for name, array in arrays.items():
            if np.shape(array)[:1] != (n,):
                raise _wrong(algorithm, f"{n} rows in the array {name!r}", f"the shape {np.shape(array)}")
    if result.weights is not None and np.shape(result.weights) != (n_runs,):
        raise _wrong(algorithm, f"{n_runs} weights", f"the shape {np.shape(result.weights)}")
    return replace(
        result,
        labels=checked_labels(algorithm, result.labels, (n_items,)),
        column_labels=None if n_columns is None else checked_labels(algorithm, result.column_labels, (n_columns,)),
        cuts={k: checked_labels(algorithm, cut, (n_items,)) for k, cut in result.cuts.items()},
        arrays=_writable(result.arrays),
        column_arrays=_writable(result.column_arrays),
    )


def checked_score(algorithm: Algorithm, score: Any) -> float:
    """Return a validator's ``score``, if it is one number."""
    if not isinstance(score, Real):
        raise _wrong(algorithm, "one number", type(score).__name__)
    return float(score)


def _writable(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Copy views of the inputs, since these arrays become the user's."""
    return {name: x.copy() if isinstance(x, np.ndarray) and not x.flags.writeable else x for name, x in arrays.items()}


def _wrong(algorithm: Algorithm, expected: str, got: str) -> PluginError:
    return PluginError(f"The {algorithm.kind} {algorithm.name!r} must return {expected}, and returned {got}.")
