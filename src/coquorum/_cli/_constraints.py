"""Constraints from a table file, and known labels from a column."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any
from unicodedata import normalize

import click
import pandas as pd
from anndata import AnnData

import coquorum as cq
from coquorum import _slots
from coquorum.core import some, unknown

from ._job import Job

# What the cells of each column may say, in any case and with any punctuation.
_WORDS: dict[str, dict[str, Any]] = {
    "link": {"must": True, "cannot": False},
    "axis": {"samples": "obs", "genes": "var", "cross": "cross"},
    "soft": {"yes": True, "no": False},
}
_SYNONYMS = {
    "mustlink": "must",
    "ml": "must",
    "cannotlink": "cannot",
    "cl": "cannot",
    "cells": "samples",
    "obs": "samples",
    "var": "genes",
    "true": "yes",
    "1": "yes",
    "false": "no",
    "0": "no",
}
_NOUNS = {"obs": "sample", "var": "gene"}


def constraints_of(adata: AnnData, job: Job) -> list[cq.Constraints]:
    """Return all that the user knows already, and say what was understood."""
    pairs = [] if job.constraints is None else _from_table(adata, job, job.constraints)
    return [*pairs, *(_from_column(adata, job, name) for name in job.known)]


def _from_column(adata: AnnData, job: Job, name: str) -> cq.Constraints:
    axis = next((axis for axis in job.axes if name in _slots.frame(adata, axis)), job.axes[0])
    column = _slots.column(adata, axis, name)
    text = column.astype(object).map(_as_text, na_action="ignore")
    known = cq.Constraints.from_labels(text, unlabeled=list(job.unlabeled), axis=axis, soft=job.soft)
    labels = pd.Series(known.labels).dropna()
    if labels.empty:
        raise cq.InputError(f"The column {name!r} holds no labels.")
    click.echo(f"Known from {name!r}: {len(labels):,} of {len(column):,} labels, as {some(labels.unique(), 12)}.")
    return known


def _as_text(value: object) -> str:
    """Spell a label as the user would type it: a column of whole numbers with missing ones is read as floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _from_table(adata: AnnData, job: Job, path: Path) -> list[cq.Constraints]:
    table = _with_plain_headings(cq.io.read_table(path), path)
    names = {axis: _slots.frame(adata, axis).index for axis in job.axes}
    groups: dict[tuple[Any, bool], dict[bool, list[tuple[str, str]]]] = defaultdict(lambda: {True: [], False: []})
    for line, row in zip(table.index, table.to_dict("records"), strict=True):
        try:
            link, axis, soft = (_meaning(row, column) for column in _WORDS)
            axis, pair = _place(row["a"], row["b"], axis, names)
        except cq.InputError as error:
            raise cq.InputError(f"{path}, line {line}: {error}") from None
        groups[axis, job.soft if soft is None else soft][link].append(pair)
    n_must = sum(len(links[True]) for links in groups.values())
    click.echo(f"Read {n_must:,} must-link and {len(table) - n_must:,} cannot-link pairs from {path}.")
    return [cq.Constraints(links[True], links[False], axis=axis, soft=soft) for (axis, soft), links in groups.items()]


def _with_plain_headings(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Call the two columns of names ``a`` and ``b``. If there are only two others, their headings do not matter."""
    table = table.rename(columns=str.lower)
    others = [heading for heading in table if heading not in _WORDS]
    if len(others) == 2 and set(others) != {"a", "b"}:
        table = table.rename(columns=dict(zip(others, "ab", strict=True)))
    if not {"a", "b", "link"} <= set(table) or table.columns.has_duplicates:
        raise cq.InputError(f"{path} needs a header with a, b and link, once each; it has {some(table.columns)}.")
    if table.empty:
        raise cq.InputError(f"{path} holds no pairs.")
    return table


def _meaning(row: Mapping[str, str], column: str) -> Any:
    """Return what a cell stands for, or None if it is empty and may be."""
    text = row.get(column, "")
    word = re.sub(r"[\s_\-'.]", "", normalize("NFKC", text).lower())
    if not word and column != "link":
        return None
    if (word := _SYNONYMS.get(word, word)) not in _WORDS[column]:
        raise unknown(column, text, _WORDS[column])
    return _WORDS[column][word]


def _place(a: str, b: str, stated: str | None, names: Mapping[Any, pd.Index]) -> tuple[str, tuple[str, str]]:
    """Find the axis that a pair lies on. A cross pair gets its sample first."""
    a, b = _as_in_data(a, names), _as_in_data(b, names)
    fits: dict[str, tuple[str, str]] = {}
    for first, second in product(names, repeat=2):
        if a in names[first] and b in names[second]:
            pair = (b, a) if (first, second) == ("var", "obs") else (a, b)
            fits.setdefault(first if first == second else "cross", pair)
    if stated is None and len(fits) > 1:
        raise cq.InputError(f"{a!r} and {b!r} could be samples or genes. Add a column 'axis': samples, genes or cross.")
    if (axis := stated or next(iter(fits))) not in fits:
        raise cq.InputError(f"{a!r} and {b!r} do not lie on the axis that the line names.")
    return axis, fits[axis]


def _as_in_data(name: str, names: Mapping[Any, pd.Index]) -> str:
    """Return the name as the data spells it: an accent can be part of its letter, or follow it."""
    for spelling in (name, normalize("NFC", name), normalize("NFD", name)):
        if any(spelling in index for index in names.values()):
            return spelling
    raise cq.InputError(f"there is no {' or '.join(_NOUNS[axis] for axis in names)} named {name!r}.")
