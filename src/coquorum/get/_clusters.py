"""Tables with a row or a column per cluster."""

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum.steps import ItemConsensus


def clusters(adata: AnnData, key: str = "consensus") -> pd.DataFrame:
    """Summarise each cluster.

    Parameters
    ----------
    adata
        The annotated data.
    key
        A stored consensus or prediction.

    Returns
    -------
    A row per cluster, with its ``size``, mean ``confidence`` and ``n_outliers``. After ``monti``, ``consensus`` is
    the mean consensus of its pairs (NaN for a cluster of one), and after known labels ``annotation`` is its name.

    Examples
    --------
    >>> adata = cq.datasets.blobs(90, n_clusters=3)
    >>> cq.tl.consensus_cluster(adata)
    >>> int(cq.get.clusters(adata)["size"].sum())
    90
    """
    labels = _slots.read_labels(adata, _slots.find_key(adata, key, "consensus", "prediction"))
    items = pd.DataFrame({name: labels.column(adata, name) for name in ("confidence", "outlier")})
    groups = items[labels.labelled].groupby(labels.codes[labels.labelled])
    table = pd.DataFrame(
        {"size": groups.size(), "confidence": groups["confidence"].mean(), "n_outliers": groups["outlier"].sum()}
    )
    if labels.record and "cluster_consensus" in labels.consensus.details:
        table["consensus"] = _cluster_consensus(adata, labels)
    if labels.has_known_labels:
        table["annotation"] = labels.column(adata, "annotation").groupby(labels.codes).first()
    return table.set_axis(labels.categories.rename("cluster"))


def membership(adata: AnnData, key: str = "consensus") -> pd.DataFrame:
    """Return how strongly the runs tie each item to each cluster, under the clusters' present names.

    Parameters
    ----------
    adata
        The annotated data.
    key
        A stored consensus.

    Returns
    -------
    Labelled items by clusters, with rows that sum to 1. After subsetting or merging, it is computed afresh.

    Examples
    --------
    >>> adata = cq.datasets.blobs(90, n_clusters=3)
    >>> cq.tl.consensus_cluster(adata)
    >>> cq.get.membership(adata).shape
    (90, 3)
    """
    labels = _slots.read_labels(adata, _slots.find_key(adata, key, "consensus"))
    if labels.is_unchanged:
        values = np.asarray(_slots.slot(adata, f"{labels.axis}m", f"{labels.key}_membership"))[labels.labelled]
    else:
        codes = labels.codes[labels.labelled]
        values = ItemConsensus.of(_slots.weighted_runs(adata, labels), codes).membership(codes)
    return pd.DataFrame(
        values, index=_slots.frame(adata, labels.axis).index[labels.labelled], columns=labels.categories
    )


def _cluster_consensus(adata: AnnData, labels: _slots.Labels) -> list[float]:
    runs, codes = _slots.weighted_runs(adata, labels), labels.codes[labels.labelled]
    means = []
    for cluster in range(len(labels.categories)):
        matrix = runs.subset(codes == cluster).coassociation()
        known = np.count_nonzero(~np.isnan(matrix)) - len(matrix)
        means.append((np.nansum(matrix) - len(matrix)) / known if known else np.nan)
    return means
