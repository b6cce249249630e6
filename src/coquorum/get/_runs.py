"""The base runs of a result, and what was computed from them: the consensus matrix and the scores for each k."""

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum.core import InputError, some


def k_scores(adata: AnnData, key: str = "consensus") -> pd.DataFrame:
    """Return the scores by which the numbers of clusters were compared, on the items that were clustered.

    Parameters
    ----------
    adata
        The annotated data.
    key
        A stored consensus.

    Returns
    -------
    A row per k. ``monti`` gives ``pac``, ``area`` and ``delta_area``. The tree methods give ``similarity``: the
    share of pairs that the runs joined between the two clusters that would merge next.

    Examples
    --------
    >>> adata = cq.datasets.blobs()
    >>> cq.tl.ensemble(adata, "kmeans", range(2, 5), item_fraction=0.8)
    >>> cq.tl.consensus(adata, method="monti")
    >>> list(cq.get.k_scores(adata).columns)
    ['pac', 'area', 'delta_area']
    """
    record = _slots.load(adata, key, _slots.ConsensusRecord)
    if record.k_scores is None:
        raise InputError(f"{key!r} has no scores for other numbers of clusters.")
    return record.k_scores.set_index("k")


def runs(adata: AnnData, key: str = "consensus") -> pd.DataFrame:
    """Return the table of base runs.

    Parameters
    ----------
    adata
        The annotated data.
    key
        A stored consensus, or an ensemble. If there is no ``"consensus"``, the default is ``"ensemble"``.

    Returns
    -------
    A row per run, with its method, parameters, ``n_clusters`` and, for a consensus, its ``weight``. The index is the
    run's column in the ensemble. Runs that failed come last, with their ``error``.

    Examples
    --------
    >>> adata = cq.datasets.blobs()
    >>> cq.tl.ensemble(adata, "kmeans", [2, 3], n_runs=1)
    >>> cq.get.runs(adata, "ensemble")["n_clusters"].tolist()
    [2, 3]
    """
    if key == "consensus" and not any(_slots.keys(adata, "consensus")):
        key = "ensemble"
    key = _slots.find_key(adata, key, "consensus", "ensemble")
    record = _slots.load(adata, key)
    weights = record.weights if isinstance(record, _slots.ConsensusRecord) else None
    table = _slots.load(adata, key if weights is None else _slots.ensemble_key(adata, key), _slots.EnsembleRecord).runs
    table = table.iloc[np.argsort((table["error"] != "").to_numpy(), kind="stable")].reset_index(drop=True)
    if weights is not None:
        table["weight"] = np.pad(weights, (0, len(table) - len(weights)))
    return table.rename_axis("run")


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
