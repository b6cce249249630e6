"""Constraints on their way in and out: resolved for a call, stored with its result, and read back."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._engine import log
from coquorum.core import Array, Constraints, InputError, Links, resolve, resolve_cross, some

from ._entries import spread
from ._results import slot
from ._source import Source, frame
from ._storable import categorical
from ._store import Entry, load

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
        links = _on_axis(adata, given, source, source.axis)
        if both_axes:
            columns = _on_axis(adata, given, source, "var")
            links.T, columns.T, links.cross = columns, links, _cross(adata, given, source)
            columns.cross = links.cross[:, [1, 0, 2]]
        return cls(given, links)

    def record(self, adata: AnnData, source: Source, entries: Sequence[Entry], labels: Sequence[Array]) -> None:
        """Add to the entries the constraints, those that were not met, and the clusters' known names."""
        if self.links is None:
            return
        entries[0].record["constraints"] = _pair_table(adata, self.given)
        for entry, links, found in zip(entries, filter(None, (self.links, self.links.T)), labels, strict=True):
            entry.record["unmet"] = _unmet(links, found, source.names(adata, entry.axis))
            if links.known is not None:
                classes, names = pd.factorize(links.known, sort=True)
                mask = source.selected(entry.axis)
                entry.put("_known", categorical(spread(classes, mask, -1), names))
                entry.put("_annotation", categorical(spread(_name_clusters(found, classes), mask, -1), names))
                entry.record["known_soft"] = any(
                    c.soft for c in self.given if c.axis == entry.axis and c.labels is not None
                )


def stored_constraints(adata: AnnData, key: str) -> list[Constraints]:
    """Return the constraints that the result ``key`` was made under, as far as their items are still there."""
    record, found = load(adata, key), []
    if "constraints" in record:
        for (axis, soft), pairs in record["constraints"].groupby(["axis", "soft"], observed=True):
            first, second = (frame(adata, side).index for side in _sides(axis))
            pairs = pairs[pairs["a"].isin(first) & pairs["b"].isin(second)]
            must = pairs["link"] == "must"
            found.append(
                Constraints(pairs.loc[must, ["a", "b"]], pairs.loc[~must, ["a", "b"]], axis=axis, soft=bool(soft))
            )
    for name in filter(None, (key, record.get("partner"))):
        if "known_soft" in (side := load(adata, name)):
            known = slot(adata, side["axis"], f"{name}_known")
            found.append(Constraints.from_labels(known, axis=side["axis"], soft=bool(side["known_soft"])))
    return found


def _sides(axis: str) -> tuple[str, str]:
    return ("obs", "var") if axis == "cross" else (axis, axis)


def _on_axis(adata: AnnData, given: list[Constraints], source: Source, axis: str) -> Links:
    links, mask = resolve(given, axis, frame(adata, axis).index), source.selected(axis)
    if mask is None:
        return links
    if dropped := int((~mask[links.pairs].all(axis=1)).sum()):
        log.info("%d constraints name items of %s that take no part.", dropped, axis)
    return links.subset(np.flatnonzero(mask))


def _cross(adata: AnnData, given: list[Constraints], source: Source) -> Array:
    pairs = resolve_cross(given, adata.obs_names, adata.var_names)
    for end, mask in enumerate((source.obs, source.var)):
        if mask is not None:
            pairs = pairs[mask[pairs[:, end]]]
            pairs[:, end] = (np.cumsum(mask) - 1)[pairs[:, end]]
    return pairs


def _pair_table(adata: AnnData, given: list[Constraints]) -> pd.DataFrame:
    rows = []
    for each in given:
        indexes = [frame(adata, side).index for side in _sides(each.axis)]
        for link, pairs in (("must", each.must_link), ("cannot", each.cannot_link)):
            for pair in pairs:
                names = [end if isinstance(end, str) else index[end] for end, index in zip(pair, indexes, strict=True)]
                rows.append((*names, link, each.axis, each.soft))
    return pd.DataFrame(rows, columns=["a", "b", "link", "axis", "soft"]).astype({"soft": bool})


def _unmet(links: Links, labels: Array, names: pd.Index) -> pd.DataFrame:
    broken = links.violated(labels)
    a, b = links.pairs[broken].T
    kinds = np.where(links.together[broken], "must", "cannot")
    table = pd.DataFrame({"a": names[a], "b": names[b], "link": kinds, "soft": ~links.hard[broken]})
    if len(hard := table[~table["soft"]]):
        pairs = some(f"{a} - {b}" for a, b in zip(hard["a"], hard["b"], strict=True))
        warnings.warn(
            f"Could not meet {len(hard):,} hard constraints with {labels.max() + 1} clusters: {pairs}.", stacklevel=5
        )
    return table


def _name_clusters(labels: Array, classes: Array) -> Array:
    """Give each item the most frequent known class of its cluster; -1 where the cluster has none."""
    votes = np.zeros((labels.max() + 1, classes.max() + 2))
    np.add.at(votes, (labels[classes >= 0], classes[classes >= 0] + 1), 1)
    return np.asarray((votes.argmax(axis=1) - 1)[labels])
