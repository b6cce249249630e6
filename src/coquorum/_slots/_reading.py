"""Read the matrix that a source names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy.linalg import issymmetric

from coquorum._execution import all_finite, entries, in_memory, refuse_infinite, take
from coquorum.core import Array, InputError, Items, Matrix, argument, some, warn
from coquorum.recipes import Dataset, sample_of, sample_size
from coquorum.steps import missing_in

from ._access import frame, locate
from ._source import Source


class Input(NamedTuple):
    """The items of a call, and the source that they came from, less any gene that was set aside."""

    items: Items
    source: Source


def read(adata: AnnData, source: Source) -> Input:
    """Load the items that ``source`` names, normalised."""
    if source.metric == "precomputed":
        return Input(Items(_distances(adata, source), "precomputed"), source)
    x = in_memory(selection(adata, source))
    refuse_infinite(x, source.names(adata, "obs" if source.is_expression else None))
    if (measured := _measured_genes(adata, source, x)) is not None:
        x, source = x[:, measured], _without_genes(adata, source, ~measured)
    normalization, items = _dataset(x, source).normalized(source.normalize)
    return Input(items, source.under(normalization))


def dataset(adata: AnnData, source: Source) -> tuple[Dataset, Source]:
    """Return a `screened` source for a recipe, which reads of it only as much at a time as it needs."""
    x = _distances(adata, source) if source.metric == "precomputed" else selection(adata, source)
    if source.n_filled:
        rows = sample_of(x.shape[0], sample_size(x.shape[1]) if source.axis == "obs" else None)
        if (measured := _measured_genes(adata, source, in_memory(take(x, rows, None)))) is not None:
            x, source = take(x, None, measured), _without_genes(adata, source, ~measured)
    return _dataset(x, source), source


def selection(adata: AnnData, source: Source) -> Any:
    """Return the rows and columns that take part. What lies on disk or in Dask is not yet read."""
    x = locate(adata, source.use)
    if source.is_expression:
        x = take(x, source.obs, source.var)
    else:
        leading = None if source.n_columns is None else np.arange(x.shape[1]) < source.n_columns
        x = take(x, source.selected(source.axis), leading)
    if 0 in x.shape:
        raise InputError(f"There is nothing to cluster: {source.use} is {x.shape[0]} x {x.shape[1]}.")
    return x


def with_graphs(adata: AnnData, source: Source, params: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each parameter that names a graph, such as ``"varp.network"``, by its edges among the items."""
    found = dict(params)
    for name, value in params.items():
        if isinstance(value, str) and value.startswith(("obsp.", "varp.")):
            mask = source.selected(value[:3])
            found[name] = in_memory(take(locate(adata, value), mask, mask))
    return found


def _dataset(x: Any, source: Source) -> Dataset:
    return Dataset(x, source.metric, source.axis == "var" and source.is_expression, source.has_genes)


def _measured_genes(adata: AnnData, source: Source, x: Matrix) -> Array | None:
    """Mark the genes that have a value in ``x``, unless all do."""
    missing = missing_in(x)
    if missing is None or not source.is_expression or (measured := missing.sum(axis=0) < x.shape[0]).all():
        return None
    if not measured.any():
        raise InputError("All values are missing.")
    warn(f"Set aside the genes with nothing but missing values: {some(source.names(adata, 'var')[~measured])}.")
    return np.asarray(measured)


def _without_genes(adata: AnnData, source: Source, empty: Array) -> Source:
    n_filled = max(source.n_filled - int(empty.sum()) * len(source.names(adata, "obs")), 0)
    return replace(source.without("var", empty), n_filled=n_filled)


def _distances(adata: AnnData, source: Source) -> Matrix:
    x, rows = locate(adata, source.use), source.selected(source.axis)
    n = len(frame(adata, source.axis))
    if x.shape != (n, n):
        raise InputError(
            f"Precomputed distances must be {n:,} x {n:,}, and {source.use} is {x.shape[0]:,} x {x.shape[1]:,}."
        )
    x = in_memory(take(x, rows, rows))
    scale = entries(x).max(initial=0)
    if not all_finite(x) or entries(x).min(initial=0) < -1e-6 * scale:
        raise InputError(f"Precomputed distances must be finite and 0 or more, and those in {source.use} are not.")
    if source.use.endswith("connectivities") or abs(x.diagonal()).max() > 1e-3 * scale:
        raise InputError(f"{source.use} holds similarities, and {argument('metric', 'precomputed')} needs distances.")
    if isinstance(x, np.ndarray) and not issymmetric(x, atol=1e-5 * scale):
        raise InputError(f"Precomputed distances must be symmetric, and those in {source.use} are not.")
    return x
