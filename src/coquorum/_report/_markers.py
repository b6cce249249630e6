"""Marker genes for a report, where the data allows them."""

from typing import Any

from anndata import AnnData

from coquorum import _slots, get, tl
from coquorum.core import InputError, warn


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
