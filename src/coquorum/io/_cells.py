"""What a cell's text means: a number, a missing value or a word."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from coquorum.core import InputError, argument

MISSING = ("", "NA", "NaN", "nan", "null", "NULL", "N/A", "n/a", "#N/A", "<NA>", "None", "na")
# C's printf writes the others. They begin as numbers do, so pandas would be slower if it had to look for them.
_MISSING_ANY_CASE = frozenset(word.lower() for word in (*MISSING, "-nan", "-nan(ind)", "-1.#IND", "1.#QNAN"))
_PLACEHOLDER = re.compile(
    r"[-?.']+|#[A-Z/0]+[!?]|\[\D*\]|n\.?[ad]\.?|unk(nown)?|missing"
    r"|not[ _](available|applicable|reported|known|done|determined)",
    re.IGNORECASE,
)

_MINUS = "\N{MINUS SIGN}"
_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?)", re.IGNORECASE)
# Also numbers in dress that is not accepted, as in "12%", "(3.5)", "<0.01" or "2 mg".
_NUMBER_LIKE = re.compile(r"\W*\d[\d.,'\s]*+(?:[eE][+-]?\d+)?(?:\W*|(?<=\s)\w{1,4})")
# A number with a point or a comma; the group is the last such mark.
_MARKED = re.compile(r"[+-]?[\d.,]*([.,])\d+(?:[eE][+-]?\d+)?")
# Such as 1,234, in which the mark may be decimal or stand for thousands.
_ONE_GROUP = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# A number with thousands marks, for each decimal mark.
_GROUPED = {
    decimal: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{groups}\s']\d{{3}})+(?:[{decimal}]\d+)?")
    for decimal, groups in [(".", ","), (",", ".")]
}


def reach(cells: list[str]) -> int:
    """Count the cells up to the last that is filled."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING_ANY_CASE


def looks_numeric(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell) or _NUMBER.fullmatch(cell))


def is_placeholder(cell: str) -> bool:
    """Tell whether a cell says in words or signs that there is no number."""
    return bool(_PLACEHOLDER.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Tell whether a cell holds text, other than a spreadsheet's error such as ``#REF!``."""
    return not (is_missing(cell) or cell.startswith("#") or looks_numeric(cell))


def is_text(cells: Collection[str]) -> bool:
    """Tell annotation from a sample with stray words, even one where "n.d." fills most of the cells."""
    return len(set(filter(is_word, cells))) > sum(map(looks_numeric, cells))


def is_distinct(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells)


def counts_rows(cells: list[str]) -> bool:
    """Tell whether a column counts from 0 or from 1."""
    return any(all(cell == str(i) for i, cell in enumerate(cells, start)) for start in (0, 1))


def to_number(cell: str, decimal: str, *, certain: bool = False) -> float | None:
    """Return the cell's value, NaN if it is missing, or None if it is no number.

    A cell like ``1,234`` counts as thousands only if the user has stated the decimal mark (``certain``).
    """
    if is_missing(cell):
        return np.nan
    cell = cell.replace(_MINUS, "-")
    if _GROUPED[decimal].fullmatch(cell) and (certain or not _ONE_GROUP.fullmatch(cell)):
        return float(_with_point(cell, decimal))
    other, plain = "," if decimal == "." else ".", cell.replace(decimal, ".")
    return float(plain) if other not in cell and _NUMBER.fullmatch(plain) else None


def with_decimal_points(cells: Sequence[str], decimal: str) -> Sequence[str]:
    """Rewrite a column of annotation with points and no thousands marks, if it holds nothing but numbers."""
    if any(to_number(cell, decimal, certain=True) is None and not is_placeholder(cell) for cell in cells):
        return cells
    return [_with_point(cell, decimal) if looks_numeric(cell) else cell for cell in cells]


def _with_point(number: str, decimal: str) -> str:
    return re.sub(r"[\s']|" + ("," if decimal == "." else r"\."), "", number).replace(",", ".").replace(_MINUS, "-")


def guess_decimal(cells: Collection[str], separator: str, *, typed: bool = True) -> str:
    """Choose the decimal mark by the cells that can be read only one way."""
    marked = [match for match in map(_MARKED.fullmatch, cells) if match]
    votes = Counter(m[1] for m in marked if m[0].count(m[1]) == 1 and not _ONE_GROUP.fullmatch(m[0]))
    if votes:
        return votes.most_common(1)[0][0]
    # A point is in doubt beside semicolons, which spreadsheets write where the comma is decimal,
    # and beside whole numbers that all have two or three digits at most, as 1.940 beside 422.
    points_in_doubt = separator == ";" or (typed and max(map(len, filter(str.isdecimal, cells)), default=0) in (2, 3))
    if doubtful := [m[0] for m in marked if m[1] == "," or points_in_doubt]:
        raise InputError(
            f"{doubtful[0]!r} may hold a decimal or a thousands mark. Set {argument('decimal')} to '.' or ','."
        )
    return "."
