"""The constraints of one call: resolved for its items, kept with its result, and read back for those still there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._execution import axes_of
from coquorum.core import (
    Array,
    Constraints,
    InputError,
    Links,
    log,
    positions,
    resolve,
    resolve_cross,
    some,
    spread,
    warn,
)

from ._access import frame, slot
from ._labels import read_labels
from ._records import ConsensusRecord, load
from ._source import Source
from ._storable import categorical
from ._store import Entry

ConstraintsLike: TypeAlias = Constraints | Sequence[Constraints] | None


@dataclass(frozen=True)
class ResolvedConstraints:
    """The constraints of one call: as the user gave them, and as positions among the items that take part."""

    given: list[Constraints]
    links: Links | None

    @classmethod
    def of(
        cls, adata: AnnData, constraints: ConstraintsLike, source: Source, both_axes: bool = False
    ) -> "ResolvedConstraints":
        """Resolve and check ``constraints``. Pairs with an item that takes no part are dropped."""
        listed: Any = [] if constraints is None else constraints
        given: list[Constraints] = list(listed) if isinstance(listed, list | tuple) else [listed]
        if not all(isinstance(each, Constraints) for each in given):
            raise InputError("`constraints` must be a coquorum.Constraints, or a list of them.")
        if not both_axes and (astray := {each.axis for each in given} - {source.axis}):
            raise InputError(f"This call clusters {source.axis} alone, and got constraints with axis={some(astray)}.")
        if not given:
            return cls([], None)
        links = resolve(given, source.axis, frame(adata, source.axis).index)
        if both_axes:
            cross = resolve_cross(given, adata.obs_names, adata.var_names)
            links = links.joined(resolve(given, "var", adata.var_names), cross)
        return cls(given, _taking_part(links, source))

    def record(self, adata: AnnData, source: Source, entries: Sequence[Entry], labels: Sequence[Array]) -> None:
        """Add to the entries the constraints, those that were not met, and the clusters' known names."""
        if self.links is None:
            return
        entries[0].record["constraints"] = _pair_table(adata, self.given)
        for entry, links, found in zip(entries, axes_of(self.links), labels, strict=True):
            entry.record["unmet"] = _unmet(links, found, source.names(adata, entry.axis))
            if links.known is not None:
                self._record_labels(adata, entry, source.selected(entry.axis), links.known, found)

    def _record_labels(self, adata: AnnData, entry: Entry, mask: Array | None, known: Array, found: Array) -> None:
        classes, names = pd.factorize(known, sort=True)
        entry.put("_known", categorical(spread(classes, mask, -1), names))
        entry.put("_annotation", categorical(spread(_name_clusters(found, classes), mask, -1), names))
        labelled = [each for each in self.given if each.axis == entry.axis and each.labels is not None]
        hard = [each for each in labelled if not each.soft]
        entry.record["known_soft"] = len(hard) < len(labelled)
        if 0 < len(hard) < len(labelled):
            entry.put("_known_hard", pd.notna(resolve(hard, entry.axis, frame(adata, entry.axis).index).known))


def _taking_part(links: Links, source: Source) -> Links:
    masks = source.selected(source.axis), source.var if links.T else None
    for side, mask in zip(axes_of(links), masks, strict=False):
        if mask is not None and (dropped := int((~mask[side.pairs].all(axis=1)).sum())):
            log.info("%d constraints name items that take no part.", dropped)
    rows, columns = (None if mask is None else np.flatnonzero(mask) for mask in masks)
    return links.block(rows, columns)


def _unmet(links: Links, labels: Array, names: pd.Index) -> pd.DataFrame:
    broken = links.violated(labels)
    a, b = links.pairs[broken].T
    kinds = np.where(links.together[broken], "must", "cannot")
    table = pd.DataFrame({"a": names[a], "b": names[b], "link": kinds, "soft": ~links.hard[broken]})
    if len(hard := table[~table["soft"]]):
        pairs = some(f"{a} - {b}" for a, b in zip(hard["a"], hard["b"], strict=True))
        warn(f"Could not meet {len(hard):,} hard constraints with {labels.max() + 1} clusters: {pairs}.")
    return table


def _name_clusters(labels: Array, classes: Array) -> Array:
    """Give each item the most frequent known class of its cluster; -1 where the cluster has none."""
    votes = np.zeros((labels.max() + 1, classes.max() + 2))  # the first column stays empty, and wins where all do
    np.add.at(votes, (labels[classes >= 0], classes[classes >= 0] + 1), 1)
    return np.asarray((votes.argmax(axis=1) - 1)[labels])


def stored_constraints(adata: AnnData, key: str) -> list[Constraints]:
    """Return the constraints that the result ``key`` was made under."""
    record, found = load(adata, key, ConsensusRecord), []
    names = [key, record.partner] if record.partner else [key]
    if record.constraints is not None:
        same_items = all(read_labels(adata, name).is_unchanged for name in names)
        for (axis, soft), pairs in record.constraints.groupby(["axis", "soft"], observed=True):
            ends = [_found_again(pairs, end, frame(adata, side).index, same_items) for end, side in _ends(axis)]
            table = np.column_stack(ends)
            there, must = pd.notna(table).all(axis=1), (pairs["link"] == "must").to_numpy()
            found.append(Constraints(table[there & must], table[there & ~must], axis=axis, soft=bool(soft)))
    return found + [each for name in names for each in _known_labels(adata, name)]


def _pair_table(adata: AnnData, given: list[Constraints]) -> pd.DataFrame:
    """List the pairs by name and, since names may repeat, by position."""
    tables = []
    for each in given:
        pairs = np.concatenate([each.must_link, each.cannot_link])
        table: dict[str, Any] = {}
        for (end, axis), wanted in zip(_ends(each.axis), pairs.T, strict=True):
            names = frame(adata, axis).index
            found = positions(wanted, names, axis)
            table |= {end: names[found], f"{end}_position": found}
        link = np.repeat(["must", "cannot"], [len(each.must_link), len(each.cannot_link)])
        tables.append(pd.DataFrame(table).assign(link=link, axis=each.axis, soft=bool(each.soft)))
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def _known_labels(adata: AnnData, key: str) -> list[Constraints]:
    record = load(adata, key, ConsensusRecord)
    if record.known_soft is None:
        return []
    axis = record.axis
    known = slot(adata, axis, f"{key}_known")
    found = [Constraints.from_labels(known, axis=axis, soft=bool(record.known_soft))]
    if f"{axis}.{key}_known_hard" in record.slots:  # some were soft and some hard
        is_hard = slot(adata, axis, f"{key}_known_hard").to_numpy()
        found.append(Constraints.from_labels(known.where(is_hard), axis=axis))
    return found


def _found_again(pairs: pd.DataFrame, end: str, names: pd.Index, same_items: bool) -> Array:
    """Return one end of stored pairs: its position if it still lies there, else its name, else ``None``."""
    wanted, position = pairs[end].to_numpy(object), pairs[f"{end}_position"].to_numpy()
    in_place = (position < len(names)) & (names.to_numpy(object).take(position, mode="clip") == wanted)
    if same_items and not pairs[end].isin(names).all():  # the items were renamed
        return position.astype(object)
    return np.where(in_place, position, np.where(pairs[end].isin(names), wanted, None))


def _ends(axis: str) -> list[tuple[str, str]]:
    """Return the column of each end of a pair, and the axis that it lies on."""
    return [("a", "obs"), ("b", "var")] if axis == "cross" else [("a", axis), ("b", axis)]
