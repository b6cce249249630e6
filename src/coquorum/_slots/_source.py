"""The input of a call: the matrix, the axis, and the part of it to use."""

from dataclasses import dataclass, replace
from typing import Any, cast

import pandas as pd
from anndata import AnnData

from coquorum._execution import within
from coquorum.core import Array, MetricLike
from coquorum.steps import FILLED_WITH, Normalization, Normalize

from ._access import Axis, frame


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
    #: The number of missing values, and the way in which they were filled.
    n_filled: int = 0
    imputation: str = "mean"
    #: The mask, among all obs, of those that were set aside as empty droplets.
    empty: Array | None = None

    @property
    def normalize(self) -> Normalize:
        """The step that applies the transform. One that was picked from the values is picked again."""
        return Normalize("auto" if self.automatic and self.transform != "none" else cast("Any", self.transform))

    def under(self, normalization: Normalization | None) -> "Source":
        """Return this source with the transform and the imputation that were learned from it."""
        if normalization is None:
            return self
        automatic, method = self.automatic or self.transform == "auto", normalization.imputation.method
        return replace(self, transform=normalization.scaling.name, automatic=automatic, imputation=method)

    def describe(self, opening: str = "Used") -> str:
        """Say which matrix this is, and what is done to it."""
        columns = f" (its first {self.n_columns} columns)" if self.n_columns else ""
        transform = "no transform" if self.transform == "none" else f"the transform {self.transform!r}"
        return f"{opening} the matrix {self.use}{columns} with {transform}. {self.describe_filling()}".strip()

    def describe_filling(self) -> str:
        """Say how many values were missing, if any, and what they got."""
        return f"Filled {self.n_filled:,} missing values with {FILLED_WITH[self.imputation]}." if self.n_filled else ""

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

    def pick(self, values: Array, axis: str | None = None) -> Array:
        """From a row per item of this source's axis or the given one, return the rows of those that take part."""
        mask = self.selected(axis or self.axis)
        return values if mask is None else values[mask]

    def names(self, adata: AnnData, axis: str | None = None) -> pd.Index:
        """Return the names of the items that take part, on this source's axis or the given one."""
        return self.pick(frame(adata, axis or self.axis).index, axis)

    def without(self, axis: str, dropped: Array) -> "Source":
        """Return this source without the items of ``axis`` that ``dropped`` marks, among those that take part."""
        return self.narrowed(axis, within(self.selected(axis), ~dropped))

    def narrowed(self, axis: str, keep: Array | None) -> "Source":
        """Return this source without those items of ``axis``, among all, that ``keep`` is false for."""
        if keep is None:
            return self
        mask = self.selected(axis)
        mask = keep if mask is None else mask & keep
        return replace(self, **{axis: None if mask.all() else mask})  # type: ignore[arg-type]
