"""Find items that the user refers to by name or by position."""

import numpy as np
import pandas as pd

from ._arrays import Array
from ._errors import InputError, some


def positions(wanted: Array, names: pd.Index, axis: str, what: str = "Constraints") -> Array:
    """Return the position among ``names`` of each entry of ``wanted``, which is a name or a position already."""
    flat = wanted.ravel()
    is_position = np.full(len(flat), flat.dtype.kind in "iu")
    if flat.dtype == object:
        is_position = np.array([pd.api.types.is_integer(entry) for entry in flat], dtype=bool)
    found = np.empty(len(flat), np.int64)
    found[is_position] = flat[is_position]
    if len(outside := flat[is_position & ((found < 0) | (found >= len(names)))]):
        raise InputError(f"{what} use positions outside the {len(names):,} of {axis}: {some(outside)}.")
    if not is_position.all():
        found[~is_position] = _look_up(pd.Index(flat[~is_position], dtype=object), names, axis, what)
    return found.reshape(wanted.shape)


def _look_up(wanted: pd.Index, names: pd.Index, axis: str, what: str) -> Array:
    repeated = names.duplicated(keep=False)
    if len(ambiguous := wanted[wanted.isin(names[repeated])].unique()):
        raise InputError(f"{what} use names that occur more than once in {axis}: {some(ambiguous)}.")
    found = names[~repeated].get_indexer(wanted)
    if (found < 0).any():
        raise InputError(f"{what} use names that are not in {axis}: {some(wanted[found < 0].unique())}.")
    return np.asarray(np.flatnonzero(~repeated)[found])
