"""Turn `use`, `mask`, `restrict_to` and their defaults into a `Source`."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum.core import Array, InputError, MetricLike, argument, find_metric, unknown

from ._access import Use, check_adata, checked_axis, column, locate, spelled
from ._representation import default_source, is_corrected
from ._source import Source

Mask: TypeAlias = Array | pd.Series | str | Any | None
Restriction: TypeAlias = tuple[str, Any] | None


def choose_source(
    adata: AnnData,
    axis: str,
    use: Use,
    metric: MetricLike,
    mask: Mask = None,
    restrict_to: Restriction = None,
    transform: str = "none",
) -> Source:
    """Check the arguments that name a call's input."""
    check_adata(adata)
    source = Source(checked_axis(axis), spelled("X" if use is None else use), find_metric(metric).name, transform)
    holder = source.use.partition(".")[0]
    locate(adata, source.use)
    if not source.is_expression and not holder.startswith(axis):
        raise InputError(f"{argument('use', source.use)} has no row for each {axis}, so it cannot serve axis={axis!r}.")
    if holder in {"obsp", "varp"} and metric != "precomputed":
        raise InputError(
            f"{argument('use', source.use)} holds pairwise values: pass {argument('metric', 'precomputed')} with it."
        )
    if mask is not None:
        if not source.is_expression:
            raise InputError(
                f"{argument('mask')} selects genes, and {source.use} has none. Pass {argument('use', 'X')} or a layer."
            )
        source = source.narrowed("var", _gene_mask(adata, mask))
    return source if restrict_to is None else source.narrowed(axis, _restriction(adata, axis, restrict_to))


def one_call_source(
    adata: AnnData, axis: str, use: Use, metric: MetricLike | None, mask: Mask, restrict_to: Restriction, transform: str
) -> Source:
    """Do as `choose_source` does, with the defaults of `consensus_cluster` for the matrix and the metric."""
    check_adata(adata)
    default = Source()
    if use is None and axis == "obs" and metric != "precomputed":
        default = _default(adata, metric, mask is not None, transform)
    use, metric = default.use if use is None else use, default.metric if default.metric == "precomputed" else metric
    source = choose_source(adata, axis, use, metric or "euclidean", mask, restrict_to, transform)
    if metric is None and axis == "var" and source.is_expression:
        return replace(source, metric="pearson")
    if transform == "auto" and (not source.is_expression or metric == "precomputed"):
        source = replace(source, transform="none")
    return replace(source, n_columns=default.n_columns)


def check_no_correction(adata: AnnData, asked: str) -> None:
    """Refuse to go back to ``X`` for what was ``asked``, if that drops a correction that the user has made."""
    if "neighbors" in adata.uns and is_corrected(adata, source := default_source(adata)):
        raise InputError(
            f"{asked} needs X, but the neighbours rest on {source.use}, whose correction X lacks. "
            f"Leave it out to keep the correction, or pass {argument('use', 'X')} to do without."
        )


def _default(adata: AnnData, metric: MetricLike | None, has_mask: bool, transform: str) -> Source:
    """Return the prepared representation. Arguments that concern genes mean ``X``, unless that loses a correction."""
    if has_mask or transform not in {"auto", "none"}:
        check_no_correction(adata, argument("mask") if has_mask else argument("transform", transform))
        return Source()
    if transform == "none" and "neighbors" not in adata.uns:
        return Source()
    source = default_source(adata)
    if metric is not None and source.metric == "precomputed":
        check_no_correction(adata, argument("metric"))
    return source if transform == "auto" or is_corrected(adata, source) else Source()


def _gene_mask(adata: AnnData, mask: Mask) -> Array:
    if not isinstance(mask, np.ndarray | pd.Series | list):
        mask = column(adata, "var", spelled(mask).removeprefix("var."))
    keep = np.asarray(_in_order(mask, adata.var_names) if isinstance(mask, pd.Series) else mask)
    if keep.dtype != bool or keep.shape != (adata.n_vars,):
        raise InputError(f"`mask` must hold one boolean for each of the {adata.n_vars:,} genes.")
    if not keep.any():
        raise InputError("`mask` selects no gene.")
    return keep


def _in_order(mask: pd.Series, genes: pd.Index) -> pd.Series:
    if mask.index.equals(genes) or isinstance(mask.index, pd.RangeIndex):
        return mask
    if not (mask.index.is_unique and genes.isin(mask.index).all()):
        raise InputError("`mask` is a Series whose index does not name each gene once.")
    return mask.loc[genes]


def _restriction(adata: AnnData, axis: str, restrict_to: Any) -> Array:
    if not isinstance(restrict_to, tuple | list) or len(restrict_to) != 2:
        raise InputError("`restrict_to` must be (column, categories), such as ('consensus', ['0', '3']).")
    name, wanted = restrict_to
    name = name if isinstance(name, str) else spelled(name).removeprefix(f"{axis}.")
    groups = column(adata, axis, name).astype("category")
    present = groups.cat.remove_unused_categories().cat.categories
    wanted = [str(value) for value in (wanted if pd.api.types.is_list_like(wanted) else [wanted])]
    if not wanted:
        raise InputError(f"`restrict_to` names no category of {name!r}.")
    if absent := [value for value in wanted if value not in present.astype(str)]:
        raise unknown(f"category of {name!r}:", absent[0], present)
    return np.asarray(groups.isin(present[present.astype(str).isin(wanted)]))
