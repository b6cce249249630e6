"""Rows of cells from delimited text or a workbook, with their line numbers."""

import csv
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from io import TextIOBase
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from coquorum.core import InputError

from ._cells import MISSING, reach
from ._files import read_lines, suffix
from ._workbook import worksheet_cells

# The layout of a table is judged from this many rows, so that judging costs little beside parsing.
PREVIEW_ROWS = 60


class Row(NamedTuple):
    line: int
    text: str
    width: int


@dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not blank. They stay unsplit, so that pandas can parse them in bulk."""

    rows: list[Row]
    separator: str

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, rows=self.rows[part])

    def cells(self, position: int) -> list[str]:
        return [cell.strip() for cell in _split([self.rows[position].text], self.separator)]

    def preview(self) -> list[list[str]]:
        return [self.cells(i) for i in range(min(len(self), PREVIEW_ROWS))]

    def fit(self, header: list[str]) -> Self:
        """Give each row the header's width. Only empty cells beyond the last heading may be added or cut."""
        return replace(self, rows=[self._fit(row, reach(header), len(header)) for row in self.rows])

    def _fit(self, row: Row, least: int, width: int) -> Row:
        if row.width == width:
            return row
        cells = _split([row.text], self.separator)
        if row.width < least or reach(cells) > width:
            hint = " Is the file cut short?" if row is self.rows[-1] and row.width < least else ""
            raise InputError(f"line {row.line} has {row.width} cells where {width} are expected.{hint}")
        return Row(row.line, _join((cells + [""] * width)[:width], self.separator), width)

    def frame(self, text: Collection[int], decimal: str = ".") -> pd.DataFrame:
        """Parse rows of one width: the columns in ``text`` as typed, the others as numbers if they are."""
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                _Stream(self.rows),
                sep=self.separator,
                header=None,
                decimal=decimal,
                dtype=dict.fromkeys(text, object),
                na_values={i: MISSING for i in range(self.rows[0].width) if i not in text},
                keep_default_na=False,
                skip_blank_lines=False,
            )


class _Stream(TextIOBase):
    """Hands pandas one row at a time, which saves two copies of the whole file."""

    def __init__(self, rows: list[Row]) -> None:
        self._lines = (row.text + "\n" for row in rows)

    def read(self, size: int | None = -1) -> str:
        return next(self._lines, "")


def load_sheet(path: Path, worksheet: str | None = None) -> Sheet:
    if suffix(path) in {".xlsx", ".xlsm"}:
        sheet = Sheet(list(_workbook_rows(path, worksheet)), "\t")
    elif suffix(path) in {".xls", ".ods", ".rds", ".rdata", ".loom", ".gctx", ".parquet", ".zip", ".tar"}:
        raise InputError(f"{suffix(path)} files are not supported. Save the table as CSV, TSV or xlsx.")
    else:
        lines = read_lines(path)
        separator = _guess_separator(lines)
        sheet = Sheet(list(_text_rows(lines, separator)), separator)
    if not sheet:
        raise InputError("it is empty.")
    return sheet


def _guess_separator(lines: list[str]) -> str:
    """Choose the mark that the most lines hold. Tabs and semicolons win ties, as commas may be decimal."""
    filled = (line for line in lines if line.strip() and not line.startswith("#"))
    bare = [re.sub(r'"[^"]*"', '""', line).strip(" ") for line in islice(filled, PREVIEW_ROWS)]
    counts = {mark: sum(mark in line for line in bare) for mark in "\t;,"}
    best = max(counts, key=counts.__getitem__)
    if best == ",":
        # Commas in a title can tip the count, but a number that fills a cell settles it.
        for mark in "\t;":
            number = re.compile(rf"{mark}-?\d+([.,]\d+)?{mark}")
            if 2 * sum(bool(number.search(line)) for line in bare) >= len(bare):
                return mark
    return " " if 2 * counts[best] < len(bare) and all(" " in line for line in bare[1:]) else best


def _text_rows(lines: list[str], separator: str) -> Iterator[Row]:
    quoted = re.compile(f'"(?<![^{separator}]")(?:[^"]|"")*+"(?![^{separator}])')
    blank = re.compile(f'(?:[\\s{separator}]|""(?!"))*+')
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if "\0" in line:
            raise InputError(f"line {number} holds binary data. Save the table as UTF-8 text or xlsx.")
        if blank.fullmatch(line):
            continue
        text = line.strip() if separator == " " else line
        end = text.rfind('"') + 2  # Mostly just the name is quoted, and the rest needs no search.
        bare = quoted.sub("_", text[:end]) + text[end:]
        if '"' in bare or (separator == " " and "  " in bare):
            cells = _untidy_cells(number, text, (line for _, line in numbered), separator)
            yield Row(number, _join(cells, separator), len(cells))
        else:
            # Counting cells is much faster than splitting them.
            yield Row(number, text, bare.count(separator) + 1)


def _untidy_cells(number: int, line: str, following: Iterator[str], separator: str) -> list[str]:
    """Split a line with loose quotes, and take in the following lines while a quote is open."""
    cells = _split([line + "\n"], separator)
    if not cells[-1].endswith("\n"):
        return cells
    try:
        return _split((part + "\n" for part in chain([line], following)), separator, strict=True)
    except InputError as error:
        raise InputError(f"line {number} opens a quote that is not closed.") from error


def _split(lines: Iterable[str], separator: str, *, strict: bool = False) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))
    except csv.Error as error:
        raise InputError(f"it is not a table ({error}).") from error


def _join(cells: list[str], separator: str) -> str:
    special = re.compile(f'["\r\n{separator}]|^$')
    return separator.join('"' + c.replace('"', '""') + '"' if special.search(c) else c for c in cells)


def _workbook_rows(path: Path, worksheet: str | None) -> Iterator[Row]:
    table = worksheet_cells(path, worksheet)
    width = max(map(reach, table), default=0)
    for number, cells in enumerate(table, 1):
        if reach(cells):
            yield Row(number, _join((cells + [""] * width)[:width], "\t"), width)
