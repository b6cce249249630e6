"""Clusterings compared: with an annotation, and with each other under several validators."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from coquorum import _slots, tl
from coquorum._display import (
    INK,
    LETTER,
    PALETTE,
    SMALL,
    Canvas,
    Groups,
    extent,
    name_ticks,
    noun,
    plain,
    shared_counts,
)
from coquorum._tool import tool
from coquorum.core import Array, InputError, one_of
from coquorum.plugin import Validator, installed

from ._marks import heatmap, write_cells

_MAX_CLASSES = 1_000
_BEST, _REST = PALETTE[0], "#bbbbbb"
_WIDTH, _SPACING = 1.5, (0.35, 0.75)


@tool
def crosstab(
    adata: AnnData, annotation: str, key: str = "consensus", *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Draw how many items each class of an annotation shares with each cluster.

    The colour is the share of the class. Each class is placed by the cluster that holds most of it, so that agreement
    shows as a diagonal. Items that lack either label are left out.

    Parameters
    ----------
    {adata}
    annotation
        A column of classes, on the axis of the clusters.
    key
        A result, or any label column.
    {ax}
    {show}

    Returns
    -------
    The axes of the table, unless it is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60, n_clusters=3)
    >>> cq.tl.consensus_cluster(adata)
    >>> [text.get_text() for text in cq.pl.crosstab(adata, "label", show=False).texts]
    ['20', '20', '20']
    """
    labels = _slots.read_labels(adata, key)
    known = _slots.read_labels(adata, annotation, labels.axis)
    if len(known.categories) > _MAX_CLASSES:
        raise InputError(f"{annotation!r} has {len(known.categories):,} different values, and a table needs classes.")
    clusters, classes = Groups.of(adata, labels), Groups.of(adata, known)
    counts = shared_counts(classes, clusters)
    order = _diagonal(counts)
    if not len(order):
        raise InputError(f"{annotation!r} has no class for any item that {labels.key!r} labels.")
    counts = counts[order]
    cell = max(0.3, LETTER * len(f"{counts.max():,.0f}") + 0.04)
    canvas = Canvas(ax, extent(len(clusters), cell, low=1.6, high=11), extent(len(order), 0.25, low=1.1))
    ax = canvas.ax
    image = heatmap(ax, counts / counts.sum(axis=1, keepdims=True), vmin=0, vmax=1)
    write_cells(image, counts, lambda count: f"{count:,.0f}" if count else "")
    name_ticks(ax.xaxis, clusters.names)
    name_ticks(ax.yaxis, [classes.names[i] for i in order])
    ax.set(xlabel=plain(clusters.title), ylabel=plain(annotation))
    canvas.colorbar(image, f"Share of the\nrow's {noun(adata, labels.axis)}s", ticks=[0, 0.5, 1])
    return canvas.finish(ax, show)


def _diagonal(counts: Array) -> Array:
    order = np.lexsort((-counts.max(axis=1), counts.argmax(axis=1)))
    return order[counts[order].any(axis=1)]


@tool
def validation(
    data: AnnData | pd.DataFrame,
    keys: str | Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    show: bool | None = None,
) -> list[Axes] | None:
    """Draw a panel for each validator, with a bar for each clustering and the best one marked.

    Parameters
    ----------
    data
        A table from `coquorum.tl.validate`, or the annotated data, to be scored by that function's defaults.
    keys
        The clusterings to compare. By default all in the table, or all that are stored for ``obs`` (else ``var``).
    {ax}
    {show}

    Returns
    -------
    The axes of each validator, unless the figure is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60)
    >>> for k in (2, 4):
    ...     cq.tl.cluster(adata, "kmeans", k, key_added=f"k{k}")
    >>> scores = cq.tl.validate(adata, ["k2", "k4"], ["silhouette", "ari"], truth="label")
    >>> len(cq.pl.validation(scores, show=False))
    2
    """
    table = _scores(data, [keys] if isinstance(keys, str) else keys)
    n_rows = math.ceil(table.shape[1] / 4)
    n_columns, height = math.ceil(table.shape[1] / n_rows), extent(len(table), 0.2, low=0.6, high=4)
    canvas = Canvas(ax, n_columns * (_WIDTH + _SPACING[0]) - _SPACING[0], n_rows * (height + _SPACING[1]) - _SPACING[1])
    panels = canvas.panels(table.shape[1], n_columns, _SPACING)
    better = {validator.name: validator.better for validator in installed(Validator)}
    for i, (panel, (name, scores)) in enumerate(zip(panels, table.items(), strict=True)):
        _draw_bars(panel, scores, better.get(str(name)))
        if i % n_columns == 0:
            name_ticks(panel.yaxis, table.index)
            panel.set_ylabel("Clustering")
    canvas.legend([Patch(facecolor=_BEST)], ["Best"])
    return canvas.finish(panels, show)


def _scores(data: AnnData | pd.DataFrame, keys: Sequence[str] | None) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        table = data if keys is None else data[data.index.isin([one_of("key", key, data.index) for key in keys])]
    elif isinstance(data, AnnData):
        stored = list(_slots.keys(data, "consensus", "labels", "prediction"))
        on_obs = [key for key in stored if _slots.load(data, key).axis == "obs"]
        table = tl.validate(data, keys or on_obs or stored)
    else:
        raise InputError(f"`data` must be an AnnData or a table from `tl.validate`, not {type(data).__name__}.")
    if (table := table.select_dtypes("number")).empty:
        raise InputError("There are no scores to draw. Pass `keys`, or a table from `tl.validate`.")
    return table


def _draw_bars(ax: Axes, scores: pd.Series, better: str | None) -> None:
    best = np.nan
    if better is not None and scores.count() > 1:
        best = scores.max() if better == "higher" else scores.min()
    values = scores.to_numpy(float)
    is_drawn = np.isfinite(values)
    ax.barh(np.flatnonzero(is_drawn), values[is_drawn], 0.72, color=np.where(values[is_drawn] == best, _BEST, _REST))
    for row in np.flatnonzero(~is_drawn):
        text = "undefined" if np.isnan(values[row]) else "infinite"
        ax.text(0.04, int(row), text, transform=ax.get_yaxis_transform(), va="center", size=SMALL - 1)
    ax.axvline(0, color=INK, linewidth=0.6)
    ax.set(ylim=(len(values) - 0.4, -0.6), yticks=[])
    ax.xaxis.set_major_locator(MaxNLocator(3))
    ax.ticklabel_format(axis="x", scilimits=(-3, 5), useMathText=True)
    ax.set_xlabel(plain(scores.name) + (f"\n({better} is better)" if better else ""), size=SMALL)
