"""Find what a scanpy workflow has prepared for clustering cells: an embedding, a graph, or just ``X``."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import bdtrc

from coquorum._execution import MAX_VALUE, all_finite, in_memory, take
from coquorum.core import Array, InputError, Items, Matrix, argument, dense, log, some, truncated_svd
from coquorum.recipes import Dataset, sample_of
from coquorum.steps import Normalize, variable_features

from ._access import locate, spelled
from ._records import records
from ._source import Source

_PCA_KEYS, _LOADINGS_KEYS = ("X_pca", "pca"), ("PCs", "pca")
# scanpy's `neighbors` takes up to this many features as they are.
_MAX_PLAIN_FEATURES = 50
# An embedding with no more columns was made for plotting.
_MAX_PLOTTED = 3
_N_CHECKED, _MAX_COMPARED = 100, 20_000
_N_REGRESSED, _N_STRONG = 1_000, 4


def default_source(adata: AnnData) -> Source:
    """Return what ``sc.pp.neighbors`` used, or its graph if that alone holds a correction; else a PCA; else ``X``."""
    record = adata.uns.get("neighbors")
    if not isinstance(record, Mapping):
        return _usable(adata, _stored_pca(adata))
    params = record.get("params", {})
    graph_key = str(_scalar(record.get("distances_key", "distances")))
    graph = Source(use=f"obsp.{graph_key}", metric="precomputed") if graph_key in adata.obsp else None
    is_joint = isinstance(params.get("use_rep"), Mapping)  # as muon's graph of several modalities is
    if graph and (is_joint or "bbknn" in params):
        return graph
    candidates = _named_by(adata, {} if is_joint else params)
    if len(candidates) == 1 and candidates[0].is_expression:
        return candidates[0]
    if graph is None:
        is_projection = len(candidates) > 1 and pca_loadings(adata, candidates[1]) is not None
        return _usable(adata, candidates[0 if is_projection else -1])
    metric = _scalar(params.get("metric", "euclidean"))
    for candidate in candidates:
        are_nearest, has_lengths = _compare_to_graph(adata, candidate, adata.obsp[graph_key], metric)
        if are_nearest:
            return _usable(adata, candidate)
        if has_lengths:  # made on this matrix, but from neighbours that were chosen across batches
            return graph
    log.info(
        "Taking %s, which the neighbours were not computed on as it is now. To cluster their graph, pass %s and %s.",
        candidates[0].use,
        argument("use", graph.use),
        argument("metric", "precomputed"),
    )
    return _usable(adata, candidates[0])


def is_corrected(adata: AnnData, source: Source) -> bool:
    """Tell whether ``source`` holds something that ``X`` and its plain PCA lack, such as a batch correction."""
    if source.is_expression or source.use.removeprefix("obsm.") not in _PCA_KEYS:
        return not source.is_expression
    # A correction may have replaced the components. They then neither come from the loadings nor are uncorrelated.
    if not any(name in adata.varm for name in _LOADINGS_KEYS) or pca_loadings(adata, source) is not None:
        return False
    return not _are_uncorrelated(_matrix(adata, source))


def genes_behind(adata: AnnData, source: Source) -> Dataset | None:
    """Return ``X`` for the items of ``source``, if that is a PCA of it which neither lacks nor adds anything much.

    Going back to ``X`` would undo a correction. So either the stored loadings give the components, or the components
    are uncorrelated, and what they leave of ``X`` is weaker than what they explain.
    """
    if source.use.removeprefix("obsm.") not in _PCA_KEYS or source.metric != "euclidean" or not _has_x(adata):
        return None
    rows = sample_of(adata.n_obs, _N_REGRESSED)
    x, scores = in_memory(take(adata.X, rows, None)), _matrix(adata, replace(source, n_columns=None), rows)
    if not all_finite(x, MAX_VALUE) or not all_finite(scores) or (x.shape == scores.shape and (x != scores).sum() == 0):
        return None
    is_plain = pca_loadings(adata, source) is not None or (
        _are_uncorrelated(_matrix(adata, source)) and _explains(scores, Normalize().fit(x)[1])
    )
    return Dataset(take(adata.X, source.obs, None), has_genes=True) if is_plain else None


def _explains(scores: Array, x: Matrix) -> bool:
    """Tell whether the strongest pattern that ``scores`` leave of ``x`` is weaker than the first few that they fit."""
    x = variable_features(x)
    x = (x - x.mean(axis=0)).astype(np.float32)
    basis = np.linalg.qr(scores - scores.mean(axis=0))[0].astype(np.float32)
    fitted = basis.T @ x
    strengths = np.linalg.svd(fitted, compute_uv=False)
    left = truncated_svd(x - basis @ fitted, 1, np.random.default_rng(0), n_iter=2)[1][0]
    return bool(left < strengths[min(_N_STRONG, len(strengths) // 2)])


def _are_uncorrelated(scores: Array) -> bool:
    products = np.cov(scores, rowvar=False).reshape(scores.shape[1], -1)
    return bool((abs(np.triu(products, 1)) <= 0.01 * np.sqrt(np.outer(products.diagonal(), products.diagonal()))).all())


def pca_loadings(adata: AnnData, source: Source) -> Array | None:
    """Return the stored loadings, if they do turn ``X`` into the embedding: a corrected one has none."""
    embedding, rows = adata.obsm[source.use.removeprefix("obsm.")], np.zeros(adata.n_obs, bool)
    rows[:_N_CHECKED] = rows[-_N_CHECKED:] = True  # both ends, as data sets may have been joined
    for name in (name for name in _LOADINGS_KEYS if name in adata.varm and adata.X is not None):
        loadings = np.nan_to_num(np.asarray(adata.varm[name]))
        if loadings.shape[1] == embedding.shape[1]:
            scores = in_memory(take(embedding, rows, None))
            errors = in_memory(take(adata.X, rows, None)) @ loadings - scores
            if errors.var(axis=0).sum() <= 1e-3 * scores.var(axis=0).sum():
                return loadings
    return None


def has_other_loadings(query: AnnData, reference: AnnData) -> bool:
    """Tell whether the query's PCA is one of its own."""
    name = next((name for name in _LOADINGS_KEYS if name in query.varm), None)
    return name is not None and not np.array_equal(query.varm[name], reference.varm.get(name, ()), equal_nan=True)


