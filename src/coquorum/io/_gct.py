"""GenePattern's GCT 1.2 and 1.3."""

import re
from dataclasses import replace

import numpy as np

from coquorum.core import InputError, log

from ._cells import reach
from ._columns import Column
from ._matrix import Layout, Matrix, read_matrix
from ._options import Options
from ._sheet import Sheet

_SIZES = {"#1.2": 2, "#1.3": 4}
# What the Connectivity Map's tools take for missing.
_MISSING = -666
_MISSING_WORDS = ("#VALUE!", "#NA", "#N/A!")


def is_gct(sheet: Sheet) -> bool:
    return bool(re.fullmatch(r"#1\.\d", sheet.cells(0)[0]))


def read_gct(sheet: Sheet, options: Options) -> Matrix:
    n_rows, n_columns, n_row_notes, n_column_notes = _sizes(sheet)
    header = sheet.cells(2)
    rows = sheet[3:].fit(header)
    notes, body = rows[:n_column_notes], rows[n_column_notes:]
    if len(body) != n_rows:
        hint = " Is the file cut short?" if len(body) < n_rows else ""
        raise InputError(f"it declares {n_rows:,} rows but holds {len(body):,}.{hint}")
    matrix = read_matrix(body, Layout(header, notes=range(1 + n_row_notes), missing=_MISSING_WORDS), options)
    if (n_held := max(reach(header), matrix.positions[-1] + 1) - 1 - n_row_notes) != n_columns:
        raise InputError(f"it declares {n_columns:,} samples but holds {n_held:,}.")
    # Among the differences of an Affymetrix array, which has values near it, the number is a measurement.
    low = matrix.values[matrix.values < _MISSING / 6]
    if low.size and (low == _MISSING).all():
        log.info("%s values of %d are read as missing.", f"{low.size:,}", _MISSING)
        matrix.values[matrix.values == _MISSING] = np.nan
    column_notes: list[Column] = [(row[0], matrix.pick(row)) for row in map(notes.cells, range(len(notes)))]
    return replace(matrix, row_notes=_blanked(matrix.row_notes), column_notes=_blanked(column_notes))


def _sizes(sheet: Sheet) -> list[int]:
    """Return the numbers of rows, of samples, and of annotation fields for each."""
    version = sheet.cells(0)[0]
    if version not in _SIZES:
        raise InputError(f"GCT version {version[1:]} is not supported; 1.2 and 1.3 are.")
    if len(sheet) < 3:
        raise InputError("it ends before its header. Is the file cut short?")
    sizes = " ".join(sheet.cells(1)).split()
    if len(sizes) != _SIZES[version] or not all(map(str.isdecimal, sizes)):
        raise InputError(f"line {sheet.rows[1].line} must give the table's size in {_SIZES[version]} numbers.")
    if version == "#1.2":  # It always has one column of descriptions, and no sample annotation.
        sizes += ["1", "0"]
    return [int(size) for size in sizes]


def _blanked(notes: list[Column]) -> list[Column]:
    return [(heading, ["" if cell == str(_MISSING) else cell for cell in cells]) for heading, cells in notes]
