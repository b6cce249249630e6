"""Constraints on their way in and out: resolved for a call, stored with its result, and read back."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._engine import in_memory, log, take
from coquorum.core import Array, Constraints, InputError, Links, positions, resolve, resolve_cross, some

from ._entries import spread
from ._labels import read_labels, slot
from ._source import Source, frame, locate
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
    same_items = all(read_labels(adata, name).is_unchanged for name in filter(None, (key, record.get("partner"))))
    if "constraints" in record:
        for (axis, soft), pairs in record["constraints"].groupby(["axis", "soft"], observed=True):
            sides = zip("ab", _sides(axis), strict=True)
            ends = np.column_stack(
                [_found_again(pairs, end, frame(adata, side).index, same_items) for end, side in sides]
            )
            there, must = pd.notna(ends).all(axis=1), (pairs["link"] == "must").to_numpy()
            found.append(Constraints(ends[there & must], ends[there & ~must], axis=axis, soft=bool(soft)))
    for name in filter(None, (key, record.get("partner"))):
        if "known_soft" in (side := load(adata, name)):
            known = slot(adata, side["axis"], f"{name}_known")
            found.append(Constraints.from_labels(known, axis=side["axis"], soft=bool(side["known_soft"])))
    return found


def with_graphs(adata: AnnData, source: Source, params: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each parameter that names a graph, such as ``"varp.network"``, by its edges among the items."""
    found = dict(params)
    for name, value in params.items():
        if isinstance(value, str) and value.startswith(("obsp.", "varp.")):
            mask = source.selected(value[:3])
            found[name] = in_memory(take(locate(adata, value), mask, mask))
    return found


def _sides(axis: str) -> tuple[str, str]:
    return ("obs", "var") if axis == "cross" else (axis, axis)


def _taking_part(links: Links, source: Source) -> Links:
    masks = source.selected(source.axis), source.var if links.T else None
    for side, mask in zip((links, links.T), masks, strict=True):
        if side and mask is not None and (dropped := int((~mask[side.pairs].all(axis=1)).sum())):
            log.info("%d constraints name items that take no part.", dropped)
    return links.block(*(None if mask is None else np.flatnonzero(mask) for mask in masks))


def _pair_table(adata: AnnData, given: list[Constraints]) -> pd.DataFrame:
    """List the pairs by name and, since names may repeat, by position."""
    tables = []
    for each in given:
        pairs = np.concatenate([each.must_link, each.cannot_link])
        table: dict[str, Any] = {}
        for end, wanted, axis in zip("ab", pairs.T, _sides(each.axis), strict=True):
            found = positions(wanted, names := frame(adata, axis).index, axis)
            table |= {end: names[found], f"{end}_position": found}
        link = np.repeat(["must", "cannot"], [len(each.must_link), len(each.cannot_link)])
        tables.append(pd.DataFrame(table).assign(link=link, axis=each.axis, soft=bool(each.soft)))
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def _found_again(pairs: pd.DataFrame, end: str, names: pd.Index, same_items: bool) -> Array:
    """Return one end of stored pairs: its position if it still lies there, else its name, else ``None``."""
    wanted, position = pairs[end].to_numpy(object), pairs[f"{end}_position"].to_numpy()
    in_place = (position < len(names)) & (names.to_numpy(object).take(position, mode="clip") == wanted)
    if same_items and not pairs[end].isin(names).all():  # the items were renamed
        return position.astype(object)
    return np.where(in_place, position, np.where(pairs[end].isin(names), wanted, None))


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
