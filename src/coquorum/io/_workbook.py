"""The cells of an xlsx worksheet, as text."""

import warnings
from datetime import datetime
from pathlib import Path

from coquorum.core import argument, log, unknown

from ._cells import reach
from ._files import open_bytes, parsing


def worksheet_cells(path: Path, name: str | None) -> list[list[str]]:
    import openpyxl

    # openpyxl warns of the styles and extensions that it skips, which have no bearing on values.
    with open_bytes(path) as raw, parsing("an xlsx workbook"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(raw, read_only=True, data_only=True)
        if name is not None and name not in book.sheetnames:
            raise unknown("sheet", name, book.sheetnames)
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in shown if name is None else [book[name]]:
            sheet.reset_dimensions()  # Some programs record too small a size, which would hide cells.
            rows = [[_as_text(value) for value in row] for row in sheet.values]
            if sum(reach(row) > 1 for row in rows) > 1:  # Otherwise it is a cover or a page of notes.
                break
    if name is None and len(shown) > 1:
        log.info(
            "Reading the sheet %r, one of %d. Set %s to choose another.", sheet.title, len(shown), argument("sheet")
        )
    return rows


def _as_text(value: object) -> str:
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
