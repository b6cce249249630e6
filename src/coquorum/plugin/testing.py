"""A conformance kit: one check for each kind of plugin, to call from a plugin's own tests.

Each check raises `AssertionError`, or `PluginError`, with the promise that was broken. Keyword arguments go to the
plugin's function.

Examples
--------
>>> from coquorum.plugin import Clusterer, find
>>> check_clusterer(find(Clusterer, "hierarchical"), linkage="ward")
"""

import pickle
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse

from coquorum.core import NOISE, UNSEEN, Array, Ensemble, Geometry, Items, Links, MetricLike

from ._records import Algorithm, BaseAlgorithm, Clusterer, CoClusterer, ConsensusFunction, Validator
from ._returns import checked_labels, checked_result, checked_score

__all__ = ["check_clusterer", "check_coclusterer", "check_consensus_function", "check_validator"]

_ROWS, _COLUMNS = np.repeat([0, 1, 2], [30, 25, 20]), np.repeat([0, 1, 2], [10, 8, 6])
_METRICS: dict[Geometry, MetricLike] = {
    "euclidean": "euclidean",
    "manhattan": "manhattan",
    "angular": "pearson",
    "axial": "abs_uncentered",
    "pairwise": "chebyshev",
}
# On three plain groups, anything that clusters at all gets past this adjusted Rand index.
_RECOVERED = 0.5


def check_clusterer(record: Clusterer, **params: Any) -> None:
    """Check that a clusterer is repeatable and thread-safe, and finds plain groups in each input that it claims."""
    k = None if record.k == "unused" else [2, 3] if record.all_k else 3
    shape = (len(_ROWS), 2) if isinstance(k, list) else (len(_ROWS),)
    for what, items in _claimed_inputs(record).items():
        tries = [checked_labels(record, returned, shape) for returned in _tries(record, (items, k), params)]
        _check_found(record, [labels.reshape(len(_ROWS), -1)[:, -1] for labels in tries], _ROWS, 3 if k else None, what)


def check_coclusterer(record: CoClusterer, **params: Any) -> None:
    """Check that a co-clusterer is repeatable and thread-safe, and finds plain blocks on both axes."""
    for what, items in _claimed_inputs(record, ("euclidean",)).items():
        tries = _tries(record, (items, (3, 3)), params)
        _require(record, len(tries[0]) == 2, "return row labels and column labels")
        for axis, truth in enumerate((_ROWS, _COLUMNS)):
            _check_found(record, [checked_labels(record, both[axis], truth.shape) for both in tries], truth, 3, what)


def check_consensus_function(record: ConsensusFunction, **params: Any) -> None:
    """Check that a consensus function is repeatable and thread-safe, and follows runs that agree, with gaps too."""
    ks: list[Any] = [(3, 3)] if record.both_axes else [3] if record.needs_k else [3, None]
    n_columns = len(_COLUMNS) if record.both_axes else None
    for what, gaps in (("complete runs", False), ("runs with noise and items left out", True)):
        for k in ks:
            ensemble = _ensemble(gaps)
            returned = _probe(record, (ensemble, k), params, items=_items())
            result = checked_result(record, returned, len(_ROWS), n_columns, ensemble.n_runs)
            _check_found(record, [result.labels], _ROWS, 3 if k else None, what)
    if record.wants("constraints"):
        links, columns = _cannot_link(len(_ROWS)), _cannot_link(len(_COLUMNS))
        links.T, columns.T = columns, links
        returned = _probe(record, (_ensemble(False), ks[0]), params, items=_items(), constraints=links)
        _check_found(
            record, [checked_result(record, returned, len(_ROWS), n_columns, 8).labels], _ROWS, 3, "constraints"
        )


def check_validator(record: Validator, **params: Any) -> None:
    """Check that a validator is repeatable, ignores the names of clusters, and prefers the truth to chance."""
    fixtures = {"items": _items(), "truth": _ROWS, "column_truth": _COLUMNS, "ensemble": _ensemble(False)}

    def score(rows: Array, columns: Array) -> float:
        return checked_score(record, _probe(record, (rows,), params, column_labels=columns, **fixtures))

    rng = np.random.default_rng(0)
    true, chance = score(_ROWS, _COLUMNS), score(rng.permutation(_ROWS), rng.permutation(_COLUMNS))
    _require(record, np.isclose(true, score(2 - _ROWS, 2 - _COLUMNS)), "ignore the names of the clusters")
    if record.better is not None:
        _require(
            record, true > chance if record.better == "higher" else true < chance, f"score the truth {record.better}"
        )


