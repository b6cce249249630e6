"""Reach the parts of an AnnData by name, and say what there is when a name is wrong."""

import re
from typing import Any, Literal, TypeAlias, get_args

import pandas as pd
from anndata import AnnData

from coquorum.core import InputError, argument, one_of, some, unknown

Axis: TypeAlias = Literal["obs", "var"]
#: A string such as ``"layers.counts"``, or an anndata accessor.
Use: TypeAlias = Any

_HOLDERS = ("layers", "obsm", "varm", "obsp", "varp")


def spelled(reference: Use) -> str:
    """Spell a string or an anndata accessor, such as ``A.obsm['X_pca']``, as ``"obsm.X_pca"``."""
    if isinstance(reference, str):
        return str(reference)
    match = re.fullmatch(r"A\.(\w+)(?:\['(.*)'\])?(?:\[:, :\])?", str(reference))
    if match is None:
        raise InputError(f"Name the data by a string such as 'layers.counts', not by a {type(reference).__name__}.")
    return ".".join(part for part in match.groups() if part)


def locate(adata: AnnData, use: str) -> Any:
    """Return the container that ``use`` names, without reading it."""
    holder, _, key = use.partition(".")
    if use == "X" and adata.X is not None:
        return adata.X
    if holder in _HOLDERS and key in getattr(adata, holder):
        return getattr(adata, holder)[key]
    others = [f"{holder}.{key}" for holder in _HOLDERS for key in getattr(adata, holder) if key is not None]
    if use == "X":
        raise InputError(f"The data has no X. Pass {argument('use')}{', one of ' + some(others) if others else ''}.")
    raise unknown("matrix", use, ["X", *others])


def frame(adata: AnnData, axis: str) -> pd.DataFrame:
    """Return ``obs`` or ``var``."""
    return adata.obs if axis == "obs" else adata.var


def other(axis: str) -> Axis:
    """Return the axis that is not ``axis``."""
    return "var" if axis == "obs" else "obs"


def column(adata: AnnData, axis: str, name: str) -> pd.Series:
    """Return a column of ``obs`` or ``var``."""
    if name not in frame(adata, axis):
        raise unknown(f"column of {axis}", name, frame(adata, axis).columns)
    return frame(adata, axis)[name]


def checked_axis(axis: str) -> Axis:
    """Return ``axis``, if it is one."""
    return one_of("axis", axis, get_args(Axis))


def check_adata(adata: AnnData) -> None:
    """Refuse what is no AnnData, and load the annotations that `read_lazy` leaves on disk; matrices stay there."""
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected an AnnData, and got a {type(adata).__name__}. Wrap it: anndata.AnnData(x).")
    if not isinstance(adata.obs, pd.DataFrame):
        adata.obs, adata.var, adata.uns = map(_loaded, (adata.obs, adata.var, dict(adata.uns)))
        for holder in (adata.obsm, adata.varm):
            holder.update({key: table.to_memory() for key, table in holder.items() if hasattr(table, "columns")})


def _loaded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _loaded(item) for key, item in value.items()}
    return value.compute() if hasattr(value, "compute") else value.to_memory() if hasattr(value, "to_memory") else value


def slot(adata: AnnData, holder: str, name: str) -> Any:
    """Return one part of a stored result."""
    if name not in getattr(adata, holder):
        raise InputError(f"{holder}[{name!r}], which belongs to a stored result, is gone. Run the call again.")
    return getattr(adata, holder)[name]
