"""A methods paragraph, written from what the result stores."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from inspect import signature
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum import _slots, get
from coquorum._display import cluster_word, noun, plural
from coquorum.plugin import BaseAlgorithm, installed

from ._verdict import tested

TRANSFORM_WORDS = {
    "counts": "Counts were scaled to the median depth (at most one million) and transformed by log(1 + x).",
    "log": "Values were transformed by log2.",
    "standardize": "Each feature was scaled to a mean of 0 and a variance of 1.",
}
_LIBRARIES = ("anndata", "numpy", "scipy", "numba")
# Columns of the table of runs that are no parameters.
_BOOKKEEPING = ["embedding", "method", "error", "weight", "repetition", "seed"]
_MAX_VALUES = 5


def methods(adata: AnnData, sides: list[_slots.Labels], preparation: str) -> str:
    """Say what was done, with the parameters and versions."""
    labels, seed = sides[0], sides[0].consensus.params.get("rng")
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    sentences = [
        preparation,
        *_input(adata, sides),
        *_steps(labels.consensus, int(labels.labelled.sum())),
        *(_runs(adata, labels) if _slots.has_runs(adata, labels) else []),
        *_consensus(adata, sides),
        *_markers(adata, labels),
        f"The random seed was {seed}." if isinstance(seed, Integral) else "",
        f"The result is from coquorum {labels.consensus.version}.",
        f"This report was written on Python {platform.python_version()} ({libraries}).",
    ]
    return " ".join(filter(None, sentences))


def _input(adata: AnnData, sides: list[_slots.Labels]) -> Iterator[str]:
    labels = sides[0]
    source = _slots.source_of(adata, labels.key)
    items = " and ".join(plural(int(side.labelled.sum()), noun(adata, side.axis)) for side in sides)
    if len(sides) == 2 and source.transform == "counts":
        yield "For the consensus fit, each count was replaced by the root of its share of its row."
    else:
        yield TRANSFORM_WORDS.get(source.transform, "")
    yield source.describe_filling()
    if not labels.consensus.has_data:
        yield f"Existing clusterings of {items} were combined."
    elif len(sides) == 2:
        yield f"The {items} were co-clustered (matrix {source.use})."
    elif source.is_expression:
        across = _slots.other(labels.axis)
        features = plural(len(source.names(adata, across)), noun(adata, across))
        yield f"The {items} were clustered on {features} (matrix {source.use}, metric {source.metric})."
    else:
        columns = f"the first {source.n_columns} columns of " if source.n_columns else ""
        yield f"The {items} were clustered on {columns}{source.use} (metric {source.metric})."


def _steps(record: _slots.ConsensusRecord, n_items: int) -> Iterator[str]:
    """Describe the recipe's steps up to the base runs. A result in format 1 has them in words already."""
    yield str(record.details.get("description", ""))
    if "embed" not in record.recipe or record.params["metric"] == "precomputed":
        return
    embed = record.recipe["embed"]
    if n := embed.get("n_components"):
        ranked = embed["genes"] and embed["n_ranking_components"]
        weighted = "Genes were weighted by their variance in the leading principal components. " if ranked else ""
        yield f"{weighted}The data was reduced to at most {n} components."
    if record.recipe.get("second_embedding"):
        yield "For half of the runs, each gene was first scaled to unit variance."
    yield "Coordinates were whitened by the covariance within the clusters of pilot runs."
    if (n_landmarks := record.details["n_landmarks"]) < n_items:
        yield f"The runs saw {n_landmarks:,} landmarks, and all other items took the labels of their nearest ones."


def _runs(adata: AnnData, labels: _slots.Labels) -> Iterator[str]:
    table = get.runs(adata, labels.key)
    made = table[table["error"] == ""]
    parts = [_method(str(name), runs) for name, runs in made.groupby("method", observed=True, sort=False)]
    yield f"The ensemble held {plural(len(made), 'run')}: {'; '.join(parts)}."
    if n_failed := len(table) - len(made):
        yield f"A further {n_failed:,} failed and were dropped."
    params = _slots.load(adata, labels.consensus.ensemble).params
    fractions = {noun(adata, labels.axis): params.get("item_fraction"), "feature": params.get("feature_fraction")}
    if drawn := [f"{x:.0%} of the {word}s" for word, x in fractions.items() if isinstance(x, float) and x < 1]:
        yield f"Each of {plural(params['n_runs'], 'repetition')} drew {' and '.join(drawn)} without replacement."


def _method(name: str, runs: pd.DataFrame) -> str:
    columns = runs.drop(columns=_BOOKKEEPING, errors="ignore").dropna(axis=1, how="all")
    given = {str(column): _span(values.dropna()) for column, values in columns.items()}
    return f"{len(runs):,} of {name}{_settings(_defaults(name) | given)}"


def _defaults(name: str) -> dict[str, Any]:
    """Return a method's parameters as they are when none is given; the table of runs has only those that were."""
    return {
        parameter: default
        for method in installed(BaseAlgorithm)
        if method.name == name
        for parameter in method.parameters
        if isinstance(default := signature(method.function).parameters[parameter].default, str | int | float)
    }


def _span(values: pd.Series) -> str:
    if values.dtype.kind not in "iuf":
        listed = " or ".join(map(str, values.unique()[:_MAX_VALUES]))
        return f"{listed} or others" if values.nunique() > _MAX_VALUES else listed
    low, high = (f"{x:.0f}" if x == round(x) else f"{x:.2g}" for x in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"


def _consensus(adata: AnnData, sides: list[_slots.Labels]) -> Iterator[str]:
    record = sides[0].consensus
    params = record.params
    chosen = {name: params[name] for name in ("weights", "min_cluster_size") if name in params}
    found = " and ".join(plural(int(side.consensus.n_clusters), cluster_word(side)) for side in sides)
    settings = _settings({**params.get("method_params", {}), **chosen})
    if "labels" in params:
        yield f"The {found} of {params['labels']!r} were kept as they were, and their confidence taken from these runs."
    else:
        yield f"The consensus function {params['method']}{settings} gave {found}. {record.reason}".strip()
    if "descend" in record.recipe:
        yield "Clusters that showed signs of parts were clustered again, with components and landmarks of their own."
    yield tested(sides[0])
    if n_pairs := 0 if record.constraints is None else len(record.constraints):
        yield f"The result was guided by {plural(n_pairs, 'must-link or cannot-link pair')}."
    for side in sides:
        if side.has_known_labels:
            known = plural(int(side.column(adata, "known").count()), noun(adata, side.axis))
            kind = "soft" if side.consensus.known_soft else "hard"
            yield f"The known labels of {known} served as {kind} constraints."


def _settings(params: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{name} {value if np.ndim(value) == 0 else 'as given'}" for name, value in params.items())
    return f" ({listed})" if listed else ""


def _markers(adata: AnnData, labels: _slots.Labels) -> Iterator[str]:
    if f"{labels.key}_markers" in _slots.keys(adata, "markers"):
        yield (
            "Markers were ranked by their mean in a cluster less that in the rest, "
            "divided by the sum of the two standard errors, from the highest value down."
        )
