"""The constraints of one call: resolved for its items, and accounted for in its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._engine import axes_of
from coquorum.core import Array, Constraints, InputError, Links, log, resolve, resolve_cross, some, spread, warn

from ._access import frame
from ._source import Source
from ._storable import categorical
from ._store import Entry
from ._stored_constraints import pair_table

Given: TypeAlias = Constraints | Sequence[Constraints] | None


@dataclass(frozen=True)
class Knowledge:
    """The constraints of one call: as the user gave them, and as positions among the items that take part."""

    given: list[Constraints]
    links: Links | None

    @classmethod
    def of(cls, adata: AnnData, constraints: Given, source: Source, both_axes: bool = False) -> "Knowledge":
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
        entries[0].record["constraints"] = pair_table(adata, self.given)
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
