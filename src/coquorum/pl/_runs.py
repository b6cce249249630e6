"""Heatmaps of what the base runs agree on: for each two items, and for each two runs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from coquorum import _slots, get
from coquorum._display import (
    INK,
    LINE,
    MAX_NAMED,
    Canvas,
    Groups,
    caption,
    cuts_of,
    name_ticks,
    noun,
    palette,
)
from coquorum._results import (
    has_matrix_per_k,
    key_with_runs,
    read_result,
    symbols,
)
from coquorum._tool import tool
from coquorum.core import Array, Ensemble, InputError, Overlap, consensus_tree, some

from ._marks import annotation_strip, divide, heatmap, name_strip, named_strip, read_annotation, strip

_MAX_MATRIX_ITEMS = 1_000
_MAX_RUNS, _MAX_COMPARED_ITEMS = 200, 5_000


@tool
def consensus_matrix(
    adata: AnnData,
    key: str = "consensus",
    *,
    n_clusters: int | None = None,
    annotations: str | Sequence[str] | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw how often the runs joined each two items, in the order of their tree.

    Past 1,000 items it shows a sample from every cluster. A pair that no run saw is grey.

    Parameters
    ----------
    {adata}
    key
        A stored consensus.
    n_clusters
        Show the clusters at another k. After ``monti``, the matrix is then that of the runs with this k.
    annotations
        Columns of classes or of measurements, each shown as a bar.
    {ax}
    {show}

    Returns
    -------
    The axes of the heatmap, unless it is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60, n_clusters=3)
    >>> cq.tl.consensus_cluster(adata)
    >>> cq.pl.consensus_matrix(adata, annotations="label", show=False).get_xlabel()
    'Samples (60)'
    """
    labels = read_result(adata, key)
    n_clusters = None if n_clusters == labels.consensus.n_clusters else n_clusters
    groups = Groups.of(adata, labels) if n_clusters is None else _cut(adata, labels, n_clusters)
    names = [] if annotations is None else np.atleast_1d(annotations).tolist()
    bars = {name: read_annotation(adata, labels.axis, name) for name in names}
    rows = groups.sample(_MAX_MATRIX_ITEMS)
    matrix = _runs(adata, labels, rows, n_clusters).coassociation()
    linkage = labels.consensus.params.get("method_params", {}).get("linkage", "average")
    order, links = _layout(consensus_tree(matrix, linkage))
    rows, is_named = rows[order], len(rows) <= MAX_NAMED
    size = max(4.0, len(rows) * LINE) if is_named else 4.0
    canvas, shown = Canvas(ax, size, size), groups.take(rows)
    canvas.colorbar(heatmap(canvas.ax, matrix[np.ix_(order, order)], vmin=0, vmax=1), "Consensus", ticks=[0, 0.5, 1])
    named_strip(canvas, "left", shown)
    name_strip(strip(canvas, "top", shown), groups.title.lower())
    for name, bar in bars.items():
        annotation_strip(canvas, name, bar, rows)
    tree = canvas.beside("top", 0.6)
    tree.plot(*links.T, color=INK, linewidth=0.7 if is_named else 0.5, clip_on=False)
    tree.set(xlim=canvas.ax.get_xlim(), ylim=(0, np.nanmax(links[:, 1], initial=0.1)))
    if is_named:
        name_ticks(canvas.ax.xaxis, symbols(adata, labels.axis)[rows])
    canvas.ax.set_xlabel(caption(noun(adata, labels.axis), len(rows), groups.total))
    return canvas.finish(canvas.ax, show)


def _cut(adata: AnnData, labels: _slots.Labels, k: int) -> Groups:
    if k not in (cuts := cuts_of(adata, labels)):
        raise InputError(f"{labels.key!r} has no labels for k = {k}, only for {some(cuts, 25)}. `tl.recut` makes them.")
    return cuts[k]


