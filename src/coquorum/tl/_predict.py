"""Place new samples in a stored result."""

from typing import Literal

import numpy as np
from anndata import AnnData

from coquorum import _engine, _slots
from coquorum._tool import tool
from coquorum.core import Array, InputError, Items, one_of

# A large reference is represented by about this many of its items.
_REFERENCE_ITEMS, _LEAST_PER_CLUSTER = 10_000, 50
_LEAST_TO_CENTER = 10


@tool
def predict(
    query: AnnData,
    reference: AnnData,
    *,
    key: str = "consensus",
    center: Literal["reference", "query"] = "reference",
    use: _slots.Use = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
) -> None:
    """Place new samples or cells, even one, in the clusters of a reference.

    The query is prepared as the reference was, and each of its items follows its nearest reference items. Genes are
    matched by name, and half of those that the reference was clustered on have to be there. A result made on an
    embedding needs its loadings in ``varm["PCs"]``, or the same embedding in the query.

    Parameters
    ----------
    query
        The new samples, in the same units as the reference.
    reference
        The data that holds the result.
    key
        A result on ``obs``, or any label column.
    center
        ``"query"`` first shifts each gene of the query to the reference's mean. That removes the offsets of another
        platform, and suits a cohort of 10 or more with about the reference's mix of clusters.
    use
        The query's matrix, if it is not named as the reference's is.
    {n_jobs}
    key_added
        The name to store under, in the query. The default is ``key``.

    Returns
    -------
    Nothing. Sets, in the query, ``obs[key]`` with the reference's categories and colours, ``obs[key + "_confidence"]``,
    ``obsm[key + "_membership"]``, and ``obs[key + "_outlier"]`` for an item that is unlike any cluster.

    Examples
    --------
    >>> adata = cq.datasets.blobs()
    >>> reference, query = adata[10:].copy(), adata[:10].copy()
    >>> cq.tl.consensus_cluster(reference)
    >>> cq.tl.predict(query, reference)
    >>> list(query.obs["consensus"].cat.categories)
    ['0', '1', '2', '3']
    """
    one_of("center", center, ["reference", "query"])
    labels, added = _slots.read_labels(reference, key), _slots.Key.of(key_added, key)
    added.check_free(query, "obs")
    source = _slots.source_for(reference, labels)
    if labels.axis != "obs" or source.metric == "precomputed":
        raise InputError(f"`predict` needs clusters of samples or cells with features, and {labels.key!r} is none.")
    if query.n_obs < (least := _LEAST_TO_CENTER if center == "query" else 1):
        raise InputError(f"With center={center!r} the query needs at least {least} samples, and has {query.n_obs}.")
    asked = _slots.Source(use=_slots.spelled(use)) if use else _slots.Source() if query.X is not None else source
    measured = _slots.screened(query, _slots.Source(use=asked.use)).source.obs
    source = source.narrowed("obs", _representatives(labels.codes))
    with _engine.serial_blas():
        pair = _slots.matched(
            reference,
            source,
            query if measured is None else query[measured],
            use and _slots.spelled(use),
            own_center=center == "query",
        )
        items = Items(pair.reference, source.metric if _engine.Space.suits(source.metric) else "euclidean")
        codes = source.pick(labels.codes).astype(np.int32)
        partition = _engine.place(items, codes, pair.query, source.has_genes, _engine.Workers(n_jobs))
    params = {"key": labels.key, "center": center, "use": source.use, "transform": source.transform}
    _slots.write(
        query, added, [_slots.prediction_entry(query, added.name, partition, labels.categories, measured, params)]
    )
    _slots.copy_colors(reference, labels.key, query, added.name, "obs")


def _representatives(codes: Array) -> Array:
    sizes = np.bincount(codes[codes >= 0])
    shares = np.maximum(_REFERENCE_ITEMS / sizes.sum(), _LEAST_PER_CLUSTER / sizes)
    return np.random.default_rng(0).random(len(codes)) < shares[codes]
