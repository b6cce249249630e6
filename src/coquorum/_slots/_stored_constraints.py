"""Keep constraints with a result, and read them back for the items that are still there."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum.core import Array, Constraints, positions

from ._access import frame, slot
from ._labels import read_labels
from ._records import ConsensusRecord, load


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


def pair_table(adata: AnnData, given: list[Constraints]) -> pd.DataFrame:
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
