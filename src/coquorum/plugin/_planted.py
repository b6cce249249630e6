"""The inputs of the conformance kit: three well-separated groups of rows, and three of columns."""

import numpy as np
from scipy import sparse

from coquorum.core import NOISE, UNSEEN, Array, Ensemble, Geometry, Items, Links, MetricLike

from ._records import BaseAlgorithm

ROWS, COLUMNS = np.repeat([0, 1, 2], [30, 25, 20]), np.repeat([0, 1, 2], [10, 8, 6])

_N_RUNS, _N_NEIGHBORS = 8, 15
_METRICS: dict[Geometry, MetricLike] = {
    "euclidean": "euclidean",
    "manhattan": "manhattan",
    "angular": "pearson",
    "axial": "abs_uncentered",
    "pairwise": "chebyshev",
}


def items(metric: MetricLike = "euclidean") -> Items:
    """Return counts that are high where the groups of a row and of a column match."""
    means = np.where(ROWS[:, None] == COLUMNS, 30, 1)
    return Items(np.random.default_rng(0).poisson(means).astype(np.float64), metric)


def claimed_inputs(record: BaseAlgorithm) -> dict[str, Items]:
    """Return, by their description, the items in each form that ``record`` says it takes."""
    distances = items().distances
    is_neighbor = np.argsort(np.argsort(distances, axis=1), axis=1) <= _N_NEIGHBORS
    inputs = {geometry: items(metric) for geometry, metric in _METRICS.items()}
    inputs["precomputed"] = Items(distances, "precomputed")
    inputs["graph"] = Items(sparse.csr_array(distances * is_neighbor), "precomputed")
    claimed = {f"the {name} geometry": inputs[name] for name in record.geometries}
    if record.sparse and "euclidean" in record.geometries:
        claimed["a sparse matrix"] = Items(sparse.csr_array(items().values))
    return claimed


def ensemble(*, incomplete: bool = False) -> Ensemble:
    """Return runs on both axes that agree but for the names of their clusters, and if ``incomplete`` omit items."""
    rng = np.random.default_rng(0)
    columns = Ensemble(_runs(COLUMNS, incomplete, rng))
    return Ensemble(_runs(ROWS, incomplete, rng), columns=columns)


def constraints() -> Links:
    """Return, on both axes, a true cannot-link between the first item and the last."""
    rows, columns = (
        Links(n, np.array([[0, n - 1]]), together=np.array([False]), hard=np.array([True]))
        for n in (len(ROWS), len(COLUMNS))
    )
    return rows.joined(columns, cross=np.empty((0, 3), np.int64))


def _runs(truth: Array, incomplete: bool, rng: np.random.Generator) -> Array:
    labels = np.column_stack([rng.permutation(3)[truth] for _ in range(_N_RUNS)])
    if incomplete:
        labels[rng.random(labels.shape) < 0.15] = UNSEEN
        labels[rng.random(labels.shape) < 0.02] = NOISE
    return labels
