"""The one way in which this package compiles code, with a cache on disk that survives damage."""

# mypy: allow-untyped-calls

import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Free to reorder sums, so that loops vectorise; infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: _Function) -> _Function:
    """Compile ``function`` on first use: serial, free of the GIL, and cached on disk where that is possible."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # numba found no folder to write its cache to
        dispatcher._cache = _KernelCache(function)  # as `cache=True` does, with numba's own class
    return cast("_Function", dispatcher)


class _KernelCache(FunctionCache):
    """numba's cache of one function, in which a damaged file or a full disk costs only a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba's own class cannot read these files, so they have other names.
        name, stamp = f"{self._impl.filename_base}.checked", self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, name, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """An index and its data files, each of which holds a checksum and says what it was compiled for.

    Damaged machine code can still be unpickled, and would crash the process. And the index is written first, so on
    a full disk it may name a file that is left from another signature or an older source.
    """

    def save(self, key: Any, data: Any) -> None:
        content = dumps((self._identity(key), data))
        super().save(key, (crc32(content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling a damaged file can raise anything
            checksum, content = super().load(key) or (None, b"")
            if crc32(content) == checksum:
                identity, data = pickle.loads(content)
                return data if identity == self._identity(key) else None
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}

    def _identity(self, key: Any) -> tuple[Any, ...]:
        return self._version, self._source_stamp, key
