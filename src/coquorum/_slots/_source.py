"""Where a call's input lies in an AnnData: the matrix, the axis, and the part of it to use."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._engine import Transform
from coquorum.core import Array, InputError, Items, Matrix, MetricLike, some, unknown

Axis: TypeAlias = Literal["obs", "var"]
#: A string such as ``"layers.counts"``, or an anndata accessor.
Use: TypeAlias = Any
Mask: TypeAlias = Array | pd.Series | str | Any | None
Restriction: TypeAlias = tuple[str, Any] | None

_HOLDERS = ("layers", "obsm", "varm", "obsp", "varp")
_STORED_PCA = ("X_pca", "pca")


@dataclass(frozen=True)
class Source:
    """The input of a call, by reference."""

    axis: Axis = "obs"
    use: str = "X"
    metric: MetricLike = "euclidean"
    transform: str = "none"
    #: Boolean masks of the obs and the var that take part; ``None`` for all.
    obs: Array | None = None
    var: Array | None = None
    #: The number of leading columns of an embedding to use; ``None`` for all.
    n_columns: int | None = None
    #: Whether ``transform`` was picked from the values, which the user may have changed since.
    automatic: bool = False

    def fitted(self, x: Matrix) -> tuple[Transform, "Source"]:
        """Learn the transform from ``x``, and return it with the source that names it."""
        again = self.automatic and self.transform != "none"
        transform = Transform.fit("auto" if again else self.transform, x)
        return transform, replace(self, transform=transform.name, automatic=self.automatic or self.transform == "auto")

    @property
    def is_expression(self) -> bool:
        """Whether the matrix is obs by var, and not an embedding or distances."""
        return self.use == "X" or self.use.startswith("layers.")

    @property
    def has_genes(self) -> bool:
        """Whether the features of the items are genes."""
        return self.axis == "obs" and self.is_expression

    def selected(self, axis: str) -> Array | None:
        """Return the mask of one axis."""
        return self.obs if axis == "obs" else self.var

    def names(self, adata: AnnData, axis: str | None = None) -> pd.Index:
        """Return the names of the items that take part, on this source's axis or the given one."""
        names, mask = frame(adata, axis or self.axis).index, self.selected(axis or self.axis)
        return names if mask is None else names[mask]

    def without(self, adata: AnnData, axis: str, dropped: Array) -> "Source":
        """Return this source without the items of ``axis`` that ``dropped`` marks, among those that take part."""
        keep = np.ones(len(frame(adata, axis)), bool) if (mask := self.selected(axis)) is None else mask.copy()
        keep[keep] = ~dropped
        return self.narrowed(axis, keep)

    def narrowed(self, axis: str, keep: Array) -> "Source":
        """Return this source without those items of ``axis``, among all, that ``keep`` is false for."""
        mask = self.selected(axis)
        mask = keep if mask is None else mask & keep
        return replace(self, **{axis: None if mask.all() else mask})  # type: ignore[arg-type]


def choose_source(
    adata: AnnData,
    axis: str,
    use: Use,
    metric: MetricLike,
    mask: Mask = None,
    restrict_to: Restriction = None,
    transform: str = "none",
) -> Source:
    """Check the arguments that name a call's input."""
    check_adata(adata)
    source = Source(
        checked_axis(axis), spelled("X" if use is None else use), Items(np.empty((0, 0)), metric).metric, transform
    )
    holder = source.use.partition(".")[0]
    locate(adata, source.use)
    if not source.is_expression and not holder.startswith(axis):
        raise InputError(f"use={source.use!r} has no row for each {axis}, so it cannot serve axis={axis!r}.")
    if holder in {"obsp", "varp"} and metric != "precomputed":
        raise InputError(f"use={source.use!r} holds pairwise values: pass metric='precomputed' with it.")
    if mask is not None:
        if not source.is_expression:
            raise InputError(f"`mask` selects genes, and use={source.use!r} has none. Pass use='X' or a layer.")
        source = source.narrowed("var", _gene_mask(adata, mask))
    return source if restrict_to is None else source.narrowed(axis, _restriction(adata, axis, restrict_to))


