"""Sample annotation from a second file: GenePattern's CLS, or a table."""

from pathlib import Path

import pandas as pd

from coquorum.core import InputError, log, some, warn

from ._columns import Column
from ._files import read_lines, reading, suffix
from ._tables import read_table


def read_annotation(path: Path, samples: list[str]) -> list[Column]:
    """Return the file's columns, in the order of ``samples``."""
    if suffix(path) == ".cls":
        with reading(path):
            return _read_cls([line.strip() for line in read_lines(path) if line.strip()], len(samples))
    table = read_table(path)
    with reading(path):
        return _align(table, samples)


def _align(table: pd.DataFrame, samples: list[str]) -> list[Column]:
    wanted = set(samples)
    key = max(table.columns, key=lambda heading: len(wanted.intersection(table[heading])))
    table = table[table[key].isin(wanted)].drop_duplicates().set_index(key)
    if len(table) == 0:
        raise InputError(f"none of its columns holds the names of the samples, such as {some(samples, 3)}.")
    if key and key in wanted - set(table.index):
        raise InputError(f"its first row is about the sample {key!r}. Add a header.")
    if table.index.has_duplicates:
        raise InputError(f"it has conflicting rows for {some(table.index[table.index.duplicated()].unique())}.")
    if absent := [sample for sample in samples if sample not in table.index]:
        warn(f"The annotation lacks {len(absent):,} of {len(samples):,} samples: {some(absent)}.")
    return [(heading, list(cells)) for heading, cells in table.reindex(samples, fill_value="").items()]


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
