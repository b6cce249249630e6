"""Find the header of a table among the titles and comments above it."""

from dataclasses import replace
from itertools import takewhile
from statistics import median_high

from coquorum.core import InputError

from ._cells import counts_rows, is_word, looks_numeric, reach
from ._headings import heads_names
from ._sheet import PREVIEW_ROWS, Sheet


def split_header(sheet: Sheet) -> tuple[list[str], Sheet]:
    """Return the headings, and the rows below them at the same width."""
    width = median_high(row.width for row in sheet.rows[:PREVIEW_ROWS])
    sheet = replace(sheet, rows=[r for r in sheet.rows if r.width == width or not r.text.startswith("#")])
    # A title stops short of the table's right edge.
    edge = median_high(map(reach, sheet.preview))
    sheet = _below_comments(sheet, edge)
    preview = sheet.preview
    at = next((i for i, row in enumerate(preview) if reach(row) >= edge or _is_one_short(sheet[i:], width)), 0)
    header, body = preview[at], sheet[at + 1 :]
    if _is_one_short(sheet[at:], width):
        header = _restore_corner(header, body)
    return header, body.fit(header)


def _below_comments(sheet: Sheet, edge: int) -> Sheet:
    """Skip ``#`` lines as wide as the table, as cBioPortal writes them, unless the header is one of them."""
    comments = list(takewhile(lambda cells: cells[0].startswith("#"), sheet.preview))
    n_wide = sum(reach(cells) >= edge for cells in comments)
    if not n_wide or len(comments) + 1 >= len(sheet.preview):
        return sheet
    below = sheet.preview[len(comments)]
    is_header = not any(map(looks_numeric, below)) and (n_wide > 1 or heads_names(below[0]))
    return sheet[len(comments) :] if is_header else sheet


def _is_one_short(sheet: Sheet, width: int) -> bool:
    """Tell whether the first row is a header as R writes it, with no cell above the row names."""
    if [row.width for row in sheet.rows[:2]] != [width - 1, width]:
        return False
    # Above a narrow table, a title or a "key, value" line is one cell short too.
    return width > 3 or sheet.rows[0].text.startswith('"') or any(map(looks_numeric, sheet.cells(1)[1:]))


def _restore_corner(header: list[str], body: Sheet) -> list[str]:
    if any(reach(cells) > len(header) for cells in body.preview):
        first = [cells[0] for cells in body.preview]
        has_row_numbers = counts_rows(first) or (all(map(str.isdecimal, first)) and is_word(body.preview[0][1]))
        if header[0] and heads_names(header[0]) and not has_row_numbers:
            raise InputError(f"the header has {len(header)} cells, but line {body.rows[0].line} has more.")
        return ["", *header]
    if heads_names(header[0]):
        return header
    raise InputError(
        f"the rows from line {body.rows[0].line} end in an empty cell that the header lacks. "
        "Remove it, or give the header a cell for each column."
    )
