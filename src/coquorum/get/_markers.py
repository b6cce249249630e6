"""The marker genes as one table."""

from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum.core import InputError, one_of, positive

Direction: TypeAlias = Literal["up", "down"]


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


def ranked_markers(
    adata: AnnData, labels: _slots.Labels, n_top: int | None, direction: Direction = "up"
) -> pd.DataFrame:
    """Return the table of `markers`, indexed by the genes' positions, since their names need not be unique."""
    name = f"{labels.key}_markers"
    if name not in _slots.keys(adata, "markers") or _slots.load(
        adata, name, _slots.MarkersRecord
    ).digest != _slots.digest(labels.codes):
        raise InputError(f"There are no markers for {labels.key!r} as it is now. Run `tl.markers` on it again.")
    axis, thresholds = _slots.other(labels.axis), _slots.load(adata, name, _slots.MarkersRecord).thresholds
    weights, differences = (np.asarray(_slots.slot(adata, f"{axis}m", name + suffix)) for suffix in ("", "_difference"))
    ascending = -differences if direction == "up" else differences
    # A cluster of one has no weights, and goes by its differences.
    genes = np.lexsort((ascending, np.sign(ascending) * weights), axis=0)[:n_top].T
    clusters, genes = np.repeat(np.arange(len(genes)), genes.shape[1]), genes.ravel()
    table = {
        "cluster": pd.Categorical.from_codes(clusters, labels.categories),
        "name": _slots.frame(adata, axis).index[genes],
        "weight": weights[genes, clusters],
        "difference": differences[genes, clusters],
        "significant": weights[genes, clusters] > thresholds[clusters],
    }
    return pd.DataFrame(table, index=genes)
