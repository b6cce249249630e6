"""Find the column of an annotation table that names the samples, and each sample's name in it."""

import re
from collections import Counter
from collections.abc import Iterable
from operator import eq
from unicodedata import normalize

import pandas as pd

from coquorum.core import InputError, argument, log, some

from ._cells import counts_rows, is_distinct
from ._headings import ROW_NUMBERS, heads_names

# For each sample that a column names, the cell that does so.
Match = dict[str, str]


def match_samples(table: pd.DataFrame, obs: pd.DataFrame, join_on: str | None) -> tuple[str, Match]:
    """Try the samples' own names, then an ID that ``obs`` has already, then parts of their names."""
    samples = list(dict.fromkeys(obs.index))
    headings: list[str] = [heading for heading in table if heading == join_on] or list(table)
    columns = {heading: list(table[heading]) for heading in headings}
    ids = [heading for i, heading in enumerate(columns) if i == 0 or _heads_ids(heading)]
    spelt = _by_spelling(samples)
    # Among the few values of a column such as a grade, a name that is only similar would be chance.
    by_name = {
        h: _by_name(samples, cells, spelt if h in ids or is_distinct(cells) else {}) for h, cells in columns.items()
    }
    if matches := _found(by_name):
        key = _best(matches, columns)
    elif matches := _found({heading: _by_id(obs[heading], columns[heading]) for heading in ids if heading in obs}):
        key = max(matches, key=lambda heading: len(set(matches[heading].values())))
    elif matches := _found({heading: _by_part(samples, columns[heading], spelt) for heading in ids}):
        # The longer part is the more specific: a sample's barcode rather than its patient's.
        key = max(matches, key=lambda heading: max(map(len, matches[heading].values())))
    else:
        raise InputError(f"none of its columns holds the names of the samples, such as {some(samples, 3)}.")
    if differing := [pair for pair in matches[key].items() if pair[0] != pair[1]]:
        log.info("Samples are matched to the column %r of the annotation, as %r to %r.", key, *differing[0])
    return key, matches[key]


def _found(matches: dict[str, Match]) -> dict[str, Match]:
    return {heading: match for heading, match in matches.items() if match}


def _heads_ids(heading: str) -> bool:
    return not ROW_NUMBERS.fullmatch(heading) and (
        heads_names(heading) or bool(re.search(r"(barcode|case|subject|donor)(.?id)?$", heading, re.IGNORECASE))
    )


def _best(matches: dict[str, Match], columns: dict[str, list[str]]) -> str:
    """Choose the column that names the most samples, unless it may do so only because it numbers the rows."""
    best = max(
        matches, key=lambda heading: (len(matches[heading]), sum(map(eq, matches[heading], matches[heading].values())))
    )
    most, cells = len(matches[best]), columns[best]
    if _heads_ids(best) or not all(map(str.isdecimal, cells)):
        return best
    rivals = [heading for heading in matches if columns[heading] != cells and is_distinct(columns[heading])]
    if not counts_rows(cells) and not ROW_NUMBERS.fullmatch(best):
        rivals = [heading for heading in rivals if len(matches[heading]) == most and _heads_ids(heading)]
    if headed := list(filter(_heads_ids, rivals)):
        return max(headed, key=lambda heading: len(matches[heading]))
    if doubtful := [heading for heading in rivals if 2 * len(matches[heading]) > most]:
        raise InputError(
            f"the samples may be named by its row numbers or by {doubtful[0]!r}. "
            f"Choose with {argument('join_on')}: {best!r} or {doubtful[0]!r}."
        )
    return best


def _by_name(samples: list[str], cells: list[str], spelt: dict[str, str]) -> Match:
    """Match names as typed and then, where that leaves one name on each side, as R or Excel would rewrite them."""
    names = set(cells)
    match = {sample: sample for sample in samples if sample in names}
    if not spelt or len(match) in (len(samples), len(names)):
        return match
    theirs = _by_spelling(names)
    return match | {sample: theirs[spelling] for spelling, sample in spelt.items() if spelling in theirs}


def _by_spelling(names: Iterable[str]) -> dict[str, str]:
    spellings = {name: _spelling(name) for name in names if name}
    counts = Counter(spellings.values())
    return {spelling: name for name, spelling in spellings.items() if counts[spelling] == 1}


def _spelling(name: str) -> str:
    """Remove what may change on the way: R turns ``1-a`` into ``X1.a``, and Excel ``01005`` into ``1005``."""
    dotted = re.sub(r"^X(?=[\d.])", "", re.sub(r"[\W_]", ".", normalize("NFC", name)))
    return dotted.lstrip("0") if dotted.isdecimal() else dotted


def _by_id(ids: pd.Series, cells: list[str]) -> Match:
    """Match through a column that both tables have, as patients are through a table of their samples."""
    names = set(cells)
    return {sample: str(name) for sample, name in ids.dropna().items() if str(name) in names}


def _by_part(samples: list[str], cells: list[str], spelt: dict[str, str]) -> Match:
    """Match names of which one holds the other, as ``TCGA-A1-A0SB-01A`` and ``bam/S1.bam`` hold shorter ones."""
    theirs = _by_spelling(set(cells))
    match = {}
    for sample in samples:
        found = [part for part in _parts(sample) if part in theirs]
        # Of two separate parts, neither can be preferred.
        if found and all(part in (longest := max(found, key=len)) for part in found):
            match[sample] = theirs[longest]
    holders = [(part, name) for name in theirs.values() for part in _parts(name)]
    counts = Counter(part for part, _ in holders)
    longer = {part: name for part, name in holders if counts[part] == 1}
    return match or {sample: longer[spelling] for spelling, sample in spelt.items() if spelling in longer}


def _parts(name: str) -> set[str]:
    """Return the runs of whole words that hold a letter. A last word may lose its letters, as ``01A`` does."""
    text = _spelling(name)
    starts = [found.start() for found in re.finditer(r"(?<![^.])[^.]", text)]
    ends = [found.end() for found in re.finditer(r"[^.](?![^.])|(?<![^.])\d+(?=[A-Z](?![^.]))", text)]
    return {text[start:end] for start in starts for end in ends if any(map(str.isalpha, text[start:end]))}
