"""Write the CDT, GTR and ATR files that Java TreeView shows as a clustered heat map."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.cluster.hierarchy import leaves_list, maxdists

from coquorum import _slots
from coquorum.core import Array, InputError, Items, MetricLike, dense, linkage_tree, unknown

from ._staged import staged
from ._tables import escape

_ENDINGS = (".cdt", ".gtr", ".atr")


@dataclass(frozen=True)
class _Side:
    """The genes or the samples of a heat map."""

    stem: str
    names: pd.Index
    notes: dict[str, list[object]]
    tree: Array | None

    @property
    def order(self) -> Array:
        return np.arange(len(self.names)) if self.tree is None else np.asarray(leaves_list(self.tree))

    def node(self, number: int) -> str:
        """Name a leaf or a node that is numbered as in a linkage matrix."""
        n = len(self.names)
        return f"{self.stem}{number}X" if number < n else f"NODE{number - n + 1}X"


def write_treeview(
    adata: AnnData,
    path: str | PathLike[str],
    *,
    axis: Literal["obs", "var", "both"] = "both",
    use: _slots.Use = None,
    mask: _slots.Mask = None,
    metric: MetricLike = "euclidean",
    linkage: str = "average",
    key: str | None = None,
    force: bool = False,
) -> None:
    """Cluster genes and samples hierarchically, and write the result for Java TreeView.

    Missing values are filled with their gene's mean to build the trees, and stay empty in the table.

    Parameters
    ----------
    adata
        The data.
    path
        The name of the ``.cdt`` file, with or without that ending. The tree of the genes goes beside it as
        ``.gtr``, and that of the samples as ``.atr``.
    axis
        What gets a tree: the samples (``"obs"``), the genes (``"var"``) or both.
    use
        The matrix: ``"X"`` (the default) or a layer such as ``"layers.log"``.
    mask
        The genes to write: a boolean array or a name such as ``"var.highly_variable"``.
    metric
        The distance between two profiles.
    linkage
        ``"single"``, ``"complete"``, ``"average"``, ``"centroid"`` or ``"ward"``.
    key
        A column of ``obs`` or ``var`` to show as annotation, along with ``var[key + "_var"]`` if that exists.
    force
        Replace files that exist.

    Examples
    --------
    >>> folder = getfixture("tmp_path")
    >>> cq.io.write_treeview(cq.datasets.blobs(12, 6), folder / "blobs", metric="pearson", key="label")
    >>> sorted(path.name for path in folder.iterdir())
    ['blobs.atr', 'blobs.cdt', 'blobs.gtr']
    """
    if axis not in ("obs", "var", "both"):
        raise unknown("axis", axis, ["obs", "var", "both"])
    source = _slots.choose_source(adata, "obs", use, metric, mask)
    if not source.is_expression or source.metric == "precomputed":
        raise InputError("TreeView shows genes by samples, so it needs X or a layer and a metric on profiles.")
    if key is not None and key not in (columns := [*adata.obs.columns, *adata.var.columns]):
        raise unknown("column", key, columns)
    path = Path(path)
    cdt, gtr, atr = (path.name.removesuffix(".cdt") + ending for ending in _ENDINGS)
    with staged(path.parent, [cdt, gtr, atr], force=force) as scratch:
        items, source = _slots.read(adata, _slots.screened(adata, source).source)
        genes = _Side("GENE", source.names(adata, "var"), _notes(adata, source, "var", key), None)
        samples = _Side("ARRY", source.names(adata, "obs"), _notes(adata, source, "obs", key), None)
        if axis != "obs":
            genes = _write_tree(scratch / gtr, genes, items.T, linkage)
        if axis != "var":
            samples = _write_tree(scratch / atr, samples, items, linkage)
        _write_rows(scratch / cdt, _table(_with_gaps(items), genes, samples))


def _notes(adata: AnnData, source: _slots.Source, axis: str, key: str | None) -> dict[str, list[object]]:
    table, selected = _slots.frame(adata, axis), source.selected(axis)
    table = table if selected is None else table[selected]
    wanted = [] if key is None else [key, f"{key}_var"]
    return {name: list(table[name]) for name in [*wanted, "NAME"] if name in table}


def _write_tree(path: Path, side: _Side, items: Items, linkage: str) -> _Side:
    tree = linkage_tree(items, linkage)
    if not len(tree):
        return side
    # TreeView draws similarities that never rise towards the root, and that lie between -1 and 1.
    heights = maxdists(tree)
    if items.geometry not in {"angular", "axial"} or heights.max() > 2:
        heights /= heights.max() or 1
    rows = (
        [side.node(len(items) + step), side.node(left), side.node(right), f"{1 - heights[step]:.6f}"]
        for step, (left, right) in enumerate(tree[:, :2].astype(int))
    )
    _write_rows(path, rows)
    return replace(side, tree=tree)


def _with_gaps(items: Items) -> Array:
    values = np.array(dense(items.values))
    if items.missing is not None:
        values[items.missing.nonzero()] = np.nan
    return values


def _table(values: Array, genes: _Side, samples: _Side) -> Iterator[list[str]]:
    columns: dict[str, list[object]] = {"UNIQID": list(genes.names), "NAME": list(genes.names), **genes.notes}
    columns["GWEIGHT"] = [1] * len(genes.names)
    if genes.tree is not None:
        columns = {"GID": [genes.node(i) for i in range(len(genes.names))], **columns}
    rows: dict[str, list[object]] = {**samples.notes, "EWEIGHT": [1] * len(samples.names)}
    if samples.tree is not None:
        rows = {"AID": [samples.node(j) for j in range(len(samples.names))], **rows}

    order = samples.order
    yield [_text(heading) for heading in [*columns, *samples.names[order]]]
    for heading, cells in rows.items():
        yield [_text(heading), *[""] * (len(columns) - 1), *(_text(cells[j]) for j in order)]
    for i in genes.order:
        numbers = values[order, i].astype(str)
        yield [*(_text(cells[i]) for cells in columns.values()), *np.where(numbers == "nan", "", numbers)]


def _text(cell: object) -> str:
    """Spell a cell for a format that has no quoting."""
    return "" if pd.isna(cell) else re.sub(r"[\t\r\n]", " ", str(escape(cell))).replace('"', "'")


def _write_rows(path: Path, rows: Iterable[list[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines("\t".join(row) + "\n" for row in rows)
