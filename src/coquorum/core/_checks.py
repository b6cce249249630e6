"""Checks of arguments: the parameters that many algorithms have, and items given by name or by position."""

import math
from collections.abc import Collection, Hashable
from numbers import Integral, Real
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from ._arrays import Array
from ._messages import InputError, some, unknown

_Choice = TypeVar("_Choice")


def positive(name: str, value: Any) -> int:
    """Return ``value`` as an int, if it is a whole number from 1."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise InputError(f"`{name}` must be a whole number of at least 1, not {value!r}.")
    return int(value)


def non_negative(name: str, value: Any) -> float:
    """Return ``value`` as a float, if it is a finite number from 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"`{name}` must be a number of 0 or more, not {value!r}.")
    return float(value)


def fraction(name: str, value: Any) -> float:
    """Return ``value`` as a float, if it lies between 0 and 1 and is neither."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"`{name}` must lie between 0 and 1, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[_Choice]) -> _Choice:
    """Return ``value``, if it is among the ``choices``."""
    if not isinstance(value, Hashable) or value not in choices:
        raise unknown(name, value, choices)
    return cast("_Choice", value)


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
