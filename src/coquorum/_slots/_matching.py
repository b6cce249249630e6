"""Bring a reference result and new samples onto the same features."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from anndata import AnnData

from coquorum._engine import column_moments, in_memory, refuse_infinite, where
from coquorum.core import Array, InputError, Matrix, dense, log, some

from ._access import locate
from ._reading import selection
from ._representation import has_other_loadings, pca_loadings
from ._source import Source
from ._units import check_units, scaled_alike

_LEAST_SHARED = 0.5


class Matched(NamedTuple):
    """Two matrices with the same columns."""

    reference: Matrix
    query: Matrix


def matched(reference: AnnData, source: Source, query: AnnData, use: str | None, own_center: bool) -> Matched:
    """Return the items of ``source`` and those of ``query``, prepared alike.

    With ``own_center``, each feature of the query is shifted to the reference's mean.
    """
    through_genes = query.X is not None and not (use or "").startswith("obsm.")
    if source.is_expression:
        pair = _by_gene(reference, source, query, use or source.use)[0]
    elif through_genes and (loadings := pca_loadings(reference, source)) is not None:
        genes = Source(obs=source.obs).narrowed("var", np.asarray(loadings.any(axis=1)))
        pair, columns = _by_gene(reference, genes, query, use or "X")
        pair = Matched(*(x @ loadings[columns, : source.n_columns] for x in pair))
    else:
        pair = _by_embedding(reference, source, query, use or source.use)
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
    ours, theirs = _shared_genes(reference, source, query, missing.sum(axis=0) < query.n_obs)
    keep = np.isin(np.arange(reference.n_vars), ours)
    x = in_memory(selection(reference, replace(source, var=keep)))
    refuse_infinite(x, source.names(reference))
    usable = where(x, np.isnan).sum(axis=0) < x.shape[0]
    x = x[:, usable]
    ours, theirs = ours[usable], theirs[usable]
    new = scaled_alike(x, reference.var.iloc[ours], in_memory(new[:, theirs]), query.var.iloc[theirs])
    normalization, normalized = source.normalize.fit(x)
    check_units(x, new, normalization.scaling)
    return Matched(normalized, normalization(new)), ours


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


def _by_embedding(reference: AnnData, source: Source, query: AnnData, use: str) -> Matched:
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
    x = in_memory(selection(reference, source))
    new = in_memory(selection(query, Source(use=use, n_columns=source.n_columns)))
    refuse_infinite(new, query.obs_names)
    normalization, x = source.normalize.fit(x)
    return Matched(x, normalization(new))
