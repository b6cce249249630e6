"""Find the column of a plain table that names its rows."""

import re

from coquorum.core import InputError, argument

from ._cells import counts_rows, is_distinct, is_missing, is_text, looks_numeric
from ._headings import ROW_NUMBERS, heads_names, known_notes
from ._matrix import Layout
from ._options import Options


def find_layout(header: list[str], preview: list[list[str]], options: Options) -> Layout:
    """Return the column of names, and those that their headings show to be annotation."""
    known = known_notes(header, genes_in_rows=options.genes_in_rows)
    notes = {i for i in known if header[i] not in options.columns}
    first = next(i for i, heading in enumerate(header) if heading or any(row[i] for row in preview))
    cells = [row[first] for row in preview if not is_missing(row[first])]
    if not cells or not all(map(looks_numeric, cells)):
        return Layout(header, first, notes, open_ended=True)
    columns = [[cell for cell in column if not is_missing(cell)] for column in zip(*preview, strict=True)]
    if (names := _after_row_numbers(header, columns, first, known, options)) is not None:
        counting = {i for i in range(names) if counts_rows(columns[i])}
        return Layout(header, names, notes | {first}, open_ended=True, skipped=counting)
    return Layout(header, _among_numbers(header, columns, first, known, options), notes, open_ended=True)


def _after_row_numbers(
    header: list[str], columns: list[list[str]], first: int, known: set[int], options: Options
) -> int | None:
    """Return the column of names that follows row numbers, as R and pandas write them by default."""
    at = first
    while at + 1 < len(header) and ROW_NUMBERS.fullmatch(header[at]) and all(map(str.isdecimal, columns[at])):
        at += 1
    is_headed = heads_names(header[at])
    if at == first or not (is_text(columns[at]) or (is_headed and at in known)):
        return None
    if not is_distinct(columns[at]) and not (is_headed and options.genes_in_rows):
        return None
    # Numbers with gaps are those of a filtered table or, before gene symbols, Entrez IDs.
    is_id = is_headed and not re.search("name|symbol", header[at], re.IGNORECASE)
    return at if is_id or counts_rows(columns[first]) else None


def _among_numbers(
    header: list[str], columns: list[list[str]], first: int, known: set[int], options: Options
) -> int | None:
    """Decide whether a first column of numbers holds names. If not, return the column that does, or None."""
    heading, others = header[first], range(first + 1, len(header))
    are_whole = not any(re.search(r"^-|[.,]", cell) for cell in columns[first])
    if heads_names(heading) or (are_whole and first in known):
        return first
    words = [i for i in others if is_text(columns[i][:5])]
    headed = [i for i in others if header[i] and heads_names(header[i]) and (not are_whole or i in {*words, *known})]
    elsewhere = next(iter(headed or [i for i in words if is_distinct(columns[i])]), None)
    if not are_whole or heading in options.columns:
        return elsewhere
    could_be_names = is_distinct(columns[first])
    if options.columns:
        return first if first in options.left_out(header) and (could_be_names or elsewhere is None) else elsewhere
    numeric = [header[i] for i in sorted(set(others) - known - set(words))]
    is_like_next = bool(numeric) and _stem(heading) == _stem(numeric[0]) != ""
    if elsewhere is not None:
        is_last = known.union(words).issuperset(range(elsewhere + 1, len(header)))
        # A heading without a digit, before samples that all have one, is that of an ID.
        is_id = counts_rows(columns[first]) or (_stem(heading) == heading and all(_stem(h) != h for h in numeric))
        if is_like_next or (is_last and not (could_be_names and (is_id or not headed))):
            return elsewhere
    if is_like_next or not could_be_names:
        raise InputError(
            f"the first column, {heading!r}, may hold names or values. "
            f"Head it 'id' if it holds names, or else name it in {argument('columns')}."
        )
    return first


def _stem(heading: str) -> str:
    return re.sub(r"\d", "", heading)
