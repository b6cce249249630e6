"""The one way in which this package compiles code."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from ._kernel_cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Free to reorder sums, so that loops vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: _Function) -> _Function:
    """Compile ``function`` on first use: serial, free of the GIL, and cached on disk where that is possible."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # numba found no folder to write its cache to
        dispatcher._cache = KernelCache(function)  # as `cache=True` does, with numba's own class
    return cast("_Function", dispatcher)
