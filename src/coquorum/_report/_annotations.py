"""The user's columns that a report sets beside the clusters."""

from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum.core import unknown
from coquorum.pl._marks import MOST_LISTED

_MOST_BY_DEFAULT = 3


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
    return [name for name in theirs if _holds_classes(frame[name])][:_MOST_BY_DEFAULT]


def _holds_classes(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column) and 2 <= column.nunique() <= min(MOST_LISTED, len(column) / 2)
