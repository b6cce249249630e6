"""The one way in which this package compiles code."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Free to reorder sums, so that loops vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: _Function) -> _Function:
    """Compile ``function`` on first use: serial, free of the GIL, and cached on disk."""
    try:
        return cast("_Function", numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # numba found no folder to write its cache to
        return cast("_Function", numba.njit(**_OPTIONS)(function))
