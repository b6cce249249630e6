"""Read the runs of a stored ensemble, or make them from label columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._execution import Runs, axes_of, label_dtype, paired, take
from coquorum.core import UNSEEN, Array, Ensemble, InputError, some, spread

from ._access import Use, check_adata, slot
from ._labels import Labels, read_labels
from ._origins import source_of, with_matrix
from ._records import ConsensusRecord, EnsembleRecord, find_key, keys, load
from ._source import Source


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
        return replace(self, source=with_matrix(adata, self.source, use, None), has_data=True)

    def as_in(self, adata: AnnData, key: str) -> "StoredEnsemble":
        """Return the same runs, with the data that the consensus ``key`` had."""
        return replace(self, source=source_of(adata, key), has_data=bool(load(adata, key, ConsensusRecord).has_data))

    def aligned(self, sides: Sequence[Labels]) -> Ensemble:
        """Return the runs with a row for each item that ``sides`` label, and no other."""
        axes = []
        for runs, side in zip(axes_of(self.runs.ensemble), sides, strict=False):
            table = spread(runs.labels, self.source.selected(side.axis), UNSEEN)[side.labelled]
            axes.append(Ensemble(table, n_clusters=runs.n_clusters))
        return paired(axes)


def read_ensemble(adata: AnnData, ensemble: str | Sequence[str], axis: str | None = None) -> StoredEnsemble:
    """Return a stored ensemble, or the one that some label columns make. ``axis`` picks one side of a co-clustering."""
    if not isinstance(ensemble, str):
        return _from_columns(adata, list(ensemble), axis)
    check_adata(adata)
    if ensemble in keys(adata, "consensus"):
        ensemble = ensemble_key(adata, ensemble)
    on_var = axis == "var" and f"{ensemble}_var" in keys(adata, "ensemble")
    key = find_key(adata, f"{ensemble}_var" if on_var else ensemble, "ensemble")
    record, source = load(adata, key, EnsembleRecord), source_of(adata, key)
    if axis not in {None, record.axis}:
        raise InputError(f"The ensemble {key!r} lies on {record.axis}, and not on {axis}.")
    names = [key, record.partner] if record.partner and axis is None and source.axis == "obs" else [key]
    coordinates = getattr(adata, f"{source.axis}m").get(f"{key}_coordinates")
    if coordinates is not None:
        coordinates = np.asarray(take(coordinates, source.selected(source.axis), None))
    runs = Runs(paired([_stored_axis(adata, name, source) for name in names]), record.runs, coordinates)
    return StoredEnsemble(
        runs, source, [(name, load(adata, name, EnsembleRecord).id) for name in names], bool(record.has_data)
    )


def ensemble_key(adata: AnnData, key: str) -> str:
    """Return the key of the runs behind a consensus, if they are still the same runs."""
    record = load(adata, key, ConsensusRecord)
    name = str(record.ensemble)
    if not _runs_are_there(adata, record):
        raise InputError(f"The runs behind {key!r}, in {name!r}, have been replaced or removed. Run {key!r} again.")
    return name


def has_runs(adata: AnnData, labels: Labels) -> bool:
    """Tell whether ``labels`` is a consensus whose runs are still stored."""
    return isinstance(labels.record, ConsensusRecord) and _runs_are_there(adata, labels.record)


def weighted_runs(adata: AnnData, labels: Labels) -> Ensemble:
    """Return the runs that a consensus rests on, weighted as it weighed them, for its labelled items."""
    name = ensemble_key(adata, labels.key)
    weights = np.asarray(labels.consensus.weights)
    table = slot(adata, f"{labels.axis}m", name)[labels.labelled]
    return Ensemble(table, weights, _sizes(load(adata, name, EnsembleRecord))).select(np.flatnonzero(weights))


def _runs_are_there(adata: AnnData, record: ConsensusRecord) -> bool:
    name = record.ensemble
    return name in keys(adata, "ensemble") and bool(load(adata, name, EnsembleRecord).id == record.ensemble_id)


def _sizes(record: EnsembleRecord) -> Array:
    table = record.runs
    return np.asarray(table.loc[(table["error"] == "").to_numpy(), "n_clusters"])


def _stored_axis(adata: AnnData, key: str, source: Source) -> Ensemble:
    record = load(adata, key, EnsembleRecord)
    labels = source.pick(np.asarray(slot(adata, f"{record.axis}m", key)), record.axis)
    if not labels.size or labels.dtype.kind != "i":
        raise InputError(f"The ensemble {key!r} does not fit these items any more. Run it again.")
    return Ensemble(labels, n_clusters=_sizes(record))


def _from_columns(adata: AnnData, names: list[str], axis: str | None) -> StoredEnsemble:
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("`ensemble` must be the key of a stored ensemble, or a list of names of label columns.")
    first = read_labels(adata, names[0], axis)
    given = [read_labels(adata, name, first.axis) for name in names]
    sides = [given]
    if axis is None and first.axis == "obs" and all(labels.partner for labels in given):
        sides.append([read_labels(adata, str(labels.partner)) for labels in given])
    source, axes = Source(first.axis), []
    for side in sides:
        table = _label_table(side)
        seen = np.asarray((table >= 0).any(axis=1))
        source = source.narrowed(side[0].axis, seen)
        axes.append(Ensemble(table if seen.all() else table[seen]))
    runs = Runs(paired(axes), pd.DataFrame({"method": names, "error": ""}))
    return StoredEnsemble(runs, source, [], has_data=False)


def _label_table(columns: list[Labels]) -> Array:
    if empty := [labels.key for labels in columns if not len(labels.categories)]:
        raise InputError(f"There are no labels in {some(empty)}.")
    dtype = label_dtype(max(len(labels.categories) for labels in columns))
    return np.ascontiguousarray(np.stack([labels.codes for labels in columns], dtype=dtype).T)
