"""The data behind a result, for the few items that a plot can show."""

import numpy as np
from anndata import AnnData

from coquorum import _slots
from coquorum.core import Array, Items

_MAX_ENTRIES = 2**24


def items_at(adata: AnnData, source: _slots.Source, rows: Array) -> tuple[Items, _slots.Source]:
    """Read the items of ``source`` at the sorted positions ``rows``, and no more where that gives the same."""
    if source.axis == "obs":
        return _slots.read(adata, source.narrowed("obs", np.isin(np.arange(adata.n_obs), rows)))
    # A sample's depth is that of all its genes, so genes are picked only after the transform.
    items, source = _slots.read(adata, source)
    at = positions_read(source, "var", adata.n_vars)[rows]
    values = items.values[np.ix_(at, at)] if source.metric == "precomputed" else items.values[at]
    return Items(values, items.metric), source


def positions_read(source: _slots.Source, axis: str, n: int) -> Array:
    """Return, for each of the ``n`` items of an axis, its position among those that were read; -1 if it was not."""
    mask = source.selected(axis)
    return np.arange(n) if mask is None else np.where(mask, np.cumsum(mask) - 1, -1)


def sample_size(adata: AnnData, source: _slots.Source, low: int, high: int) -> int:
    """Return how many of the items of ``source`` a plot can read at once, given their width."""
    n_rows, n_columns = _slots.locate(adata, source.use).shape
    width = n_rows if source.axis == "var" and source.is_expression else n_columns
    return int(np.clip(_MAX_ENTRIES // max(width, 1), low, high))
