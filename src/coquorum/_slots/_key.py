"""The name that a call writes under, and what it may replace there."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum.core import InputError, argument

from ._access import check_adata, frame
from ._records import digest, keys, slots_of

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
        earlier = [name for name in keys(adata) if self.covers(name, adata.uns[name].get("owner"))]
        ours = {slot for name in earlier for slot in slots_of(adata, name)}
        if _is_regrouped(adata, self.name):
            ours.discard(f"{axis}.{self.name}")
        wanted = [f"{axis}.{self.name}", f"{axis}m.{self.name}", f"uns.{self.name}", *slots]
        taken = [slot for slot in wanted if slot not in ours and _exists(adata, slot)]
        named = self._named(adata, axis, taken)
        if refused := [slot for slot in taken if slot not in named] or ([] if self.chosen else taken):
            holder, _, name = refused[0].partition(".")
            is_result = any(refused[0] in slots_of(adata, key) for key in keys(adata) if key not in earlier)
            replace = f", or {argument('key_added', self.name)} to replace it" if refused[0] in named else ""
            whose = "is part of another result" if is_result else "was not written by coquorum"
            raise InputError(f"{holder}[{name!r}] exists and {whose}. Pass another {argument('key_added')}{replace}.")

    def covers(self, name: str, owner: str | None) -> bool:
        """Tell whether a stored record is one that this key replaces."""
        return self.name == owner or name in {self.name, f"{self.name}_var"}

    def _named(self, adata: AnnData, axis: str, taken: list[str]) -> list[str]:
        """Return those of the slots that the user gives up by naming this key."""
        others = {slot for name in keys(adata) if name != self.name for slot in slots_of(adata, name)}
        taken = [slot for slot in taken if slot not in others]
        # `anndata.concat` drops the record of a result, and leaves its columns.
        if all(f"{self.name}{suffix}" in frame(adata, axis) for suffix in ("", *_BESIDE_LABELS)):
            return taken
        own = [slot for slot in taken if slot.partition(".")[2] == self.name]
        # Beside a column, the entry in uns holds its parameters. Alone, it is something else, such as "neighbors".
        return [] if own == [f"uns.{self.name}"] else own


def _exists(adata: AnnData, slot: str) -> bool:
    holder, _, name = slot.partition(".")
    return name in getattr(adata, holder)


def _is_regrouped(adata: AnnData, key: str) -> bool:
    """Tell whether the user has put other groups, with names of their own, in the place of a consensus."""
    record = adata.uns[key] if key in keys(adata, "consensus") else {}
    table = frame(adata, record.get("axis", "obs"))
    if key not in table or record.get("n_items") != len(table):
        return False
    labels = pd.Categorical(table[key])
    regrouped = digest(np.asarray(labels.codes)) != record.get("digest")
    return regrouped and not labels.categories.astype(str).str.isdigit().all()
