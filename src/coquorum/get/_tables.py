"""The tables that a result keeps in ``uns``."""

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum.core import InputError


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
