"""The cells of an xlsx worksheet, as text."""

import warnings
from datetime import datetime
from pathlib import Path
from typing import Any

from coquorum.core import InputError, argument, log, unknown

from ._cells import reach
from ._files import open_bytes, parsing


def worksheet_cells(path: Path, name: str | None) -> list[list[str]]:
    # openpyxl warns of the styles and extensions that it skips, which have no bearing on values.
    with open_bytes(path) as raw, parsing("an xlsx workbook"), warnings.catch_warnings(action="ignore"):
        book = _open(raw, data_only=False)
        if name is not None and name not in book.sheetnames:
            raise unknown("sheet", name, book.sheetnames)
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in shown if name is None else [book[name]]:
            rows = [[_as_text(value) for value in row] for row in sheet.values]
            if sum(reach(row) > 1 for row in rows) > 1:  # Otherwise it is a cover or a page of notes.
                break
        formulas = {(i, j) for i, row in enumerate(rows, 1) for j, cell in enumerate(row, 1) if cell[:1] == "="}
        if formulas:
            for cell in _results(_open(raw, data_only=True)[sheet.title], formulas):
                rows[cell.row - 1][cell.column - 1] = _as_text(cell.value)
    if name is None and len(shown) > 1:
        log.info(
            "Reading the sheet %r, one of %d. Set %s to choose another.", sheet.title, len(shown), argument("sheet")
        )
    return rows


def _open(file: object, *, data_only: bool) -> Any:
    import openpyxl

    book = openpyxl.load_workbook(file, read_only=True, data_only=data_only)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs record too small a size, which would hide cells.
    return book


def _results(sheet: Any, formulas: set[tuple[int, int]]) -> list[Any]:
    """Return the cells with the stored results of the formulas, which only a spreadsheet program computes."""
    cells = [cell for i, row in enumerate(sheet.rows, 1) for j, cell in enumerate(row, 1) if (i, j) in formulas]
    # openpyxl stores no result, and XlsxWriter stores 0 for all. Empty text is a result.
    lacking = [cell for cell in cells if cell.value is None and cell.data_type != "str"]
    if len(cells) > 1 and all(cell.value == 0 for cell in cells):
        lacking = cells
    if lacking:
        raise InputError(
            f"the formula in cell {lacking[0].coordinate} was never computed. "
            "Recalculate the workbook in a spreadsheet program, and save it or export it as CSV."
        )
    return cells


def _as_text(value: object) -> str:
    if isinstance(value, float | int | str):
        return str(value)
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if hasattr(value, "ref"):  # An array formula, or a data table.
        return "="
    return "" if value is None else str(value)
