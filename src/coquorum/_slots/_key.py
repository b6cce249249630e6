"""The name that a call writes under, and whether it may."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum.core import InputError, argument

from ._access import check_adata, frame
from ._records import digest, keys, slots_of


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
            raise InputError(f"{argument('key_added')} must be a name without '/', not {key_added!r}.")
        return cls(key_added, chosen=True)

    def check_not_among(self, inputs: Collection[str]) -> None:
        """Refuse to overwrite what the call reads."""
        if self.name in inputs:
            raise InputError(f"{self.name!r} is an input of this call. Pass another {argument('key_added')}.")

    def check_free(self, adata: AnnData, axis: str, slots: Collection[str] = ()) -> None:
        """Refuse to overwrite, under a default key, what this package did not write."""
        check_adata(adata)
        if adata.is_view and adata.isbacked:
            raise InputError("Results cannot be stored in a view of a backed AnnData. Use `restrict_to` or `mask`.")
        ours = {slot for name in keys(adata) for slot in slots_of(adata, name)}
        if _is_annotated(adata, self.name):
            ours.discard(f"{axis}.{self.name}")
        for slot in (f"{axis}.{self.name}", f"{axis}m.{self.name}", f"uns.{self.name}", *slots):
            holder, _, name = slot.partition(".")
            if not self.chosen and slot not in ours and name in getattr(adata, holder):
                raise InputError(
                    f"{holder}[{name!r}] exists and was not written by coquorum. Pass another {argument('key_added')}, "
                    f"or {argument('key_added', self.name)} to replace it."
                )


def _is_annotated(adata: AnnData, key: str) -> bool:
    """Tell whether the user has put other groups, with names of their own, in the place of a consensus."""
    record = adata.uns[key] if key in keys(adata, "consensus") else {}
    table = frame(adata, record.get("axis", "obs"))
    if key not in table or record.get("n_items") != len(table):
        return False
    labels = pd.Categorical(table[key])
    regrouped = digest(np.asarray(labels.codes)) != record.get("digest")
    return regrouped and not labels.categories.astype(str).str.isdigit().all()
