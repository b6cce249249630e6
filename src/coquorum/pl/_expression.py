"""The expression that sets clusters apart: marker genes, and the mean profiles of gene modules."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy import sparse

from coquorum import _slots
from coquorum._display import (
    INK,
    LINE,
    MAX_LISTED,
    NO_LABEL,
    NORMAL,
    SMALL,
    Canvas,
    Groups,
    averager,
    caption,
    extent,
    items_at,
    name_ticks,
    noun,
    plain,
    plural,
    positions_read,
)
from coquorum._results import (
    ranked_markers,
    symbols,
)
from coquorum._tool import tool
from coquorum.core import Array, InputError, Matrix, dense, positive

from ._marks import borders, divide, heatmap, longest_stretches, named_strip, strip

_MAX_HEATMAP_ITEMS, _MAX_COLUMNS, _MIN_COLUMNS = 5_000, 300, 10
_GENES_IN_ALL = 48
_Z_LIMIT = 2.5
_MAX_PROFILE_ITEMS, _MAX_POINTS = 10_000, 200
_HEIGHT, _SPACING = 1.0, (0.2, 0.3)


@tool
def markers(
    adata: AnnData,
    key: str = "consensus",
    *,
    n_top: int | None = None,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the genes that are most raised in each cluster, as z-scores, in the order of `coquorum.get.markers`.

    Past 300 items a column is the mean of several, and past 5,000 they are a sample. A rare cluster is widened.

    Parameters
    ----------
    {adata}
    key
        A clustering that `coquorum.tl.markers` has been run on.
    n_top
        The genes per cluster. By default from 10 down to 1, so that all names fit. No gene is shown twice.
    gene_symbols
        The column of ``var`` that has the names to show. By default one called ``symbol`` or the like, if any.
    {ax}
    {show}

    Returns
    -------
    The axes of the heatmap, unless it is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60, n_clusters=3)
    >>> cq.tl.markers(adata, "label")
    >>> len(cq.pl.markers(adata, "label", n_top=2, show=False).get_yticklabels())
    6
    """
    labels = _slots.read_labels(adata, key)
    groups, across = Groups.of(adata, labels), _slots.other(labels.axis)
    n_top = int(np.clip(_GENES_IN_ALL // len(groups), 1, 10)) if n_top is None else positive("n_top", n_top)
    genes, owners = _without_repeats(ranked_markers(adata, labels, n_top * len(groups)), n_top)
    if not len(genes):
        raise InputError(f"No gene has a weight for {labels.key!r}: a cluster needs two items or more.")
    names, rows = symbols(adata, across, gene_symbols), groups.sample(_MAX_HEATMAP_ITEMS)
    params = _slots.load(adata, f"{labels.key}_markers").params
    source = replace(_slots.expression_for(adata, labels, params["use"]), transform=params["transform"])
    items, source = items_at(adata, source, rows)
    values = _z_scores(_columns_at(items.values, positions_read(source, across, len(names))[genes]).T)
    averager, bins = groups.take(rows).binned(_MAX_COLUMNS, min_each=_MIN_COLUMNS)
    canvas = Canvas(ax, 5.5, extent(len(genes), LINE, low=1.5, high=12))
    ax = canvas.ax
    image = heatmap(ax, values @ averager.T, "RdBu_r", vmin=-_Z_LIMIT, vmax=_Z_LIMIT)
    divide(ax, owners, bins.codes, color="#444444")
    name_ticks(ax.yaxis, names[genes])
    ax.set_xlabel(caption(noun(adata, labels.axis), len(rows), groups.total))
    ax.set_ylabel(f"Marker {noun(adata, across)}s")
    strip(canvas, "right", replace(groups, codes=owners))
    canvas.colorbar(image, "Expression (z-score)", ticks=[-2, 0, 2], extend="both")
    named_strip(canvas, "top", bins)
    return canvas.finish(ax, show)


def _without_repeats(ranked: pd.DataFrame, n_top: int) -> tuple[Array, Array]:
    """Let the clusters take turns at their best gene that is still free. Return the genes, and whose they are."""
    owner: dict[int, int] = {}
    weighed = ranked.dropna(subset="weight")
    queues = [iter(weighed.index[weighed["cluster"] == name]) for name in weighed["cluster"].cat.categories]
    for _ in range(n_top):
        for cluster, queue in enumerate(queues):
            if (gene := next((gene for gene in queue if gene not in owner), None)) is not None:
                owner[gene] = cluster
    genes = sorted(owner, key=owner.__getitem__)
    return np.array(genes, int), np.array([owner[gene] for gene in genes], int)


def _columns_at(x: Matrix, at: Array) -> Array:
    """Return some columns as a dense array, with NaN for those at -1."""
    return np.where(at >= 0, dense(x[:, at]), np.nan)


def _z_scores(rows: Array) -> Array:
    """Centre each row and scale it to a standard deviation of 1. A constant row becomes 0."""
    deviation = rows.std(axis=1, keepdims=True)
    return (rows - rows.mean(axis=1, keepdims=True)) / np.where(deviation > 1e-12, deviation, np.inf)


@tool
def profiles(
    adata: AnnData,
    key: str = "consensus",
    *,
    groupby: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> list[Axes] | None:
    """Draw each gene module's mean profile, in a band that holds 80% of its genes. Each gene is z-scored first.

    It shows the 30 largest modules. For clusters of samples, the profiles run across the genes.

    Parameters
    ----------
    {adata}
    key
        A result or any label column. Of a co-clustering, it takes the genes.
    groupby
        A column of ``obs``, such as the experiment, to gather the samples by; within a group they keep their order.
        For a co-clustering the default is its clusters of samples. Past 200 samples, the points are means.
    {ax}
    {show}

    Returns
    -------
    The axes of each module, unless the figure is shown.

    Examples
    --------
    >>> adata = cq.datasets.checkerboard(30, 60, (2, 3))
    >>> cq.tl.cluster(adata, "kmeans", 3, axis="var", key_added="module")
    >>> len(cq.pl.profiles(adata, "module", show=False))
    3
    """
    labels = _slots.read_labels(adata, key)
    if labels.axis == "obs" and labels.partner:
        labels = _slots.read_labels(adata, labels.partner)
    groups, across = Groups.of(adata, labels), _slots.other(labels.axis)
    rows = groups.sample(_MAX_PROFILE_ITEMS)
    items, source = items_at(adata, _slots.expression_for(adata, labels), rows)
    mask = source.selected(across)
    read = slice(None) if mask is None else mask
    points, sections = _points(_sections(adata, across, groupby or labels.partner, read))
    values, members = _z_scores(dense(items.values @ points.T)), groups.take(rows).members()
    shown = np.sort(np.argsort(-groups.sizes, kind="stable")[:MAX_LISTED])
    canvas, panels, n_columns = _grid(ax, len(shown))
    bands = np.array([np.quantile(values[members[code]], [0.1, 0.9], axis=0) for code in shown])
    for panel, code, band in zip(panels, shown, bands, strict=True):
        _draw_profile(panel, values[members[code]].mean(axis=0), band, sections.codes, groups.colors[code])
        panel.set(ylim=1.05 * max(abs(bands).max(), 2) * np.array([-1, 1]), yticks=[-2, 0, 2])
        size = plural(groups.sizes[code], noun(adata, labels.axis))
        panel.set_title(f"{plain(groups.title)} {plain(groups.names[code])} ({size})", loc="left", size=SMALL, pad=3)
    first_names = symbols(adata, across)[read][points.argmax(axis=1)]
    for panel in panels[-n_columns:]:
        _name_points(panel, sections, first_names, noun(adata, across))
    title = f"{len(shown)} largest of {len(groups):,}" if len(shown) < len(groups) else ""
    canvas.legend([Line2D([], [], color=INK), Patch(facecolor="#cccccc")], ["Mean", "Middle 80%"], title)
    return canvas.finish(panels, show)


def _grid(ax: Axes | None, n: int) -> tuple[Canvas, list[Axes], int]:
    """Lay out ``n`` panels that share the label of their scale. Return also the number of columns."""
    n_columns = 1 if n < 4 else 2 if n <= 12 else 3
    height = math.ceil(n / n_columns) * (_HEIGHT + _SPACING[1]) - _SPACING[1]
    canvas = Canvas(ax, 3.0 + 2 * n_columns, max(height, 1.6))
    panels = canvas.panels(n, n_columns, _SPACING)
    for i, panel in enumerate(panels):
        panel.tick_params(labelleft=i % n_columns == 0)
    label = canvas.ax.annotate("Expression (z-score)", (0, 0.5), (-34, 0), "axes fraction", "offset points")
    label.set(rotation=90, va="center", size=NORMAL)
    return canvas, panels, n_columns


def _points(sections: Groups) -> tuple[sparse.csr_array, Groups]:
    """Return the matrix that averages samples into the points of a profile, and the section of each point."""
    if sections.total > _MAX_POINTS and len(sections) > 2:
        return averager(sections.codes), replace(sections, codes=np.arange(sections.codes.max() + 1))
    return sections.binned(_MAX_POINTS)


def _sections(adata: AnnData, axis: str, groupby: str | None, read: Array | slice) -> Groups:
    """Return the groups along the profiles. A user's groups come as they first appear, as experiments in a file do."""
    if groupby is None:
        return Groups("", np.zeros(len(_slots.frame(adata, axis)), np.intp)[read], [""], [NO_LABEL])
    labels = _slots.read_labels(adata, groupby, axis)
    groups = Groups.of(adata, labels)
    codes, is_ordered = groups.codes[read], getattr(_slots.column(adata, axis, groupby).dtype, "ordered", False)
    order = np.arange(len(groups)) if labels.record or is_ordered else pd.unique(codes[codes >= 0])
    renumbered = pd.Index(order).get_indexer(codes)
    title = groups.title.lower() if labels.record else groups.title
    return Groups(title, renumbered, [groups.names[i] for i in order], [groups.colors[i] for i in order])


def _draw_profile(ax: Axes, mean: Array, band: Array, sections: Array, color: str) -> None:
    # Lines break between sections, and each point spans its whole width if it is alone.
    edges = borders(sections)
    for at in np.split(np.arange(len(mean)), (edges + 0.5).astype(int)):
        x, at = (at + np.array([-0.4, 0.4]), at.repeat(2)) if len(at) == 1 else (at, at)
        ax.fill_between(x, *band[:, at], facecolor=color, alpha=0.45, linewidth=0)
        ax.plot(x, mean[at], color=INK, linewidth=0.9)
    ax.vlines(edges, 0, 1, transform=ax.get_xaxis_transform(), color="#bbbbbb", linewidth=0.5, zorder=0)
    ax.axhline(0, color="#bbbbbb", linewidth=0.5, zorder=0)
    ax.set(xlim=(-0.5, len(mean) - 0.5), xticks=[])


def _name_points(ax: Axes, sections: Groups, names: pd.Index, word: str) -> None:
    if sections.title:
        codes, centres, lengths = longest_stretches(sections.codes)
        name_ticks(ax.xaxis, [sections.names[code] for code in codes], centres, lengths)
    else:
        name_ticks(ax.xaxis, names)
    ax.set_xlabel(f"{word.capitalize()}s" + (f", by {plain(sections.title)}" if sections.title else ""))
