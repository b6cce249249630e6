"""What a command prints."""

from pathlib import Path

import numpy as np
from anndata import AnnData

import coquorum as cq
from coquorum import _slots
from coquorum._display import cluster_word, counted, plural
from coquorum._execution import entries
from coquorum._report import Verdict, kinds_of
from coquorum._results import consensus_per_axis, has_tree

_MAX_ROWS = 30


def describe_data(adata: AnnData, origin: Path | str) -> str:
    """Say how many samples and genes were read, so that a transposed table is noticed."""
    n_missing = 0 if adata.X is None else int(np.isnan(entries(adata.X)).sum())
    missing = f" {plural(n_missing, 'value')} {'is' if n_missing == 1 else 'are'} missing." if n_missing else ""
    return f"Read {counted(adata, 'obs')} and {counted(adata, 'var')} from {origin}.{missing}"


def describe_result(adata: AnnData, key: str) -> str:
    """Give the answer on each axis in words, and a row for each cluster."""
    return "\n\n".join(_describe_axis(adata, labels) for labels in consensus_per_axis(adata, key))


def _describe_axis(adata: AnnData, labels: _slots.Labels) -> str:
    verdict, word = Verdict.of(adata, labels), cluster_word(labels)
    table = cq.get.clusters(adata, labels.key).rename(columns={"n_outliers": "outliers"})
    if has_tree(labels) and len(table) > 1:
        table["kind"] = kinds_of(adata, labels).to_numpy()
    rows = table.head(_MAX_ROWS).reset_index(names=word).astype({word: str})
    shown = rows.to_string(index=False, float_format="{:.2f}".format, na_rep="-", col_space=9)
    lines = [f"{verdict.headline}.", *verdict.sentences, "", shown]
    if n_more := len(table) - len(rows):
        lines.append(f"and {plural(n_more, f'smaller {word}')}")
    return "\n".join(lines)
