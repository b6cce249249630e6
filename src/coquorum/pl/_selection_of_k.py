"""Plots that compare the numbers of clusters: their scores, and how items move between them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from coquorum import get
from coquorum._display import (
    INK,
    LINE,
    MAX_LISTED,
    MAX_NAMED,
    PALETTE,
    SMALL,
    Canvas,
    caption,
    cluster_word,
    colored,
    cuts_of,
    extent,
    name_ticks,
    noun,
    plain,
)
from coquorum._results import (
    has_matrix_per_k,
    read_result,
    symbols,
)
from coquorum._tool import tool
from coquorum.core import Array, InputError, one_of

from ._marks import borders, color_key, heatmap

_LABELS = {
    "pac": "Share of ambiguous pairs (PAC)",
    "area": "Area under the CDF",
    "delta_area": "Relative gain in area under the CDF",
    "agreement": "Agreement with the runs\n(adjusted Rand index)",
    "similarity": "Consensus between the\ntwo closest clusters",
}
_MAX_DOTS, _MAX_LISTED_CURVES = 30, 9
_LINE, _CHOSEN = PALETTE[0], PALETTE[5]
_WIDTH, _HEIGHT, _SPACING = 2.3, 2.3, 0.85
_MAX_TRACKED_ITEMS = 2_000


@tool
def k_scores(
    adata: AnnData,
    key: str = "consensus",
    *,
    scores: str | Sequence[str] | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> list[Axes] | None:
    """Draw each score against the number of clusters, and mark the number that was chosen.

    Parameters
    ----------
    {adata}
    key
        A stored consensus.
    scores
        Columns of `coquorum.get.k_scores` or, after ``monti``, ``"cdf"``. By default all, with the CDF in place of
        the area under it.
    {ax}
    {show}

    Returns
    -------
    The axes of each score, unless the figure is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60, n_clusters=3)
    >>> cq.tl.ensemble(adata, "kmeans", range(2, 6), item_fraction=0.8)
    >>> cq.tl.consensus(adata, method="monti")
    >>> len(cq.pl.k_scores(adata, show=False))
    3
    """
    labels, table = read_result(adata, key), get.k_scores(adata, key).select_dtypes("number")
    if not labels.is_unchanged:
        raise InputError(f"The scores of {labels.key!r} are for items or clusters that have changed. Run it again.")
    names, chosen = _names(scores, list(table), has_matrix_per_k(labels)), int(labels.consensus.n_clusters)
    n_columns = min(len(names), 3)
    n_rows, width = math.ceil(len(names) / n_columns), _WIDTH if len(names) > 1 else 1.6 * _WIDTH
    canvas = Canvas(ax, n_columns * (width + _SPACING) - _SPACING, n_rows * (_HEIGHT + _SPACING) - _SPACING)
    panels = [canvas.ax] if len(names) == 1 else canvas.panels(len(names), n_columns, (_SPACING, _SPACING))
    for panel, name in zip(panels, names, strict=True):
        if name == "cdf":
            _draw_cdf(panel, labels.consensus.details["cdf"], chosen)
        else:
            _draw_score(panel, table[name], chosen)
    return canvas.finish(panels, show)


def _names(scores: str | Sequence[str] | None, stored: list[str], has_cdf: bool) -> list[str]:
    """Return the scores to draw."""
    valid = ["cdf", *stored] if has_cdf else stored
    if not scores:
        return [name for name in valid if not (has_cdf and name == "area")]
    return [one_of("score", name, valid) for name in ([scores] if isinstance(scores, str) else scores)]


def _draw_score(ax: Axes, score: pd.Series, chosen: int) -> None:
    ax.plot(
        score.index,
        score.to_numpy(),
        "o-" if len(score) <= _MAX_DOTS else "-",
        color=_LINE,
        markersize=3.5,
        linewidth=1.2,
        clip_on=False,
    )
    if chosen in score.index:
        ax.plot(chosen, score[chosen], "D", color=_CHOSEN, markersize=6, clip_on=False)
    ax.axvline(chosen, color=_CHOSEN, linewidth=0.7, linestyle=":", zorder=1)
    above = ax.get_xaxis_transform()
    ax.text(chosen, 1.02, f"k = {chosen}", transform=above, ha="center", va="bottom", size=SMALL, color=_CHOSEN)
    if score.min() >= 0:
        ax.set_ylim(bottom=0)
    ax.set_xlim(min(score.index.min(), chosen) - 0.5, max(score.index.max(), chosen) + 0.5)
    ax.xaxis.set_major_locator(MaxNLocator(9 if score.index.max() < 100 else 5, integer=True, min_n_ticks=1))
    name = str(score.name)
    ax.set(xlabel="Number of clusters, k", ylabel=_LABELS.get(name, plain(name.replace("_", " ").capitalize())))


def _draw_cdf(ax: Axes, curves: Mapping[str, Array], chosen: int) -> None:
    ks = sorted(map(int, curves))
    listed = {*ks[:: math.ceil(len(ks) / _MAX_LISTED_CURVES)], chosen}
    for k, color in zip(ks, colormaps["viridis"](np.linspace(0, 0.92, len(ks))), strict=True):
        cdf = np.asarray(curves[str(k)])
        style = {"color": _CHOSEN, "linewidth": 2, "zorder": 3} if k == chosen else {"color": color, "linewidth": 1}
        ax.step(np.linspace(0, 1, len(cdf) + 1), np.r_[0, cdf], label=str(k) if k in listed else None, **style)
    ax.set(xlabel="Consensus of a pair", ylabel="Cumulative share of pairs (CDF)", xlim=(-0.02, 1.02), ylim=(0, 1.02))
    # Above the axes, since the curves can pass through any corner.
    ax.legend(
        title="k",
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=5,
        frameon=False,
        fontsize=SMALL,
        title_fontsize=SMALL,
        handlelength=1,
        handletextpad=0.4,
        columnspacing=0.9,
        labelspacing=0.2,
        borderaxespad=0,
    )


@tool
def tracking(
    adata: AnnData, key: str = "consensus", *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Draw each item's cluster at every k that the result keeps, with a frame round the k that was chosen.

    From one k to the next, a colour follows most of its items. Past 2,000 items it shows a sample.

    Parameters
    ----------
    {adata}
    key
        A stored consensus. If its method keeps no other k, there is one row.
    {ax}
    {show}

    Returns
    -------
    The axes, unless the figure is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60, n_clusters=3)
    >>> cq.tl.consensus_cluster(adata)
    >>> cq.pl.tracking(adata, show=False).get_ylabel()
    'Number of clusters, k'
    """
    labels = read_result(adata, key)
    cuts, chosen = cuts_of(adata, labels), int(labels.consensus.n_clusters)
    rows = cuts[chosen].sample(_MAX_TRACKED_ITEMS)
    rows = rows[np.lexsort([cut.codes[rows] for cut in reversed(cuts.values())])]
    is_named = len(rows) <= MAX_NAMED
    canvas = Canvas(ax, max(4.5, len(rows) * LINE) if is_named else 4.5, extent(len(cuts), 0.2, low=1.5))
    ax, shown = canvas.ax, [cut.take(rows) for cut in cuts.values()]
    heatmap(ax, np.stack([colored(cut) for cut in shown]))
    for row, cut in enumerate(shown):
        if len(at := borders(cut.codes)) <= 2 * MAX_LISTED:
            ax.vlines(at, row - 0.5, row + 0.5, color="white", linewidth=0.5)
    ax.hlines(np.arange(len(cuts) - 1) + 0.5, *ax.get_xlim(), color="white", linewidth=1.5)
    framed = list(cuts).index(chosen)
    ax.axhspan(framed - 0.5, framed + 0.5, fill=False, color=INK, zorder=3, clip_on=False)
    name_ticks(ax.yaxis, cuts)
    if is_named:
        name_ticks(ax.xaxis, symbols(adata, labels.axis)[rows])
    ax.set(
        xlabel=caption(noun(adata, labels.axis), len(rows), cuts[chosen].total),
        ylabel=f"Number of {cluster_word(labels)}s, k",
    )
    color_key(canvas, cuts[chosen], f"{cuts[chosen].title} at k = {chosen}")
    return canvas.finish(ax, show)
