"""The consensus heatmap."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from coquorum import _slots
from coquorum._tool import tool
from coquorum.core import Array, Ensemble, InputError, consensus_tree, some

from ._canvas import Canvas
from ._cuts import cuts_of
from ._groups import Groups, read_result, symbols
from ._marks import annotation_strip, heatmap, name_strip, named_strip, read_annotation, strip
from ._text import INK, LINE, MOST_NAMED, caption, name_ticks, noun

_MOST_ITEMS = 1_000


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
    rows = groups.sample(_MOST_ITEMS)
    matrix = _runs(adata, labels, rows, n_clusters).coassociation()
    linkage = labels.consensus.params.get("method_params", {}).get("linkage", "average")
    order, links = _layout(consensus_tree(matrix, linkage))
    rows, is_named = rows[order], len(rows) <= MOST_NAMED
    side = max(4.0, len(rows) * LINE) if is_named else 4.0
    canvas, shown = Canvas(ax, side, side), groups.take(rows)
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


def has_matrix_per_k(labels: _slots.Labels) -> bool:
    """Tell whether each k has runs of its own, as in Monti's method."""
    return "cdf" in labels.consensus.details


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

    SciPy's ``dendrogram`` recurses, and overflows the stack on a chain of `_MOST_ITEMS` leaves.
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
