"""Bring new samples onto the features, and into the units, of a reference."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from coquorum._execution import entries, in_memory, refuse_infinite
from coquorum.core import Array, InputError, Matrix, dense, log, some, spread
from coquorum.steps import MAX_LOG, Normalization, choose_transform, looks_logged, missing_in

from ._access import locate
from ._fits import StoredFit
from ._reading import selection
from ._representation import has_other_loadings, pca_loadings
from ._source import Source

_MIN_SHARED = 0.5
# A stored fit serves if the query has this share of its genes. Filling in more would pull it towards the centre.
_MIN_SHARED_FOR_FIT = 0.95
_LOOKS_RAW = "The query is in other units than the reference: it looks raw. Prepare both alike."
_LOOKS_PREPARED = "The query is in other units than the reference: it looks logged or scaled, and that is raw."


class Matched(NamedTuple):
    """Two normalised matrices with the same columns."""

    reference: Matrix
    query: Matrix
    #: The share of the reference's features that they rest on.
    coverage: float = 1.0


def for_fit(
    reference: AnnData, source: Source, fit: StoredFit, query: AnnData, use: str | None
) -> tuple[Matrix, Callable[[Matrix], Matrix]] | None:
    """Return the query, and what normalises its blocks as ``fit`` did; ``None`` if its genes or units rule that out."""
    normalization = fit.normalization
    if not source.is_expression:
        if not _goes_through_genes(reference, source, query, use):
            return _embedding_of(query, reference, source, use or source.use), normalization
        pair = matched(reference, source, query, use)
        if pair.coverage < _MIN_SHARED_FOR_FIT:
            return None
        # The loadings give the components but for their centre.
        return pair.query - (pair.reference - np.nan_to_num(dense(in_memory(selection(reference, source))))).mean(
            axis=0
        ), normalization
    genes, new = fit.genes, _expression_of(query, use or source.use)
    found = _positions(genes, query, new)
    if (shared := found >= 0).mean() < _MIN_SHARED_FOR_FIT or _is_scaled(reference.var, normalization.minimum):
        return None
    new = new if np.array_equal(found, np.arange(query.n_vars)) else in_memory(new[:, found[shared]])
    if _unit_mismatch(normalization, new):
        return None
    return new, normalization if shared.all() else partial(_widened, shared, normalization)


def matched(reference: AnnData, source: Source, query: AnnData, use: str | None) -> Matched:
    """Return the items of ``source`` as they are now and those of ``query``, normalised alike on the genes of both."""
    if source.is_expression:
        return _by_gene(reference, source, query, use or source.use)[0]
    if _goes_through_genes(reference, source, query, use):
        loadings = cast("Array", pca_loadings(reference, source))
        genes = Source(obs=source.obs).narrowed("var", np.asarray(loadings.any(axis=1)))
        (old, new, coverage), columns = _by_gene(reference, genes, query, use or "X")
        return Matched(
            old @ loadings[columns, : source.n_columns], new @ loadings[columns, : source.n_columns], coverage
        )
    new = _embedding_of(query, reference, source, use or source.use)
    normalization, old = source.normalize.fit(in_memory(selection(reference, source)))
    return Matched(old, normalization(new))


def _goes_through_genes(reference: AnnData, source: Source, query: AnnData, use: str | None) -> bool:
    return query.X is not None and not (use or "").startswith("obsm.") and pca_loadings(reference, source) is not None


def _by_gene(reference: AnnData, source: Source, query: AnnData, use: str) -> tuple[Matched, Array]:
    """Match genes by name, and return also their positions in the reference."""
    new, used = _expression_of(query, use), source.pick(np.arange(reference.n_vars), "var")
    found = _positions(reference.var_names, query, new)[used]
    if (shared := found >= 0).mean() < _MIN_SHARED:
        raise InputError(
            f"The query has only {shared.sum():,} of the {len(used):,} genes that the reference was clustered on, and "
            f"half are needed. It lacks {some(reference.var_names[used][~shared], 3)}; are both named the same way?"
        )
    if not shared.all():
        log.info("The query has %d of the reference's %d genes.", shared.sum(), len(used))
    ours, theirs = used[shared], found[shared]
    old = in_memory(selection(reference, replace(source, var=np.isin(np.arange(reference.n_vars), ours))))
    refuse_infinite(old, source.names(reference))
    normalization, old = source.normalize.fit(old)
    new = _scaled_alike(normalization, reference.var.iloc[ours], in_memory(new[:, theirs]), query.var.iloc[theirs])
    if mismatch := _unit_mismatch(normalization, new):
        raise InputError(mismatch)
    return Matched(old, normalization(new), shared.mean()), ours


def _expression_of(query: AnnData, use: str) -> Matrix:
    if not Source(use=use).is_expression:
        raise InputError(f"The reference was clustered on genes, which the query's {use} lacks.")
    return in_memory(locate(query, use))


def _positions(genes: pd.Index, query: AnnData, new: Matrix) -> Array:
    """Return the column of each of the ``genes`` in the query; -1 if it has none, or no value there."""
    found = np.arange(len(genes))
    if not query.var_names.equals(genes):
        # A name that occurs twice on either side could be either gene.
        single = np.flatnonzero(~query.var_names.duplicated(keep=False))
        found = np.r_[single, -1][query.var_names[single].get_indexer(genes)]
        found[genes.duplicated(keep=False)] = -1
    missing = missing_in(new)
    return found if missing is None else np.where((missing.sum(axis=0) < query.n_obs)[found], found, -1)


def _widened(shared: Array, normalization: Normalization, block: Matrix) -> Matrix:
    """Normalise a block that has only the ``shared`` genes, with the others as missing values."""
    if isinstance(block, np.ndarray):
        return normalization(spread(block.T, shared, np.nan).T)
    lacking = np.full((block.shape[0], (~shared).sum()), np.nan, block.dtype)
    order = np.argsort(np.argsort(~shared, kind="stable"))
    return normalization(in_memory(sparse.hstack([block, sparse.csr_array(lacking)], format="csr")[:, order]))


def _embedding_of(query: AnnData, reference: AnnData, source: Source, use: str) -> Matrix:
    if use.removeprefix("obsm.") not in query.obsm:
        raise InputError(
            f"The reference was clustered on {source.use}, which has no loadings in varm['PCs'] that give it from X. "
            f"Put the query into the same embedding, as obsm[{source.use.removeprefix('obsm.')!r}]."
        )
    if "pca" in use.lower() and has_other_loadings(query, reference):
        raise InputError(f"The query's {use} is a PCA of its own, and so not the embedding of the reference.")
    ours, theirs = locate(reference, source.use).shape[1], locate(query, use).shape[1]
    if ours != theirs:
        raise InputError(f"The embedding has {ours} columns in the reference, and {theirs} in the query.")
    new = in_memory(selection(query, Source(use=use, n_columns=source.n_columns)))
    refuse_infinite(new, query.obs_names)
    return new


def _scaled_alike(reference: Normalization, genes: pd.DataFrame, query: Matrix, query_genes: pd.DataFrame) -> Matrix:
    """If scanpy's `scale` made the reference, apply the means and deviations that it recorded in ``genes``."""
    if not _is_scaled(genes, reference.minimum):
        return query
    least = np.nanmin(entries(query), initial=0)
    if _is_scaled(query_genes, least):
        values = dense(query) * query_genes["std"].to_numpy() + query_genes["mean"].to_numpy()
    elif least < 0:  # scaled in a way that cannot be undone
        return query
    elif choose_transform(query) != "none":
        raise InputError(_LOOKS_RAW)
    else:
        values = dense(query)
    return np.minimum((values - genes["mean"].to_numpy()) / genes["std"].replace(0, 1).to_numpy(), reference.maximum)


def _is_scaled(genes: pd.DataFrame, minimum: float) -> bool:
    return {"mean", "std"} <= set(genes) and minimum < 0  # scanpy's `scale` leaves these two columns


def _unit_mismatch(reference: Normalization, query: Matrix) -> str | None:
    """Find raw values against logarithms, either way round: they would be placed confidently and at random."""
    name = reference.scaling.name
    if name in {"counts", "log"}:
        is_prepared = looks_logged(query, reference.maximum) or (name == "counts" and (entries(query) < 0).any())
        return _LOOKS_PREPARED if is_prepared else None
    is_larger = np.nanmax(entries(query), initial=0) > 5 * reference.maximum and reference.maximum < MAX_LOG
    return _LOOKS_RAW if is_larger and choose_transform(query) != "none" else None
