"""Readings of a stored result that `get`, `tl` and the front ends share."""

from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum.core import Array, InputError, Items, MetricLike, one_hot
from coquorum.steps import UNSUPPORTED

Direction: TypeAlias = Literal["up", "down"]

# Up to this many features, distances are not dominated by noise, and silhouettes use the features as they are.
_MAX_FEATURES_WITHOUT_PCA = 100
_SYMBOL_COLUMNS = ("symbol", "gene_symbol", "gene_symbols", "gene_name", "feature_name")


def read_result(adata: AnnData, key: str) -> _slots.Labels:
    """Return the labels of a stored consensus."""
    return _slots.read_labels(adata, key_with_runs(adata, key, "consensus"))


def key_with_runs(adata: AnnData, key: str, *kinds: str) -> str:
    """Return the key of a result of one of these ``kinds``, for a plot that needs its base runs."""
    key = _slots.find_key(adata, key, *kinds, "prediction")
    if key in _slots.keys(adata, "prediction"):
        raise InputError(f"{key!r} is a prediction, which has no base runs. Draw this plot on its reference.")
    return key


def consensus_per_axis(adata: AnnData, key: str) -> list[_slots.Labels]:
    """Return the labels of a consensus on each axis that it has, ``obs`` first."""
    labels = read_result(adata, key)
    partner = [read_result(adata, labels.partner)] if labels.partner else []
    return sorted([labels, *partner], key=lambda each: each.axis)


def rows_and_columns(adata: AnnData, key: str) -> tuple[_slots.Labels, _slots.Labels]:
    """Return the labels of a co-clustering on ``obs`` and on ``var``."""
    labels = _slots.read_labels(adata, key)
    if not labels.partner:
        raise InputError(f"{key!r} is no co-clustering: it clusters {labels.axis} alone. See `consensus_cocluster`.")
    partner = _slots.read_labels(adata, labels.partner)
    return (labels, partner) if labels.axis == "obs" else (partner, labels)


def stored_cuts(adata: AnnData, labels: _slots.Labels) -> dict[int, Array]:
    """Return, for each number of clusters that a consensus keeps, the cluster of each item; -1 for none."""
    table = getattr(adata, f"{labels.axis}m").get(f"{labels.key}_cuts", pd.DataFrame())
    return {int(k): np.where(labels.labelled, table[k].to_numpy(), -1) for k in table}


def has_matrix_per_k(labels: _slots.Labels) -> bool:
    """Tell whether each k has runs of its own, as in Monti's method."""
    return "cdf" in labels.consensus.details


def ranked_markers(
    adata: AnnData, labels: _slots.Labels, n_top: int | None, direction: Direction = "up"
) -> pd.DataFrame:
    """Return the table of `get.markers`, indexed by the genes' positions, since their names need not be unique."""
    name = f"{labels.key}_markers"
    record = _slots.load(adata, name, _slots.MarkersRecord) if name in _slots.keys(adata, "markers") else None
    if record is None or record.digest != _slots.digest(labels.codes):
        raise InputError(f"There are no markers for {labels.key!r} as it is now. Run `tl.markers` on it again.")
    axis = _slots.other(labels.axis)
    weights, differences = (np.asarray(_slots.slot(adata, f"{axis}m", name + suffix)) for suffix in ("", "_difference"))
    ascending = -differences if direction == "up" else differences
    # A cluster of one has no weights, and goes by its differences.
    genes = np.lexsort((ascending, np.sign(ascending) * weights), axis=0)[:n_top].T
    clusters, genes = np.repeat(np.arange(len(genes)), genes.shape[1]), genes.ravel()
    table = {
        "cluster": pd.Categorical.from_codes(clusters, labels.categories),
        "name": _slots.frame(adata, axis).index[genes],
        "weight": weights[genes, clusters],
        "difference": differences[genes, clusters],
        "significant": weights[genes, clusters] > record.thresholds[clusters],
    }
    if f"{axis}m.{name}_supported" in record.slots:
        table["significant"] &= np.asarray(_slots.slot(adata, f"{axis}m", f"{name}_supported"))[genes, clusters]
    return pd.DataFrame(table, index=genes)


def has_tree(labels: _slots.Labels) -> bool:
    """Tell whether these labels are a cut of a tested tree."""
    return isinstance(labels.record, _slots.ConsensusRecord) and labels.record.tree is not None


def supported_groups(adata: AnnData, labels: _slots.Labels) -> Array | None:
    """Return a number per cluster, the same for those that only an unsupported split parts; ``None`` if none does."""
    if not has_tree(labels):
        return None
    tree, rows = _slots.read_tree(adata, labels)
    groups = tree.ancestors(
        (tree.splits["kind"] != UNSUPPORTED).to_numpy() & (np.arange(len(tree.splits)) < tree.n_answer)
    )
    codes = labels.codes[rows]
    shared = one_hot(codes, len(labels.categories)).T @ one_hot(groups[tree.leaves])
    found = np.unique(shared.argmax(axis=1), return_inverse=True)[1]
    return found if (tree.splits["kind"] == UNSUPPORTED).any() and found.max() + 1 < len(found) else None


def scored_source(adata: AnnData, labels: _slots.Labels, use: _slots.Use, metric: MetricLike | None) -> _slots.Source:
    """Return the data that ``labels`` are scored on. For the rows of a co-clustering, it has the labelled columns."""
    source = _slots.source_for(adata, labels, use, metric)
    if labels.partner and labels.axis == "obs":
        return source.narrowed("var", _slots.read_labels(adata, labels.partner).labelled)
    return source


def silhouette_space(
    adata: AnnData, labels: _slots.Labels, items: Items, use: _slots.Use, metric: MetricLike | None
) -> Items:
    """Return ``items`` or, if the runs behind ``labels`` saw principal components of them, as many components.

    Among thousands of genes, noise brings all silhouette widths close to 0. A ``use`` or ``metric`` is taken as given.
    """
    has_pca = items.geometry in {"euclidean", "angular"} and items.shape[1] > _MAX_FEATURES_WITHOUT_PCA
    if use is None and metric is None and has_pca and (n := _n_components(adata, labels)):
        return Items(items.components(n))
    return items


def _n_components(adata: AnnData, labels: _slots.Labels) -> int:
    """Return the most principal components that a recipe gave a base run; 0 for runs made in any other way."""
    if not _slots.has_runs(adata, labels):
        return 0
    record = _slots.load(adata, _slots.ensemble_key(adata, labels.key), _slots.EnsembleRecord)
    # In other runs, `n_components` may be a parameter of the user's clusterer.
    is_recipe = any(slot.endswith("_coordinates") for slot in record.slots)
    return int(record.runs["n_components"].max()) if is_recipe else 0


def symbols(adata: AnnData, axis: str, column: str | None = None) -> pd.Index:
    """Return the names to show for an axis: those in ``column``, else gene symbols if there are any."""
    frame = _slots.frame(adata, axis)
    if column is None and axis == "var":
        column = next((name for name in frame if str(name).lower() in _SYMBOL_COLUMNS), None)
    if column is None:
        return frame.index
    given = _slots.column(adata, axis, column).astype(object)
    return pd.Index(np.where(given.isna() | (given == ""), frame.index, given), dtype=object)
