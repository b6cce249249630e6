"""Pass over a matrix that may be too large for memory, and draw a sample of its rows to learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from coquorum.core import Array, Items, Matrix, row_blocks

from ._containers import in_memory
from ._parallel import Workers, serial_blas
from ._transforms import Normalization

# A sample has this many rows, or fewer if that would be more entries than this.
_SAMPLE_ROWS, _MIN_SAMPLE_ROWS, _SAMPLE_ENTRIES = 20_000, 10_000, 2**25


def sample_of(n_rows: int, n_columns: int) -> Array | None:
    """Return the mask of the rows to learn from; ``None`` for all. It is the same for any seed and container."""
    size = int(np.clip(_SAMPLE_ENTRIES // n_columns, _MIN_SAMPLE_ROWS, _SAMPLE_ROWS))
    if n_rows <= size:
        return None
    mask = np.zeros(n_rows, bool)
    mask[np.random.default_rng(0).choice(n_rows, size, replace=False)] = True
    return mask


@dataclass(frozen=True)
class Rows:
    """The items of a one-call function, in memory, on disk or in Dask."""

    #: All rows, before any ``normalization``.
    matrix: Any
    #: Some or all of them, normalised.
    sample: Items
    normalization: Normalization | None = None

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def map(self, function: Callable[[Matrix], Array], workers: Workers) -> Array:
        """Apply ``function`` to normalised blocks of rows, and stack the results."""
        width = function(self.sample.values[:1]).shape[1]
        return map_rows(self.matrix, partial(_normalized, self.normalization, function), width, workers)


def _normalized(normalization: Normalization | None, function: Callable[[Matrix], Array], block: Matrix) -> Array:
    return function(normalization(block) if normalization else block)


def map_rows(matrix: Any, function: Callable[[Matrix], Array], width: int, workers: Workers) -> Array:
    """Turn each row into ``width`` 32-bit floats, block by block. A Dask array stays on its workers."""
    apply, n = partial(_apply, function), matrix.shape[0]
    blocks = list(row_blocks(n, min(matrix.shape[1] // 4, 1024)))
    if hasattr(matrix, "map_blocks"):
        chunks = matrix.rechunk((blocks[0].stop, -1))
        return workers.compute(chunks.map_blocks(apply, chunks=(chunks.chunks[0], width), meta=np.empty((0, 0), "f4")))
    out = np.empty((n, width), np.float32)
    workers.local.map(lambda x, block: np.copyto(out[block], apply(x[block])), matrix, blocks, "Reading")
    return out


def _apply(function: Callable[[Matrix], Array], block: Any) -> Array:
    with serial_blas():
        return function(in_memory(block))
