"""Write results into an AnnData in one step, and find their records again."""

import copy
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._engine import label_dtype
from coquorum.core import Array, InputError, Matrix, some, unknown

from ._source import Axis, check_adata, frame
from ._storable import storable

#: The version of the stored layout.
FORMAT = 1
#: Marks a record in ``uns`` as ours, and says what it describes.
_KIND = "coquorum"
_HOLDERS = ("obs", "var", "obsm", "varm", "uns")


@dataclass(frozen=True)
class Key:
    """The name that a call writes under."""

    name: str
    #: Whether the user chose it, and so allows what lies there to be replaced.
    chosen: bool

    @classmethod
    def of(cls, key_added: str | None, default: str, axis: str = "obs") -> "Key":
        """Return the user's key, or else the default for this axis."""
        if key_added is None:
            return cls(default.replace("/", "_") + ("_var" if axis == "var" else ""), chosen=False)
        if not isinstance(key_added, str) or not key_added or "/" in key_added:
            raise InputError(f"`key_added` must be a name without '/', not {key_added!r}.")
        return cls(key_added, chosen=True)

    def check_not_among(self, inputs: Collection[str]) -> None:
        """Refuse to overwrite what the call reads."""
        if self.name in inputs:
            raise InputError(f"{self.name!r} is an input of this call. Pass another `key_added`.")

    def check_free(self, adata: AnnData, axis: str, slots: Collection[str] = ()) -> None:
        """Refuse to overwrite, under a default key, what this package did not write."""
        check_adata(adata)
        if adata.is_view and adata.isbacked:
            raise InputError("Results cannot be stored in a view of a backed AnnData. Use `restrict_to` or `mask`.")
        ours = {slot for name in keys(adata) for slot in (*adata.uns[name].get("slots", ()), f"uns.{name}")}
        ours -= {f"{axis}.{self.name}"} if _is_annotated(adata, self.name) else set()
        for slot in (f"{axis}.{self.name}", f"{axis}m.{self.name}", f"uns.{self.name}", *slots):
            holder, _, name = slot.partition(".")
            if not self.chosen and slot not in ours and name in getattr(adata, holder):
                raise InputError(
                    f"{holder}[{name!r}] exists and was not written by coquorum. Pass another `key_added`, "
                    f"or key_added={self.name!r} to replace it."
                )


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
        head = {_KIND: entry.kind, "format": FORMAT, "axis": entry.axis, "owner": key.name, "slots": list(entry.slots)}
        head |= {"key": entry.key, "n_items": len(frame(adata, entry.axis))}
        new[f"uns.{entry.key}"] = storable(head | entry.record)
    key.check_free(adata, entries[0].axis, new)
    written = [entry.key for entry in entries]
    key.check_not_among(keep)
    old = [
        name
        for name in keys(adata)
        if name in written or (adata.uns[name].get("owner") == key.name and name not in keep)
    ]
    stale = [slot for name in old for slot in (*adata.uns[name].get("slots", ()), f"uns.{name}")]
    stale += [f"uns.{slot.partition('.')[2]}_colors" for slot in (*stale, *new) if slot[:4] in {"obs.", "var."}]
    replace_slots(adata, new, stale)


def write_matrix(adata: AnnData, use: str, layer: str | None, x: Matrix) -> None:
    """Store ``x`` as a new layer, or else in place of ``X`` or the layer that ``use`` names."""
    if use == "X" and layer is None and adata.isbacked:
        raise InputError("X lies in a file, which this call does not change. Pass `key_added` to write a layer.")
    _detach(adata)
    if use == "X" and layer is None:
        adata.X = x
    else:
        adata.layers[layer or use.removeprefix("layers.")] = x