def one_call_source(
    adata: AnnData, axis: str, use: Use, metric: MetricLike | None, mask: Mask, restrict_to: Restriction, transform: str
) -> Source:
    """Do as `choose_source` does, with the defaults of `consensus_cluster` for the matrix and the metric."""
    n_columns = None
    if use is None and axis == "obs" and mask is None and transform == "auto" and metric != "precomputed":
        use, n_columns = _representation(adata)
    source = choose_source(adata, axis, use, metric or "euclidean", mask, restrict_to, transform)
    if metric is None and axis == "var" and source.is_expression:
        return replace(source, metric="pearson")
    if transform == "auto" and (not source.is_expression or metric == "precomputed"):
        source = replace(source, transform="none")
    return replace(source, n_columns=n_columns)


def _representation(adata: AnnData) -> tuple[str, int | None]:
    """Return the matrix and number of columns that ``sc.pp.neighbors`` used, else a stored PCA, else ``X``."""
    check_adata(adata)
    params = adata.uns.get("neighbors", {}).get("params", {})
    named = spelled(params.get("use_rep") or params.get("rep") or "", default_holder="obsm").removeprefix("obsm.")
    n_columns = int(params["n_pcs"]) if params.get("n_pcs") else None
    if named == "X" and adata.X is not None:
        return "X", None
    stored = next((key for key in (named, *_STORED_PCA) if key in adata.obsm), None)
    return ("X", None) if stored is None else (f"obsm.{stored}", n_columns)


def spelled(reference: Any, default_holder: str = "") -> str:
    """Spell a string or an anndata accessor, such as ``A.obsm['X_pca']``, as ``"obsm.X_pca"``."""
    text = str(reference)
    if not isinstance(reference, str):
        match = re.fullmatch(r"A\.(\w+)(?:\['(.*)'\])?(?:\[:, :\])?", text)
        if match is None:
            raise InputError(f"Name the data by a string such as 'layers.counts', not by a {type(reference).__name__}.")
        return ".".join(part for part in match.groups() if part)
    return (
        f"{default_holder}.{text}"
        if default_holder and text != "X" and not text.startswith(f"{default_holder}.")
        else text
    )


def locate(adata: AnnData, use: str) -> Any:
    """Return the container that ``use`` names, without reading it."""
    holder, _, key = use.partition(".")
    if use == "X" and adata.X is not None:
        return adata.X
    if holder in _HOLDERS and key in getattr(adata, holder):
        return getattr(adata, holder)[key]
    others = [f"{holder}.{key}" for holder in _HOLDERS for key in getattr(adata, holder) if key is not None]
    if use == "X":
        raise InputError(f"The data has no X. Pass `use`{', one of ' + some(others) if others else ''}.")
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
    if axis not in ("obs", "var"):
        raise unknown("axis", axis, ["obs", "var"])
    return "obs" if axis == "obs" else "var"


def check_adata(adata: AnnData) -> None:
    """Refuse what is no AnnData."""
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected an AnnData, and got a {type(adata).__name__}. Wrap it: anndata.AnnData(x).")


def _gene_mask(adata: AnnData, mask: Mask) -> Array:
    if not isinstance(mask, np.ndarray | pd.Series | list):
        mask = column(adata, "var", spelled(mask).removeprefix("var."))
    if (
        isinstance(mask, pd.Series)
        and not mask.index.equals(adata.var_names)
        and not isinstance(mask.index, pd.RangeIndex)
    ):
        if not (mask.index.is_unique and adata.var_names.isin(mask.index).all()):
            raise InputError("`mask` is a Series whose index does not name each gene once.")
        mask = mask.loc[adata.var_names]
    keep = np.asarray(mask)
    if keep.dtype != bool or keep.shape != (adata.n_vars,):
        raise InputError(f"`mask` must hold one boolean for each of the {adata.n_vars:,} genes.")
    if not keep.any():
        raise InputError("`mask` selects no gene.")
    return keep


def _restriction(adata: AnnData, axis: str, restrict_to: Any) -> Array:
    if not isinstance(restrict_to, tuple | list) or len(restrict_to) != 2:
        raise InputError("`restrict_to` must be (column, categories), such as ('consensus', ['0', '3']).")
    name, wanted = restrict_to
    name = name if isinstance(name, str) else spelled(name).removeprefix(f"{axis}.")
    groups = column(adata, axis, name).astype("category")
    present = groups.cat.remove_unused_categories().cat.categories
    wanted = [str(value) for value in (wanted if pd.api.types.is_list_like(wanted) else [wanted])]
    for value in (value for value in wanted or [""] if value not in present.astype(str)):
        raise unknown(f"category of {name!r}:", value, present)
    return np.asarray(groups.isin(present[present.astype(str).isin(wanted)]))