def _runs(adata: AnnData, labels: _slots.Labels, rows: Array, k: int | None) -> Ensemble:
    if k is None or not has_matrix_per_k(labels):
        return _slots.weighted_runs(adata, labels).subset(np.cumsum(labels.labelled)[rows] - 1)
    stored = _slots.read_ensemble(adata, labels.key, labels.axis)
    runs, mask = stored.runs.ensemble, stored.source.selected(labels.axis)
    at = rows if mask is None else np.cumsum(mask)[rows] - 1
    return runs.subset(at).select(np.flatnonzero(runs.n_clusters == k))


def _layout(tree: Array) -> tuple[Array, Array]:
    """Return the order of a tree's leaves, the larger branch first, and its links as one line broken by NaN.

    SciPy's ``dendrogram`` recurses, and overflows the stack on a chain of `_MAX_MATRIX_ITEMS` leaves.
    """
    n = len(tree) + 1
    sizes, heights, start = np.r_[np.ones(n), tree[:, 3]], np.r_[np.zeros(n), tree[:, 2]], np.zeros(2 * n - 1)
    merges = [sorted(pair, key=lambda node: -sizes[node]) for pair in tree[:, :2].astype(int)]
    for node, (left, right) in reversed(list(enumerate(merges, n))):
        start[left], start[right] = start[node], start[node] + sizes[left]
    x, links = start.copy(), np.full((n - 1, 5, 2), np.nan)
    for node, (left, right) in enumerate(merges, n):
        x[node] = (x[left] + x[right]) / 2
        links[node - n, :4] = np.c_[x[[left, left, right, right]], heights[[left, node, node, right]]]
    return np.argsort(start[:n]), links.reshape(-1, 2)


@tool
def agreement(
    adata: AnnData, key: str = "consensus", *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Draw the adjusted Rand index of each two base runs, sorted by method and by number of clusters.

    Past 200 runs or 5,000 items it uses a sample of them.

    Parameters
    ----------
    {adata}
    key
        A stored consensus, or an ensemble.
    {ax}
    {show}

    Returns
    -------
    The axes of the heatmap, unless it is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60)
    >>> cq.tl.ensemble(adata, ["kmeans", "pam"], [2, 3], n_runs=3, item_fraction=0.8)
    >>> cq.pl.agreement(adata, "ensemble", show=False).images[0].get_array().shape
    (12, 12)
    """
    key = key_with_runs(adata, key, "consensus", "ensemble")
    runs = _slots.read_ensemble(adata, key, _slots.load(adata, key).axis).runs.ensemble
    codes, names = pd.factorize(get.runs(adata, key)["method"][: runs.n_runs])
    methods = Groups("Method", codes, list(names), palette(len(names), start=10))
    order = methods.sample(_MAX_RUNS)
    order = order[np.lexsort((runs.n_clusters[order], codes[order]))]
    rows = np.random.default_rng(0).choice(len(runs), min(len(runs), _MAX_COMPARED_ITEMS), replace=False)
    matrix, shown = runs.subset(rows).select(order).between_runs(Overlap.kappa), methods.take(order)
    canvas = Canvas(ax, 3.8, 3.8)
    canvas.colorbar(heatmap(canvas.ax, matrix, vmin=0, vmax=1), "Adjusted Rand index", ticks=[0, 0.5, 1])
    divide(canvas.ax, shown.codes, shown.codes)
    name_strip(strip(canvas, "top", shown), "method")
    _draw_sizes(canvas, runs.n_clusters[order])
    named_strip(canvas, "left", shown)
    canvas.ax.set_xlabel(caption("run", len(order), runs.n_runs))
    return canvas.finish(canvas.ax, show)


def _draw_sizes(canvas: Canvas, n_clusters: Array) -> None:
    ax = canvas.beside("top", 0.45)
    ax.stairs(n_clusters, np.arange(len(n_clusters) + 1) - 0.5, fill=True, color="#999999")
    ax.set(xlim=canvas.ax.get_xlim(), ylim=(0, n_clusters.max()), yticks=[n_clusters.max()])
    name_strip(ax, "clusters in the run")
