"""The model's algebra, against dense matrices that are built from the formulas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score

from coquorum.core import Ensemble, Items, Links
from coquorum_plugins.consensus.kpmsce._fit import Model, fit
from coquorum_plugins.consensus.kpmsce._inputs import (
    AxisInputs,
    Settings,
    laplacian,
    pair_strengths,
    run_reliability,
    run_weights,
)
from coquorum_plugins.consensus.kpmsce._prior import CrossTerm, Precision
from coquorum_plugins.consensus.kpmsce._target import centered_target

N, M, K = 14, 9, 3
SETTINGS = Settings(rho=0.75, beta=0.5, eta=10, gamma=2, tau=0.5, penalty=0.5, solver="alternating", max_iter=200)
NO_CROSS = np.empty((0, 3), np.int64)


def random_axis(n, rng):
    pairs = np.array([rng.choice(n, 2, replace=False) for _ in range(6)])
    links = Links(n, pairs, np.arange(6) % 2 == 0, np.arange(6) < 2)
    edges = rng.random((n, n)) * (rng.random((n, n)) < 0.3)
    runs = Ensemble(rng.integers(K, size=(n, 4)), np.array([1.0, 2, 3, 4]))
    return AxisInputs(runs, links, np.where(links.hard, 3, 1), laplacian(edges, n, "graph"), K), edges


def dense_precision(axis, edges, other, vectors):
    n, identity = len(axis.runs), np.eye(len(axis.runs))
    s, centring = identity.copy(), identity - 1 / n
    for run, weight in zip(axis.runs.labels.T, axis.runs.weights, strict=True):
        z = np.eye(K)[run]
        s -= SETTINGS.rho * weight * z @ np.linalg.pinv(z.T @ z) @ z.T
    for (i, j), together, hard in zip(axis.links.pairs, axis.links.together, axis.links.hard, strict=True):
        e = identity[i] - identity[j] if together else centring @ (identity[i] + identity[j]) / np.sqrt(K - 1)
        s += SETTINGS.beta * (3 if hard else 1) * np.outer(e, e)
    edges = (edges + edges.T) * (1 - identity)
    degrees = edges.sum(axis=1)
    s += SETTINGS.gamma * (np.diag(degrees) - edges) / degrees[degrees > 0].mean()
    must = other.links.must.repeat(np.where(other.links.hard[other.links.together], 3, 1), axis=0)
    d = vectors[must[:, 0]] - vectors[must[:, 1]]
    return s + SETTINGS.eta * d.T @ d / np.square(d).sum(axis=1).mean()


@pytest.fixture(params=[(np.asarray, 0), (sparse.csr_array, 0), (np.asarray, 0.2), (sparse.csr_array, 0.2)])
def problem(request):
    """The model, and its R, mask of observed entries, S_U and S_V as dense matrices."""
    (container, share_missing), rng = request.param, np.random.default_rng(0)
    x, missing = rng.poisson(2, (N, M)).astype(float), rng.random((N, M)) < share_missing
    r = np.where(missing, 0, x - x.mean(axis=0, where=~missing))
    target = centered_target(Items(container(x), missing=sparse.csr_array(missing)), counts=False)[0]
    (rows, row_edges), (columns, column_edges) = random_axis(N, rng), random_axis(M, rng)
    row_prior = Precision.of(rows, SETTINGS.rho, SETTINGS, CrossTerm.of(target.T, columns, SETTINGS.eta))
    column_prior = Precision.of(columns, SETTINGS.rho, SETTINGS, CrossTerm.of(target, rows, SETTINGS.eta))
    priors = dense_precision(rows, row_edges, columns, r.T), dense_precision(columns, column_edges, rows, r)
    return Model(target, row_prior, column_prior, 0.7), r, ~missing, *priors


def energy(u, v, noise, r, observed, s_u, s_v):
    return (np.square((r - u @ v.T)[observed]).sum() / noise + np.trace(u.T @ s_u @ u) + np.trace(v.T @ s_v @ v)) / 2


def test_operators_equal_their_formulas(problem):
    model, r, _, s_u, s_v = problem
    np.testing.assert_allclose(model.target @ np.eye(M), r, atol=1e-12)
    np.testing.assert_allclose(model.target.squared_norm(), np.square(r).sum())
    for prior, expected in ((model.rows, s_u), (model.columns, s_v)):
        np.testing.assert_allclose(prior @ np.eye(len(expected)), expected, atol=1e-12)
        values = np.linalg.eigvalsh(expected)
        assert 0 < values[0] < values[-1] <= prior.norm_bound


def test_solve_with_a_shift_per_column_and_a_column_of_zeros(problem):
    model, *_, s_u, _ = problem
    right, shifts = np.random.default_rng(1).normal(size=(N, 3)) * [1, 1e6, 0], np.array([0, 2.5, 1])
    expected = [np.linalg.solve(s_u + c * np.eye(N), b) for b, c in zip(right.T, shifts, strict=True)]
    np.testing.assert_allclose(model.rows.solve(right, shifts, tol=1e-12).T, expected, rtol=1e-6)


def test_gradients_match_finite_differences(problem):
    model, *parts = problem
    rng, h = np.random.default_rng(1), 1e-6
    u, v = rng.normal(size=(N, 2)), rng.normal(size=(M, 2))
    e = lambda u, v: energy(u, v, model.noise, *parts)  # noqa: E731
    in_u = [(e(u + step, v) - e(u - step, v)) / (2 * h) for step in h * np.eye(u.size).reshape(-1, N, 2)]
    in_v = [(e(u, v + step) - e(u, v - step)) / (2 * h) for step in h * np.eye(v.size).reshape(-1, M, 2)]
    np.testing.assert_allclose(model.gradient(u, v).ravel(), in_u, atol=1e-5)
    np.testing.assert_allclose(model.T.gradient(v, u).ravel(), in_v, atol=1e-5)


def test_both_solvers_fall_to_the_same_optimum_of_eq_11(problem):
    model, *parts = problem
    ends = []
    for solver in ("alternating", "gradient"):
        settings = replace(SETTINGS, solver=solver, max_iter=2_000)
        fitted, u, v, history = fit(model, K, NO_CROSS, settings, np.random.default_rng(0))
        assert len(history) > 1
        assert (np.diff(history) <= 1e-10).all()
        np.testing.assert_allclose(history[-1], energy(u, v, fitted.noise, *parts))
        ends.append(history[-1] - energy(0 * u, 0 * v, fitted.noise, *parts))
    assert ends[0] < 0
    np.testing.assert_allclose(*ends, rtol=2e-3)


def test_marginal_form_lowers_the_marginal_likelihood(problem):
    model, r, observed, s_u, _ = problem
    fitted, u, v, history = fit(model, K, NO_CROSS, replace(SETTINGS, solver="marginal"), np.random.default_rng(0))
    assert (np.diff(history) <= 1e-10).all()
    assert np.abs(u).max() > 0.1
    c, r = u @ u.T + fitted.noise * np.eye(N), np.where(observed, r, u @ v.T)
    volume = fitted.volume * np.linalg.slogdet(c / fitted.noise)[1]
    expected = (np.trace(r.T @ np.linalg.solve(c, r)) + volume + np.trace(u.T @ s_u @ u)) / 2
    np.testing.assert_allclose(history[-1], expected, rtol=1e-4)


def test_weights_follow_nmi_and_the_pairs():
    rng = np.random.default_rng(0)
    sides = [random_axis(n, rng)[0] for n in (40, 30)]
    agreement, fits = np.zeros(4), np.zeros(4)
    for axis in sides:
        for q, run in enumerate(runs := axis.runs.labels.T):
            others = np.delete(runs, q, axis=0)
            agreement[q] += sum(normalized_mutual_info_score(run, o, average_method="geometric") for o in others)
            joined = run[axis.links.pairs[:, 0]] == run[axis.links.pairs[:, 1]]
            fits[q] += np.sqrt(6) * np.corrcoef(joined, axis.links.together)[0, 1] if joined.std() else 0
    expected = [1, 2, 3, 4] * agreement * np.exp(0.25 * fits)
    found = run_weights([axis.runs for axis in sides], [axis.links for axis in sides])
    np.testing.assert_allclose(found, expected / expected.sum(), rtol=1e-6)


def test_trust_falls_only_if_the_pairs_contradict_the_runs():
    runs, pairs = Ensemble(np.array([[0], [0], [1], [1]])), np.array([[0, 1], [2, 3], [0, 2], [1, 3]])
    together, hard = np.array([True, True, False, False]), np.zeros(4, bool)
    assert run_reliability(runs, Links.none(4)) == run_reliability(runs, Links(4, pairs, together, hard)) == 1
    assert run_reliability(runs, Links(4, pairs, ~together, hard)) == pytest.approx(1 / 3)


def test_soft_must_links_that_the_runs_split_count_only_together():
    runs, pairs = Ensemble(np.array([[0], [0], [1], [1]])), np.array([[0, 1], [0, 2], [1, 3], [0, 3]])
    links = Links(4, pairs, np.ones(4, bool), np.array([False, False, False, True]))
    assert pair_strengths(runs, links.subset(np.arange(3))).tolist() == [1, 0]
    assert pair_strengths(runs, links).tolist() == [1, 0.5, 0.5, 3]
