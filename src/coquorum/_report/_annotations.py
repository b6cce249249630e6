"""What a report describes the clusters by: the user's columns, and marker genes."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from anndata import AnnData

from coquorum import _slots, get, tl
from coquorum._display import MAX_LISTED
from coquorum.core import InputError, unknown, warn

_MAX_BY_DEFAULT = 3


def check_annotations(adata: AnnData, axes: Sequence[str], names: Sequence[str]) -> None:
    """Refuse a name that is no column on any of the ``axes``."""
    columns = [column for axis in axes for column in _slots.frame(adata, axis)]
    for name in names:
        if name not in columns:
            raise unknown("annotation", name, columns)


def annotations_on(adata: AnnData, axis: str, names: Sequence[str] | None) -> list[str]:
    """Return those of ``names`` that lie on the axis or, without ``names``, its first few columns of classes."""
    frame = _slots.frame(adata, axis)
    if names is not None:
        return [name for name in names if name in frame]
    ours = {slot for record in _slots.records(adata).values() for slot in record.slots}
    theirs = [name for name in frame if isinstance(name, str) and f"{axis}.{name}" not in ours]
    return [name for name in theirs if _holds_classes(frame[name])][:_MAX_BY_DEFAULT]


def _holds_classes(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) and 2 <= column.nunique() <= min(MAX_LISTED, len(column) / 2)


def ensure_markers(adata: AnnData, labels: _slots.Labels, **arguments: Any) -> bool:
    """Store the marker genes of a clustering of samples, unless they are there. Tell whether it has any now."""
    if labels.axis == "var" or len(labels.categories) < 2:
        return False
    if _are_stored(adata, labels):
        return True
    if (adata.X is None or not adata.n_vars) and not _slots.source_of(adata, labels.key).is_expression:
        return False
    try:
        tl.markers(adata, labels.key, **arguments)
    except InputError as error:  # a flaw in X need not cost a result that was made on an embedding
        warn(f"There are no markers. {error}")
        return False
    return True


def _are_stored(adata: AnnData, labels: _slots.Labels) -> bool:
    try:
        get.markers(adata, labels.key, n_top=1)
    except InputError:
        return False
    return True
