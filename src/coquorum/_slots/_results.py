"""Read stored results and the user's own label columns back, as they are now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._engine import Data, Runs, label_dtype, take
from coquorum.core import Array, Ensemble, InputError, Items, MetricLike, some, unknown

from ._entries import digest
from ._reading import read
from ._source import Axis, Source, Use, check_adata, checked_axis, choose_source, column
from ._storable import PLACEHOLDER
from ._store import find_key, keys, load


@dataclass(frozen=True)
class StoredEnsemble:
    """Runs read from an AnnData, for the items that took part in them."""

    runs: Runs
    source: Source
    #: For each axis, the key and id that it is stored under; empty for label columns.
    references: list[tuple[str, int]]
    #: Whether ``source`` is the data that the runs were made on, and not only their axis.
    has_data: bool

    def on(self, adata: AnnData, use: Use) -> "StoredEnsemble":
        """Return the same runs, with another matrix as their data."""
        return replace(self, source=_with_matrix(adata, self.source, use, None), has_data=True)

    def as_in(self, adata: AnnData, key: str) -> "StoredEnsemble":
        """Return the same runs, with the data that the consensus ``key`` had."""
        return replace(self, source=source_of(adata, key), has_data=bool(load(adata, key)["has_data"]))


@dataclass(frozen=True)
class Labels:
    """A label column as it is now, after any subsetting or renaming."""

    key: str
    axis: Axis
    #: Per item of the whole axis, a position in ``categories``; -1 for none.
    codes: Array
    categories: pd.Index
    #: The record in ``uns``; empty for a column of the user's.
    record: Mapping[str, Any]

    @property
    def labelled(self) -> Array:
        """The mask of the items that have a label."""
        return np.asarray(self.codes >= 0)

    @property
    def is_unchanged(self) -> bool:
        """Whether the items and their clusters are still those that were stored, whatever their names."""
        return bool(self.record.get("digest") == digest(self.codes))

    def column(self, adata: AnnData, name: str) -> pd.Series:
        """Return one of the columns stored beside the labels, such as ``"confidence"``, with a plain index."""
        return slot(adata, self.axis, f"{self.key}_{name}").reset_index(drop=True)


def read_labels(adata: AnnData, key: str, axis: str | None = None) -> Labels:
    """Return a result of ours, or any column of ``obs`` or ``var``."""
    check_adata(adata)
    ours = set(keys(adata, "consensus", "labels"))
    if f"{key}_var" in ours and key not in adata.var and (axis == "var" or (axis is None and key not in adata.obs)):
        key = f"{key}_var"
    record = load(adata, key) if key in ours and axis in {None, adata.uns[key]["axis"]} else {}
    found = checked_axis(record.get("axis") or axis or _axis_of(adata, key))
    values = column(adata, found, key).astype("category")
    # pandas sorts all the codes to find the unused ones, which is slow.
    if not np.bincount(values.cat.codes.to_numpy() + np.intp(1), minlength=len(values.cat.categories) + 1)[1:].all():
        values = values.cat.remove_unused_categories()
    return Labels(key, found, values.cat.codes.to_numpy(), values.cat.categories, record)


def read_ensemble(adata: AnnData, ensemble: str | Sequence[str], axis: str | None = None) -> StoredEnsemble:
    """Return a stored ensemble, or the one that some label columns make. ``axis`` picks one side of a co-clustering."""
    if not isinstance(ensemble, str):
        return _from_columns(adata, list(ensemble), axis)
    check_adata(adata)
    if ensemble in keys(adata, "consensus"):
        ensemble = ensemble_key(adata, ensemble)
    on_var = axis == "var" and f"{ensemble}_var" in keys(adata, "ensemble")
    key = find_key(adata, f"{ensemble}_var" if on_var else ensemble, "ensemble")
    record, source = load(adata, key), source_of(adata, key)
    if axis not in {None, record["axis"]}:
        raise InputError(f"The ensemble {key!r} lies on {record['axis']}, and not on {axis}.")
    names = [key, record["partner"]] if "partner" in record and axis is None and source.axis == "obs" else [key]
    columns = _stored_axis(adata, names[1], source) if len(names) == 2 else None
    coordinates = getattr(adata, f"{source.axis}m").get(f"{key}_coordinates")
    if coordinates is not None:
        coordinates = np.asarray(take(coordinates, source.selected(source.axis), None))
    runs = Runs(_stored_axis(adata, key, source, columns), record["runs"], coordinates)
    return StoredEnsemble(runs, source, [(name, load(adata, name)["id"]) for name in names], bool(record["has_data"]))


def ensemble_key(adata: AnnData, key: str) -> str:
    """Return the key of the runs behind a consensus, if they are still the same runs."""
    record = load(adata, key, "consensus")
    name = str(record["ensemble"])
    if name not in keys(adata, "ensemble") or load(adata, name)["id"] != record["ensemble_id"]:
        raise InputError(f"The runs behind {key!r}, in {name!r}, have been replaced or removed. Run {key!r} again.")
    return name


def has_runs(adata: AnnData, labels: Labels) -> bool:
    """Tell whether ``labels`` is a consensus whose runs are still stored."""
    name = labels.record.get("ensemble", "")
    return name in keys(adata, "ensemble") and bool(adata.uns[name]["id"] == labels.record["ensemble_id"])


def weighted_runs(adata: AnnData, labels: Labels) -> Ensemble:
    """Return the runs that a consensus rests on, weighted as it weighed them, for its labelled items."""
    name = ensemble_key(adata, labels.key)
    weights = np.asarray(labels.record["weights"])
    table = slot(adata, f"{labels.axis}m", name)[labels.labelled]
    return Ensemble(table, weights, _sizes(load(adata, name))).select(np.flatnonzero(weights))


def source_of(adata: AnnData, key: str) -> Source:
    """Return the input of the call that stored ``key``."""
    record = load(adata, key)
    params, masks = record["params"], {}
    for axis in ("obs", "var"):
        if f"{axis}.{key}_selected" in list(record["slots"]):
            masks[axis] = np.asarray(slot(adata, axis, f"{key}_selected"), dtype=bool)
    n_columns = int(params["n_columns"]) if "n_columns" in params else None
    return Source(record["axis"], params["use"], params["metric"], params["transform"], n_columns=n_columns, **masks)


def source_for(adata: AnnData, labels: Labels, use: Use = None, metric: MetricLike | None = None) -> Source:
    """Return the input for the labelled items: that of the result, but for the ``use`` and ``metric`` given."""
    if not len(labels.categories):
        raise InputError(f"There are no labels in {labels.key!r}.")
    source = source_of(adata, labels.key) if labels.record else Source(labels.axis)
    return _with_matrix(adata, source, use, metric).narrowed(labels.axis, labels.labelled)


def expression_for(adata: AnnData, labels: Labels, use: Use = None) -> Source:
    """Return all of an expression matrix for the labelled items, transformed as the result's was."""
    source = source_for(adata, labels, use)
    if not source.is_expression or source.metric == "precomputed":
        if use is not None:
            raise InputError(f"This needs genes, which use={source.use!r} lacks. Pass 'X' or a layer.")
        return Source(labels.axis, transform="auto").narrowed(labels.axis, labels.labelled)
    return Source(labels.axis, source.use, transform=source.transform).narrowed(labels.axis, labels.labelled)