def _scalar(value: Any) -> Any:
    """Unwrap an array of length 1, which is how R stores a number or a string."""
    return np.asarray(value).item() if isinstance(value, np.ndarray | list) and np.size(value) == 1 else value


def _has_x(adata: AnnData) -> bool:
    return adata.X is not None and adata.n_vars > 0


def _pca(adata: AnnData, n_columns: int | None = None) -> Source:
    key = next((key for key in _PCA_KEYS if key in adata.obsm), None)
    return Source() if key is None else Source(use=f"obsm.{key}", n_columns=n_columns)


def _stored_pca(adata: AnnData) -> Source:
    """Return the PCA, where nothing records what the user meant to cluster, and name any other embedding."""
    source = _pca(adata)
    if not source.is_expression and _width(adata.obsm[source.use[5:]]) <= _MAX_PLOTTED < adata.n_vars:
        source = source if pca_loadings(adata, source) is None else Source()
    taken = {
        source.use,
        *(f"obsm.{key}" for key in _PCA_KEYS),
        *(slot for record in records(adata).values() for slot in record.slots),
    }
    others = [f"obsm.{key}" for key in adata.obsm if _width(adata.obsm[key]) > _MAX_PLOTTED]
    if others := [name for name in others if name not in taken]:
        log.info("Taking %s. To cluster another matrix (%s), pass %s.", source.use, some(others), argument("use"))
    return source


def _width(matrix: Any) -> int:
    return int(matrix.shape[1]) if len(matrix.shape) == 2 else 0


def _named_by(adata: AnnData, params: Mapping[str, Any]) -> list[Source]:
    """Return the matrices that these parameters of ``sc.pp.neighbors`` may stand for, the likeliest first."""
    named = spelled(_scalar(params.get("use_rep", params.get("rep"))) or "").removeprefix("obsm.")
    n_pcs = _scalar(params.get("n_pcs"))
    n_columns = int(n_pcs) if n_pcs else None
    if named == "X" or (not named and n_pcs == 0):
        return [Source() if _has_x(adata) else _pca(adata)]
    if "layer" in params:
        return [Source(use=f"layers.{_scalar(params['layer'])}")]
    if named and named not in adata.obsm:
        raise InputError(
            f"The neighbours were computed on obsm[{named!r}], which is no longer there. "
            f"Restore it, or name the matrix to cluster with {argument('use')}."
        )
    if named:
        return [Source(use=f"obsm.{named}", n_columns=n_columns)]
    pca = _pca(adata, n_columns)
    return [Source(), pca] if _has_x(adata) and not pca.is_expression and adata.n_vars <= _MAX_PLAIN_FEATURES else [pca]


def _matrix(adata: AnnData, source: Source, rows: Array | None = None) -> Array:
    x = in_memory(take(locate(adata, source.use), rows, None))
    return dense(x[:, : source.n_columns])


