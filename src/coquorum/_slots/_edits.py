"""Keep what the user has typed into a result, when a later call replaces that result."""

import zlib
from collections.abc import Collection, Mapping
from itertools import chain, count
from typing import Any

import pandas as pd
from anndata import AnnData

from coquorum.core import log

from ._access import frame
from ._records import Record, digest


def label_counts(slots: Mapping[str, Any], items: pd.Index) -> pd.DataFrame | None:
    """Tabulate each label column among ``slots``, so that `edited_copies` can tell later whether it was changed."""
    tables = [
        _counts(values)
        .rename_axis("name")
        .reset_index(name="size")
        .assign(slot=slot, digest=_digest(values), order=_order(items))
        for slot, values in slots.items()
        if isinstance(values, pd.Categorical) or slot.endswith("_outlier")
    ]
    return pd.concat(tables) if tables else None


def edited_copies(adata: AnnData, record: Record, taken: Collection[str]) -> dict[str, Any]:
    """Return, by a free slot for each, the label columns of a result that the user has edited."""
    copies = {}
    for slot in record.slots:
        axis, _, name = slot.partition(".")
        if axis in {"obs", "var"} and name in frame(adata, axis) and _is_edited(frame(adata, axis)[name], slot, record):
            names = chain([f"{name}_edited"], (f"{name}_edited_{number}" for number in count(2)))
            free = next(new for new in names if new not in frame(adata, axis) and f"{axis}.{new}" not in taken)
            copies[f"{axis}.{free}"] = frame(adata, axis)[name].array
            if f"{name}_colors" in adata.uns:
                copies[f"uns.{free}_colors"] = adata.uns[f"{name}_colors"]
            log.info("Your changes to %s[%r] are kept as %s[%r].", axis, name, axis, free)
    return copies


def _counts(labels: Any) -> pd.Series:
    counts = pd.Series(labels).value_counts(sort=False)
    return counts[counts > 0].rename(index=str)


def _digest(labels: Any) -> int:
    return digest(pd.factorize(pd.Series(labels))[0])


def _order(items: pd.Index) -> int:
    """Return a checksum of some of the names, which changes if the items are sorted anew."""
    return zlib.crc32(repr(items[:: len(items) // 1000 + 1].tolist()).encode())


def _is_edited(column: pd.Series, slot: str, record: Record) -> bool:
    table = record.label_counts
    if table is None:  # a result in format 1, in which only numbers are known to be ours
        return (
            slot.endswith(f".{record.key}") and column.dtype != bool and not _counts(column).index.str.isdigit().all()
        )
    written = table[table["slot"] == slot]
    if written.empty:
        return False
    before, now = dict(zip(written["name"], written["size"], strict=True)), _counts(column).to_dict()
    if len(column) == record.n_items:
        same_order = _order(column.index) == written["order"].iloc[0]
        return now != before or (same_order and _digest(column) != written["digest"].iloc[0])
    return any(size > before.get(name, 0) for name, size in now.items())
