"""Write a consensus with all that belongs to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd
from anndata import AnnData

from coquorum.core import Array
from coquorum.recipes import Fit
from coquorum.steps import ConsensusResult

from ._access import slot
from ._constraints import ConstraintsLike, ResolvedConstraints
from ._ensembles import StoredEnsemble
from ._entries import consensus_entries, ensemble_entries
from ._fits import put_fit
from ._key import Key
from ._labels import Labels
from ._store import Entry, write


@dataclass(frozen=True)
class Provenance:
    """How a consensus was made."""

    #: The arguments of the call.
    params: Mapping[str, Any]
    #: From `described_steps`.
    recipe: Mapping[str, Any]
    seed: int
    constraints: ConstraintsLike = None


def write_consensus(
    adata: AnnData,
    key: Key,
    stored: StoredEnsemble,
    results: Sequence[ConsensusResult],
    made: Provenance,
    fit: Fit | None = None,
    kept: Array | None = None,
) -> None:
    """Write the result on each axis, and its runs if they are not stored yet; with those, a ``fit`` as in `put_fit`."""
    source, own = stored.source, []
    if not stored.references:
        own = ensemble_entries(f"{key.name}_ensemble", source, stored.runs, {}, stored.has_data)
    if fit is not None:
        put_fit(own[0], adata, source, fit, kept)
    references = stored.references or [(entry.key, entry.record["id"]) for entry in own]
    entries = consensus_entries(adata, key.name, source, results, references, made.params)
    for entry in entries:
        entry.record |= {"has_data": stored.has_data, "recipe": made.recipe, "seed": made.seed}
    constraints = ResolvedConstraints.of(adata, made.constraints, source, both_axes=len(results) == 2)
    constraints.record(adata, source, entries, [result.labels for result in results])
    write(adata, key, [*entries, *own], keep=[name for name, _ in stored.references])


def copy_result(adata: AnnData, sides: Sequence[Labels], key: Key) -> None:
    """Store a consensus again under ``key``. The copy shares the runs."""
    entries, names = [], [key.name, f"{key.name}_var"][: len(sides)]
    for labels, name, partner in zip(sides, names, names[::-1], strict=True):
        record = labels.consensus
        content = {
            each.name: getattr(record, each.name)
            for each in fields(record)
            if each.name not in {"kind", "key", "owner", "slots", "label_counts"}
        }
        entries.append(
            Entry(name, labels.axis, record.kind, record=content | {"partner": partner if labels.partner else None})
        )
        for holder, _, old in (each.partition(".") for each in record.slots):
            values = slot(adata, holder, old)
            entries[-1].slots[f"{holder}.{name}{old.removeprefix(labels.key)}"] = (
                values.array if isinstance(values, pd.Series) else values
            ).copy()
    write(adata, key, entries, keep=[labels.consensus.ensemble for labels in sides])
