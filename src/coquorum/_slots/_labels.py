"""Read a label column, of ours or of the user, as it is now."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum.core import Array, InputError, unknown

from ._access import Axis, check_adata, checked_axis, column, slot
from ._records import ConsensusRecord, Record, digest, keys, load, records


@dataclass(frozen=True)
class Labels:
    """A label column as it is now, after any subsetting or renaming."""

    key: str
    axis: Axis
    #: Per item of the whole axis, a position in ``categories``; -1 for none.
    codes: Array
    categories: pd.Index
    #: The record in ``uns``; ``None`` for a column of the user's.
    record: Record | None

    @property
    def partner(self) -> str | None:
        """In a co-clustering, the key of the labels on the other axis."""
        return self.record.partner if self.record else None

    @property
    def consensus(self) -> ConsensusRecord:
        """The record, where these labels have to be a consensus."""
        if not isinstance(self.record, ConsensusRecord):
            raise InputError(f"{self.key!r} is no consensus. `tl.stability` makes one of any label column.")
        return self.record

    @property
    def has_known_labels(self) -> bool:
        """Whether known labels guided the result, which then has the columns "known" and "annotation"."""
        return isinstance(self.record, ConsensusRecord) and self.record.known_soft is not None

    @property
    def labelled(self) -> Array:
        """The mask of the items that have a label."""
        return np.asarray(self.codes >= 0)

    @property
    def is_unchanged(self) -> bool:
        """Whether the items and their clusters are still those that were stored, whatever their names."""
        return isinstance(self.record, ConsensusRecord) and self.record.digest == digest(self.codes)

    def among(self, mask: Array | None) -> "Labels":
        """Return these labels without those of the items outside ``mask``."""
        return self if mask is None else replace(self, codes=np.where(mask, self.codes, -1))

    def column(self, adata: AnnData, name: str) -> pd.Series:
        """Return one of the columns stored beside the labels, such as ``"confidence"``, with a plain index."""
        return slot(adata, self.axis, f"{self.key}_{name}").reset_index(drop=True)


def read_labels(adata: AnnData, key: str, axis: str | None = None) -> Labels:
    """Return a result of ours, or any column of ``obs`` or ``var``."""
    check_adata(adata)
    ours = set(keys(adata, "consensus", "labels"))
    on_var = axis == "var" or (axis is None and key not in adata.obs)
    if on_var and f"{key}_var" in ours and key not in adata.var:
        key = f"{key}_var"
    record = load(adata, key) if key in ours and axis in {None, records(adata)[key].axis} else None
    found = checked_axis(record.axis if record else axis or _axis_of(adata, key))
    values = _as_categories(column(adata, found, key))
    return Labels(key, found, values.cat.codes.to_numpy(), values.cat.categories, record)


def _as_categories(values: pd.Series) -> pd.Series:
    """Return a column as a categorical whose categories are all in use, and differ as text."""
    values = values.astype("category")
    categories = values.cat.categories
    if categories.dtype.kind == "f" and (categories % 1 != 0).sum() > len(values) / 2:
        raise InputError(f"There are measurements, not labels, in {values.name!r}.")
    if categories.dtype == object and not categories.astype(str).is_unique:  # such as 1 and "1"
        values = values.astype(object).map(str, na_action="ignore").astype("category")
    # pandas sorts all the codes to find the unused ones, which is slow.
    codes = values.cat.codes.to_numpy()
    in_use = np.bincount(codes[codes >= 0], minlength=len(values.cat.categories))
    return values if in_use.all() else values.cat.remove_unused_categories()


def _axis_of(adata: AnnData, key: str) -> str:
    if key not in adata.obs and key not in adata.var:
        raise unknown("key", key, [*adata.obs, *adata.var])
    return "obs" if key in adata.obs else "var"
