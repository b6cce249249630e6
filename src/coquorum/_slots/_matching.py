"""Bring a reference result and new samples onto the same features."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from anndata import AnnData

from coquorum._engine import Transform, choose_transform, column_moments, entries, fill, in_memory, log, take, where
from coquorum.core import Array, InputError, Matrix, dense, some

from ._reading import refuse_infinite, selection, without_gaps
from ._source import Source, locate

_LEAST_SHARED = 0.5
_LOADINGS = ("PCs", "pca")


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
    ours, theirs = _shared_genes(reference, source, query)
    keep = np.zeros(reference.n_vars, bool)
    keep[ours] = True
    x, _, usable = without_gaps(in_memory(selection(reference, replace(source, var=keep))), source.names(reference))
    ours, theirs = ours[usable], theirs[usable]
    new = in_memory(locate(query, use))[:, theirs]
    refuse_infinite(new, query.obs_names)
    new = new if isinstance(new, np.ndarray) else in_memory(new)
    if {"mean", "std"} <= set(reference.var) and "std" not in query.var and x.min() < 0 <= new.min():
        # The reference went through scanpy's `scale`, and the query did not.
        mean, spread = (reference.var[name].to_numpy()[ours] for name in ("mean", "std"))
        new = np.minimum((dense(new) - mean) / np.where(spread > 0, spread, 1), x.max())
    new = fill(new, where(new, np.isnan), column_moments(x)[0])
    transform = Transform.fit(source.transform, x)
    _check_units(x, new, transform)
    return Matched(transform(x), transform(new)), ours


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
        raise InputError("The query is in other units than the reference: it looks raw. Prepare both alike.")


def _shared_genes(reference: AnnData, source: Source, query: AnnData) -> tuple[Array, Array]:
    used = np.arange(reference.n_vars) if source.var is None else np.flatnonzero(source.var)
    if query.var_names.equals(reference.var_names):
        return used, used
    # A name that occurs twice on either side could be either gene.
    single = ~query.var_names.duplicated(keep=False)
    found = query.var_names[single].get_indexer(reference.var_names[used])
    shared = (found >= 0) & ~reference.var_names.duplicated(keep=False)[used]
    if shared.mean() < _LEAST_SHARED:
        raise InputError(
            f"The query has only {shared.sum():,} of the {len(used):,} genes that the reference was clustered on, and "
            f"half are needed. It lacks {some(reference.var_names[used][~shared], 3)}; are both named the same way?"
        )
    log.info("The query has %d of the reference's %d genes.", shared.sum(), len(used))
    return used[shared], np.flatnonzero(single)[found[shared]]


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
    if own and "pca" in use.lower() and not np.array_equal(query.varm[own[0]], reference.varm.get(own[0], ())):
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
