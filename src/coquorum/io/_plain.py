"""Tables that do not declare their layout: CSV, TSV and xlsx."""

from dataclasses import replace

from coquorum.core import InputError, log, some

from ._cells import is_missing, is_placeholder, is_word, looks_numeric
from ._headings import TOTAL, UNASSIGNED, heads_names
from ._matrix import PREVIEW_COLUMNS, Matrix, read_matrix
from ._names import find_layout
from ._options import Options
from ._samples import other_measures, refuse_unlike, several_measures, totals
from ._sheet import Sheet


def read_plain(header: list[str], body: Sheet, options: Options) -> Matrix:
    if header[0] == "N_unmapped" and len(header) == 4:
        raise InputError("it is STAR's file of one sample. Join the samples into one table, with a header.")
    above, body = _split_note_rows(body, options)
    if above and _names_the_columns(above[0], header):
        header, above[0] = above[0], header
    layout = replace(find_layout(header, body.preview, options), header=_with_measures(header, above, options))
    if options.genes_in_rows and not options.columns and body:
        unread = {layout.names, *layout.notes, *layout.skipped, *options.left_out(header)}
        numeric = {i: header[i] for i, cell in enumerate(body.preview[0]) if i not in unread and not is_word(cell)}
        layout = replace(layout, notes={*layout.notes, *other_measures(numeric)})
    matrix = read_matrix(body, layout, options)
    note_rows = [(row[layout.names or 0], matrix.pick(row)) for row in above]
    matrix = replace(matrix, column_names=matrix.pick(header), column_notes=[*note_rows])
    numeric_header = all(looks_numeric(name) or is_missing(name) for name in matrix.column_names)
    if numeric_header and not heads_names(header[layout.names or 0]):
        raise InputError(
            "the table's first row holds numbers, not names. "
            "Add a header, or if that row is the header, leave its first cell empty."
        )
    matrix = _without_sums(matrix, options)
    if not options.columns:
        refuse_unlike(matrix, genes_in_rows=options.genes_in_rows)
    for what, notes in [("Columns", matrix.row_notes), ("Rows", matrix.column_notes)]:
        if notes:
            log.info("%s read as annotation: %s.", what, some(heading for heading, _ in notes))
    return matrix


def _split_note_rows(body: Sheet, options: Options) -> tuple[list[list[str]], Sheet]:
    """Take out the rows that the user named, and the rows of words that continue the header."""
    mentions = {i for name in options.metadata for i, row in enumerate(body.rows) if name in row.text}
    taken = {i for i in mentions if options.is_metadata(next(filter(None, body.cells(i)), ""))}
    last_rows = (row[:PREVIEW_COLUMNS] for row in body.preview[-5:])
    numeric = [j for j, cells in enumerate(zip(*last_rows, strict=True)) if j and any(map(looks_numeric, cells))]
    for i, row in enumerate(body.preview):
        filled = [row[j] for j in numeric if not is_missing(row[j])]
        is_unmeasured_gene = row[0] and all(map(is_placeholder, filled))
        if i not in taken and (len(filled) < 2 or not all(map(is_word, filled)) or is_unmeasured_gene):
            break
        taken.add(i)
    rest = replace(body, rows=[row for i, row in enumerate(body.rows) if i not in taken]) if taken else body
    return [body.cells(i) for i in sorted(taken)], rest


def _names_the_columns(row: list[str], header: list[str]) -> bool:
    """Tell whether a second header has the names, below a first that has their groups."""
    return len(set(header)) < len(set(row)) == len(row) and bool(row[0]) and heads_names(row[0])


def _with_measures(header: list[str], above: list[list[str]], options: Options) -> list[str]:
    """Where each sample heads several columns, add to its name what the second header says of each."""
    if not above:
        return header
    headings = [f"{name} {measure}" for name, measure in zip(header, above[0], strict=True)]
    of_last = [heading for heading, name in zip(headings, header, strict=True) if name == header[-1]]
    if len(set(of_last)) < 2:
        return header
    if not options.columns:
        raise several_measures(of_last)
    return headings


def _without_sums(matrix: Matrix, options: Options) -> Matrix:
    """Set aside a spreadsheet's totals, and a counter's sums of the reads that belong to no gene."""
    *names, last = matrix.row_names
    if names and TOTAL.fullmatch(last):
        log.info("The last row, %r, is left out.", last)
        notes = [(heading, cells[:-1]) for heading, cells in matrix.row_notes]
        matrix = replace(matrix, values=matrix.values[:-1], row_names=names, row_notes=[*notes])
    if options.genes_in_rows:
        matrix = matrix.rows_to_notes(UNASSIGNED.fullmatch)
    aside = totals(matrix) if options.genes_in_rows else set(filter(UNASSIGNED.fullmatch, matrix.column_names))
    return matrix.transposed().rows_to_notes(aside.difference(options.columns).__contains__).transposed()
