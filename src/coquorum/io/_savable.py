"""Make what was loaded fit to be written again."""

from collections.abc import Iterator, Mapping

import pandas as pd
from anndata import AnnData

from coquorum.core import log

from ._columns import free_key


def make_savable(adata: AnnData) -> None:
    """Mend, in place, the tables that anndata reads but refuses to write."""
    for frame in _frames(adata):
        _plain_strings(frame)
        _rename(frame, [name for name in frame if name == "_index"])
        if frame.index.name in frame.columns and list(frame.index) != list(frame[frame.index.name]):
            frame.index.name = None


def remove_slashes(adata: AnnData) -> None:
    """Rename the columns whose names HDF5 would take for a path."""
    for frame in _frames(adata):
        _rename(frame, [name for name in frame if "/" in str(name)])


def _frames(adata: AnnData) -> Iterator[pd.DataFrame]:
    raw = [] if adata.raw is None else [adata.raw.var, adata.raw.varm]
    return _frames_in([adata.obs, adata.var, adata.obsm, adata.varm, adata.uns, *raw])


def _frames_in(parts: list[object]) -> Iterator[pd.DataFrame]:
    for part in parts:
        if isinstance(part, pd.DataFrame):
            yield part
        elif isinstance(part, Mapping):
            yield from _frames_in(list(part.values()))


def _rename(frame: pd.DataFrame, names: list[str]) -> None:
    for name in names:
        key = free_key(name, {*frame.columns, frame.index.name})
        log.info("The column %r is renamed to %r, since an h5ad file cannot hold that name.", name, key)
        frame.columns = [key if column == name else column for column in frame]


def _plain_strings(frame: pd.DataFrame) -> None:
    """Replace the string arrays of pandas 3, which anndata 0.12 reads but refuses to write."""
    frame.index = frame.index.astype(object)
    for name, column in frame.items():
        if isinstance(column.dtype, pd.StringDtype):
            frame[name] = column.astype(object).astype("category")
        elif isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == "string":
            frame[name] = column.cat.rename_categories(column.cat.categories.astype(object))
