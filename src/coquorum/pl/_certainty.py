"""How sure the consensus is of each item."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from coquorum import get

from ._canvas import Canvas, extent
from ._docs import plot_docs
from ._groups import Groups, read_result
from ._marks import colored, divide, name_rows, named_strip
from ._text import INK, caption, noun

_MOST_POINTS = 3_000
_MOST_BARS = 600


@plot_docs
def confidence(
    adata: AnnData, key: str = "consensus", *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Draw the confidence of the items in each cluster, with its mean and its middle half.

    Past 3,000 items the points are a sample; the mean and the box are always of all.

    Parameters
    ----------
    {adata}
    key
        A stored consensus.
    {ax, show}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60, n_clusters=3)
    >>> cq.tl.consensus_cluster(adata)
    >>> cq.pl.confidence(adata, show=False).get_xlabel()
    'Confidence'
    """
    labels = read_result(adata, key)
    groups, word = Groups.of(adata, labels), noun(adata, labels.axis)
    values, is_outlier = (labels.column(adata, name).to_numpy() for name in ("confidence", "outlier"))
    canvas = Canvas(ax, 4, extent(len(groups), 0.3 if len(groups) < 15 else 0.22, least=1.5))
    ax, rows, at = canvas.ax, groups.sample(_MOST_POINTS), np.arange(len(groups))
    y = groups.codes[rows] + np.random.default_rng(0).uniform(-0.27, 0.27, len(rows))
    area, odd = np.clip(4_000 / len(rows), 5, 18), is_outlier[rows].astype(bool)
    ax.scatter(values[rows[~odd]], y[~odd], area, colored(groups.take(rows[~odd])), lw=0, rasterized=True)
    ax.scatter(values[rows[odd]], y[odd], 14, INK, marker="x", linewidths=0.7)
    members = groups.members()
    low, high = np.transpose([np.quantile(values[rows], [0.25, 0.75]) for rows in members])
    ax.barh(at, high - low, 0.7, low, fill=False, edgecolor=INK, linewidth=0.6)
    ax.vlines([values[rows].mean() for rows in members], at - 0.35, at + 0.35, color=INK, linewidth=1.8)
    ax.set(xlim=(-0.02, 1.02), xlabel="Confidence")
    name_rows(ax, groups)
    key_of = {
        caption(word, len(rows), groups.total): Line2D([], [], color="grey", marker=".", linestyle=""),
        "Mean": Line2D([], [], color=INK, marker="|", markeredgewidth=1.8, markersize=8, linestyle=""),
        "Middle half": Patch(fill=False, edgecolor=INK, linewidth=0.6),
    } | ({"Outlier": Line2D([], [], color=INK, marker="x", markersize=4, linestyle="")} if odd.any() else {})
    canvas.legend(list(key_of.values()), list(key_of))
    return canvas.finish(ax, show)


@plot_docs
def membership(
    adata: AnnData, key: str = "consensus", *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Draw a bar for each item, divided among the clusters that the runs tie it to.

    Items are sorted by cluster, the surest first. Past 600, a bar is the mean of neighbours in that order.

    Parameters
    ----------
    {adata}
    key
        A stored consensus.
    {ax, show}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60, n_clusters=3)
    >>> cq.tl.consensus_cluster(adata)
    >>> cq.pl.membership(adata, show=False).get_ylabel()
    'Membership'
    """
    labels = read_result(adata, key)
    groups, shares = Groups.of(adata, labels).take(labels.labelled), get.membership(adata, key).to_numpy()
    averager, bins = groups.binned(_MOST_BARS, by=shares[np.arange(len(shares)), groups.codes])
    means = averager @ shares
    # A bar's own cluster lies at the bottom, so that its share can be read off the axis.
    own = means[np.arange(len(means)), bins.codes]
    means[np.arange(len(means)), bins.codes] = 0
    tops = own[:, None] + means.cumsum(axis=1)
    canvas, edges = Canvas(ax, 5.5, 2.4), np.arange(len(means) + 1) - 0.5
    ax = canvas.ax
    for code, color in enumerate(groups.colors):
        mine = bins.codes == code
        top, bottom = np.where(mine, own, tops[:, code]), np.where(mine, 0, tops[:, code] - means[:, code])
        ax.fill_between(edges, np.r_[bottom, 0], np.r_[top, 0], step="post", facecolor=color, linewidth=0)
    word = noun(adata, labels.axis)
    ax.set(xlim=edges[[0, -1]], ylim=(0, 1), xticks=[], ylabel="Membership")
    ax.set_xlabel(f"{caption(word, groups.total, groups.total)}, by {groups.title.lower()} and falling membership")
    divide(ax, columns=bins.codes)
    named_strip(canvas, "top", bins)
    return canvas.finish(ax, show)
