"""The answer in plain words."""

import math
from dataclasses import dataclass

from anndata import AnnData

from coquorum import _slots
from coquorum.pl._groups import read_result
from coquorum.pl._text import cluster_word, noun, plural

#: An item with less confidence is called doubtful. The line is ours, and serves the wording alone.
DOUBTFUL = 0.5


@dataclass(frozen=True)
class Verdict:
    """How many clusters there are on one axis, why, and how sure that is."""

    headline: str
    sentences: list[str]

    @classmethod
    def of(cls, adata: AnnData, labels: _slots.Labels) -> "Verdict":
        """Put a stored consensus into words."""
        word, n_items, k = noun(adata, labels.axis), int(labels.labelled.sum()), len(labels.categories)
        sentences = _why(labels)
        if k > 1:
            sentences += _how_sure(adata, labels, word)
        if labels.is_unchanged and _is_constrained(adata, labels):
            sentences.append(_constraints_met(labels, word))
        if n_left := len(labels.codes) - n_items:
            sentences.append(f"Left out, and without a label: {plural(n_left, word)}.")
        clusters = plural(k, cluster_word(labels)) if k > 1 else f"a single {cluster_word(labels)}"
        return cls(f"{plural(n_items, word)} {'falls' if n_items == 1 else 'fall'} into {clusters}", sentences)


def sides(adata: AnnData, key: str) -> list[_slots.Labels]:
    """Return the labels of a consensus on each axis that it has, ``obs`` first."""
    labels = read_result(adata, key)
    partner = [read_result(adata, labels.partner)] if labels.partner else []
    return sorted([labels, *partner], key=lambda side: side.axis)


def _why(labels: _slots.Labels) -> list[str]:
    if not labels.is_unchanged:
        return ["The items or the clusters were edited after the analysis; the confidences are still those it gave."]
    return list(filter(None, [str(labels.consensus.reason), tested(labels)]))


def tested(labels: _slots.Labels) -> str:
    """Give the outcome of the test for any clusters, if it was passed. After a failure, the reason has it."""
    p_value = labels.consensus.p_value
    if math.isnan(p_value) or p_value > labels.consensus.params["alpha"]:
        return ""
    # The value is a bound: a Monte Carlo test cannot go below one over its number of copies.
    thousandths = max(math.ceil(round(1000 * p_value, 6)), 1)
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
    """Tell whether this axis had known labels or pairs. The first side of a result lists the pairs of both."""
    pairs = sides(adata, labels.key)[0].consensus.constraints
    return labels.has_known_labels or (pairs is not None and labels.axis in set(pairs["axis"]))


def _constraints_met(labels: _slots.Labels, word: str) -> str:
    unmet = labels.consensus.unmet
    if unmet is None or unmet.empty:
        return f"Every constraint among the {word}s is met."
    n_soft = int(unmet["soft"].sum())
    return f"Constraints not met: {len(unmet) - n_soft:,} hard and {n_soft:,} soft."
