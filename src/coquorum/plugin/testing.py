"""A conformance kit: one check for each kind of plugin, to call from a plugin's own tests.

Each check raises `AssertionError`, or `PluginError`, with the promise that was broken. Keyword arguments go to the
plugin's function.

Examples
--------
>>> from coquorum.plugin import Clusterer, find
>>> check_clusterer(find(Clusterer, "hierarchical"), linkage="ward")
"""

import pickle
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from coquorum.core import Array, Ensemble, Items, Links

from . import _planted
from ._planted import COLUMNS, ROWS
from ._records import (
    Algorithm,
    BaseAlgorithm,
    Clusterer,
    CoClusterer,
    ConsensusFunction,
    Result,
    Validator,
    checked_labels,
    checked_result,
    checked_score,
)

__all__ = ["check_clusterer", "check_coclusterer", "check_consensus_function", "check_validator"]

# On three well-separated groups, anything that clusters at all gets past this adjusted Rand index.
_MIN_ARI = 0.5


def check_clusterer(record: Clusterer, **params: Any) -> None:
    """Check that a clusterer is repeatable and thread-safe, and finds clear groups in each input that it claims."""
    for what, k, tries in _base_outputs(record, [2, 3], params):
        _check_base_labels(record, tries, ROWS, k, what)


def check_coclusterer(record: CoClusterer, **params: Any) -> None:
    """Check that a co-clusterer is repeatable and thread-safe, and finds clear blocks on both axes."""
    for what, k, tries in _base_outputs(record, [(2, 2), (3, 3)], params):
        _require(record, len(tries[0]) == 2, "return row labels and column labels")
        for axis, truth in enumerate((ROWS, COLUMNS)):
            _check_base_labels(record, [both[axis] for both in tries], truth, k, what)


def check_consensus_function(record: ConsensusFunction, **params: Any) -> None:
    """Check that a consensus function is repeatable and thread-safe, and follows agreeing runs, incomplete too."""
    ks: list[Any] = [(3, 3)] if record.both_axes else [3] if record.needs_k else [3, None]
    n_columns = len(COLUMNS) if record.both_axes else None
    for incomplete, k, (note, links) in product((False, True), ks, _constraint_cases(record)):
        ensemble = _planted.ensemble(incomplete=incomplete)
        returned = _probe(record, (ensemble, k), params, items=_planted.items(), constraints=links, min_cluster_size=2)
        result = checked_result(record, returned, len(ROWS), n_columns, ensemble.n_runs)
        what = "runs with noise and items left out" if incomplete else "complete runs"
        _check_found(record, [result.labels], ROWS, k, what + note)


def check_validator(record: Validator, **params: Any) -> None:
    """Check that a validator is repeatable, ignores the names of clusters, and prefers the truth to chance."""
    fixtures = {"items": _planted.items(), "truth": ROWS, "column_truth": COLUMNS, "ensemble": _planted.ensemble()}

    def score(rows: Array, columns: Array) -> float:
        return checked_score(record, _probe(record, (rows,), params, column_labels=columns, **fixtures))

    rng = np.random.default_rng(0)
    true, chance = score(ROWS, COLUMNS), score(rng.permutation(ROWS), rng.permutation(COLUMNS))
    _require(record, np.isclose(true, score(2 - ROWS, 2 - COLUMNS)), "ignore the names of the clusters")
    if record.better is not None:
        prefers_truth = true > chance if record.better == "higher" else true < chance
        _require(record, prefers_truth, f"score the truth {record.better}")


def _constraint_cases(record: Algorithm) -> list[tuple[str, Links | None]]:
    """Return the constraints, and their absence, that the function says it copes with, each with words for it."""
    cases: list[tuple[str, Links | None]] = [] if "constraints" in record.needed else [("", None)]
    if record.wants("constraints"):
        cases.append((" and constraints", _planted.constraints()))
    return cases


def _base_outputs(record: BaseAlgorithm, ks: list[Any], params: Mapping[str, Any]) -> list[tuple[str, Any, list[Any]]]:
    """Return, for each input, its description, the ``n_clusters`` passed, and the outputs for a few seeds.

    A base run may be unlucky, which is what ensembles are for.
    """
    k = None if record.k == "unused" else ks if record.all_k else ks[-1]
    outputs = []
    for (what, items), (note, links) in product(_planted.claimed_inputs(record).items(), _constraint_cases(record)):
        first = _probe(record, (items, k), params, constraints=links)
        generators = map(np.random.default_rng, (1, 2, 3))
        more = [record.call(items, k, params=params, rng=rng, constraints=links) for rng in generators]
        outputs.append((what + note, k, [first, *more]))
    return outputs


def _probe(record: Algorithm, args: tuple[Any, ...], params: Mapping[str, Any], **fixtures: Any) -> Any:
    """Call the function alone, from threads, and after pickling; check for side effects, and return its output."""

    def call(algorithm: Algorithm) -> Any:
        return algorithm.call(*args, params=params, rng=np.random.default_rng(0), **fixtures)

    try:
        copy = pickle.loads(pickle.dumps(record))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise AssertionError(f"The {record.kind} {record.name!r} must be picklable: {error}") from None
    inputs = [*args, *fixtures.values()]
    contents, global_generator = _contents(inputs), _global_generator()
    first = call(record)
    _require(record, _contents(inputs) == contents, "leave its inputs alone")
    _require(record, _global_generator() == global_generator, "draw only from `rng`")
    with ThreadPoolExecutor(3) as pool:
        same = [_contents([again]) == _contents([first]) for again in pool.map(call, [record, record, copy])]
    _require(record, all(same), "give the same answer for the same seed, also from several threads")
    return first


def _global_generator() -> bytes:
    return pickle.dumps(np.random.get_state())  # noqa: NPY002


def _contents(things: Sequence[Any]) -> str:
    """Spell out the numbers in some inputs or outputs, so that they can be compared."""
    return repr([_numbers(thing) for thing in things])


def _numbers(thing: Any) -> Any:
    match thing:
        case Items():
            return _numbers(thing.values)
        case Ensemble():
            return _numbers(thing.labels)
        case Links():
            return _numbers(thing.pairs)
        case Result():
            return _numbers((thing.labels, thing.column_labels))
        case tuple() | list():
            return [_numbers(part) for part in thing]
    return (thing.toarray() if sparse.issparse(thing) else np.asarray(thing)).tolist()


def _check_base_labels(record: BaseAlgorithm, tries: list[Any], truth: Array, k: Any, what: str) -> None:
    if isinstance(k, list):  # a column for each k, of which the last is the true one
        labels = [checked_labels(record, returned, (len(truth), len(k)))[:, -1] for returned in tries]
    else:
        labels = [checked_labels(record, returned, truth.shape) for returned in tries]
    _check_found(record, labels, truth, k, what)


def _check_found(record: Algorithm, tries: list[Array], truth: Array, k: Any, what: str) -> None:
    n_found = max(len(np.unique(labels[labels >= 0])) for labels in tries)
    _require(record, k is None or n_found <= 3, f"give at most 3 clusters, given {what}")
    runs = Ensemble(np.column_stack([np.unique(labels, return_inverse=True)[1] for labels in tries]))
    _require(record, runs.overlap(truth).kappa().max() > _MIN_ARI, f"find three plain groups, given {what}")


def _require(record: Algorithm, holds: Any, promise: str) -> None:
    if not holds:
        raise AssertionError(f"The {record.kind} {record.name!r} must {promise}.")
