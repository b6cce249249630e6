"""Turn columns of text into annotation that h5ad and zarr can store."""

import re
from collections.abc import Container, Iterable, Sequence
from itertools import chain, count

import numpy as np
import pandas as pd

from ._cells import is_missing, is_placeholder
from ._headings import heads_names

# A named column of text.
Column = tuple[str, Sequence[str]]

# Narrower than what float() takes, so that identifiers such as 001, 1e5 or a long barcode stay text.
PLAIN_NUMBER = re.compile(r"-?(?:(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]\d+)?|[iI]nf)", re.ASCII)
_NOT_RECORDED = re.compile(
    r"'?--|not reported|\[(not (available|applicable|evaluated|reported)|unknown|discrepancy|pending)\]", re.IGNORECASE
)
# cBioPortal's form for survival, in which 1 is the event.
_STATUS = re.compile(r"[01]:[A-Za-z].*")


def annotation_frame(names: Sequence[str], columns: Iterable[Column]) -> pd.DataFrame:
    frame = pd.DataFrame(index=pd.Index(names, dtype=object))
    return with_columns(frame, columns)


def with_columns(frame: pd.DataFrame, columns: Iterable[Column]) -> pd.DataFrame:
    """Return ``frame`` with further columns, which never replace one that it has."""
    added: dict[str, object] = {}
    taken = {*frame.columns, frame.index.name}
    for heading, cells in _with_events(list(columns)):
        taken.add(key := free_key(heading, taken))
        added[key] = _typed(heading, cells)
    extra = pd.DataFrame(added, index=frame.index)
    return pd.concat([frame, extra], axis=1) if added else frame


def free_key(heading: str, taken: Container[object] = ()) -> str:
    """Make a heading fit to be a key in h5ad and zarr, where keys are paths."""
    stem = re.sub(r"[/\\\x00-\x1f]", "_", heading).lstrip("._")[:100] or "unnamed"
    keys = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(key for key in keys if key not in taken)


def is_blank(cell: str) -> bool:
    """Tell whether a cell of annotation has no value, also in the words of TCGA and the GDC."""
    return is_missing(cell) or bool(_NOT_RECORDED.fullmatch(cell))


def _with_events(columns: list[Column]) -> list[Column]:
    """Add a column of 0 and 1 for each status such as ``1:DECEASED``, which stays as typed."""
    events: list[Column] = []
    for heading, cells in columns:
        if any(map(_STATUS.fullmatch, cells)) and all(_STATUS.fullmatch(cell) or is_blank(cell) for cell in cells):
            events.append((f"{heading}_event", ["" if is_blank(cell) else cell[0] for cell in cells]))
    return columns + events


def _typed(heading: str, cells: Sequence[str]) -> object:
    if heading and heads_names(heading) and heading.lower() != "time":
        present = set(cells) - {""}
    else:
        present = {cell for cell in set(cells) if not is_blank(cell)}
        numbers = set(filter(PLAIN_NUMBER.fullmatch, present))
        if numbers and all(map(is_placeholder, present - numbers)):
            return pd.to_numeric(np.array([cell if cell in numbers else None for cell in cells], dtype=object))
    if not present:
        return np.full(len(cells), np.nan)
    # Unlike a column of plain strings, a categorical one can be saved by every supported anndata.
    return pd.Categorical([cell if cell in present else None for cell in cells])
