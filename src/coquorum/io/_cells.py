"""What a cell's text means: a number, a missing value, a heading or a word."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from coquorum.core import InputError, argument

MISSING = ("", "NA", "NaN", "nan", "null", "NULL", "N/A", "n/a", "#N/A", "<NA>", "None", "na")
_MISSING_ANY_CASE = frozenset(word.lower() for word in MISSING)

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
_NAME_HEADING = re.compile(
    r"(?:\W|_|(?:gene|probe|set|feature|protein|transcript|sample|cell|patient|row|index|entrez|y?orf|uniq"
    r"|id|identifier|ref|name|symbol|time|m/?z)s?)*|.*[\W_](?:id|name|symbol)",
    re.IGNORECASE,
)


def reach(cells: list[str]) -> int:
    """Count the cells up to the last that is filled."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING_ANY_CASE


def looks_numeric(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell) or _NUMBER.fullmatch(cell))


def heads_names(heading: str) -> bool:
    """Tell whether a heading announces identifiers, as ``gene``, ``ID_REF`` and an empty corner do."""
    return bool(_NAME_HEADING.fullmatch(heading))


def to_number(cell: str, decimal: str, *, certain: bool = False) -> float | None:
    """Return the cell's value, NaN if it is missing, or None if it is no number.

    A cell like ``1,234`` counts as thousands only if the user has stated the decimal mark (``certain``).
    """
    if is_missing(cell):
        return np.nan
    cell = cell.replace("\N{MINUS SIGN}", "-")
    other = "," if decimal == "." else "."
    if _GROUPED[decimal].fullmatch(cell) and (certain or not _ONE_GROUP.fullmatch(cell)):
        cell = re.sub(rf"[{other}\s']", "", cell)
    plain = cell.replace(decimal, ".")
    return float(plain) if other not in cell and _NUMBER.fullmatch(plain) else None


def guess_decimal(cells: Iterable[str], separator: str) -> str:
    """Choose the decimal mark by the cells that can be read only one way."""
    marked = [match for cell in cells if (match := _MARKED.fullmatch(cell))]
    votes = Counter(m[1] for m in marked if m[0].count(m[1]) == 1 and not _ONE_GROUP.fullmatch(m[0]))
    if votes:
        return votes.most_common(1)[0][0]
    # A point is in doubt only beside semicolons, which spreadsheets write where the comma is decimal.
    if doubtful := [m[0] for m in marked if m[1] == "," or separator == ";"]:
        raise InputError(
            f"{doubtful[0]!r} may hold a decimal or a thousands mark. Set {argument('decimal')} to '.' or ','."
        )
    return "."
