"""Sample annotation from a second file: GenePattern's CLS, or a table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from unicodedata import is_normalized, normalize

import pandas as pd

from coquorum.core import InputError, log, some, warn

from ._cells import counts_rows, guess_decimal, is_placeholder, with_decimal_points
from ._columns import PLAIN_NUMBER, Column, is_blank
from ._files import read_lines, reading, suffix
from ._headings import heads_names
from ._matching import match_samples
from ._tables import read_table

# Fewer numbers beside each word make a scale of its own, such as the stages 1, 2, 3a and 3b.
_MIN_NUMBERS_PER_WORD = 5


def read_annotation(path: Path, obs: pd.DataFrame, join_on: str | None, decimal: str | None) -> list[Column]:
    """Return the file's columns, in the order of the samples."""
    if suffix(path) == ".cls":
        with reading(path):
            return _read_cls([line.strip() for line in read_lines(path) if line.strip()], len(obs))
    table = read_table(path)
    with reading(path):
        columns = _with_plain_numbers(_align(table, obs, join_on), decimal)
    return [(heading, cells if heads_names(heading) else _checked(heading, cells)) for heading, cells in columns]


def annotation_headings(paths: Iterable[Path]) -> set[str]:
    """Return the headings of the files that are tables."""
    return {heading for path in paths if suffix(path) != ".cls" for heading in read_table(path)}


def _align(table: pd.DataFrame, obs: pd.DataFrame, join_on: str | None) -> list[Column]:
    key, match = match_samples(table, obs, join_on)
    samples = list(obs.index)
    if key and key in set(samples) - set(match):
        raise InputError(f"its first row is about the sample {key!r}. Add a header.")
    row_numbers = [heading for heading in table if not heading and key and counts_rows(list(table[heading]))]
    table = table[table[key].isin(set(match.values()))].drop(columns=row_numbers).drop_duplicates().set_index(key)
    if table.index.has_duplicates:
        table = _one_row_each(table)
    if absent := [sample for sample in samples if sample not in match]:
        warn(f"The annotation lacks {len(absent):,} of {len(samples):,} samples: {some(absent)}.")
    names = [match.get(sample, "") for sample in samples]
    rows = table.reindex([match.get(sample) for sample in samples], fill_value="")
    # An ID that several samples share says something new: whose they are.
    shared = key not in obs and len(set(match.values())) < len(match)
    return [*([(key, names)] if shared else []), *((heading, list(cells)) for heading, cells in rows.items())]


def _one_row_each(table: pd.DataFrame) -> pd.DataFrame:
    """Merge the rows of one name, as the GDC has one for each treatment. Cells on which they differ are missing."""
    groups = table.mask(table.map(is_blank)).groupby(level=0, sort=False)
    differs = groups.nunique() > 1
    merged = groups.first().mask(differs)
    merged = merged.loc[:, merged.notna().any() | ~differs.any()]
    names = some(differs.index[differs.any(axis=1)])
    if names and merged.columns.empty:
        raise InputError(f"it has conflicting rows for {names}.")
    if names:
        warn(f"The annotation's rows for {names} differ in {some(differs.columns[differs.any()])}; that is left out.")
    return merged.astype(object).where(merged.notna(), "")


def _with_plain_numbers(columns: list[Column], decimal: str | None) -> list[Column]:
    """Rewrite decimal commas and thousands marks. This file's own numbers count before the data's ``decimal``."""
    numeric = [cells for _, cells in columns if any(with_decimal_points(cells, mark) is not cells for mark in ".,")]
    try:
        mark = guess_decimal([cell for cells in numeric for cell in cells], "\t", typed=False)
    except InputError:
        if decimal is None:
            raise
        mark = decimal
    return [(heading, with_decimal_points(cells, mark)) for heading, cells in columns]


def _checked(heading: str, cells: Sequence[str]) -> Sequence[str]:
    """Merge labels that look the same, as with a no-break space, and warn of what looks like a slip in typing."""
    spellings = {cell: cell for cell in cells if is_normalized("NFKC", cell)}
    cells = [spellings.setdefault(normalize("NFKC", cell), cell) for cell in cells]
    numbers = set(filter(PLAIN_NUMBER.fullmatch, spellings.values()))
    words = [cell for cell in spellings.values() if not (cell in numbers or is_blank(cell) or is_placeholder(cell))]
    if words and len(numbers) >= _MIN_NUMBERS_PER_WORD * len(words):
        warn(f"The annotation {heading!r} is read as text, since it has {some(words)} among its numbers.")
    similar = defaultdict(list)
    for word in words:
        similar[word.casefold().rstrip(".")].append(word)
    # In short labels, such as the genotypes Aa and AA, the case has a meaning.
    if alike := next((group for key, group in similar.items() if len(group) > 1 and len(key) > 2), None):
        warn(f"The annotation {heading!r} has the labels {some(alike)}, which are read as different classes.")
    return cells


def _read_cls(lines: list[str], n_samples: int) -> list[Column]:
    is_numeric = bool(lines) and lines[0].lower() == "#numeric"
    columns: list[Column] = _profiles(lines[1:]) if is_numeric else [("class", _classes(lines))]
    for _, cells in columns:
        if len(cells) != n_samples:
            raise InputError(f"it describes {len(cells):,} samples, but the data has {n_samples:,}.")
    return columns


def _profiles(lines: list[str]) -> list[Column]:
    """Read the continuous form: a line ``#name``, then a line of values, for each phenotype."""
    if not lines or len(lines) % 2 or not all(line.startswith("#") for line in lines[::2]):
        raise InputError("a numeric CLS file needs a line '#name' and a line of values for each phenotype.")
    return [(name[1:].strip(), values.split()) for name, values in zip(lines[::2], lines[1::2], strict=True)]


def _classes(lines: list[str]) -> list[str]:
    if len(lines) < 3 or not lines[1].startswith("#"):
        raise InputError("a CLS file needs three lines: the counts, '#' with the class names, and the labels.")
    names, labels = lines[1][1:].split(), " ".join(lines[2:]).split()
    if lines[0].split()[:2] != [str(len(labels)), str(len(names))]:
        raise InputError(f"it begins {lines[0]!r}, but has {len(labels)} labels and {len(names)} class names.")
    seen = list(dict.fromkeys(labels))
    if set(seen) <= set(names):
        return labels
    # GenePattern reads 0, 1, ... as positions among the names; GSEA names other labels as they first appear.
    codes = [str(i) for i in range(len(names))]
    is_coded = set(seen) <= set(codes)
    order = codes if is_coded else seen
    if not is_coded and (len(seen) != len(names) or set(seen) & set(names)):
        raise InputError(f"its labels {some(seen)} do not fit its classes {some(names)}.")
    if order != seen and len(seen) == len(names):
        log.info("CLS label 0 is read as %r, as GenePattern does; GSEA would differ here.", names[0])
    return [names[order.index(label)] for label in labels]
