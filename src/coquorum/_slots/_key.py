"""The name that a call writes under, and what it may replace there."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum.core import InputError, argument

from ._access import check_adata, frame
from ._records import ConsensusRecord, Record, digest, records

_BESIDE_LABELS = ("_confidence", "_outlier")


@dataclass(frozen=True)
class Key:
    """The name that a call writes under."""

    name: str
    #: Whether the user chose it, and so allows what lies under that very name to be replaced.
    chosen: bool

    @classmethod
    def of(cls, key_added: str | None, default: str, axis: str = "obs") -> "Key":
        """Return the user's key, or else the default for this axis."""
        if key_added is None:
            return cls(default.replace("/", "_") + ("_var" if axis == "var" else ""), chosen=False)
        if not isinstance(key_added, str) or not key_added or "/" in key_added:
            raise InputError(f"{argument('key_added')} must be a name without '/', not {key_added!r}.")
        return cls(key_added, chosen=True)

    def check_not_among(self, inputs: Collection[str]) -> None:
        """Refuse to overwrite what the call reads."""
        if self.name in inputs:
            raise InputError(f"{self.name!r} is an input of this call. Pass another {argument('key_added')}.")

    def check_free(self, adata: AnnData, axis: str, slots: Collection[str] = ()) -> None:
        """Refuse to overwrite anything but an earlier result under this key, and what the user named."""
        check_adata(adata)
        if adata.is_view and adata.isbacked:
            raise InputError("Results cannot be stored in a view of a backed AnnData. Use `restrict_to` or `mask`.")
        stored = records(adata)
        owners = {slot: record for record in stored.values() for slot in record.all_slots}
        ours = {slot for slot, record in owners.items() if self._replaces(record)}
        if _is_regrouped(adata, stored.get(self.name)):
            ours.discard(f"{axis}.{self.name}")
        wanted = [f"{axis}.{self.name}", f"{axis}m.{self.name}", f"uns.{self.name}", *slots]
        taken = [slot for slot in wanted if slot not in ours and _exists(adata, slot)]
        others = owners.keys() - {slot for slot, record in owners.items() if record.key == self.name}
        named = self._named(adata, axis, [slot for slot in taken if slot not in others])
        if refused := [slot for slot in taken if slot not in named] or ([] if self.chosen else taken):
            holder, _, name = refused[0].partition(".")
            replace = f", or {argument('key_added', self.name)} to replace it" if refused[0] in named else ""
            whose = "is part of another result" if refused[0] in others else "was not written by coquorum"
            raise InputError(f"{holder}[{name!r}] exists and {whose}. Pass another {argument('key_added')}{replace}.")

    def _replaces(self, record: Record) -> bool:
        return self.name == record.owner or record.key in {self.name, f"{self.name}_var"}

    def _named(self, adata: AnnData, axis: str, taken: list[str]) -> list[str]:
        """Return those of the slots that the user gives up by naming this key."""
        # `anndata.concat` drops the record of a result, and leaves its columns.
        if all(f"{self.name}{suffix}" in frame(adata, axis) for suffix in ("", *_BESIDE_LABELS)):
            return taken
        own = [slot for slot in taken if slot.partition(".")[2] == self.name]
        # Beside a column, the entry in uns holds its parameters. Alone, it is something else, such as "neighbors".
        return [] if own == [f"uns.{self.name}"] else own


def _exists(adata: AnnData, slot: str) -> bool:
    holder, _, name = slot.partition(".")
    return name in getattr(adata, holder)


def _is_regrouped(adata: AnnData, record: Record | None) -> bool:
    """Tell whether the user has put other groups, with names of their own, in the place of a consensus."""
    if not isinstance(record, ConsensusRecord):
        return False
    table = frame(adata, record.axis)
    if record.key not in table or record.n_items != len(table):
        return False
    labels = pd.Categorical(table[record.key])
    regrouped = digest(np.asarray(labels.codes)) != record.digest
    return regrouped and not labels.categories.astype(str).str.isdigit().all()
