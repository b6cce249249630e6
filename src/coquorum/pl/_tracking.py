"""How items move between clusters as k grows."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from coquorum._tool import tool

from ._canvas import Canvas, extent
from ._cuts import cuts_of
from ._groups import read_result, symbols
from ._marks import MOST_LISTED, borders, color_key, colored, heatmap
from ._text import INK, LINE, MOST_NAMED, caption, cluster_word, name_ticks, noun

_MOST_ITEMS = 2_000


@tool
def tracking(
    adata: AnnData, key: str = "consensus", *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Draw each item's cluster at every k that the result keeps, with a frame round the k that was chosen.

    A cluster hands its colour on to the one that takes most of its items. Past 2,000 items it shows a sample.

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
    rows = cuts[chosen].sample(_MOST_ITEMS)
    rows = rows[np.lexsort([cut.codes[rows] for cut in reversed(cuts.values())])]
    is_named = len(rows) <= MOST_NAMED
    canvas = Canvas(ax, max(4.5, len(rows) * LINE) if is_named else 4.5, extent(len(cuts), 0.2, least=1.5))
    ax, shown = canvas.ax, [cut.take(rows) for cut in cuts.values()]
    heatmap(ax, np.stack([colored(cut) for cut in shown]))
    for row, cut in enumerate(shown):
        if len(at := borders(cut.codes)) <= 2 * MOST_LISTED:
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
