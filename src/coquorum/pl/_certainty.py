"""How well each item fits its cluster: by the runs, and by its distances."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from coquorum import _slots, get
from coquorum._display import (
    INK,
    SMALL,
    Canvas,
    Groups,
    caption,
    cluster_word,
    colored,
    extent,
    items_at,
    name_ticks,
    noun,
    sample_size,
    signed,
)
from coquorum._results import read_result, scored_source, silhouette_space
from coquorum._tool import tool
from coquorum.core import Array, InputError, MetricLike, by_size, cluster_distances

from ._marks import divide, name_rows, named_strip

_MAX_POINTS = 3_000
_MAX_BARS = 600


@tool
def confidence(
    adata: AnnData, key: str = "consensus", *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Draw the confidence of the items in each cluster, with its mean and its middle half.

    Past 3,000 items the points are a sample; the mean and the box are always of all.

    Parameters
    ----------
    {adata}
    key
        A stored consensus or prediction.
    {ax}
    {show}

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
    labels = _slots.read_labels(adata, _slots.find_key(adata, key, "consensus", "prediction"))
    groups, word = Groups.of(adata, labels), noun(adata, labels.axis)
    values, is_outlier = (labels.column(adata, name).to_numpy() for name in ("confidence", "outlier"))
    canvas = Canvas(ax, 4, extent(len(groups), 0.3 if len(groups) < 15 else 0.22, low=1.5))
    ax, rows = canvas.ax, groups.sample(_MAX_POINTS)
    _draw_points(ax, values[rows], groups.take(rows), is_outlier[rows].astype(bool))
    _draw_boxes(ax, [values[members] for members in groups.members()])
    ax.set(xlim=(-0.02, 1.02), xlabel="Confidence")
    name_rows(ax, groups)
    marks = {
        caption(word, len(rows), groups.total): Line2D([], [], color="grey", marker=".", linestyle=""),
        "Mean": Line2D([], [], color=INK, marker="|", markeredgewidth=1.8, markersize=8, linestyle=""),
        "Middle half": Patch(fill=False, edgecolor=INK, linewidth=0.6),
    }
    if is_outlier[rows].any():
        marks["Outlier"] = Line2D([], [], color=INK, marker="x", markersize=4, linestyle="")
    canvas.legend(list(marks.values()), list(marks))
    return canvas.finish(ax, show)


@tool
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
    {ax}
    {show}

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
    averager, bins = groups.binned(_MAX_BARS, by=shares[np.arange(len(shares)), groups.codes])
    canvas = Canvas(ax, 5.5, 2.4)
    ax = canvas.ax
    _draw_stacks(ax, averager @ shares, bins)
    word = noun(adata, labels.axis)
    ax.set(xlim=(-0.5, len(bins.codes) - 0.5), ylim=(0, 1), xticks=[], ylabel="Membership")
    ax.set_xlabel(f"{caption(word, groups.total, groups.total)}, by {groups.title.lower()} and falling membership")
    divide(ax, columns=bins.codes)
    named_strip(canvas, "top", bins)
    return canvas.finish(ax, show)


def _draw_points(ax: Axes, values: Array, groups: Groups, is_outlier: Array) -> None:
    y = groups.codes + np.random.default_rng(0).uniform(-0.27, 0.27, len(values))
    area, usual = np.clip(4_000 / len(values), 5, 18), ~is_outlier
    ax.scatter(values[usual], y[usual], area, colored(groups)[usual], lw=0, rasterized=True)
    ax.scatter(values[is_outlier], y[is_outlier], 14, INK, marker="x", linewidths=0.7)


def _draw_boxes(ax: Axes, by_group: list[Array]) -> None:
    at = np.arange(len(by_group))
    low, high = np.transpose([np.quantile(values, [0.25, 0.75]) for values in by_group])
    ax.barh(at, high - low, 0.7, low, fill=False, edgecolor=INK, linewidth=0.6)
    ax.vlines([values.mean() for values in by_group], at - 0.35, at + 0.35, color=INK, linewidth=1.8)


def _draw_stacks(ax: Axes, shares: Array, bars: Groups) -> None:
    """Stack each bar's ``shares``, with its own cluster at the bottom, so that this share can be read off the axis."""
    is_own = bars.codes[:, None] == np.arange(len(bars))
    tops = shares[is_own][:, None] + np.where(is_own, 0, shares).cumsum(axis=1)
    tops[is_own] = shares[is_own]
    edges = np.arange(len(shares) + 1) - 0.5
    for top, share, color in zip(tops.T, shares.T, bars.colors, strict=True):
        ax.fill_between(edges, np.r_[top - share, 0], np.r_[top, 0], step="post", facecolor=color, linewidth=0)


