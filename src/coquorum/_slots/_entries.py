"""Lay results out as entries: which array goes to which slot."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._execution import Runs, axes_of, label_dtype
from coquorum.core import UNSEEN, Array, Ensemble, by_size, spread
from coquorum.steps import ConsensusResult

from ._access import Axis, frame, other
from ._labels import Labels
from ._records import digest
from ._source import Source
from ._storable import categorical
from ._store import Entry
from ._trees import put_levels

# h5ad keeps a data frame's column names in one attribute of at most 64 kB.
_MAX_NAMED_COLUMNS = 2_000


def labels_entries(key: str, source: Source, ensemble: Ensemble, params: Mapping[str, Any]) -> list[Entry]:
    """Lay out a single run. Noise has no label."""
    entries = _start(key, "labels", source, params, both=ensemble.T is not None)
    for entry, axis in zip(entries, axes_of(ensemble), strict=True):
        labels = by_size(axis.labels[:, 0].clip(UNSEEN))
        entry.put("", _clusters(labels, source.selected(entry.axis)))
        entry.record["n_clusters"] = labels.max() + 1
    return entries


def ensemble_entries(
    key: str, source: Source, runs: Runs, params: Mapping[str, Any], has_data: bool = True
) -> list[Entry]:
    """Lay out an ensemble."""
    entries = _start(key, "ensemble", source, params, both=runs.ensemble.T is not None)
    for entry, axis in zip(entries, axes_of(runs.ensemble), strict=True):
        entry.put("", spread(axis.labels, source.selected(entry.axis), UNSEEN))
        if runs.coordinates is not None:
            entry.put("_coordinates", spread(runs.coordinates, source.selected(entry.axis), np.nan))
        table = runs.table.assign(n_clusters=0)
        table.loc[table["error"] == "", "n_clusters"] = axis.n_clusters
        entry.record |= {"runs": table, "id": digest(axis.labels), "has_data": has_data}
    return entries


def consensus_entries(
    adata: AnnData,
    key: str,
    source: Source,
    answers: Sequence[ConsensusResult],
    ensembles: Sequence[tuple[str, int]],
    params: Mapping[str, Any],
) -> list[Entry]:
    """Lay out the answer on each axis. ``ensembles`` has the key and id of the runs behind each."""
    entries = _start(key, "consensus", source, params, both=len(answers) == 2)
    for entry, answer, (ensemble, identity) in zip(entries, answers, ensembles, strict=True):
        mask = source.selected(entry.axis)
        _put_result(entry, answer, mask, frame(adata, entry.axis).index)
        put_levels(entry, answer, mask)
        entry.record["params"] |= answer.made_by
        if source.empty is not None and entry.axis == "obs":
            entry.put("_outlier", entry.slots[f"obs.{entry.key}_outlier"] | source.empty)
        entry.record |= {
            "digest": digest(spread(answer.labels, mask, UNSEEN)),
            "n_clusters": answer.n_clusters,
            "reason": answer.reason,
            "ensemble": ensemble,
            "ensemble_id": identity,
            "weights": answer.weights,
            "details": answer.details,
            "p_value": answer.p_value,
            "k_scores": score_table(answer.scores),
        }
    return entries


def prediction_entry(
    adata: AnnData, key: str, result: ConsensusResult, mask: Array | None, params: Mapping[str, Any]
) -> Entry:
    """Lay out the places of new samples in the clusters of a reference."""
    entry = Entry(key, "obs", "prediction", record={"params": params})
    _put_result(entry, result, mask, adata.obs_names)
    return entry


def markers_entry(
    adata: AnnData,
    labels: Labels,
    source: Source,
    found: Sequence[Array],
    supported: Array | None,
    params: Mapping[str, Any],
) -> Entry:
    """Lay out the markers of ``labels``, on the other axis."""
    entry = Entry(f"{labels.key}_markers", other(labels.axis), "markers")
    weights, differences, thresholds = found
    for suffix, values in (("", weights), ("_difference", differences)):
        table = spread(values.T, source.selected(entry.axis), np.nan)
        entry.put(suffix, _named_columns(table, frame(adata, entry.axis).index, labels.categories))
    if supported is not None:
        entry.put("_supported", spread(supported.T, source.selected(entry.axis), False))
    entry.record = {
        # Running the clustering again removes its markers.
        "owner": labels.record.owner if labels.record else entry.key,
        "digest": digest(labels.codes),
        "thresholds": thresholds,
        "params": {"use": source.use, "transform": source.transform, "n_filled": source.n_filled, **params},
    }
    return entry


def score_table(scores: Mapping[int, Mapping[str, float]]) -> pd.DataFrame | None:
    """Return a row for each number of clusters."""
    return pd.DataFrame([{"k": k, **row} for k, row in sorted(scores.items())]) if scores else None


def _named_columns(values: Array, index: pd.Index, names: Sequence[Any]) -> pd.DataFrame | Array:
    """Return an array for ``obsm`` or ``varm`` as a data frame, unless it could not be saved as one."""
    columns = pd.Index([str(name).replace("/", "_") for name in names], dtype=object)  # each becomes a path in the file
    if len(names) > _MAX_NAMED_COLUMNS or not columns.is_unique or columns.isin(["", ".", "..", "_index"]).any():
        return values
    return pd.DataFrame(values, index=index, columns=columns, copy=False)


def _start(key: str, kind: str, source: Source, params: Mapping[str, Any], both: bool) -> list[Entry]:
    """Begin the entry for each axis, with what it takes to read the same input again."""
    axes: list[Axis] = ["obs", "var"] if both else [source.axis]
    entries = [Entry(name, axis, kind) for name, axis in zip([key, f"{key}_var"], axes, strict=False)]
    origin = {name: getattr(source, name) for name in ("use", "metric", "transform", "n_columns", "automatic")}
    origin |= {"n_filled": source.n_filled, "imputation": source.imputation if source.n_filled else None}
    for entry, partner in zip(entries, entries[::-1], strict=True):
        entry.record = {"params": origin | dict(params), "partner": partner.key if both else None}
        for axis in (entry.axis, other(entry.axis)):
            if (mask := source.selected(axis)) is not None:
                entry.slots[f"{axis}.{entry.key}_selected"] = mask
    return entries


def _clusters(labels: Array, mask: Array | None, names: Sequence[Any] | None = None) -> pd.Categorical:
    return categorical(spread(labels, mask, UNSEEN), range(labels.max() + 1) if names is None else names)


def _put_result(entry: Entry, result: ConsensusResult, mask: Array | None, index: pd.Index) -> None:
    names = range(result.n_clusters) if result.names is None else result.names
    entry.put("", _clusters(result.labels, mask, names))
    entry.put("_confidence", spread(result.confidence, mask, np.nan))
    entry.put("_outlier", spread(result.outlier, mask, False))
    entry.put("_membership", _named_columns(spread(result.membership, mask, np.nan), index, names))
    if cuts := dict(sorted(result.cuts.items())):
        table = np.stack(list(cuts.values()), dtype=label_dtype(max(cuts)), casting="unsafe").T
        entry.put("_cuts", _named_columns(spread(table, mask, UNSEEN), index, list(cuts)))
    for name, values in result.arrays.items():
        entry.put(f"_{name}", spread(np.asarray(values), mask, np.nan))
