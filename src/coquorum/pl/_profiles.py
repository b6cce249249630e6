"""The profile of each gene module across the samples."""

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
from coquorum._tool import tool
from coquorum.core import Array, dense

from ._canvas import Canvas
from ._colors import NO_LABEL
from ._groups import Groups, averager, symbols
from ._marks import MOST_LISTED, borders, longest_stretches
from ._text import INK, NORMAL, SMALL, name_ticks, noun, plain, plural
from ._values import items_at, z_scores

_MOST_ITEMS, _MOST_POINTS = 10_000, 200
_HEIGHT, _GAPS = 1.0, (0.2, 0.3)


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
    rows = groups.sample(_MOST_ITEMS)
    items, source = items_at(adata, _slots.expression_for(adata, labels), rows)
    mask = source.selected(across)
    read = slice(None) if mask is None else mask
    points, sections = _points(_sections(adata, across, groupby or labels.partner, read))
    values, members = z_scores(dense(items.values @ points.T)), groups.take(rows).members()
    shown = np.sort(np.argsort(-groups.sizes, kind="stable")[:MOST_LISTED])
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
    height = math.ceil(n / n_columns) * (_HEIGHT + _GAPS[1]) - _GAPS[1]
    canvas = Canvas(ax, 3.0 + 2 * n_columns, max(height, 1.6))
    panels = canvas.panels(n, n_columns, _GAPS)
    for i, panel in enumerate(panels):
        panel.tick_params(labelleft=i % n_columns == 0)
    label = canvas.ax.annotate("Expression (z-score)", (0, 0.5), (-34, 0), "axes fraction", "offset points")
    label.set(rotation=90, va="center", size=NORMAL)
    return canvas, panels, n_columns


def _points(sections: Groups) -> tuple[sparse.csr_array, Groups]:
    """Return the matrix that averages samples into the points of a profile, and the section of each point."""
    if sections.total > _MOST_POINTS and len(sections) > 2:
        return averager(sections.codes), replace(sections, codes=np.arange(sections.codes.max() + 1))
    return sections.binned(_MOST_POINTS)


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
