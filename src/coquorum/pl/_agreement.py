"""How far the base runs agree with each other."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from coquorum import _slots, get
from coquorum._tool import tool
from coquorum.core import Array, Overlap

from ._canvas import Canvas
from ._colors import palette
from ._groups import Groups, key_with_runs
from ._marks import divide, heatmap, name_strip, named_strip, strip
from ._text import caption

_MOST_RUNS, _MOST_ITEMS = 200, 5_000


@tool
def agreement(
    adata: AnnData, key: str = "consensus", *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Draw the adjusted Rand index of each two base runs, sorted by method and by number of clusters.

    Past 200 runs or 5,000 items it uses a sample of them.

    Parameters
    ----------
    {adata}
    key
        A stored consensus, or an ensemble.
    {ax}
    {show}

    Returns
    -------
    The axes of the heatmap, unless it is shown.

    Examples
    --------
    >>> adata = cq.datasets.blobs(60)
    >>> cq.tl.ensemble(adata, ["kmeans", "pam"], [2, 3], n_runs=3, item_fraction=0.8)
    >>> cq.pl.agreement(adata, "ensemble", show=False).images[0].get_array().shape
    (12, 12)
    """
    key = key_with_runs(adata, key, "consensus", "ensemble")
    runs = _slots.read_ensemble(adata, key, _slots.load(adata, key).axis).runs.ensemble
    codes, names = pd.factorize(get.runs(adata, key)["method"][: runs.n_runs])
    methods = Groups("Method", codes, list(names), palette(len(names), start=10))
    order = methods.sample(_MOST_RUNS)
    order = order[np.lexsort((runs.n_clusters[order], codes[order]))]
    rows = np.random.default_rng(0).choice(len(runs), min(len(runs), _MOST_ITEMS), replace=False)
    matrix, shown = runs.subset(rows).select(order).between_runs(Overlap.kappa), methods.take(order)
    canvas = Canvas(ax, 3.8, 3.8)
    canvas.colorbar(heatmap(canvas.ax, matrix, vmin=0, vmax=1), "Adjusted Rand index", ticks=[0, 0.5, 1])
    divide(canvas.ax, shown.codes, shown.codes)
    name_strip(strip(canvas, "top", shown), "method")
    _draw_sizes(canvas, runs.n_clusters[order])
    named_strip(canvas, "left", shown)
    canvas.ax.set_xlabel(caption("run", len(order), runs.n_runs))
    return canvas.finish(canvas.ax, show)


def _draw_sizes(canvas: Canvas, n_clusters: Array) -> None:
    ax = canvas.beside("top", 0.45)
    ax.stairs(n_clusters, np.arange(len(n_clusters) + 1) - 0.5, fill=True, color="#999999")
    ax.set(xlim=canvas.ax.get_xlim(), ylim=(0, n_clusters.max()), yticks=[n_clusters.max()])
    name_strip(ax, "clusters in the run")
