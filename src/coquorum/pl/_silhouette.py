"""The silhouette plot."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from coquorum import _slots
from coquorum.core import InputError, MetricLike, cluster_distances

from ._canvas import Canvas, extent
from ._docs import plot_docs
from ._groups import Groups
from ._text import INK, SMALL, caption, name_ticks, noun
from ._values import affordable, items_at, to_show


@plot_docs
def silhouette(
    adata: AnnData,
    key: str = "consensus",
    *,
    use: _slots.Use = None,
    metric: MetricLike | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw how much nearer each item lies to its own cluster than to the next, from -1 to 1.

    Past 5,000 items, or as few as 1,000 where they have many features, it is computed on a sample.

    Parameters
    ----------
    {adata}
    key
        A result, or any label column.
    use, metric
        By default those of the result, and for a column of your own ``"X"`` and ``"euclidean"``.
    {ax, show}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    >>> cq.pl.silhouette(cq.datasets.blobs(60), "label", show=False).get_xlabel()
    'Silhouette width (euclidean distance)'
    """
    labels = _slots.read_labels(adata, key)
    groups, source = Groups.of(adata, labels), to_show(_slots.source_for(adata, labels, use, metric), labels)
    if str(source.metric).startswith(_slots.PLACEHOLDER):
        raise InputError(f"The metric {source.metric} is a function, which is not stored. Pass `metric` again.")
    rows = groups.sample(affordable(adata, source, 1_000, 5_000))
    items, shown = items_at(adata, source, rows)[0], groups.take(rows)
    if items.geometry == "graph":
        raise InputError("Silhouettes need all distances, which a neighbour graph lacks. Pass another `use`.")
    widths = cluster_distances(items, shown.codes).silhouettes()
    canvas = Canvas(ax, 3.6, extent(len(groups), 0.25, least=3.2))
    ax, gap = canvas.ax, len(rows) / max(60, 5 * len(groups))
    starts, members = np.cumsum(shown.sizes + gap) - shown.sizes, shown.members(by=widths)
    for own, start, color in zip(members, starts, groups.colors, strict=True):
        ax.fill_betweenx(start + np.arange(len(own) + 1), np.r_[widths[own], 0], step="post", facecolor=color, lw=0)
    ax.set_ylim(starts[-1] + shown.sizes[-1] + gap, 0)
    name_ticks(ax.yaxis, groups.names, starts + shown.sizes / 2, shown.sizes)
    ax.axvline(0, color=INK, linewidth=0.6)
    _mark_mean(ax, np.average([widths[own].mean() for own in members], weights=groups.sizes))
    ax.set_xlabel(f"Silhouette width ({getattr(items.metric, '__name__', items.metric)} distance)")
    ax.set_ylabel(f"{caption(noun(adata, labels.axis), len(rows), groups.total)}, by cluster")
    return canvas.finish(ax, show)


def _mark_mean(ax: Axes, mean: float) -> None:
    if np.isnan(mean):
        ax.set_xlim(-0.1, 1)
        ax.text(0.5, 0.5, "Undefined for one cluster", transform=ax.transAxes, ha="center", size=SMALL)
    else:
        ax.axvline(mean, color=INK, linewidth=0.8, linestyle="--")
        ax.text(
            mean, 1.01, f"mean {mean:.2f}", transform=ax.get_xaxis_transform(), ha="center", va="bottom", size=SMALL
        )
