"""The consensus matrix."""

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum.core import InputError, some


def consensus_matrix(adata: AnnData, key: str = "consensus", *, n_clusters: int | None = None) -> pd.DataFrame:
    """Return, for each pair of items, the weighted share of the runs that saw both in which they were joined.

    It takes at most 25,000 items; `membership` is the summary that scales.

    Parameters
    ----------
    adata
        The annotated data.
    key
        A stored consensus, or an ensemble.
    n_clusters
        Use only the runs with this many clusters. By default, the runs that the consensus rests on.

    Returns
    -------
    Items by items, with NaN for a pair that no run saw.

    Examples
    --------
    >>> adata = cq.datasets.blobs(50)
    >>> cq.tl.ensemble(adata, "kmeans", [2, 3])
    >>> cq.get.consensus_matrix(adata, "ensemble", n_clusters=3).shape
    (50, 50)
    """
    key = _slots.find_key(adata, key, "consensus", "ensemble")
    if n_clusters is None and key in _slots.keys(adata, "consensus"):
        labels = _slots.read_labels(adata, key)
        runs, names = _slots.weighted_runs(adata, labels), _slots.frame(adata, labels.axis).index[labels.labelled]
    else:
        stored = _slots.read_ensemble(adata, key, _slots.load(adata, key).axis)
        runs, names = stored.runs.ensemble, stored.source.names(adata)
    if n_clusters is not None:
        if n_clusters not in runs.n_clusters:
            raise InputError(f"No run has {n_clusters} clusters; they have {some(np.unique(runs.n_clusters), 20)}.")
        runs = runs.select(np.flatnonzero(runs.n_clusters == n_clusters))
    return pd.DataFrame(runs.coassociation(), index=names, columns=names, copy=False)
