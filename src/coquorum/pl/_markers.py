"""The marker heatmap."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from coquorum import _slots
from coquorum._tool import tool
from coquorum.core import Array, InputError, positive
from coquorum.get._markers import ranked_markers

from ._canvas import Canvas, extent
from ._groups import Groups, symbols
from ._marks import divide, heatmap, named_strip, strip
from ._text import LINE, caption, name_ticks, noun
from ._values import columns_at, items_at, places, z_scores

_MOST_ITEMS, _MOST_COLUMNS, _LEAST_COLUMNS = 5_000, 300, 10
_GENES_IN_ALL = 48
_Z_LIMIT = 2.5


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
    names, rows = symbols(adata, across, gene_symbols), groups.sample(_MOST_ITEMS)
    params = _slots.load(adata, f"{labels.key}_markers").params
    source = replace(_slots.expression_for(adata, labels, params["use"]), transform=params["transform"])
    items, source = items_at(adata, source, rows)
    values = z_scores(columns_at(items.values, places(source, across, len(names))[genes]).T)
    averager, bins = groups.take(rows).binned(_MOST_COLUMNS, least=_LEAST_COLUMNS)
    canvas = Canvas(ax, 5.5, extent(len(genes), LINE, least=1.5, most=12))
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
