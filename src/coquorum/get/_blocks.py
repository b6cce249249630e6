"""What a co-clustering says about the matrix."""

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum._results import rows_and_columns
from coquorum.core import InputError, one_hot

# 2 GB of 64-bit floats.
_MAX_RECONSTRUCTED = 2**28


def blocks(adata: AnnData, key: str = "cocluster") -> pd.DataFrame:
    """Return the mean of each block of a co-clustering.

    Parameters
    ----------
    adata
        The annotated data.
    key
        A stored co-clustering: a consensus or a single run.

    Returns
    -------
    Clusters of ``obs`` by clusters of ``var``, under their present names. The means are of the matrix that was
    clustered, after its ``transform``, and leave missing values out.

    Examples
    --------
    >>> adata = cq.datasets.checkerboard(n_clusters=(4, 3))
    >>> cq.tl.consensus_cocluster(adata, (4, 3))
    >>> cq.get.blocks(adata).shape
    (4, 3)
    """
    rows, columns = rows_and_columns(adata, _slots.find_key(adata, key, "consensus", "labels"))
    items, source = _slots.read(adata, _slots.source_for(adata, rows).narrowed("var", columns.labelled))
    left = one_hot(rows.codes[rows.labelled]).T
    right = one_hot(source.pick(columns.codes, "var"), len(columns.categories))
    x, sizes = items.values, np.outer(left.sum(axis=1), right.sum(axis=0))
    sums = left @ (x @ right.toarray().astype(x.dtype))
    if items.missing is not None:
        sums = sums - (left @ items.missing.multiply(x) @ right).toarray()
        sizes = sizes - (left @ items.missing @ right).toarray()
    means = sums / np.where(sizes > 0, sizes, np.nan)
    return pd.DataFrame(means, index=rows.categories.rename(rows.key), columns=columns.categories.rename(columns.key))


def reconstruction(adata: AnnData, key: str = "cocluster") -> pd.DataFrame:
    """Return the matrix as the fitted factors give it: denoised, and with estimates for the missing values.

    Parameters
    ----------
    adata
        The annotated data. Subset it to reconstruct a part.
    key
        A result of `~coquorum.tl.consensus_cocluster`, or of the consensus function ``kpmsce``.

    Returns
    -------
    ``U V'`` plus the column means, for the ``obs`` and ``var`` that were clustered. It is on the scale of the fit:
    after the ``transform``, and for counts the root of each entry's share of its row.

    Examples
    --------
    >>> adata = cq.datasets.checkerboard(n_clusters=(4, 3))
    >>> cq.tl.consensus_cocluster(adata, (4, 3))
    >>> cq.get.reconstruction(adata[:5, :2]).shape
    (5, 2)
    """
    rows, columns = rows_and_columns(adata, _slots.find_key(adata, key, "consensus", "labels"))
    if f"obsm.{rows.key}_factors" not in _slots.load(adata, rows.key).slots:
        raise InputError(f"{key!r} has no factors. They come from `consensus_cocluster`, or 'kpmsce' with the data.")
    u, v = (
        np.asarray(_slots.slot(adata, f"{labels.axis}m", f"{labels.key}_factors"))[labels.labelled]
        for labels in (rows, columns)
    )
    if len(u) * len(v) > _MAX_RECONSTRUCTED:
        raise InputError(f"A reconstruction of {len(u):,} x {len(v):,} is too large. Pass a subset of the data.")
    values = u @ v.T
    values += columns.column(adata, "mean").to_numpy()[columns.labelled]
    return pd.DataFrame(values, adata.obs_names[rows.labelled], adata.var_names[columns.labelled], copy=False)
