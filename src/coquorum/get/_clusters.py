"""Tables that describe each cluster: its size and confidence, its members, and its marker genes."""

from typing import get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum._results import Direction, ranked_markers
from coquorum.core import one_of, positive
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


def markers(
    adata: AnnData, key: str = "consensus", *, n_top: int | None = None, direction: Direction = "up"
) -> pd.DataFrame:
    """Return the genes that `coquorum.tl.markers` weighed, for each cluster from the most raised to the most lowered.

    They are ranked by their weight, with the sign of their difference. The plot and the report use this ranking too.

    Parameters
    ----------
    adata
        The annotated data.
    key
        The clustering.
    n_top
        The most genes to list for a cluster. By default, all.
    direction
        ``"down"`` reverses the ranking, so that the genes that are lower in the cluster come first.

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
    one_of("direction", direction, get_args(Direction))
    return ranked_markers(adata, _slots.read_labels(adata, key), n_top, direction).reset_index(drop=True)
