"""Series matrices from the Gene Expression Omnibus."""

from collections import defaultdict
from dataclasses import replace

from coquorum.core import InputError

from ._columns import Column, free_key
from ._matrix import Layout, Matrix, read_matrix
from ._options import Options
from ._sheet import Sheet

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"


def is_geo(sheet: Sheet) -> bool:
    return sheet.cells(0)[0].lower().startswith(("!series_", "!sample_"))


def read_geo(sheet: Sheet, options: Options) -> Matrix:
    begin, end = _find(sheet, _BEGIN), _find(sheet, _END)
    if end <= begin + 2:
        raise InputError("it holds no values. GEO keeps those of sequencing studies in supplementary files.")
    header = sheet.cells(begin + 1)
    matrix = read_matrix(sheet[begin + 2 : end].fit(header), Layout(header), options)
    series, samples = _section(sheet[:begin], "!Series_"), _section(sheet[:begin], "!Sample_").fit(header)
    return replace(matrix, column_notes=_sample_notes(samples, matrix), uns={"geo": _series_notes(series)})


def _find(sheet: Sheet, marker: str) -> int:
    for position, row in enumerate(sheet.rows):
        if row.text.lstrip('"').startswith(marker):
            return position
    raise InputError(f"it lacks the line {marker}. Is the file cut short?")


def _section(sheet: Sheet, prefix: str) -> Sheet:
    """Select the rows about the series or the samples, except for the submitter's contact details."""
    keyed = ((row, row.text.lstrip('"')) for row in sheet.rows)
    rows = [row for row, text in keyed if text.startswith(prefix) and not text.startswith(prefix + "contact")]
    return replace(sheet, rows=rows)


def _series_notes(sheet: Sheet) -> dict[str, str]:
    parts: dict[str, list[str]] = defaultdict(list)
    for key, *cells in map(sheet.cells, range(len(sheet))):
        parts[free_key(key.removeprefix("!Series_"))] += filter(None, cells)
    return {key: "\n".join(texts) for key, texts in parts.items()}


def _sample_notes(sheet: Sheet, matrix: Matrix) -> list[Column]:
    """Gather each field's cells by sample: a field may take many rows, in another order for each sample."""
    parts: dict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in matrix.column_names])
    for row in map(sheet.cells, range(len(sheet))):
        for sample, cell in enumerate(matrix.pick(row)):
            if cell:
                key, value = _field(row[0].removeprefix("!Sample_"), cell)
                parts[key][sample].append(value)
    return [(key, ["; ".join(texts) for texts in samples]) for key, samples in parts.items()]


def _field(key: str, cell: str) -> tuple[str, str]:
    """Give a characteristic such as ``tissue: liver`` a column of its own."""
    tag, colon, value = cell.partition(":")
    if not (key.startswith("characteristics") and colon):
        return key, cell
    return tag.strip() + ("_ch2" if key.endswith("_ch2") else ""), value.strip()
