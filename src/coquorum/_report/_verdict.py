"""The consensus result in plain words, and in tables as rows for the template."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots, get
from coquorum._display import Groups, cluster_word, noun, plural, shared_counts
from coquorum._results import consensus_per_axis, has_tree, ranked_markers, symbols

#: An item with less confidence is called doubtful. The line is ours, and serves the wording alone.
DOUBTFUL = 0.5
_GENES_LISTED, _MAX_DOUBTFUL = 6, 50
_MIN_SHARE, _MAX_NAMED = 0.02, 12
_PHRASES = {
    "unsupported": "Not told apart from a sibling in the tree",
    "constrained": "Parted from a sibling by the constraints alone",
    "gradient": "Part of a gradient, with no dip in density towards a sibling",
    "mixture": "The sum of two others, as doublets are",
}


@dataclass(frozen=True)
class Verdict:
    """How many clusters there are on one axis, why, and how sure that is."""

    headline: str
    sentences: list[str]

    @classmethod
    def of(cls, adata: AnnData, labels: _slots.Labels) -> "Verdict":
        """Put a stored consensus into words."""
        word, n_items, k = noun(adata, labels.axis), int(labels.labelled.sum()), len(labels.categories)
        sentences = _why(adata, labels)
        if k > 1:
            sentences += _how_sure(adata, labels, word)
        if labels.is_unchanged and _is_constrained(adata, labels):
            sentences.append(_constraints_met(labels, word))
        if n_left := len(labels.codes) - n_items:
            sentences.append(f"Left out, and without a label: {plural(n_left, word)}.")
        clusters = plural(k, cluster_word(labels)) if k > 1 else f"a single {cluster_word(labels)}"
        return cls(f"{plural(n_items, word)} {'falls' if n_items == 1 else 'fall'} into {clusters}", sentences)


def _why(adata: AnnData, labels: _slots.Labels) -> list[str]:
    if not labels.is_unchanged:
        return ["The items or the clusters were edited after the analysis; the confidences are still those it gave."]
    evidence = _evidence(adata, labels) if has_tree(labels) else [tested(labels)]
    return list(filter(None, [str(labels.consensus.reason), *evidence]))


def _evidence(adata: AnnData, labels: _slots.Labels) -> Iterator[str]:
    """Say which clusters are of which kind, and what lies above and below them."""
    word, kinds = cluster_word(labels), kinds_of(adata, labels).dropna()
    if len(kinds) and (kinds == "distinct").all():
        yield f"A dip in density parts each {word} from its sibling in the tree."
    for kind, phrase in _PHRASES.items():
        if len(names := kinds.index[kinds == kind]):
            more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
            yield f"{phrase}: {word}{'s' * (len(names) > 1)} {', '.join(names[:_MAX_NAMED])}{more}."
    frame, k = _slots.frame(adata, labels.axis), len(labels.categories)
    n_coarse, n_fine = (frame.get(f"{labels.key}_{level}", frame[labels.key]).nunique() for level in ("coarse", "fine"))
    if n_coarse < k:
        yield f"The {word}s form {plural(n_coarse, 'major group')}."
    if n_fine > k:
        yield f"Further supported splits make {plural(n_fine, f'fine {word}')}."


def kinds_of(adata: AnnData, labels: _slots.Labels) -> pd.Series:
    """Return the kind of each cluster."""
    return get.tree(adata, labels.key, n_markers=0)["kind"].reindex(labels.categories.astype(str))


def tested(labels: _slots.Labels) -> str:
    """Say how the clusters were tested. A result in format 1 has one test for all, and its reason has that for one."""
    record = labels.consensus
    if has_tree(labels):
        return (
            "Each split of the tree was tested for a dip in density and, failing that, for structure that no single "
            f"population has, at a family-wise error rate of {record.recipe['test']['alpha']:g}."
        )
    if math.isnan(record.p_value) or record.n_clusters == 1:
        return ""
    if record.p_value > record.params["alpha"]:
        return (
            f"The test for any clusters at all found none (p = {record.p_value:.2f}), so these divide one population."
        )
    # The value is a bound: a Monte Carlo test cannot go below one over its number of null replicates.
    thousandths = max(math.ceil(round(1000 * record.p_value, 6)), 1)
    return f"The test for any clusters at all gave a p-value of at most {thousandths / 1000:g}."


def _how_sure(adata: AnnData, labels: _slots.Labels, word: str) -> list[str]:
    confidence = labels.column(adata, "confidence").to_numpy()[labels.labelled]
    n_doubtful, n_outliers = int((confidence < DOUBTFUL).sum()), int(labels.column(adata, "outlier").sum())
    doubtful = f"No {word} is"
    if n_doubtful:
        share = f"{n_doubtful / len(confidence):.0%}" if 100 * n_doubtful >= len(confidence) else "under 1%"
        doubtful = f"{plural(n_doubtful, word)}, or {share}, {'is' if n_doubtful == 1 else 'are'}"
    outliers = "There are no outliers."
    if n_outliers:
        outliers = f"{plural(n_outliers, 'outlier')} fitted no {cluster_word(labels)} and went to the nearest one."
    return [
        f"The mean confidence is {confidence.mean():.2f} on a scale from 0 to 1.",
        f"{doubtful} doubtful (a confidence below {DOUBTFUL}).",
        outliers,
    ]


def _is_constrained(adata: AnnData, labels: _slots.Labels) -> bool:
    """Tell whether this axis had known labels or pairs. The first axis of a result lists the pairs of both."""
    pairs = consensus_per_axis(adata, labels.key)[0].consensus.constraints
    return labels.has_known_labels or (pairs is not None and labels.axis in set(pairs["axis"]))


def _constraints_met(labels: _slots.Labels, word: str) -> str:
    unmet = labels.consensus.unmet
    if unmet is None or unmet.empty:
        return f"Every constraint among the {word}s is met."
    n_soft = int(unmet["soft"].sum())
    return f"Constraints not met: {len(unmet) - n_soft:,} hard and {n_soft:,} soft."


def cluster_rows(adata: AnnData, labels: _slots.Labels, has_markers: bool) -> list[dict[Any, Any]]:
    """Return a row per cluster, with its colour, the columns of `get.clusters`, and its best markers or members."""
    groups = Groups.of(adata, labels)
    table = get.clusters(adata, labels.key).assign(name=groups.names, color=groups.colors)
    table["share"] = table["size"] / groups.total
    if has_tree(labels):
        table["kind"] = kinds_of(adata, labels).fillna("").to_numpy()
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
            main = [i for i in np.argsort(-shared, kind="stable") if shared[i] >= _MIN_SHARE * size]
            origin = ", ".join(f"{answer.names[i]} ({shared[i] / size:.0%})" for i in main)
            rows.append({"name": name, "color": color, "size": size, "origin": origin})
    return rows


def doubtful_rows(adata: AnnData, labels: _slots.Labels) -> list[dict[str, Any]]:
    """Return the doubtful items and the outliers, the least sure first, each with the cluster that came next."""
    confidence, is_outlier = (labels.column(adata, name).to_numpy() for name in ("confidence", "outlier"))
    rows = np.flatnonzero(labels.labelled & ((confidence < DOUBTFUL) | is_outlier))
    rows = rows[np.argsort(confidence[rows], kind="stable")][:_MAX_DOUBTFUL]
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
