"""The records that results keep in ``uns``: their fields, how to find them, and how older formats are read.

A new field with a default needs no new format. Batches and views get theirs in `ConsensusRecord`, and what they
fit in `EnsembleRecord.fit`.
"""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, ClassVar, TypeVar, overload

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._execution import draw_seed, label_dtype
from coquorum.core import Array, InputError, some, unknown

from ._access import Axis, check_adata, frame
from ._storable import storable

#: The version of the stored layout.
FORMAT = 2
# Marks an entry of ``uns`` as ours, and says what it describes.
_KIND = "coquorum"


@dataclass(frozen=True, kw_only=True, eq=False)
class Record:
    """What every stored result has. Its kind is "labels", "prediction" or "genes", or that of a subclass."""

    KIND: ClassVar[str] = ""

    kind: str
    key: str
    axis: Axis
    #: The key whose replacement removes this record too.
    owner: str
    #: All else that it wrote, such as ``"obs.consensus"``.
    slots: Sequence[str]
    #: The length of its axis then.
    n_items: int
    #: Of the package that wrote it.
    version: str
    params: Mapping[str, Any]
    #: In a co-clustering, the key of the other axis.
    partner: str | None = None
    n_clusters: int = 0
    #: The size of each category of each label column, by which later edits show.
    label_counts: pd.DataFrame | None = None

    @property
    def all_slots(self) -> list[str]:
        """The `slots`, and the record's own."""
        return [*self.slots, f"uns.{self.key}"]

    def stored(self) -> dict[str, Any]:
        """Return the entry for ``uns``."""
        content = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "kind"}
        return storable({_KIND: self.kind, "format": FORMAT, **content})


@dataclass(frozen=True, kw_only=True, eq=False)
class EnsembleRecord(Record):
    """Base runs."""

    KIND = "ensemble"

    runs: pd.DataFrame
    #: A checksum of the labels, by which a consensus knows its runs.
    id: int
    #: Whether ``params`` names the data that the runs were made on, and not only their axis.
    has_data: bool
    #: What a recipe learned on the way to these runs, and the answer that it found.
    fit: Mapping[str, Any] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class ConsensusRecord(Record):
    """A consensus on one axis."""

    KIND = "consensus"

    reason: str
    p_value: float = math.nan
    #: A checksum of the labels.
    digest: int
    ensemble: str
    ensemble_id: int
    weights: Array
    has_data: bool
    details: Mapping[str, Any] = field(default_factory=dict)
    k_scores: pd.DataFrame | None = None
    #: From a recipe: the ``splits`` of its tree, ``n_coarse``, ``n_answer`` and the ``mixtures``.
    tree: Mapping[str, Any] | None = None
    #: The steps, by name, with their parameters as resolved. After `tl.consensus`, that step alone.
    recipe: Mapping[str, Mapping[str, Any]]
    #: The number from which each step's random generator is derived.
    seed: int
    constraints: pd.DataFrame | None = None
    unmet: pd.DataFrame | None = None
    #: Whether any known labels were soft; ``None`` without known labels.
    known_soft: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class MarkersRecord(Record):
    """The marker genes of a label column."""

    KIND = "markers"

    #: A checksum of those labels.
    digest: int
    thresholds: Array


_Record = TypeVar("_Record", bound=Record)


def new_record(kind: str, content: Mapping[str, Any]) -> Record:
    """Return the record of this kind, with those entries of ``content`` that it has fields for."""
    cls = next((cls for cls in Record.__subclasses__() if kind == cls.KIND), Record)
    return cls(kind=kind, **{each.name: content[each.name] for each in fields(cls) if each.name in content})


def keys(adata: AnnData, *kinds: str) -> Iterator[str]:
    """Yield the keys of stored results, of any kind or of the given ones."""
    check_adata(adata)
    for name, entry in adata.uns.items():
        # Under another name than its own, a record is a copy that the user keeps.
        ours = isinstance(entry, Mapping) and _KIND in entry and entry.get("key") == name
        if ours and (not kinds or entry[_KIND] in kinds):
            yield name


def records(adata: AnnData) -> dict[str, Record]:
    """Return all records by key, also those that no longer fit the data, or are in a later format."""
    return {key: _read(adata.uns[key]) for key in keys(adata)}


@overload
def load(adata: AnnData, key: str) -> Record: ...
@overload
def load(adata: AnnData, key: str, kind: type[_Record]) -> _Record: ...
def load(adata: AnnData, key: str, kind: type[Record] = Record) -> Record:
    """Return the record of a stored result. A key whose result lies on ``var`` alone may omit its ``_var``."""
    return _read(adata.uns[find_key(adata, key, *filter(None, [kind.KIND]))])


def find_key(adata: AnnData, key: str, *kinds: str) -> str:
    """Return the key under which the result called ``key`` lies, if this version can read it."""
    stored = list(keys(adata, *kinds))
    found = next((name for name in (key, f"{key}_var") if name in stored), None)
    if found is None and key in keys(adata):
        raise InputError(f"{key!r} is stored as {adata.uns[key][_KIND]!r}, and this needs {some(kinds)}.")
    if found is None:
        raise unknown(f"{kinds[0] if kinds else 'result'} key", key, stored)
    entry = adata.uns[found]
    if entry["format"] > FORMAT:
        raise InputError(
            f"{found!r} is stored in format {entry['format']}, and this coquorum reads up to {FORMAT}. Upgrade it."
        )
    if len(frame(adata, entry["axis"])) > entry["n_items"]:
        raise InputError(f"The data has been joined with other data since {found!r} was made. Run it again.")
    return found


def digest(labels: Array) -> int:
    """Return a checksum, by which a later call tells whether labels have changed."""
    small = labels.astype(label_dtype(int(labels.max(initial=0)) + 1), order="C", copy=False)
    return zlib.crc32(small.data)


def _read(entry: Mapping[str, Any]) -> Record:
    content = _from_format_1(entry) if entry["format"] == 1 else entry
    return new_record(entry[_KIND], {**content, "slots": list(content["slots"])})


def _from_format_1(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    """Add what format 1 lacks. It kept the consensus step among the ``params``, and no fit."""
    entry = {**entry, "version": "0.1.0"}
    if entry[_KIND] != "consensus":
        return entry
    params = dict(entry["params"])
    step = {name: params[name] for name in ("method", "weights", "min_cluster_size") if name in params}
    step["params"] = params.get("method_params", {})
    # It named the function that `recut` would use, also where that had not made the labels.
    if "labels" in params:
        del params["method"]
    elif "alpha" in params and "n_clusters" not in params:
        params["method"] = "agglomerative"
    seed = params["rng"] if isinstance(params.get("rng"), Integral) else 0
    return {**entry, "params": params, "recipe": {"consensus": step}, "seed": draw_seed(np.random.default_rng(seed))}