def data_of(adata: AnnData, source: Source | None) -> Data:
    """Return a function that reads the items of ``source`` when they are first needed."""

    @cache
    def data() -> Items | None:
        if source is None:
            return None
        if str(source.metric).startswith(PLACEHOLDER):
            raise InputError(f"The metric {source.metric} is a function, which is not stored. Pass `metric` again.")
        items, found = read(adata, source)
        if source.axis == "var" and len(items) != len(source.names(adata)):
            raise InputError(f"Some labelled genes have no values in {found.use}. Run the clustering again.")
        return items

    return data


def slot(adata: AnnData, holder: str, name: str) -> Any:
    """Return one part of a stored result."""
    if name not in getattr(adata, holder):
        raise InputError(f"{holder}[{name!r}], which belongs to a stored result, is gone. Run the call again.")
    return getattr(adata, holder)[name]


def _with_matrix(adata: AnnData, source: Source, use: Use, metric: MetricLike | None) -> Source:
    if use is None and metric is None:
        return source
    fallback = "euclidean" if source.metric == "precomputed" else source.metric
    checked = choose_source(adata, source.axis, source.use if use is None else use, metric or "euclidean")
    if checked.use == source.use:
        return replace(source, metric=checked.metric if metric else source.metric)
    return replace(checked, metric=checked.metric if metric else fallback, obs=source.obs, var=source.var)


def _axis_of(adata: AnnData, key: str) -> str:
    if key not in adata.obs and key not in adata.var:
        raise unknown("key", key, [*adata.obs, *adata.var])
    return "obs" if key in adata.obs else "var"


def _sizes(record: Mapping[str, Any]) -> Array:
    table = record["runs"]
    return np.asarray(table.loc[(table["error"] == "").to_numpy(), "n_clusters"])


def _stored_axis(adata: AnnData, key: str, source: Source, columns: Ensemble | None = None) -> Ensemble:
    record = load(adata, key)
    labels, mask = np.asarray(slot(adata, f"{record['axis']}m", key)), source.selected(record["axis"])
    labels = labels if mask is None else labels[mask]
    if not labels.size or labels.dtype.kind != "i":
        raise InputError(f"The ensemble {key!r} does not fit these items any more. Run it again.")
    return Ensemble(labels, n_clusters=_sizes(record), columns=columns)


def _from_columns(adata: AnnData, names: list[str], axis: str | None) -> StoredEnsemble:
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("`ensemble` must be the key of a stored ensemble, or a list of names of label columns.")
    first = read_labels(adata, names[0], axis)
    given = [read_labels(adata, name, first.axis) for name in names]
    both = axis is None and first.axis == "obs" and all("partner" in labels.record for labels in given)
    source, ensemble = Source(first.axis), None
    for side in ([read_labels(adata, labels.record["partner"]) for labels in given], given) if both else (given,):
        table = _label_table(side)
        source = source.narrowed(side[0].axis, seen := np.asarray((table >= 0).any(axis=1)))
        ensemble = Ensemble(table if seen.all() else table[seen], columns=ensemble)
    table = pd.DataFrame({"method": names, "error": ""})
    return StoredEnsemble(Runs(ensemble, table), source, [], has_data=False)  # type: ignore[arg-type]


def _label_table(columns: list[Labels]) -> Array:
    if empty := [labels.key for labels in columns if not len(labels.categories)]:
        raise InputError(f"There are no labels in {some(empty)}.")
    if measured := [c.key for c in columns if c.categories.dtype.kind == "f" and (c.categories % 1 != 0).any()]:
        raise InputError(f"There are measurements, not labels, in {some(measured)}.")
    dtype = label_dtype(max(len(labels.categories) for labels in columns))
    return np.ascontiguousarray(np.stack([labels.codes for labels in columns], dtype=dtype).T)
