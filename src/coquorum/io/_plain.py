"""Tables that do not declare their layout: CSV, TSV and xlsx."""

import re
from dataclasses import replace

from coquorum.core import InputError, log, some

from ._cells import heads_names, is_missing, looks_numeric
from ._matrix import Layout, Matrix, read_matrix
from ._sheet import Sheet

# Annotation that may be numeric or empty, and would then pass for a sample.
_NOTE = re.compile(r"entrez.*|(gene.?)?(id|name|symbol)|description|gweight|gorder", re.IGNORECASE)
_CHROMOSOME = re.compile(r"chr|chrom|chromosome", re.IGNORECASE)
_LOCUS = {"start", "end", "strand", "length"}


def read_plain(header: list[str], body: Sheet, decimal: str | None) -> Matrix:
    names = _names_column(header, body.preview)
    matrix = read_matrix(body, Layout(header, names, _known_notes(header), open_ended=True), decimal)
    numeric_header = all(looks_numeric(name) or is_missing(name) for name in matrix.column_names)
    if numeric_header and not heads_names(header[names or 0]):
        raise InputError(
            "the table's first row holds numbers, not names. "
            "Add a header, or if that row is the header, leave its first cell empty."
        )
    if matrix.row_notes:
        log.info("Columns read as annotation: %s.", some(heading for heading, _ in matrix.row_notes))
    return _without_total(matrix)


def _names_column(header: list[str], preview: list[list[str]]) -> int | None:
    """Return the first column in use. If that holds measurements, return one headed as names, or None."""
    first = next(i for i, heading in enumerate(header) if heading or any(row[i] for row in preview))
    cells = [row[first] for row in preview if not is_missing(row[first])]
    if heads_names(header[first]) or not cells or not all(map(looks_numeric, cells)):
        return first
    if any(re.search(r"^-|[.,]", cell) for cell in cells):
        return next((i for i, heading in enumerate(header) if heading and heads_names(heading)), None)
    if len(set(cells)) < len(cells):
        raise InputError(
            f"the first column, {header[first]!r}, may hold names or values. "
            "Head it 'id' if it holds names, or else put a column of names before it."
        )
    return first


def _known_notes(header: list[str]) -> set[int]:
    notes = {i for i, heading in enumerate(header) if _NOTE.fullmatch(heading)}
    if chromosome := {i for i, heading in enumerate(header) if _CHROMOSOME.fullmatch(heading)}:
        notes |= chromosome | {i for i, heading in enumerate(header) if heading.lower() in _LOCUS}
    return notes


def _without_total(matrix: Matrix) -> Matrix:
    """Drop a spreadsheet's last row of sums."""
    *names, last = matrix.row_names
    if not names or not re.fullmatch(r"(grand )?(total|sum)s?:?", last, re.IGNORECASE):
        return matrix
    log.info("The last row, %r, is left out.", last)
    notes = [(heading, cells[:-1]) for heading, cells in matrix.row_notes]
    return replace(matrix, values=matrix.values[:-1], row_names=names, row_notes=notes)
