"""Checks of the parameters that many algorithms have."""

from numbers import Integral
from typing import Any

from ._errors import InputError


def positive(name: str, value: Any) -> int:
    """Return ``value`` as an int, if it is a whole number from 1."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise InputError(f"`{name}` must be a whole number of at least 1, not {value!r}.")
    return int(value)
