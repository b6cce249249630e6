"""The one place where data enters: select, check, fill, transform, and only then transpose."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy.linalg import issymmetric

from coquorum._engine import Cleaning, Rows, Space, all_finite, entries, in_memory, sample_of, take, without_gaps
from coquorum.core import Array, InputError, Items, Matrix, argument, some, warn

from ._access import frame, locate
from ._source import Source


class Input(NamedTuple):
    """The items of a call, and the source that they came from, less any gene that was set aside."""

    items: Items
    source: Source


def read(adata: AnnData, source: Source) -> Input:
    """Load the items that ``source`` names."""
    if source.metric == "precomputed":
        return Input(Items(_distances(adata, source), "precomputed"), source)
    rows = source.names(adata, "obs" if source.is_expression else None)
    x, missing, usable = without_gaps(in_memory(selection(adata, source)), rows)
    source = _set_aside(adata, source, usable)
    transform, source = source.fitted(x)
    items = Items(transform(x), source.metric, missing)
    if source.axis == "var" and source.is_expression:
        items = items.T
    values = np.ascontiguousarray(items.values) if isinstance(items.values, np.ndarray) else items.values
    return Input(Items(values, source.metric, items.missing), source)


def read_rows(adata: AnnData, source: Source) -> tuple[Rows, Source]:
    """Read a sample of the items that ``source`` names, and leave the rest where it is if there is much of it."""
    by_row = source.axis == "obs" or not source.is_expression
    x = selection(adata, source) if by_row and Space.suits(source.metric) else None
    if x is None or (sampled := sample_of(*x.shape)) is None:
        items, source = _read_measured(adata, source)
        return Rows(items.values, items), source
    names = source.names(adata)
    sample, _, usable = without_gaps(in_memory(take(x, sampled, None)), names[sampled])
    means = np.full(len(usable), np.nan)
    means[usable] = sample.mean(axis=0, dtype=np.float64)
    transform, source = source.fitted(sample)

    def refuse(rows: Array) -> None:
        raise InputError(f"The data has values that are infinite, or negative counts, in {some(names[rows])}.")

    rows = Rows(x, Items(transform(sample), source.metric), Cleaning(means, transform), refuse)
    return rows, _set_aside(adata, source, usable)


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


def _read_measured(adata: AnnData, source: Source) -> Input:
    """Do as `read` does, without the items that have no value at all."""
    items, source = read(adata, source)
    if items.missing is None or not (empty := np.diff(items.missing.indptr) == items.shape[1]).any():
        return Input(items, source)
    warn(f"Set aside the items with nothing but missing values: {some(source.names(adata)[empty])}.")
    return read(adata, source.without(source.axis, empty))


def _set_aside(adata: AnnData, source: Source, usable: Array) -> Source:
    """Drop from ``source`` the genes, among those that take part, that have no value at all."""
    if usable.all() or not source.is_expression:
        return source
    warn(f"Set aside the genes with nothing but missing values: {some(source.names(adata, 'var')[~usable])}.")
    return source.without("var", ~usable)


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
