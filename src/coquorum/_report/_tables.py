"""The tables of a report, as rows for the template."""

from typing import Any

import numpy as np
from anndata import AnnData

from coquorum import _slots, get
from coquorum.get._markers import ranked_markers
from coquorum.pl._cuts import shared_counts
from coquorum.pl._groups import Groups, symbols

from ._verdict import DOUBTFUL

_GENES_LISTED, _MOST_DOUBTFUL = 6, 50
_LEAST_SHARE = 0.02


def cluster_rows(adata: AnnData, labels: _slots.Labels, has_markers: bool) -> list[dict[Any, Any]]:
    """Return a row per cluster, with its colour, the columns of `get.clusters`, and its best markers or members."""
    groups = Groups.of(adata, labels)
    table = get.clusters(adata, labels.key).assign(name=groups.names, color=groups.colors)
    table["share"] = table["size"] / groups.total
    if "annotation" in table:
        table["annotation"] = table["annotation"].astype(object).where(table["annotation"].notna(), "")
    if has_markers:
        names = symbols(adata, "var")
        raised = ranked_markers(adata, labels, _GENES_LISTED).query("weight > 0 and difference > 0")
        table["genes"] = [", ".join(map(str, names[raised.index[raised["cluster"] == c]])) for c in labels.categories]
    elif labels.axis == "var":
        names, members = symbols(adata, "var"), groups.members(by=labels.column(adata, "confidence").to_numpy())
        table["genes"] = [", ".join(map(str, names[genes[:_GENES_LISTED]])) for genes in members]
    return list(table.to_dict("records"))


def cut_rows(cut: Groups, answer: Groups) -> list[dict[str, Any]]:
    """Return a row per cluster at some k, with the clusters of the answer that make up most of it."""
    rows = []
    for name, color, shared in zip(cut.names, cut.colors, shared_counts(cut, answer), strict=True):
        if size := int(shared.sum()):
            main = [i for i in np.argsort(-shared, kind="stable") if shared[i] >= _LEAST_SHARE * size]
            origin = ", ".join(f"{answer.names[i]} ({shared[i] / size:.0%})" for i in main)
            rows.append({"name": name, "color": color, "size": size, "origin": origin})
    return rows


def doubtful_rows(adata: AnnData, labels: _slots.Labels) -> list[dict[str, Any]]:
    """Return the doubtful items and the outliers, the least sure first, each with the cluster that came next."""
    confidence, is_outlier = (labels.column(adata, name).to_numpy() for name in ("confidence", "outlier"))
    rows = np.flatnonzero(labels.labelled & ((confidence < DOUBTFUL) | is_outlier))
    rows = rows[np.argsort(confidence[rows], kind="stable")][:_MOST_DOUBTFUL]
    if not len(rows) or len(labels.categories) < 2 or not (labels.is_unchanged or _slots.has_runs(adata, labels)):
        return []
    among_labelled = np.cumsum(labels.labelled)[rows] - 1
    shares = get.membership(adata, labels.key).to_numpy()[among_labelled]
    shares[np.arange(len(rows)), labels.codes[rows]] = -1  # leaves the other clusters to choose from
    names = _slots.frame(adata, labels.axis).index
    return [
        {
            "name": names[row],
            "cluster": labels.categories[labels.codes[row]],
            "confidence": confidence[row],
            "next": labels.categories[others.argmax()] if others.max() > 0 else "",
            "outlier": is_outlier[row],
        }
        for row, others in zip(rows, shares, strict=True)
    ]
