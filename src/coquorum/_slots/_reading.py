"""The one place where data enters: select, check, fill, transform, and only then transpose."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from anndata import AnnData
from scipy.linalg import issymmetric

from coquorum._engine import Rows, Space, all_finite, entries, in_memory, missing_in, refuse_infinite, sample_of, take
from coquorum.core import InputError, Items, Matrix, argument, some, warn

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
    x = in_memory(selection(adata, source))
    refuse_infinite(x, source.names(adata, "obs" if source.is_expression else None))
    x, source = _measured_features(adata, source, x)
    normalization, normalized = source.normalize.fit(x)
    items = Items(normalized, source.metric, missing_in(x))
    if source.axis == "var" and source.is_expression:
        items = items.T
    values = np.ascontiguousarray(items.values) if isinstance(items.values, np.ndarray) else items.values
    return Input(Items(values, source.metric, items.missing), source.under(normalization))


def read_rows(adata: AnnData, source: Source) -> tuple[Rows, Source]:
    """Read a sample of the items that ``source`` names, and leave the rest where it is if there is much of it."""
    by_row = source.axis == "obs" or not source.is_expression
    x = selection(adata, source) if by_row and Space.suits(source.metric) else None
    if x is None or (sampled := sample_of(*x.shape)) is None:
        items, source = read(adata, source)
        return Rows(items.values, items), source
    sample, source = _measured_features(adata, source, in_memory(take(x, sampled, None)))
    normalization, sample = source.normalize.fit(sample)
    x = x if sample.shape[1] == x.shape[1] else selection(adata, source)
    return Rows(x, Items(sample, source.metric), normalization), source.under(normalization)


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


def _measured_features(adata: AnnData, source: Source, x: Matrix) -> tuple[Matrix, Source]:
    """Drop the genes that have no value at all."""
    missing = missing_in(x)
    if missing is None or not source.is_expression or not (empty := missing.sum(axis=0) == x.shape[0]).any():
        return x, source
    if empty.all():
        raise InputError("All values are missing.")
    warn(f"Set aside the genes with nothing but missing values: {some(source.names(adata, 'var')[empty])}.")
    n_filled = max(source.n_filled - int(empty.sum()) * len(source.names(adata, "obs")), 0)
    return x[:, ~empty], replace(source.without("var", empty), n_filled=n_filled)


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
