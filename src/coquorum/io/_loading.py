"""Find the rows in delimited text or a workbook."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from coquorum.core import InputError

from ._cells import reach
from ._files import read_lines, suffix
from ._sheet import PREVIEW_ROWS, Row, Sheet, split
from ._workbook import worksheet_cells


def load_sheet(path: Path, worksheet: str | None = None) -> Sheet:
    if suffix(path) in {".xlsx", ".xlsm"}:
        sheet = Sheet(list(_workbook_rows(path, worksheet)), "\t", typed=False)
    elif suffix(path) in {".xls", ".ods", ".rds", ".rdata", ".loom", ".gctx", ".parquet", ".zip", ".tar"}:
        raise InputError(f"{suffix(path)} files are not supported. Save the table as CSV, TSV or xlsx.")
    else:
        lines = read_lines(path)
        is_geo = bool(lines) and lines[0].startswith(("!Series_", "!Sample_")) and '\t"' in lines[0]
        separator = "\t" if is_geo else _guess_separator(lines)
        lines = _escape_geo_quotes(lines) if is_geo else lines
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
    is_rare = 2 * counts[best] < len(bare)
    return " " if is_rare and all(" " in line for line in bare[1:]) else best


def _escape_geo_quotes(lines: list[str]) -> list[str]:
    """Double the quotes within the cells of a series matrix's metadata, which GEO leaves as they were typed."""
    top = next((i for i, line in enumerate(lines) if line.startswith("!series_matrix_table_begin")), 0)

    def escaped(record: str) -> str:
        match = re.fullmatch(r'(![^\t]*\t)"(.*)"(\s*)', record, re.DOTALL)
        if not match or re.fullmatch(r'[^\t]*(?:\t(?:"(?:[^"]|"")*"|[^\t"]*))*\s*', record):
            return record
        cells = (cell.replace('"', '""') for cell in match[2].split('"\t"'))
        return match[1] + "\t".join(f'"{cell}"' for cell in cells) + match[3]

    records = re.split(r"\n(?=!(?:Series|Sample|Platform)_)", "\n".join(lines[:top]))
    return "\n".join(map(escaped, records)).split("\n") + lines[top:] if top else lines


def _text_rows(lines: list[str], separator: str) -> Iterator[Row]:
    # A whole cell in quotes. The pattern starts with the quote, and only then looks behind, which is faster.
    quoted = re.compile(f'"(?<![^{separator}]")(?:[^"]|"")*+"(?![^{separator}])')
    # Nothing but spaces, separators and empty quotes. Python 3.11.2 mismatches this as a possessive repeat.
    blank = re.compile(f'(?>(?:[\\s{separator}]|""(?!"))*)')
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if "\0" in line:
            raise InputError(f"line {number} holds binary data. Save the table as UTF-8 text or xlsx.")
        if blank.fullmatch(line):
            continue
        text = line.strip() if separator == " " else line
        bare = quoted.sub("_", text) if '"' in text else text
        if '"' in bare or (separator == " " and "  " in bare):
            cells = _untidy_cells(number, text, (line for _, line in numbered), separator)
            yield Row.of(number, cells, separator, len(cells))
        else:
            # Counting cells is much faster than splitting them.
            yield Row(number, text, bare.count(separator) + 1)


def _untidy_cells(number: int, line: str, following: Iterator[str], separator: str) -> list[str]:
    """Split a line with loose quotes, and take in the following lines while a quote is open."""
    cells = split([line + "\n"], separator)
    if not cells[-1].endswith("\n"):
        return cells
    try:
        return split((part + "\n" for part in chain([line], following)), separator, strict=True)
    except InputError as error:
        raise InputError(f"line {number} opens a quote that is not closed.") from error


def _workbook_rows(path: Path, worksheet: str | None) -> Iterator[Row]:
    table = worksheet_cells(path, worksheet)
    width = max(map(reach, table), default=0)
    for number, cells in enumerate(table, 1):
        if reach(cells):
            yield Row.of(number, cells, "\t", width)
