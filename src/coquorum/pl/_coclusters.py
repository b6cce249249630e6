"""The two plots of a co-clustering: the reordered matrix, and its block means."""

from dataclasses import replace

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from coquorum import _slots, get
from coquorum._display import Canvas, Groups, caption, extent, items_at, noun, sample_size, signed
from coquorum._results import rows_and_columns
from coquorum._tool import tool
from coquorum.core import Array, dense

from ._marks import divide, heatmap, named_strip, scale_for, write_cells

_MAX_BINS = 300


@tool
def coclusters(
    adata: AnnData, key: str = "cocluster", *, ax: Axes | None = None, show: bool | None = None
) -> Axes | None:
    """Draw the matrix with its rows and columns sorted into their clusters, the surest first.

    Past 300 rows or columns, each is the mean of neighbours in that order. Of very many cells it reads a sample.

    Parameters
    ----------
    {adata}
    key
        A stored co-clustering.
    {ax}
    {show}

    Returns
    -------
    The axes of the heatmap, unless it is shown.

    Examples
    --------
    >>> adata = cq.datasets.checkerboard(60, 40, (3, 2))
    >>> cq.tl.consensus_cocluster(adata, (3, 2))
    >>> cq.pl.coclusters(adata, show=False).images[0].get_array().shape
    (60, 40)
    """
    obs, var = rows_and_columns(adata, key)
    clusters, modules = Groups.of(adata, obs), Groups.of(adata, var)
    source = _slots.expression_for(adata, obs)
    rows = clusters.sample(sample_size(adata, source, 5_000, 20_000))
    items, source = items_at(adata, source, rows)
    columns = np.arange(adata.n_vars) if source.var is None else np.flatnonzero(source.var)
    down, row_bins = clusters.take(rows).binned(_MAX_BINS, _confidence(adata, obs)[rows])
    across, column_bins = modules.take(columns).binned(_MAX_BINS, _confidence(adata, var)[columns])
    values, canvas = dense(down @ items.values @ across.T), Canvas(ax, 5.2, 4.2)
    canvas.colorbar(heatmap(canvas.ax, values, **scale_for(values, tail=0.01)), "Expression")
    divide(canvas.ax, row_bins.codes, column_bins.codes, color="white" if values.min() >= 0 else "#444444")
    word = noun(adata, "obs")
    named_strip(canvas, "left", row_bins, f"{caption(word, len(rows), clusters.total)}, by cluster")
    named_strip(canvas, "top", column_bins, f"{caption('gene', modules.total, modules.total)}, by module")
    return canvas.finish(canvas.ax, show)


@tool
def blocks(adata: AnnData, key: str = "cocluster", *, ax: Axes | None = None, show: bool | None = None) -> Axes | None:
    """Draw the mean of each cluster of samples in each module of genes, as `coquorum.get.blocks` gives it.

    Parameters
    ----------
    {adata}
    key
        A stored co-clustering.
    {ax}
    {show}

    Returns
    -------
    The axes of the heatmap, unless it is shown.

    Examples
    --------
    >>> adata = cq.datasets.checkerboard(60, 40, (3, 2))
    >>> cq.tl.consensus_cocluster(adata, (3, 2))
    >>> cq.pl.blocks(adata, show=False).images[0].get_array().shape
    (3, 2)
    """
    obs, var = rows_and_columns(adata, key)
    means = get.blocks(adata, obs.key).to_numpy()
    canvas = Canvas(ax, extent(means.shape[1], 0.55, 1.6, 7), extent(len(means), 0.36, 1.3, 7))
    image = heatmap(canvas.ax, means, **scale_for(means))
    decimals = int(np.clip(2 - np.floor(np.log10(np.nanmax(abs(means)) or 1)), 0, 5))
    write_cells(image, means, lambda mean: signed(mean, decimals))
    canvas.colorbar(image, "Block mean")
    named_strip(canvas, "left", _one_each(adata, obs), f"{noun(adata, 'obs').capitalize()} cluster")
    named_strip(canvas, "top", _one_each(adata, var), "Gene module")
    return canvas.finish(canvas.ax, show)


def _one_each(adata: AnnData, labels: _slots.Labels) -> Groups:
    return replace(Groups.of(adata, labels), codes=np.arange(len(labels.categories)))


def _confidence(adata: AnnData, labels: _slots.Labels) -> Array:
    """Return each item's confidence. A single run has none, and its items keep their order."""
    is_consensus = labels.key in _slots.keys(adata, "consensus")
    return labels.column(adata, "confidence").to_numpy() if is_consensus else np.zeros(len(labels.codes))