@tool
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

    The mean is the ``silhouette`` of `coquorum.tl.validate`. Past 5,000 items, or as few as 2,000 where they have many
    features, the plot is computed on a sample, and its mean is an estimate.

    Parameters
    ----------
    {adata}
    key
        A result, or any label column.
    use, metric
        By default those of the result, and for a column of your own ``"X"`` and ``"euclidean"``. If the runs of a
        consensus saw principal components of more than 100 features, the default is as many components.
    {ax}
    {show}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    >>> cq.pl.silhouette(cq.datasets.blobs(60), "label", show=False).get_xlabel()
    'Silhouette width (euclidean distance)'
    """
    labels = _slots.with_values(adata, _slots.read_labels(adata, key), use, metric)
    groups, source = Groups.of(adata, labels), scored_source(adata, labels, use, metric)
    _slots.check_metric(source)
    rows = groups.sample(sample_size(adata, source, 2_000, 5_000))
    items, shown = items_at(adata, source, rows)[0], groups.take(rows)
    if items.geometry == "graph":
        raise InputError("Silhouettes need all distances, which a neighbour graph lacks. Pass another `use`.")
    space = silhouette_space(adata, labels, items, use, metric)
    widths = cluster_distances(space, by_size(shown.codes)).silhouettes()
    canvas = Canvas(ax, 3.6, extent(len(groups), 0.25, low=3.2))
    ax, spacing = canvas.ax, len(rows) / max(60, 5 * len(groups))
    starts, members = np.cumsum(shown.sizes + spacing) - shown.sizes, shown.members(by=widths)
    for own, start, color in zip(members, starts, groups.colors, strict=True):
        ax.fill_betweenx(start + np.arange(len(own) + 1), np.r_[widths[own], 0], step="post", facecolor=color, lw=0)
    ax.set_ylim(starts[-1] + shown.sizes[-1] + spacing, 0)
    name_ticks(ax.yaxis, groups.names, starts + shown.sizes / 2, shown.sizes)
    ax.axvline(0, color=INK, linewidth=0.6)
    # A sample has more than its share of a rare cluster.
    _mark_mean(ax, np.average(widths, weights=groups.sizes[shown.codes] / shown.sizes[shown.codes]))
    distance = f"{getattr(items.metric, '__name__', items.metric)} distance"
    ax.set_xlabel(f"Silhouette width ({distance if space is items else f'on {space.shape[1]} principal components'})")
    ax.set_ylabel(f"{caption(noun(adata, labels.axis), len(rows), groups.total)}, by {cluster_word(labels)}")
    return canvas.finish(ax, show)


def _mark_mean(ax: Axes, mean: float) -> None:
    if np.isnan(mean):
        ax.set_xlim(-0.1, 1)
        ax.text(0.5, 0.5, "Undefined for one cluster", transform=ax.transAxes, ha="center", size=SMALL)
    else:
        ax.axvline(mean, color=INK, linewidth=0.8, linestyle="--")
        above = ax.get_xaxis_transform()
        ax.text(mean, 1.01, f"mean {signed(mean, 2)}", transform=above, ha="center", va="bottom", size=SMALL)