def _probe(record: Algorithm, args: tuple[Any, ...], params: Mapping[str, Any], **fixtures: Any) -> Any:
    """Call the function alone, from threads, and after pickling; check its manners, and return its answer."""

    def call(algorithm: Algorithm) -> Any:
        return algorithm.call(*args, params=params, rng=np.random.default_rng(0), **fixtures)

    def state() -> bytes:
        given = [
            getattr(x, "values", getattr(x, "labels", getattr(x, "pairs", x))) for x in (*args, *fixtures.values())
        ]
        return pickle.dumps([x.toarray() if sparse.issparse(x) else x for x in given])

    try:
        copy = pickle.loads(pickle.dumps(record))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise AssertionError(f"The {record.kind} {record.name!r} must be picklable: {error}") from None
    inputs, global_generator = state(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    first = call(record)
    _require(record, state() == inputs, "leave its inputs alone")
    _require(record, pickle.dumps(np.random.get_state()) == global_generator, "draw only from `rng`")  # noqa: NPY002
    with ThreadPoolExecutor(3) as pool:
        same = [_answer(again) == _answer(first) for again in pool.map(call, [record, record, copy])]
    _require(record, all(same), "give the same answer for the same seed, also from several threads")
    return first


def _tries(record: Algorithm, args: tuple[Any, ...], params: Mapping[str, Any]) -> list[Any]:
    """Return the answers for a few seeds: a base run may be unlucky, which is what ensembles are for."""
    more = [record.call(*args, params=params, rng=np.random.default_rng(seed)) for seed in (1, 2, 3)]
    return [_probe(record, args, params), *more]


def _answer(returned: Any) -> str:
    parts = returned if isinstance(returned, tuple) else [getattr(returned, "labels", returned)]
    return repr([np.asarray(part).tolist() for part in parts])


def _check_found(record: Algorithm, tries: list[Array], truth: Array, k: int | None, what: str) -> None:
    most = max(len(np.unique(labels[labels >= 0])) for labels in tries)
    _require(record, k is None or most <= k, f"give at most {k} clusters, given {what}")
    runs = Ensemble(np.column_stack([np.unique(labels, return_inverse=True)[1] for labels in tries]))
    _require(record, runs.overlap(truth).kappa().max() > _RECOVERED, f"find three plain groups, given {what}")


def _require(record: Algorithm, holds: Any, promise: str) -> None:
    if not holds:
        raise AssertionError(f"The {record.kind} {record.name!r} must {promise}.")


def _items(metric: MetricLike = "euclidean") -> Items:
    means = np.where(_ROWS[:, None] == _COLUMNS, 30, 1)
    return Items(np.random.default_rng(0).poisson(means).astype(np.float64), metric)


def _claimed_inputs(record: BaseAlgorithm, among: tuple[Geometry, ...] = ()) -> dict[str, Items]:
    distances = _items().distances
    nearest = np.argsort(np.argsort(distances, axis=1), axis=1) <= 15
    inputs = {geometry: _items(metric) for geometry, metric in _METRICS.items()}
    inputs["precomputed"] = Items(distances, "precomputed")
    inputs["graph"] = Items(sparse.csr_array(distances * nearest), "precomputed")
    claimed = {f"the {name} geometry": inputs[name] for name in record.geometries if name in (among or inputs)}
    if record.sparse and "euclidean" in record.geometries:
        claimed["a sparse matrix"] = Items(sparse.csr_array(_items().values))
    return claimed


def _ensemble(gaps: bool) -> Ensemble:
    rng, axis = np.random.default_rng(0), None
    for truth in (_COLUMNS, _ROWS):
        labels = np.column_stack([rng.permutation(3)[truth] for _ in range(8)])
        if gaps:
            labels[rng.random(labels.shape) < 0.15] = UNSEEN
            labels[rng.random(labels.shape) < 0.02] = NOISE
        axis = Ensemble(labels, columns=axis)
    return axis  # type: ignore[return-value]


def _cannot_link(n_items: int) -> Links:
    return Links(n_items, np.array([[0, n_items - 1]]), together=np.array([False]), hard=np.array([True]))
