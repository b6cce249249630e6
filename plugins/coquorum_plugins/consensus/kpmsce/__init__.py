"""KPMSCE, the kernel probabilistic model for semi-supervised co-clustering ensembles (Zhang 2017)."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from coquorum.core import SOFT_PENALTY, Ensemble, InputError, Items, Links, dense, unit_rows, unknown
from coquorum.plugin import ConsensusFunction, Result

from ._fit import Model, minimize, start, with_cross_pairs
from ._labels import constrained_kmeans, embedding
from ._prior import CrossTerm, Precision, laplacian, memberships
from ._target import centered_target
from ._weights import run_weights

#: For each solver, its step, and the relative change of the objective at which it stops. Gradient steps are short.
_SOLVERS = {"alternating": (Model.solved, 1e-5), "gradient": (Model.descended, 1e-8), "marginal": (Model.solved, 1e-5)}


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
    solver: Literal["alternating", "gradient", "marginal"] = "alternating",
    max_iter: int = 200,
) -> Result:
    """Factorise the matrix under kernel priors from the runs and the constraints, and cluster both factors.

    It minimises ``|R - U V'|^2 / (2 s2) + tr(U' S_U U) / 2 + tr(V' S_V V) / 2`` over the observed entries, where R
    is the matrix less its column means; with ``counts``, of the roots of each row's shares. Each precision S holds
    the runs (``rho``), the pairs on its axis (``beta``), the must-links on the other axis (``eta``) and your own
    ``row_graph`` or ``column_graph`` (``gamma``). ``tau`` sets the noise s2 as a share of the signal. In the final
    k-means a broken soft pair costs ``penalty``. Without the data, that k-means runs on the labels alone.
    """
    _check(solver, max_iter, rho, tau, beta=beta, eta=eta, gamma=gamma, penalty=penalty)
    sides = [side for side in (ensemble, ensemble.T) if side]
    links = _on_both_axes(constraints, sides)
    weights = run_weights(sides, links)
    sides = [Ensemble(side.labels, weights) for side in sides]
    if items is None:
        if len(links[0].cross) or row_graph is not None or column_graph is not None:
            raise InputError("Graphs, and pairs of an obs and a var, need the data. Pass it as `use`.")
        points, fitted = [dense(memberships(side)) for side in sides], Result(np.empty(0))
    else:
        if items.shape != (len(sides[0]), len(sides[1])):
            raise InputError("'kpmsce' needs the matrix whose rows and columns were clustered: X or a layer.")
        target, mean = centered_target(items, counts)
        graphs = laplacian(row_graph, len(sides[0]), "row_graph"), laplacian(column_graph, len(mean), "column_graph")
        rows, columns = (
            Precision.of(side, own, k, rho, beta, gamma * graph).with_cross(CrossTerm.of(flipped, other, eta))
            for side, own, other, k, graph, flipped in zip(
                sides, links, links[::-1], n_clusters, graphs, (target.T, target), strict=True
            )
        )
        if solver == "marginal":
            columns = Precision.identity(len(mean))
        model, u, v = start(target, rows, columns, max(n_clusters), tau, rng)
        model = replace(with_cross_pairs(model, links[0].cross), volume=model.noise / tau * (solver == "marginal"))
        u, v, objective = minimize(model, u, v, *_SOLVERS[solver][:1], max_iter, _SOLVERS[solver][1])
        level = (1 - rho) * np.sqrt(len(u)) * columns.with_cross(None).solve(mean[:, None])
        points = [embedding(model, u, v), np.hstack([embedding(model.T, v, u), level])]
        points[1] = unit_rows(points[1]) if counts else points[1]
        fitted = Result(
            np.empty(0),
            arrays={"factors": u},
            column_arrays={"factors": v, "mean": mean},
            details={"objective": objective, "noise": model.noise},
        )
    labels = [constrained_kmeans(*axis, penalty, rng) for axis in zip(points, n_clusters, links, strict=True)]
    return replace(fitted, labels=labels[0], column_labels=labels[1], weights=weights)


def _on_both_axes(constraints: Links | None, sides: list[Ensemble]) -> list[Links]:
    none = np.empty((0, 2), np.int64), np.empty(0, bool), np.empty(0, bool)
    given = constraints, constraints and constraints.T
    return [links or Links(len(side), *none) for links, side in zip(given, sides, strict=True)]


def _check(solver: str, max_iter: int, rho: float, tau: float, **strengths: float) -> None:
    if solver not in _SOLVERS:
        raise unknown("solver", solver, _SOLVERS)
    if not isinstance(max_iter, Integral) or max_iter < 1:
        raise InputError(f"`max_iter` must be a whole number of at least 1, not {max_iter!r}.")
    for name, value in {"rho": rho, "tau": tau, **strengths}.items():
        if not isinstance(value, Real) or not 0 <= value < np.inf:
            raise InputError(f"`{name}` must be a number of 0 or more, not {value!r}.")
    if rho >= 1 or not 0 < tau < 1:
        raise InputError(f"`rho` must lie below 1, and `tau` between 0 and 1; they are {rho!r} and {tau!r}.")


RECORD = ConsensusFunction("kpmsce", combine, needs_k=True, both_axes=True)