def replace_slots(adata: AnnData, new: Mapping[str, Any], stale: Collection[str] = ()) -> None:
    """Set and remove slots so that an error or Ctrl-C leaves ``adata`` as it was."""
    _detach(adata)
    before = {holder: _shallow_copy(getattr(adata, holder)) for holder in _HOLDERS}
    after = {holder: _shallow_copy(value) for holder, value in before.items()}
    for holder, _, name in (slot.partition(".") for slot in stale if slot not in new):
        if name in after[holder]:
            del after[holder][name]
    for (holder, _, name), value in ((slot.partition("."), value) for slot, value in new.items()):
        after[holder][name] = value
    touched = [holder for holder in _HOLDERS if any(slot.startswith(f"{holder}.") for slot in (*new, *stale))]
    try:
        for holder in touched:
            setattr(adata, holder, after[holder])
    except BaseException:
        for holder in touched:
            setattr(adata, holder, before[holder])
        raise


def copy_colors(origin: AnnData, key: str, target: AnnData, name: str, axis: str) -> None:
    """Give the clusters of ``name`` the colours that the same clusters have under ``key``, if they have any."""
    categories = frame(origin, axis)[key].astype("category").cat.categories.astype(str)
    if len(colors := origin.uns.get(f"{key}_colors", ())) >= len(categories):
        wanted = categories.get_indexer(frame(target, axis)[name].cat.categories)
        target.uns[f"{name}_colors"] = [colors[position] for position in wanted]


def keys(adata: AnnData, *kinds: str) -> Iterator[str]:
    """Yield the keys of stored results, of any kind or of the given ones."""
    for name, record in adata.uns.items():
        # Under another name than its own, a record is a copy that the user keeps.
        if (
            isinstance(record, Mapping)
            and _KIND in record
            and record.get("key") == name
            and record[_KIND] in (kinds or [record[_KIND]])
        ):
            yield name


def load(adata: AnnData, key: str, *kinds: str) -> Mapping[str, Any]:
    """Return the record of a stored result. A key whose result lies on ``var`` alone may omit its ``_var``."""
    return adata.uns[find_key(adata, key, *kinds)]


def find_key(adata: AnnData, key: str, *kinds: str) -> str:
    """Return the key under which the result called ``key`` lies, if this version can read it."""
    check_adata(adata)
    stored = list(keys(adata, *kinds))
    found = next((name for name in (key, f"{key}_var") if name in stored), None)
    if found is None and key in keys(adata):
        raise InputError(f"{key!r} is stored as {adata.uns[key][_KIND]!r}, and this needs {some(kinds)}.")
    if found is None:
        raise unknown(f"{kinds[0] if kinds else 'result'} key", key, stored)
    if (version := adata.uns[found]["format"]) > FORMAT:
        raise InputError(
            f"{found!r} is stored in format {version}, and this coquorum reads up to {FORMAT}. Upgrade it."
        )
    if len(frame(adata, adata.uns[found].get("axis"))) > adata.uns[found].get("n_items", 0):
        raise InputError(f"The data has been joined with other data since {found!r} was made. Run it again.")
    return found


def digest(labels: Array) -> int:
    """Return a checksum, by which a later call tells whether labels have changed."""
    small = labels.astype(label_dtype(int(labels.max(initial=0)) + 1), order="C", copy=False)
    return zlib.crc32(small.data)


def _is_annotated(adata: AnnData, key: str) -> bool:
    """Tell whether the user has put other groups, with names of their own, in the place of a consensus."""
    record = adata.uns[key] if key in keys(adata, "consensus") else {}
    table = frame(adata, record.get("axis", "obs"))
    if key not in table or record.get("n_items") != len(table):
        return False
    labels = pd.Categorical(table[key])
    return (
        digest(np.asarray(labels.codes)) != record.get("digest")
        and not labels.categories.astype(str).str.isdigit().all()
    )


def _detach(adata: AnnData) -> None:
    """Give a view data of its own, as its first assignment does, so that its parent stays as it is."""
    if adata.is_view:
        adata.uns = copy.deepcopy(dict(adata.uns))


def _shallow_copy(holder: Any) -> Any:
    return holder.copy(deep=False) if hasattr(holder, "columns") else dict(holder)
