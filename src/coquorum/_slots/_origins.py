"""Find the data that a stored result was made on."""

from dataclasses import replace
from functools import cache

import numpy as np
from anndata import AnnData

from coquorum.core import InputError, Items, MetricLike, argument
from coquorum.steps import Data

from ._access import Use, slot
from ._arguments import choose_source
from ._labels import Labels
from ._reading import read
from ._records import load
from ._screening import screened
from ._source import Source
from ._storable import PLACEHOLDER


def source_of(adata: AnnData, key: str) -> Source:
    """Return the input of the call that stored ``key``."""
    record = load(adata, key)
    params, masks = record.params, {}
    for axis in ("obs", "var"):
        if f"{axis}.{key}_selected" in record.slots:
            masks[axis] = np.asarray(slot(adata, axis, f"{key}_selected"), dtype=bool)
    n_columns = int(params["n_columns"]) if "n_columns" in params else None
    return Source(
        record.axis,
        params["use"],
        params["metric"],
        params["transform"],
        n_columns=n_columns,
        automatic=bool(params.get("automatic")),
        n_filled=int(params.get("n_filled", 0)),
        imputation=params.get("imputation", "mean"),
        **masks,
    )


def source_for(adata: AnnData, labels: Labels, use: Use = None, metric: MetricLike | None = None) -> Source:
    """Return the input for the labelled items: that of the result, but for the ``use`` and ``metric`` given."""
    if not len(labels.categories):
        raise InputError(f"There are no labels in {labels.key!r}.")
    source = source_of(adata, labels.key) if labels.record else Source(labels.axis)
    return with_matrix(adata, source, use, metric).narrowed(labels.axis, labels.labelled)


def with_values(adata: AnnData, labels: Labels, use: Use = None, metric: MetricLike | None = None) -> Labels:
    """Return ``labels`` without the items that have no value at all in the matrix that `source_for` gives."""
    if use is None and (labels.record or adata.X is None):  # a result has set them aside already
        return labels
    return labels.among(screened(adata, source_for(adata, labels, use, metric)).source.selected(labels.axis))


def expression_for(adata: AnnData, labels: Labels, use: Use = None) -> Source:
    """Return all of an expression matrix for the labelled items, transformed as the result's was."""
    source = source_for(adata, labels, use)
    if source.is_expression and source.metric != "precomputed":
        whole = Source(labels.axis, source.use, transform=source.transform, automatic=source.automatic)
    elif use is None:
        whole = Source(labels.axis, transform="auto")
    else:
        raise InputError(f"This needs genes, which {argument('use', source.use)} lacks. Pass 'X' or a layer.")
    return whole.narrowed(labels.axis, labels.labelled)


def data_of(adata: AnnData, source: Source | None) -> Data:
    """Return a function that reads the items of ``source`` when they are first needed."""

    @cache
    def data() -> Items | None:
        if source is None:
            return None
        check_metric(source)
        items, found = read(adata, source)
        if source.axis == "var" and len(items) != len(source.names(adata)):
            raise InputError(f"Some labelled genes have no values in {found.use}. Run the clustering again.")
        return items

    return data


def check_metric(source: Source) -> None:
    """Refuse a stored source whose metric could not be stored with it."""
    if str(source.metric).startswith(PLACEHOLDER):
        raise InputError(f"The metric {source.metric} is a function, which is not stored. Pass `metric` again.")


def with_matrix(adata: AnnData, source: Source, use: Use, metric: MetricLike | None) -> Source:
    """Return ``source`` with another matrix or metric, where one is given."""
    if use is None and metric is None:
        return source
    fallback = "euclidean" if source.metric == "precomputed" else source.metric
    checked = choose_source(adata, source.axis, source.use if use is None else use, metric or "euclidean")
    if checked.use == source.use:
        return replace(source, metric=checked.metric if metric else source.metric)
    return replace(checked, metric=checked.metric if metric else fallback, obs=source.obs, var=source.var)
