"""Before a call makes a result: refuse infinite values, and find the items that have nothing to go by."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData

from coquorum._execution import Workers, entries, in_memory, map_rows, refuse_infinite, take, where, with_entries
from coquorum.core import Array, InputError, Matrix, some, spread, warn
from coquorum.recipes import sample_of, sample_size
from coquorum.steps import Normalize, choose_transform

from ._reading import selection
from ._source import Source

# A row of zeros is a point like any other where most rows have fewer values than this, or where such rows are common.
_MIN_FEATURES, _MAX_OUTLIER_SHARE = 20, 0.1


class Screened(NamedTuple):
    """The input of a call, after screening."""

    #: Without the items that are set aside, and get no label.
    source: Source
    #: Among its items, the mask of those to cluster, if the others are empty and so outliers.
    kept: Array | None = None

    @property
    def clustered(self) -> Source:
        """The source without its empty items."""
        return self.source if self.kept is None else self.source.without(self.source.axis, ~self.kept)


def screened(
    adata: AnnData, source: Source, normalize: Normalize | None = None, workers: Workers | None = None
) -> Screened:
    """Set aside the items without any value. With ``normalize``, look for empty droplets too."""
    if source.metric == "precomputed":
        return Screened(source)
    axis = "obs" if source.is_expression else source.axis
    x, names = selection(adata, source), source.names(adata, axis)
    totals, n_missing, least = map_rows(x, _row_statistics, 3, workers or Workers()).T
    if (suspect := ~(abs(totals) < 1e17)).any():
        refuse_infinite(in_memory(take(x, suspect, None)), names[suspect])
    if (unmeasured := n_missing == x.shape[1]).all():
        raise InputError("All values are missing.")
    if unmeasured.any():
        warn(f"Set aside the items with nothing but missing values: {some(names[unmeasured])}.")
    source = replace(source.without(axis, unmeasured), n_filled=int(n_missing[~unmeasured].sum(dtype=np.float64)))
    if normalize is None or not source.has_genes or x.shape[1] < _MIN_FEATURES or least.min() < 0:
        return Screened(source)
    return _without_empty(adata, source, normalize, x, totals[~unmeasured])


def _without_empty(adata: AnnData, source: Source, normalize: Normalize, x: Any, totals: Array) -> Screened:
    empty = normalize.empty_droplets(totals)
    if empty.all() or not empty.any():
        return Screened(source)
    sample = in_memory(take(x, sample_of(x.shape[0], sample_size(x.shape[1])), None))
    if (choose_transform(sample) if source.transform == "auto" else source.transform) != "counts":
        empty = totals == 0
        if not 0 < empty.mean() <= _MAX_OUTLIER_SHARE or np.median((sample != 0).sum(axis=1)) < _MIN_FEATURES:
            return Screened(source)
    if empty.mean() <= _MAX_OUTLIER_SHARE:
        return Screened(source, ~empty)
    # So many would swamp the cluster that took them.
    most = totals[empty].max()
    remedy = " If they are cells, pass a recipe with `Normalize(empty_depth=0)`." if most else ""
    warn(f"Set aside {empty.sum():,} items with at most {most:,.0f} counts, as empty droplets.{remedy}")
    return Screened(replace(source.without("obs", empty), empty=spread(empty, source.obs, False)))


def _row_statistics(x: Matrix) -> Array:
    """Return per row the sum of the values' sizes and the number of missing ones, and the least value of the block."""
    least, n_missing = entries(x).min(initial=0), np.zeros(x.shape[0])
    if np.isnan(least):
        n_missing = np.diff(where(x, np.isnan).indptr)
        x = with_entries(x, np.where(np.isnan(entries(x)), 0, entries(x)))
        least = entries(x).min(initial=0)
    with np.errstate(over="ignore"):
        totals = (abs(x) if least < 0 else x) @ np.ones(x.shape[1], x.dtype)
        return np.column_stack([totals, n_missing, np.full(len(totals), least)]).astype(np.float32)
