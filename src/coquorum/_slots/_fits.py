"""Store a recipe and what it fitted, and read them back for `recut` and `predict`.

The fit lies with the runs, which every recut of a result shares. Nothing is imported by a stored name.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd
from anndata import AnnData

from coquorum._execution import within
from coquorum.core import Array, InputError, some, spread, warn
from coquorum.plugin import Algorithm, ConsensusFunction, builtin
from coquorum.recipes import Fit, Model, Recipe
from coquorum.steps import (
    ClusterTree,
    Components,
    ConsensusResult,
    Embedding,
    Imputation,
    Normalization,
    Scaling,
    Whitening,
)

from ._access import frame
from ._ensembles import has_runs
from ._labels import Labels
from ._records import ConsensusRecord, EnsembleRecord, load
from ._source import Source
from ._storable import PLACEHOLDER
from ._store import Entry
from ._trees import described_tree, rebuilt_tree

_Part = TypeVar("_Part")

_DEFAULTS = Recipe()


def described(value: Any) -> Any:
    """Return a recipe, a step or a fitted part of one as nested dicts, with algorithms by name."""
    if isinstance(value, Algorithm):
        return value.name
    if is_dataclass(value):
        return {each.name: described(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, Mapping):
        return {described(key): described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    return type(value).__name__ if hasattr(value, "fit_predict") else value


def described_steps(**steps: Any) -> dict[str, Any]:
    """Describe each step that is not skipped, with the name of its class."""
    return {
        name: {"step": _class_name(step), **described(step)} if is_dataclass(step) else step
        for name, step in steps.items()
    }


def stored_recipe(record: ConsensusRecord, *names: str) -> Recipe:
    """Return a recipe whose steps of these ``names`` are as they were stored."""
    steps = {}
    for name in names:
        cls, stored = type(getattr(_DEFAULTS, name)), dict(record.recipe[name])
        if stored.get("step", cls.__name__) != cls.__name__:
            warn(f"The step {stored['step']} is not stored with {record.key!r}, so `{cls.__name__}` takes its place.")
        params = stored.get("params", {})
        if lost := [key for key, value in params.items() if isinstance(value, str) and value.startswith(PLACEHOLDER)]:
            raise InputError(
                f"{some(lost)} could not be stored with {record.key!r}. Call `consensus` on {record.ensemble!r}."
            )
        if "method" in stored:
            stored["method"] = builtin(ConsensusFunction, stored["method"])
        steps[name] = _rebuilt(cls, stored)
    return Recipe(**steps)


def put_fit(entry: Entry, adata: AnnData, source: Source, fit: Fit, kept: Array | None) -> None:
    """Add ``fit`` to the entry of its runs. ``kept`` marks, among the items of ``source``, those that it saw."""
    ensemble, result, mask = fit.ensemble, fit.result, within(source.selected(source.axis), kept)
    tree = cast("ClusterTree", result.tree)
    numbers = np.full(len(result.labels), -1, np.int32)
    landmarks = ensemble.landmarks if fit.model is None or fit.model.rows is None else fit.model.rows
    numbers[landmarks] = np.arange(len(landmarks))
    table = {
        "landmark": spread(numbers, mask, -1),
        "outlier_score": spread(ensemble.outlier_scores.astype(np.float32), mask, np.nan),
        "leaf": spread(tree.leaves, mask, -1),
        "outlier": spread(result.outlier, mask, False),
    }
    for name, values in (("confidence", tree.confidences), ("membership", tree.memberships)):
        table |= {f"{name}_{i}": spread(column.astype(np.float32), mask, 1) for i, column in enumerate(values.T, 1)}
    entry.put("_items", pd.DataFrame(table, frame(adata, source.axis).index, copy=False))
    found = {"reason": result.reason, "p_value": result.p_value, "made_by": result.made_by, "details": result.details}
    entry.record["fit"] = {"found": found, "tree": described_tree(tree)}
    if fit.model is not None and type(fit.normalization) is Normalization and source.axis == "obs":
        entry.record["fit"] |= {
            "normalization": described(fit.normalization),
            "embedding": described(fit.model.embedding),
            "whitening": described(fit.model.whitening),
            "landmarks": fit.model.landmarks._asdict(),
            "genes": pd.DataFrame({"name": source.names(adata, "var")}) if source.is_expression else None,
        }


class StoredFit(NamedTuple):
    """A fit, for the items that are still there."""

    #: The ``"fit"`` of the record of the runs.
    content: Mapping[str, Any]
    #: Per item of the whole axis: its number as a ``landmark`` or -1, its ``outlier_score`` or NaN if it was not
    #: clustered, and its ``outlier`` flag, its ``leaf`` in the first tree, and its scores from the runs at each depth.
    items: pd.DataFrame

    def found(self, rows: Array, weights: Array) -> ConsensusResult:
        """Return the recipe's first answer for the items in the mask ``rows``, without its cuts."""
        found, items = self.content["found"], self.items[rows]
        scores = (items.filter(regex=f"^{name}_").to_numpy(np.float16) for name in ("confidence", "membership"))
        tree = rebuilt_tree(self.content["tree"], items["leaf"].to_numpy(), *scores)
        labels, outlier = tree.labels(tree.n_answer), items["outlier"].to_numpy()
        return ConsensusResult(
            labels,
            outlier,
            weights,
            found["reason"],
            found["made_by"],
            tree=tree,
            details=found["details"],
            p_value=float(
                next(iter(tree.splits["p_value"]), found["p_value"] if self.content["tree"]["splits"].empty else np.nan)
            ),
        )

    @property
    def genes(self) -> pd.Index:
        """The names of the genes that were normalised."""
        return pd.Index(self.content["genes"]["name"].astype(object))

    @property
    def normalization(self) -> Normalization:
        """What `Normalize` learned."""
        stored = self.content["normalization"]
        parts = {
            "scaling": _rebuilt(Scaling, stored["scaling"]),
            "imputation": _rebuilt(Imputation, stored["imputation"]),
        }
        return _rebuilt(Normalization, {**stored, **parts})

    def model(self, labels: Labels) -> tuple[Model, Array] | None:
        """Return the model on the labelled landmarks, and their clusters; ``None`` unless every cluster has some."""
        numbers = self.items["landmark"].to_numpy()
        present = (numbers >= 0) & labels.labelled
        if "embedding" not in self.content or len(np.unique(labels.codes[present])) < len(labels.categories):
            return None
        landmarks = Components(**self.content["landmarks"]).take(numbers[present])
        model = Model(
            _rebuilt(Embedding, self.content["embedding"]), _rebuilt(Whitening, self.content["whitening"]), landmarks
        )
        return model, labels.codes[present].astype(np.int32)


def stored_fit(adata: AnnData, labels: Labels) -> StoredFit | None:
    """Return the fit behind ``labels``, if a recipe made them and their runs are still stored."""
    if not has_runs(adata, labels) or "landmarks" not in labels.consensus.recipe:
        return None
    record = load(adata, labels.consensus.ensemble, EnsembleRecord)
    items = getattr(adata, f"{labels.axis}m").get(f"{record.key}_items")
    return None if record.fit is None or items is None else StoredFit(record.fit, items)


def _class_name(step: Any) -> str:
    cls = type(step)
    return cls.__name__ if cls.__module__.partition(".")[0] == "coquorum" else f"{cls.__module__}.{cls.__name__}"


def _rebuilt(cls: type[_Part], stored: Mapping[str, Any]) -> _Part:
    return cls(**{each.name: stored[each.name] for each in fields(cast("Any", cls)) if each.name in stored})
