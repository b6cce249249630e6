"""KPMSCE, the kernel probabilistic model for semi-supervised co-clustering ensembles (Zhang 2017)."""

from typing import Any

import numpy as np

from coquorum.core import SOFT_PENALTY, Array, Ensemble, InputError, Items, Links, unit_rows
from coquorum.plugin import ConsensusFunction, Result

from ._fit import Model, fit
from ._inputs import AxisInputs, Settings, Solver, axis_inputs, run_reliability
from ._labels import constrained_kmeans, embedding
from ._prior import CrossTerm, Precision, memberships
from ._target import centered_target


def combine(
    ensemble: Ensemble,
    n_clusters: tuple[int, int],
    *,
    rng: np.random.Generator,
    items: Items | None = None,
    constraints: Links | None = None,
    counts: bool = False,
    row_graph: Any = None,
    column_graph: Any = None,
    rho: float = 0.75,
    beta: float = 0.5,
    eta: float = 10.0,
    gamma: float = 1.0,
    tau: float = 0.5,
    penalty: float = SOFT_PENALTY,
    solver: Solver = "alternating",
    max_iter: int = 200,
) -> Result:
    """Factorise the matrix under kernel priors from the runs and the constraints, and cluster both factors.

    It minimises ``|R - U V'|^2 / (2 s2) + tr(U' S_U U) / 2 + tr(V' S_V V) / 2`` over the observed entries, where R
    is the matrix less its column means; with ``counts``, of the roots of each row's shares. Each precision S holds
    the runs (``rho``), the pairs on its axis (``beta``), the must-links on the other axis (``eta``) and your own
    ``row_graph`` or ``column_graph`` (``gamma``). ``tau`` sets the noise s2 as a share of the signal. In the final
    k-means a broken soft pair costs ``penalty``. Without the data, that k-means runs on the labels alone.
    """
    settings = Settings(rho, beta, eta, gamma, tau, penalty, solver, max_iter)
    graphs = {"row_graph": row_graph, "column_graph": column_graph}
    rows, columns = axis_inputs(ensemble, n_clusters, constraints, graphs)
    if items is not None:
        points, fitted = _factorize(items, counts, rows, columns, settings, rng)
    elif len(rows.links.cross) or rows.graph.nnz or columns.graph.nnz:
        raise InputError("Graphs, and pairs of an obs and a var, need the data. Pass it as `use`.")
    else:
        points, fitted = [memberships(axis.runs).toarray() for axis in (rows, columns)], {}
    labels = [
        constrained_kmeans(own, axis.n_clusters, axis.links, penalty, rng)
        for own, axis in zip(points, (rows, columns), strict=True)
    ]
    return Result(labels[0], column_labels=labels[1], weights=rows.runs.weights, **fitted)


def _factorize(
    items: Items, counts: bool, rows: AxisInputs, columns: AxisInputs, settings: Settings, rng: np.random.Generator
) -> tuple[list[Array], dict[str, Any]]:
    """Fit the model. Return the points to cluster on each axis, and the fields of the `Result` that hold the fit."""
    if items.shape != (len(rows.runs), len(columns.runs)):
        raise InputError("'kpmsce' needs the matrix whose rows and columns were clustered: X or a layer.")
    target, mean = centered_target(items, counts)
    row_rho, column_rho = (settings.rho * run_reliability(axis.runs, axis.links) for axis in (rows, columns))
    row_prior = Precision.of(rows, row_rho, settings, CrossTerm.of(target.T, columns, settings.eta))
    column_prior = Precision.of(columns, column_rho, settings, CrossTerm.of(target, rows, settings.eta))
    rank = max(rows.n_clusters, columns.n_clusters)
    model, u, v, objective = fit(Model(target, row_prior, column_prior), rank, rows.links.cross, settings, rng)
    # R is centred, and the column means also tell columns apart.
    mean_coordinate = (1 - column_rho) * np.sqrt(len(u)) * column_prior.without_cross().solve(mean[:, None])
    column_points = np.hstack([embedding(model.T, v, u), mean_coordinate])
    details = {"objective": objective, "noise": model.noise, "rho": [row_rho, column_rho]}
    fitted = {"arrays": {"factors": u}, "column_arrays": {"factors": v, "mean": mean}, "details": details}
    return [embedding(model, u, v), unit_rows(column_points) if counts else column_points], fitted


RECORD = ConsensusFunction("kpmsce", combine, needs_k=True, both_axes=True)
