"""Separate the body of a table into names, annotation and numbers."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import numpy as np

from coquorum.core import Array, InputError, argument, some, warn

from ._cells import guess_decimal, is_text, to_number, with_decimal_points
from ._columns import Column
from ._options import Options
from ._sheet import PREVIEW_ROWS, Sheet

# The kind of a previewed row, and its decimal mark, are judged from this many cells.
PREVIEW_COLUMNS = 200


@dataclass
class Matrix:
    """A table as it lies in the file."""

    values: Array
    row_names: list[str]
    column_names: list[str]
    positions: list[int]  # Where in the file's rows the columns of values lie.
    row_notes: list[Column]
    column_notes: list[Column] = field(default_factory=list)
    uns: dict[str, dict[str, str]] = field(default_factory=dict)

    def pick(self, row: list[str]) -> list[str]:
        """Return the cells of a row that stand above the values."""
        return [row[i] for i in self.positions]

    def transposed(self) -> Self:
        names = {"row_names": self.column_names, "column_names": self.row_names}
        notes = {"row_notes": self.column_notes, "column_notes": self.row_notes}
        return replace(self, values=self.values.T, **names, **notes)  # type: ignore[arg-type]

    def rows_to_notes(self, is_note: Callable[[str], object]) -> Self:
        """Turn the rows with such names into annotation of the columns."""
        kept = [not is_note(name) for name in self.row_names]
        if all(kept):
            return self
        moved: list[Column] = [
            (self.row_names[i], [np.format_float_positional(value, trim="-") for value in self.values[i]])
            for i in np.flatnonzero(np.logical_not(kept))
        ]
        return replace(
            self,
            values=self.values[kept],
            row_names=list(compress(self.row_names, kept)),
            row_notes=[(heading, list(compress(cells, kept))) for heading, cells in self.row_notes],
            column_notes=self.column_notes + moved,
        )


@dataclass(frozen=True)
class Layout:
    """Which columns of a table are not numbers."""

    header: list[str]
    names: int | None = 0
    notes: Collection[int] = ()
    # Whether a column of words is annotation too, or an error because the format lists its annotation.
    open_ended: bool = False
    skipped: Collection[int] = ()
    # What the format writes for a missing value, besides the usual words.
    missing: Collection[str] = ()


def read_matrix(body: Sheet, layout: Layout, options: Options) -> Matrix:
    if not body:
        raise InputError("it has a header but no rows of data.")
    header = layout.header
    not_values = {layout.names, *layout.notes, *layout.skipped, *options.left_out(header)}
    candidates = [i for i in range(len(header)) if i not in not_values]
    mark = options.decimal or _guess_decimal(body.preview, candidates, body)
    numbers, text = _parse(body, candidates, mark)
    if not options.decimal and mark == ".":
        _check_late_points(body, numbers)
    names = [str(i) for i in range(len(body))] if layout.names is None else text.pop(layout.names)
    notes: list[Column] = []
    for i, cells in text.items():
        if i in layout.skipped:
            continue
        if i in not_values or (layout.open_ended and header[i] not in options.columns and is_text(cells)):
            notes.append((header[i], with_decimal_points(cells, mark) if mark == "," else cells))
            continue
        # pandas gave up on this column: it has thousands marks, a typeset minus or a stray word.
        certain = options.decimal is not None
        values = [np.nan if cell in layout.missing else to_number(cell, mark, certain=certain) for cell in cells]
        if None in values:
            at = values.index(None)
            raise _stray(cells[at], f"line {body.rows[at].line} (row {names[at]!r}), column {header[i]!r}")
        numbers[i] = np.array(values)
    kept = _in_use(numbers, header, notes)
    # Stacked by column, the usual table of genes by samples becomes X without another copy.
    stacked = np.array([numbers[i] for i in kept], dtype=np.float64)
    return Matrix(stacked.T, names, [header[i] for i in kept], kept, notes)


def _guess_decimal(rows: list[list[str]], columns: list[int], body: Sheet) -> str:
    cells = [row[i] for row in rows for i in columns[:PREVIEW_COLUMNS]]
    return guess_decimal(cells, body.separator, typed=body.typed)


def _check_late_points(body: Sheet, numbers: dict[int, Array]) -> None:
    """Judge the points again if none is in the preview, as where the large counts come last."""
    floats = [column for column in list(numbers.values())[:PREVIEW_COLUMNS] if column.dtype.kind == "f"]
    if floats and not any(_has_fraction(column[:PREVIEW_ROWS]).any() for column in floats):
        late = np.flatnonzero(np.any([_has_fraction(column) for column in floats], axis=0))[:PREVIEW_ROWS]
        _guess_decimal(body.preview + [body.cells(i) for i in late], list(numbers), body)


def _has_fraction(values: Array) -> Array:
    return np.floor(values) < values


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


def _in_use(numbers: dict[int, Array], header: list[str], notes: list[Column]) -> list[int]:
    """Return the columns that have a heading or a value."""
    empty = [i for i, column in numbers.items() if np.isnan(column[0]) and np.isnan(column).all()]
    if len(empty) == len(numbers):
        if headings := [heading for heading, cells in notes if any(cells) and not is_text(cells)]:
            raise InputError(
                f"its only numbers are annotation: {some(headings)}. Name any to read in {argument('columns')}."
            )
        raise InputError("it has no column of numbers, with tabs, commas or semicolons between the cells.")
    if named := [header[i] for i in empty if header[i]]:
        warn(f"These columns hold nothing but missing values: {some(named)}.")
    return sorted(numbers.keys() - {i for i in empty if not header[i]})


def _stray(cell: str, place: str) -> InputError:
    if re.fullmatch(r"[+-]?[\d.,]*[.,]\d+", cell):
        hint = f"Use one decimal mark throughout, and set {argument('decimal')} to it."
    else:
        hint = f"Correct it, empty it if the value is missing, or name its row or column in {argument('metadata')}."
    return InputError(f"{place}: {cell[:40]!r} is not a number. {hint}")
