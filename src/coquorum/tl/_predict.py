"""Place new samples in a stored result."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from anndata import AnnData
from scipy import sparse

from coquorum import _slots
from coquorum._execution import Workers, column_moments, serial_blas
from coquorum._tool import tool
from coquorum.core import Array, InputError, Items, Matrix, dense, log, one_of
from coquorum.recipes import Dataset, Model, Recipe, model_of_labels, resolved
from coquorum.steps import LINEAR_METRICS

# A large reference is represented by about this many of its items.
_REFERENCE_ITEMS, _MIN_PER_CLUSTER = 10_000, 50
_MIN_TO_CENTER = 10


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

    The query goes through the transform, components and metric that are stored with the result, and each of its items
    follows its nearest landmarks. For any other label column, or a query that lacks over 5% of the genes, those are
    learned afresh from the reference. Genes are matched by name, and half of them have to be there. A result made on
    an embedding needs its loadings in ``varm["PCs"]``, or the same embedding in the query. One made on a neighbour
    graph is learned from ``X``.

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
    if labels.axis == "obs" and _is_graph(reference, source) and reference.X is not None:
        source = _slots.expression_for(reference, labels)
    if labels.axis != "obs" or source.metric == "precomputed":
        raise InputError(f"`predict` needs clusters of samples or cells with features, and {labels.key!r} is none.")
    if query.n_obs < (least := _MIN_TO_CENTER if center == "query" else 1):
        raise InputError(f"With center={center!r} the query needs at least {least} samples, and has {query.n_obs}.")
    use, workers = use and _slots.spelled(use), Workers(n_jobs)
    screened = _slots.screened(
        query,
        _slots.Source(use=use or _default_matrix(query, source), transform=source.transform),
        source.normalize if source.transform == "counts" else None,
        workers,
    )
    source = source.narrowed("obs", _representatives(labels.codes))
    with serial_blas():
        new = query if screened.clustered.obs is None else query[screened.clustered.obs]
        recipe, model, codes, x, normalize, means = _stored_model(reference, labels, source, new, use) or _new_model(
            reference, labels, source, new, use, workers
        )
        if center == "query":
            x, normalize = dense(normalize(x) if normalize else x), None
            x = x + (means - x.mean(axis=0)).astype(x.dtype)
        result = model.place(model.embedding.transform(x, normalize, workers), codes, recipe, workers)
    log.info("%s", replace(source, n_filled=0).describe())
    params = {"key": labels.key, "center": center, "use": source.use, "transform": source.transform}
    result = replace(result, names=list(labels.categories)).with_outliers(screened.kept)
    entry = _slots.prediction_entry(query, added.name, result, screened.source.obs, params)
    _slots.write(query, added, [entry])
    _slots.copy_colors(reference, labels.key, query, added.name, "obs")


class _Setup(NamedTuple):
    recipe: Recipe
    model: Model
    #: The clusters of the model's landmarks.
    codes: Array
    #: The query, what normalises it if it is not yet, and the reference's means after that.
    x: Matrix
    normalize: Callable[[Matrix], Matrix] | None
    means: Array


def _stored_model(
    reference: AnnData, labels: _slots.Labels, source: _slots.Source, query: AnnData, use: str | None
) -> _Setup | None:
    """Return what the recipe learned when it made ``labels``, if the query suits that."""
    fit = _slots.stored_fit(reference, labels)
    if (
        fit is None
        or (found := fit.model(labels)) is None
        or (new := _slots.for_fit(reference, source, fit, query, use)) is None
    ):
        return None
    return _Setup(
        _slots.stored_recipe(labels.consensus, "neighbors", "outliers", "confidence"),
        *found,
        *new,
        fit.normalization.means,
    )


def _new_model(
    reference: AnnData, labels: _slots.Labels, source: _slots.Source, query: AnnData, use: str | None, workers: Workers
) -> _Setup:
    """Learn from the reference as it is now, on the genes that the query has too."""
    old, new, _ = _slots.matched(reference, source, query, use)
    data = Dataset(old, source.metric if source.metric in LINEAR_METRICS else "euclidean", has_genes=source.has_genes)
    recipe, codes = resolved(Recipe(), data, None), source.pick(labels.codes).astype(np.int32)
    return _Setup(
        recipe,
        model_of_labels(recipe, Items(old, data.metric), codes, workers),
        codes,
        new,
        None,
        column_moments(old)[0],
    )


def _is_graph(reference: AnnData, source: _slots.Source) -> bool:
    return source.metric == "precomputed" and sparse.issparse(reference.obsp.get(source.use.removeprefix("obsp.")))


def _default_matrix(query: AnnData, source: _slots.Source) -> str:
    """Name the query's matrix that is like the reference's, or else ``X``."""
    holder, _, name = source.use.partition(".")
    return source.use if query.X is None or (holder == "layers" and name in query.layers) else "X"


def _representatives(codes: Array) -> Array:
    sizes = np.bincount(codes[codes >= 0])
    shares = np.maximum(_REFERENCE_ITEMS / sizes.sum(), _MIN_PER_CLUSTER / sizes)
    return np.random.default_rng(0).random(len(codes)) < shares[codes]
