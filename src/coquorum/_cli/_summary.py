"""What a command prints."""

from pathlib import Path

import numpy as np
from anndata import AnnData

import coquorum as cq
from coquorum import _engine, _slots
from coquorum._report import Verdict, sides
from coquorum.pl._text import counted, plural

from ._preparation import Prepared

_MOST_ROWS = 30


def describe_data(adata: AnnData, origin: Path | str) -> str:
    """Say how many samples and genes were read, so that a transposed table is noticed."""
    n_missing = 0 if adata.X is None else int(np.isnan(_engine.entries(adata.X)).sum())
    missing = f" {plural(n_missing, 'value')} {'is' if n_missing == 1 else 'are'} missing." if n_missing else ""
    return f"Read {counted(adata, 'obs')} and {counted(adata, 'var')} from {origin}.{missing}"


def describe_input(adata: AnnData, key: str, prepared: Prepared) -> str:
    """Say which matrix and transform the result rests on."""
    source = _slots.source_of(adata, key)
    columns = f" (its first {source.n_columns} columns)" if source.n_columns else ""
    transform = "no further transform" if prepared.sentences else "no transform"
    transform = transform if source.transform == "none" else f"the transform {source.transform!r}"
    return " ".join([*prepared.sentences, f"Used the matrix {source.use}{columns} with {transform}."])


def describe_result(adata: AnnData, key: str) -> str:
    """Give the answer on each axis in words, and a row for each cluster."""
    return "\n\n".join(_describe_side(adata, labels) for labels in sides(adata, key))


def _describe_side(adata: AnnData, labels: _slots.Labels) -> str:
    verdict, table = Verdict.of(adata, labels), cq.get.clusters(adata, labels.key).reset_index()
    rows = table.head(_MOST_ROWS).rename(columns={"n_outliers": "outliers"}).astype({"cluster": str})
    shown = rows.to_string(index=False, float_format="{:.2f}".format, na_rep="-", col_space=9)
    rest = [f"and {len(table) - _MOST_ROWS:,} smaller clusters"] if len(table) > _MOST_ROWS else []
    return "\n".join([f"{verdict.headline}.", *verdict.sentences, "", shown, *rest])
