"""Write results into an AnnData, in one step."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np
from anndata import AnnData

from coquorum.core import InputError, Matrix, argument

from ._access import Axis, frame
from ._edits import edited_copies, label_counts
from ._key import Key
from ._records import new_record, records

_HOLDERS = ("obs", "var", "obsm", "varm", "uns")


@dataclass
class Entry:
    """All that lies under one key: values by slot, such as ``"obs.consensus"``, and the record for ``uns``."""

    key: str
    axis: Axis
    kind: str
    slots: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)

    def put(self, suffix: str, values: Any) -> None:
        """Add a column, or an array with a row per item, on this entry's axis."""
        self.slots[f"{self.axis}{'m' if values.ndim > 1 else ''}.{self.key}{suffix}"] = values


def write(adata: AnnData, key: Key, entries: Sequence[Entry], keep: Collection[str] = ()) -> None:
    """Replace what an earlier call wrote under ``key`` by ``entries``, all or nothing.

    The records named in ``keep`` are inputs of this call, and stay.
    """
    new = {slot: value for entry in entries for slot, value in entry.slots.items()}
    for entry in entries:
        head: dict[str, Any] = {
            "version": version("coquorum"),
            "axis": entry.axis,
            "owner": key.name,
            "slots": list(entry.slots),
        }
        head |= {
            "key": entry.key,
            "n_items": len(frame(adata, entry.axis)),
            "label_counts": label_counts(entry.slots, frame(adata, entry.axis).index),
        }
        new[f"uns.{entry.key}"] = new_record(entry.kind, head | entry.record).stored()
    key.check_free(adata, entries[0].axis, new)
    key.check_not_among(keep)
    written = {entry.key for entry in entries}
    replaced = [
        old for name, old in records(adata).items() if name in written or (old.owner == key.name and name not in keep)
    ]
    stale = [slot for old in replaced for slot in old.all_slots]
    columns = [slot.partition(".")[2] for slot in (*stale, *new) if slot.startswith(("obs.", "var."))]
    for old in replaced:
        new |= edited_copies(adata, old, new)
    _replace_slots(adata, new, [*stale, *(f"uns.{name}_colors" for name in columns)])


def write_matrix(adata: AnnData, use: str, key_added: str | None, x: Matrix) -> None:
    """Store ``x`` as a new layer, or else in place of ``X`` or the layer that ``use`` names."""
    target = use if key_added is None else f"layers.{Key.of(key_added, use).name}"
    if target == "X" and adata.isbacked:
        raise InputError(
            f"X lies in a file, which this call does not change. Pass {argument('key_added')} to write a layer."
        )
    if not isinstance(x, np.ndarray):
        x = x.copy()  # it may share its indices with its origin, which a change to it in place would then corrupt
    _detach(adata)
    if target == "X":
        adata.X = x
    else:
        adata.layers[target.removeprefix("layers.")] = x


def _replace_slots(adata: AnnData, new: Mapping[str, Any], stale: Collection[str]) -> None:
    """Set and remove slots so that an error or Ctrl-C leaves ``adata`` as it was."""
    _detach(adata)
    before = {holder: _shallow_copy(getattr(adata, holder)) for holder in _HOLDERS}
    after = {holder: _shallow_copy(value) for holder, value in before.items()}
    for slot in stale:
        holder, _, name = slot.partition(".")
        if slot not in new and name in after[holder]:
            del after[holder][name]
    for slot, value in new.items():
        holder, _, name = slot.partition(".")
        after[holder][name] = value
    touched = [holder for holder in _HOLDERS if any(slot.startswith(f"{holder}.") for slot in (*new, *stale))]
    try:
        for holder in touched:
            setattr(adata, holder, after[holder])
    except BaseException:
        for holder in touched:
            setattr(adata, holder, before[holder])
        raise


def _detach(adata: AnnData) -> None:
    """Give a view data of its own, as its first assignment does, so that its parent stays as it is."""
    if adata.is_view:
        adata.uns = copy.deepcopy(dict(adata.uns))


def _shallow_copy(holder: Any) -> Any:
    return holder.copy(deep=False) if hasattr(holder, "columns") else dict(holder)
