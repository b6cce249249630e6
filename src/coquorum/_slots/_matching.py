"""Bring a reference result and new samples onto the same features."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._engine import Transform, choose_transform, column_moments, entries, fill, in_memory, log, take, where
from coquorum.core import Array, InputError, Matrix, dense, some

from ._reading import refuse_infinite, selection, without_gaps
from ._source import Source, locate

_LEAST_SHARED = 0.5
_LOADINGS = ("PCs", "pca")
_LOOKS_RAW = "The query is in other units than the reference: it looks raw. Prepare both alike."


class Matched(NamedTuple):
    """Two matrices with the same columns."""

    reference: Matrix
    query: Matrix


def matched(reference: AnnData, source: Source, query: AnnData, use: str | None, own_center: bool) -> Matched:
    """Return the items of ``source`` and those of ``query``, prepared alike.

    With ``own_center``, each feature of the query is shifted to the reference's mean.
    """
    loadings = (
        None
        if source.is_expression or query.X is None or (use or "").startswith("obsm.")
        else _loadings(reference, source)
    )
    if source.is_expression:
        pair = _by_gene(reference, source, query, use or source.use)[0]
    elif loadings is None:
        pair = _by_embedding(reference, source, query, use or source.use)
    else:
        genes = Source(obs=source.obs).narrowed("var", np.asarray(loadings.any(axis=1)))
        pair, columns = _by_gene(reference, genes, query, use or "X")
        pair = Matched(*(x @ loadings[columns, : source.n_columns] for x in pair))
    if not own_center:
        return pair
    shift = column_moments(pair.reference)[0] - column_moments(pair.query)[0]
    return Matched(dense(pair.reference), dense(pair.query) + shift.astype(pair.query.dtype))


def _by_gene(reference: AnnData, source: Source, query: AnnData, use: str) -> tuple[Matched, Array]:
    """Match genes by name, and return also their positions in the reference."""
    if not Source(use=use).is_expression:
        raise InputError(f"The reference was clustered on genes, which the query's {use} lacks.")
    new = in_memory(locate(query, use))
    refuse_infinite(new, query.obs_names)
    missing = where(new, np.isnan)
    if len(empty := query.obs_names[np.diff(missing.indptr) == query.n_vars]):
        raise InputError(f"The query has nothing but missing values for {some(empty)}.")
    ours, theirs = _shared_genes(reference, source, query, missing.sum(axis=0) < query.n_obs)
    keep = np.isin(np.arange(reference.n_vars), ours)
    x, _, usable = without_gaps(in_memory(selection(reference, replace(source, var=keep))), source.names(reference))
    ours, theirs = ours[usable], theirs[usable]
    new = in_memory(new[:, theirs])
    if _is_scaled(reference, x):
        new = _scaled_as(
            reference.var.iloc[ours], x.max(), new, query.var.iloc[theirs] if _is_scaled(query, new) else None
        )
    new = fill(new, where(new, np.isnan), column_moments(x)[0])
    transform = source.fitted(x)[0]
    _check_units(x, new, transform)
    return Matched(transform(x), transform(new)), ours


def _is_scaled(adata: AnnData, x: Matrix) -> bool:
    """Tell whether ``x`` went through scanpy's `scale`, which leaves these two columns."""
    return {"mean", "std"} <= set(adata.var) and bool((entries(x) < 0).any())


def _scaled_as(genes: pd.DataFrame, most: float, x: Matrix, own: pd.DataFrame | None) -> Matrix:
    """Scale ``x`` by the reference's ``genes``, after undoing a scaling of its ``own``."""
    if own is None and (entries(x) < 0).any():
        return x
    if own is None and choose_transform(x) != "none":
        raise InputError(_LOOKS_RAW)
    values = dense(x) if own is None else dense(x) * own["std"].to_numpy() + own["mean"].to_numpy()
    return np.minimum((values - genes["mean"].to_numpy()) / genes["std"].replace(0, 1).to_numpy(), most)


def _check_units(reference: Matrix, query: Matrix, transform: Transform) -> None:
    """Refuse raw values against logarithms, which would be placed with confidence and at random."""
    if transform.name in {"counts", "log"}:
        values = entries(query)
        logged = values.max(initial=0) < min(30, reference.max() / 5) and (values != values.round()).any()
        if logged or (transform.name == "counts" and values.min(initial=0) < 0):
            raise InputError(
                "The query is in other units than the reference: it looks logged or scaled, and that is raw."
            )
    elif choose_transform(reference) == "none" != choose_transform(query) and query.max() > 5 * reference.max():
        raise InputError(_LOOKS_RAW)


def _shared_genes(reference: AnnData, source: Source, query: AnnData, measured: Array) -> tuple[Array, Array]:
    used = np.arange(reference.n_vars) if source.var is None else np.flatnonzero(source.var)
    found = used
    if not query.var_names.equals(reference.var_names):
        # A name that occurs twice on either side could be either gene.
        single = np.flatnonzero(~query.var_names.duplicated(keep=False))
        found = np.r_[single, -1][query.var_names[single].get_indexer(reference.var_names[used])]
        found[reference.var_names.duplicated(keep=False)[used]] = -1
    shared = (found >= 0) & measured[found]
    if shared.mean() < _LEAST_SHARED:
        raise InputError(
            f"The query has only {shared.sum():,} of the {len(used):,} genes that the reference was clustered on, and "
            f"half are needed. It lacks {some(reference.var_names[used][~shared], 3)}; are both named the same way?"
        )
    log.info("The query has %d of the reference's %d genes.", shared.sum(), len(used))
    return used[shared], found[shared]


def _loadings(reference: AnnData, source: Source) -> Array | None:
    """Return the stored loadings, if they do turn ``X`` into the embedding: a corrected one has none."""
    embedding, rows = locate(reference, source.use), np.arange(reference.n_obs) < 200
    for name in (name for name in _LOADINGS if name in reference.varm and reference.X is not None):
        loadings = np.nan_to_num(np.asarray(reference.varm[name]))
        if loadings.shape[1] == embedding.shape[1]:
            scores = in_memory(take(embedding, rows, None))
            errors = in_memory(take(reference.X, rows, None)) @ loadings - scores
            if errors.var(axis=0).sum() <= 1e-3 * scores.var(axis=0).sum():
                return loadings
    return None


def _by_embedding(reference: AnnData, source: Source, query: AnnData, use: str) -> Matched:
    if use.removeprefix("obsm.") not in query.obsm:
        raise InputError(
            f"The reference was clustered on {source.use}, which has no loadings in varm['PCs'] that give it from X. "
            f"Put the query into the same embedding, as obsm[{source.use.removeprefix('obsm.')!r}]."
        )
    own = [name for name in _LOADINGS if name in query.varm]
    if (
        own
        and "pca" in use.lower()
        and not np.array_equal(query.varm[own[0]], reference.varm.get(own[0], ()), equal_nan=True)
    ):
        raise InputError(f"The query's {use} is a PCA of its own, and so not the embedding of the reference.")
    if (widths := [locate(reference, source.use).shape[1], locate(query, use).shape[1]])[0] != widths[1]:
        raise InputError(f"The embedding has {widths[0]} columns in the reference, and {widths[1]} in the query.")
    sides = ((reference, source), (query, Source(use=use, n_columns=source.n_columns)))
    pair = [in_memory(selection(adata, part)) for adata, part in sides]
    refuse_infinite(pair[1], query.obs_names)
    return Matched(
        without_gaps(pair[0], source.names(reference))[0],
        fill(pair[1], where(pair[1], np.isnan), np.nanmean(dense(pair[0]), axis=0)),
    )
