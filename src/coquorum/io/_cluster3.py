"""The PCL and CDT tables of Cluster 3.0 and Java TreeView."""

from dataclasses import replace

from ._matrix import Layout, Matrix, read_matrix
from ._options import Options
from ._sheet import Sheet

_COLUMNS = {"GID", "NAME", "GWEIGHT", "GORDER"}
_ROWS = {"AID", "EWEIGHT", "EORDER"}


def is_cluster3(header: list[str], body: Sheet) -> bool:
    return header[0] == "GID" or "GWEIGHT" in header or (bool(body) and body.cells(0)[0] in _ROWS)


def read_cluster3(header: list[str], body: Sheet, options: Options) -> Matrix:
    # TreeView allows any annotation before the GWEIGHT column and above the EWEIGHT row.
    preview = body.preview
    names = int(header[0] == "GID")
    left = max(names + 1, _past_last(header, _COLUMNS))
    top = _past_last([row[0] for row in preview], _ROWS)
    matrix = read_matrix(body[top:], Layout(header, names, range(left)), options)
    return replace(matrix, column_notes=[(row[0], matrix.pick(row)) for row in preview[:top]])


def _past_last(cells: list[str], keywords: set[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell in keywords), default=0)
