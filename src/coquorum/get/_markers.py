"""The marker genes as one table."""

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum.core import InputError, positive


def markers(adata: AnnData, key: str = "consensus", *, n_top: int | None = None) -> pd.DataFrame:
    """Return the genes that `coquorum.tl.markers` weighed, for each cluster from the highest weight down.

    Parameters
    ----------
    adata
        The annotated data.
    key
        The clustering.
    n_top
        The most genes to list for a cluster. By default, all.

    Returns
    -------
    A row per cluster and gene, with ``cluster``, ``name``, ``weight``, the ``difference`` of the cluster's mean from
    that of the rest, and whether it is ``significant``: above the threshold from random partitions.

    Examples
    --------
    >>> adata = cq.datasets.blobs(n_clusters=3)
    >>> cq.tl.markers(adata, "label")
    >>> len(cq.get.markers(adata, "label", n_top=2))
    6
    """
    n_top = None if n_top is None else positive("n_top", n_top)
    labels = _slots.read_labels(adata, key)
    name = f"{labels.key}_markers"
    if name not in _slots.keys(adata, "markers") or _slots.load(adata, name)["digest"] != _slots.digest(labels.codes):
        raise InputError(f"There are no markers for {labels.key!r} as it is now. Run `tl.markers` on it again.")
    axis, thresholds = _slots.other(labels.axis), _slots.load(adata, name)["thresholds"]
    weights, differences = (np.asarray(_slots.slot(adata, f"{axis}m", name + suffix)) for suffix in ("", "_difference"))
    genes = np.argsort(-weights, axis=0, kind="stable")[:n_top].T
    clusters, genes = np.repeat(np.arange(len(genes)), genes.shape[1]), genes.ravel()
    table = {
        "cluster": pd.Categorical.from_codes(clusters, labels.categories),
        "name": _slots.frame(adata, axis).index[genes],
        "weight": weights[genes, clusters],
        "difference": differences[genes, clusters],
        "significant": weights[genes, clusters] > thresholds[clusters],
    }
    return pd.DataFrame(table)
