"""Separate the body of a table into names, annotation and numbers."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from coquorum.core import Array, InputError, argument, some, warn

from ._cells import guess_decimal, is_missing, looks_numeric, to_number
from ._columns import Column
from ._sheet import Sheet

# The decimal mark is judged from this many cells of each previewed row.
_PREVIEW_COLUMNS = 200


@dataclass
class Matrix:
    """A table as it lies in the file."""

    values: Array
    row_names: list[str]
    column_names: list[str]
    positions: list[int]  # Where in the file's rows the columns of values lie.
    row_notes: list[Column]
    column_notes: list[Column] = field(default_factory=list)
    metadata: dict[str, dict[str, str]] = field(default_factory=dict)

    def pick(self, row: list[str]) -> list[str]:
        """Return the cells of a row that stand above the values."""
        return [row[i] for i in self.positions]


@dataclass(frozen=True)
class Layout:
    """Which columns of a table are not numbers."""

    header: list[str]
    names: int | None = 0
    notes: Collection[int] = ()
    # Whether a column of words is annotation too, or an error because the format lists its annotation.
    open_ended: bool = False


def read_matrix(body: Sheet, layout: Layout, decimal: str | None) -> Matrix:
    if not body:
        raise InputError("it has a header but no rows of data.")
    header = layout.header
    candidates = [i for i in range(len(header)) if i != layout.names and i not in layout.notes]
    previewed = (row[i] for row in body.preview for i in candidates[:_PREVIEW_COLUMNS])
    mark = decimal or guess_decimal(previewed, body.separator)
    numbers, text = _parse(body, candidates, mark)
    names = [str(i) for i in range(len(body))] if layout.names is None else text.pop(layout.names)
    notes: list[Column] = []
    for i, cells in text.items():
        if i in layout.notes or (layout.open_ended and _is_text(cells)):
            notes.append((header[i], cells))
            continue
        # pandas gave up on this column: it has thousands marks, a typeset minus or a stray word.
        values = [to_number(cell, mark, certain=decimal is not None) for cell in cells]
        if None in values:
            at = values.index(None)
            raise _stray(cells[at], f"line {body.rows[at].line} (row {names[at]!r}), column {header[i]!r}")
        numbers[i] = np.array(values)
    kept = _in_use(numbers, header)
    # Stacked by column, the usual table of genes by samples becomes X without another copy.
    stacked = np.array([numbers[i] for i in kept], dtype=np.float64)
    return Matrix(stacked.T, names, [header[i] for i in kept], kept, notes)


def _parse(body: Sheet, candidates: list[int], decimal: str) -> tuple[dict[int, Array], dict[int, list[str]]]:
    """Parse in bulk, and return the columns that are plainly numeric, and the others as typed."""
    first = body.cells(0)
    numeric = {i for i in candidates if to_number(first[i], decimal) is not None}
    text = set(range(len(first))) - numeric
    frame = body.frame(text, decimal)
    if surprises := {i for i, dtype in frame.dtypes.items() if dtype.kind not in "fiu"} - text:
        text |= surprises
        frame = body.frame(text, decimal)
    numbers = {i: column.to_numpy() for i, column in frame.items() if i not in text}
    return numbers, {i: [cell.strip() for cell in frame[i].tolist()] for i in sorted(text)}


def _in_use(numbers: dict[int, Array], header: list[str]) -> list[int]:
    """Return the columns that have a heading or a value."""
    empty = [i for i, column in numbers.items() if np.isnan(column).all()]
    if len(empty) == len(numbers):
        raise InputError("it has no column of numbers, with tabs, commas or semicolons between the cells.")
    if named := [header[i] for i in empty if header[i]]:
        warn(f"These columns hold nothing but missing values: {some(named)}.")
    return sorted(numbers.keys() - {i for i in empty if not header[i]})


def _is_text(cells: list[str]) -> bool:
    """Tell annotation from a sample with stray words, even one where "n.d." fills most of the cells."""
    words = [cell for cell in cells if not is_missing(cell) and not cell.startswith("#")]
    numbers = sum(map(looks_numeric, words))
    return len({word for word in words if not looks_numeric(word)}) > numbers


def _stray(cell: str, place: str) -> InputError:
    if re.fullmatch(r"[+-]?[\d.,]*[.,]\d+", cell):
        hint = f"Use one decimal mark throughout, and set {argument('decimal')} to it."
    else:
        hint = "Correct it, or leave the cell empty if the value is missing."
    return InputError(f"{place}: {cell[:40]!r} is not a number. {hint}")
