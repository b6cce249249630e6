"""Rows of cells, with their line numbers."""

import csv
import re
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from io import TextIOBase
from itertools import islice
from typing import NamedTuple, Self

import pandas as pd

from coquorum.core import InputError

from ._cells import MISSING, reach

# The layout of a table is judged from this many rows, so that judging costs little beside parsing.
PREVIEW_ROWS = 60


class Row(NamedTuple):
    line: int
    text: str
    width: int

    @classmethod
    def of(cls, line: int, cells: list[str], separator: str, width: int) -> Self:
        """Join cells, padded or cut to ``width``, with quotes around those that need them."""
        cells = (cells + [""] * width)[:width]
        special = re.compile(f'["\r\n{separator}]|^$')
        if all(cells) and not special.search("".join(cells)):
            return cls(line, separator.join(cells), width)
        quoted = ('"' + cell.replace('"', '""') + '"' if special.search(cell) else cell for cell in cells)
        return cls(line, separator.join(quoted), width)


@dataclass(frozen=True)
class Sheet:
    """The rows of a file that are not blank. They stay unsplit, so that pandas can parse them in bulk."""

    rows: list[Row]
    separator: str
    # Whether the numbers are as someone typed them. A workbook's have no thousands marks.
    typed: bool = True

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, rows=self.rows[part])

    def cells(self, position: int) -> list[str]:
        text = self.rows[position].text
        return list(map(str.strip, split([text], self.separator) if '"' in text else text.split(self.separator)))

    @cached_property
    def preview(self) -> list[list[str]]:
        return [self.cells(i) for i in range(min(len(self), PREVIEW_ROWS))]

    def fit(self, header: list[str]) -> Self:
        """Give each row the header's width. Only empty cells beyond the last heading may be added or cut."""
        least, width = reach(header), len(header)
        return replace(self, rows=[row if row.width == width else self._fit(row, least, width) for row in self.rows])

    def _fit(self, row: Row, least: int, width: int) -> Row:
        cells = split([row.text], self.separator)
        if row.width < least or reach(cells) > width:
            hint = " Is the file cut short?" if row is self.rows[-1] and row.width < least else ""
            raise InputError(f"line {row.line} has {row.width} cells where {width} are expected.{hint}")
        return Row.of(row.line, cells, self.separator, width)

    def frame(self, text: Collection[int], decimal: str = ".") -> pd.DataFrame:
        """Parse rows of one width: the ``text`` columns as typed after a space, the others as numbers if they are."""
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                _Stream(self.rows),
                sep=self.separator,
                header=None,
                decimal=decimal,
                # The space saves a gene called NA. Missing values listed by column would too, but slow wide tables.
                converters=dict.fromkeys(text, lambda cell: f" {cell}"),
                na_values=MISSING,
                keep_default_na=False,
                skip_blank_lines=False,
            )


class _Stream(TextIOBase):
    """Hands pandas a few rows at a time, which saves two copies of the whole file."""

    def __init__(self, rows: list[Row]) -> None:
        self._lines = (row.text for row in rows)

    def read(self, size: int | None = -1) -> str:
        return "\n".join([*islice(self._lines, 16), ""])


def split(lines: Iterable[str], separator: str, *, strict: bool = False) -> list[str]:
    """Return the cells of the first row, which takes several of the lines if a quote spans them."""
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))
    except csv.Error as error:
        raise InputError(f"it is not a table ({error}).") from error
