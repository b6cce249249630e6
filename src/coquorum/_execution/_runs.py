"""Carry out planned tasks, and gather their labels into an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from coquorum.core import NOISE, UNSEEN, Array, Ensemble, InputError, Items, Links, spread, warn
from coquorum.plugin import CoClusterer, PluginError, checked_labels

from ._arguments import K, per_axis
from ._plan import Task
from ._workers import Workers

_Axis = TypeVar("_Axis", Ensemble, Links)
#: A run's labels for each axis, or what went wrong.
_Outcome: TypeAlias = list[Array] | Exception


@dataclass(frozen=True)
class Runs:
    """An ensemble, with its table: a row for each run that was tried, where a failed one has an ``error``."""

    ensemble: Ensemble
    table: pd.DataFrame
    #: The whitened coordinates of the items, if the runs are those of a recipe.
    coordinates: Array | None = None

    def joined(self, other: "Runs", column: str) -> "Runs":
        """Return these runs and the ``other`` ones on the same items, with a ``column`` that says 1 or 2."""
        both = (self, other)
        labels, ks = np.hstack([r.ensemble.labels for r in both]), np.concatenate([r.ensemble.n_clusters for r in both])
        tables = [runs.table.assign(**{column: number}) for number, runs in enumerate(both, 1)]
        return Runs(Ensemble(labels, n_clusters=ks), pd.concat(tables, ignore_index=True))

    def with_noise_items(self, masks: Sequence[Array | None]) -> "Runs":
        """Add, on each axis, the items outside its mask, as noise in every run."""
        axes = [
            Ensemble(spread(axis.labels, mask, NOISE), n_clusters=axis.n_clusters)
            for axis, mask in zip(axes_of(self.ensemble), masks, strict=True)
        ]
        return Runs(
            paired(axes), self.table, None if self.coordinates is None else spread(self.coordinates, masks[0], 0)
        )


class _Run(NamedTuple):
    task: Task
    k: K | None
    outcome: _Outcome


def execute(items: Items, tasks: Sequence[Task], workers: Workers, links: Links | None = None) -> Runs:
    """Run the tasks. A run that raises is dropped with a warning, unless most of its method's runs do."""
    outcomes: list[list[_Outcome]] = workers.map(_do, (items, links), tasks, "Base runs")
    runs = [
        _Run(task, k, outcome)
        for task, per_k in zip(tasks, outcomes, strict=True)
        for k, outcome in zip(task.ks, per_k, strict=True)
    ]
    _report_failures(runs)
    done = [run for run in runs if isinstance(run.outcome, list)]
    columns = _assemble(done, 1, items.shape[1]) if isinstance(tasks[0].algorithm, CoClusterer) else None
    return Runs(_assemble(done, 0, len(items), columns), pd.DataFrame([_describe(run) for run in runs]))


def axes_of(first: _Axis) -> list[_Axis]:
    """Return runs or constraints, and those on the other axis if there is one."""
    return [first] if first.T is None else [first, first.T]


def paired(axes: Sequence[Ensemble]) -> Ensemble:
    """Return the first of one or two new ensembles, after making each the other's ``T``."""
    if len(axes) == 2:
        axes[0].T, axes[1].T = axes[1], axes[0]
    return axes[0]


def label_dtype(n_clusters: int) -> np.dtype[Any]:
    """Return the smallest signed type that holds this many cluster numbers."""
    return np.min_scalar_type(-max(n_clusters, 1))


def _do(shared: tuple[Items, Links | None], task: Task) -> list[_Outcome]:
    whole, links = shared
    items = whole.cached(task.view, lambda: task.view(whole)).subset(task.sample.rows, task.sample.features)
    links = (
        links.block(task.sample.rows, task.sample.features) if links and task.algorithm.wants("constraints") else None
    )
    rng = np.random.default_rng(task.seed)
    outcomes: list[_Outcome] = []
    for ks in [task.ks] if task.algorithm.all_k else [[k] for k in task.ks]:
        try:
            outcomes += _fit(task, items, ks, rng, links)
        except Exception as error:
            outcomes += [error] * len(ks)
    return outcomes


def _fit(
    task: Task, items: Items, ks: Sequence[K | None], rng: np.random.Generator, links: Links | None
) -> list[list[Array]]:
    """Call the algorithm once, and return for each of ``ks`` its labels on each axis."""
    algorithm = task.algorithm
    many = algorithm.all_k and ks[0] is not None
    returned = algorithm.call(items, list(ks) if many else ks[0], params=task.params, rng=rng, constraints=links)
    if not isinstance(algorithm, CoClusterer):
        returned = (returned,)
    elif not isinstance(returned, tuple | list) or len(returned) != 2:
        raise PluginError(f"The co-clusterer {algorithm.name!r} must return row labels and column labels.")
    by_axis = []
    for labels, n in zip(returned, items.shape, strict=False):
        table = checked_labels(algorithm, labels, (n, len(ks)) if many else (n,))
        by_axis.append(_compact(table.reshape(n, -1).T))
    return [list(axes) for axes in zip(*by_axis, strict=True)]


def _compact(runs: Array) -> Array:
    """Mark noise, and renumber labels that are too large to be plain cluster numbers."""
    numbers = runs if runs.max() < runs.shape[1] else np.unique(runs, return_inverse=True)[1]
    return np.where(runs < 0, NOISE, numbers).astype(label_dtype(int(numbers.max()) + 1))


def _report_failures(runs: list[_Run]) -> None:
    failed = [(run.task.algorithm.name, run.outcome) for run in runs if isinstance(run.outcome, Exception)]
    for name in dict(failed):
        errors = [error for failing, error in failed if failing == name]
        n_tried = sum(run.task.algorithm.name == name for run in runs)
        # A mistake in the input is no accident of one run.
        if mistakes := [error for error in errors if isinstance(error, InputError | PluginError)]:
            raise mistakes[0]
        if 2 * len(errors) > n_tried:
            errors[0].add_note(f"{len(errors)} of the {n_tried} runs of {name!r} failed.")
            raise errors[0]
        warn(f"Dropped {len(errors)} of {n_tried} runs of {name!r}: {errors[0]!r}")


def _assemble(runs: list[_Run], axis: int, n: int, columns: Ensemble | None = None) -> Ensemble:
    parts = [run.outcome[axis] for run in runs if isinstance(run.outcome, list)]
    by_run = np.full((len(runs), n), UNSEEN, np.result_type(*{part.dtype for part in parts}))
    for labels, run, part in zip(by_run, runs, parts, strict=True):
        drawn = run.task.sample.features if axis else run.task.sample.rows
        labels[slice(None) if drawn is None else drawn] = part
    ks = [per_axis(run.k)[axis] or int(part.max()) + 1 for run, part in zip(runs, parts, strict=True)]
    return Ensemble(np.ascontiguousarray(by_run.T), n_clusters=np.array(ks).clip(0), columns=columns)


def _describe(run: _Run) -> dict[str, Any]:
    task = run.task
    return {
        "method": task.algorithm.name,
        "repetition": task.sample.repetition,
        **task.view.describe(),
        **task.params,
        "error": repr(run.outcome) if isinstance(run.outcome, Exception) else "",
    }