def _compare_to_graph(adata: AnnData, source: Source, graph: Any, metric: Any) -> tuple[bool, bool]:
    """Tell, on a sample, whether the edges of ``graph`` join neighbours in ``source``, and have their lengths there."""
    rng, n = np.random.default_rng(0), adata.n_obs
    checked, compared = (
        np.isin(np.arange(n), rng.choice(n, min(size, n), replace=False)) for size in (_N_CHECKED, _MAX_COMPARED)
    )
    edges = sparse.csr_array(in_memory(take(graph, checked, None)))
    needed = checked | compared | np.isin(np.arange(n), edges.indices)
    points, at = np.nan_to_num(_matrix(adata, source, needed)), np.cumsum(needed) - 1
    metric = {"manhattan": "cityblock", "l1": "cityblock", "l2": "euclidean"}.get(metric, metric)
    if not edges.nnz or metric not in {"euclidean", "sqeuclidean", "cityblock", "cosine", "correlation"}:
        return True, True
    distances, near = cdist(points[at[checked]], points, metric), []
    for row, neighbors in zip(distances, np.split(at[edges.indices], edges.indptr[1:-1]), strict=True):
        # An approximate search misses some neighbours, so this allows three times as many.
        rank = min(int(3 * len(neighbors) * compared.mean()) + 2, compared.sum() - 1)
        near.append(row[neighbors] <= np.partition(row[at[compared]], rank)[rank])
    lengths = distances[np.arange(len(distances)).repeat(np.diff(edges.indptr)), at[edges.indices]]
    return bool(np.concatenate(near).mean() > 0.8), bool(np.isclose(edges.data, lengths, rtol=0.01).mean() > 0.8)


def _usable(adata: AnnData, source: Source) -> Source:
    """Return ``source``, or ``X`` in place of principal components that are not comparable between samples."""
    if source.use.removeprefix("obsm.") not in _PCA_KEYS or not _is_pieced_together(adata, source):
        return source
    problem = f"{source.use} joins the separate PCAs of several samples, whose axes differ."
    if not _has_x(adata):
        raise InputError(f"{problem} Compute one PCA of all, or pass it as {argument('use')} all the same.")
    log.info("%s Taking X.", problem)
    return Source()


def _is_pieced_together(adata: AnnData, source: Source) -> bool:
    """Tell whether some of the items have a PCA of their own.

    Its components are then uncorrelated both among those items and among the others. In one PCA of all, chance alone
    gives the two parts different correlations. The last components are used, as they hold the least structure.
    """
    embedding = locate(adata, source.use)
    n, width = embedding.shape
    if width < 5 or n < 2 * width or pca_loadings(adata, source) is not None:
        return False
    x = np.array(dense(in_memory(embedding))[:, -14:], np.float32)
    x /= x[:: n // 5_000 + 1].std(axis=0) + 1e-30
    squares, pairs = np.square(x), np.triu_indices(x.shape[1], 1)
    sums, variances = x.T @ x, squares.T @ squares
    for part in _possible_samples(adata.obs, x):
        # Per pair of components: the sum of their products on each side, and the variance of that sum.
        a, var_a = (y.T @ y for y in (x[part], squares[part]))
        var_a, var_b = var_a + 1e-9, abs(variances - var_a) + 1e-9
        alike = (abs(a / var_a - (sums - a) / var_b) < 0.5 * np.sqrt(1 / var_a + 1 / var_b))[pairs]
        # Of standard normal values, 38% lie within 0.5.
        if alike.mean() > 0.6 and bdtrc(alike.sum() - 1, len(alike), 0.383) < 1e-4:
            return len(np.unique(Items(x).twins)) > 0.6 * n  # copies of the same items are alike in one PCA too
    return False


def _possible_samples(obs: pd.DataFrame, x: Array) -> Iterator[Array]:
    """Yield masks of items whose components have a mean near 0: the first rows, or a group of some column."""
    n, width = x.shape
    step = n // 20_000 + 1
    sizes = np.arange(step, n + 1, step, dtype=np.float64)
    sums = np.cumsum(np.ones(step, np.float32) @ x[: len(sizes) * step].reshape(-1, step, width), axis=0)
    scores = np.vecdot(sums, sums) / (sizes * (n - sizes) + 1)
    parts = [np.arange(n) < sizes[np.argmin(np.where(np.minimum(sizes, n - sizes) > width, scores, np.inf))]]
    for column in (column for _, column in obs.items() if column.dtype.kind != "f"):
        codes = pd.factorize(column.astype(str) if column.dtype == object else column)[0]  # lists have no hash
        parts.append(codes == np.bincount(codes + 1).argmax() - 1)
    for part in parts:
        if (
            width < (m := part.sum()) < n - width
            and np.square(part.astype(np.float32) @ x).mean() < 0.6 * m * (n - m) / n
        ):
            yield part
