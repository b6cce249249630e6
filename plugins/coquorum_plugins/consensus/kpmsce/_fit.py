"""The most probable factors: their start, and three ways to improve them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coquorum.core import Array, InputError

from ._prior import Precision
from ._target import Target

_START_STEPS, _OVERSAMPLING = 8, 5
# The least share of its singular value that a component starts with, so that none starts at the fixed point 0.
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Model:
    """``E = |R - U V'|^2 / (2 noise) + tr(U' S_U U) / 2 + tr(V' S_V V) / 2``, over the observed entries."""

    target: Target
    rows: Precision
    columns: Precision
    noise: float
    #: With V integrated out, the weight of the term ``log |U' U + noise I| / 2`` that this adds to E.
    volume: float = 0.0

    @cached_property
    def T(self) -> "Model":
        """The same model as V sees it."""
        return Model(self.target.T, self.columns, self.rows, self.noise)

    def objective(self, u: Array, v: Array) -> float:
        """Return E less its constant, ``|R|^2 / (2 noise)``."""
        squares = np.vdot(u.T @ u, v.T @ v) - np.square(self.target.guesses(u, v)).sum()
        misfit = (squares - 2 * np.vdot(u, self.target @ v)) / self.noise
        volume = self.volume * np.linalg.slogdet(self._covariance(u) / self.noise)[1]
        return float(misfit + np.vdot(u, self.rows @ u) + np.vdot(v, self.columns @ v) + volume) / 2

    def gradient(self, u: Array, v: Array) -> Array:
        """Return the gradient of E in U (Eq. 12)."""
        return u @ self._curvature(u, v) - self.target.completed(u, v) @ v / self.noise + self.rows @ u

    def solved(self, u: Array, v: Array) -> Array:
        """Return the U that is best for this V: one linear system for each principal axis of V."""
        shifts, axes = np.linalg.eigh(self._curvature(u, v))
        right = self.target.completed(u, v) @ (v @ axes / self.noise)
        return self.rows.solve(right, shifts.clip(0), u @ axes) @ axes.T

    def descended(self, u: Array, v: Array) -> Array:
        """Return U after a gradient step (Eq. 14) that is short enough never to raise E."""
        return u - self.gradient(u, v) / (self.rows.norm_bound + np.linalg.norm(self._curvature(u, v), 2))

    def _curvature(self, u: Array, v: Array) -> Array:
        # The logarithm is concave, so lowering its tangent lowers it too.
        return v.T @ v / self.noise + (self.volume * np.linalg.inv(self._covariance(u)) if self.volume else 0)

    def _covariance(self, u: Array) -> Array:
        return u.T @ u + self.noise * np.eye(u.shape[1])


def start(
    target: Target, rows: Precision, columns: Precision, n_clusters: int, tau: float, rng: np.random.Generator
) -> tuple[Model, Array, Array]:
    """Return the model with its noise, and factors from the leading singular vectors of R under the priors."""
    flipped, width = target.T, min(target.shape[1], n_clusters + _OVERSAMPLING)
    v = flipped @ (target @ rng.standard_normal((target.shape[1], width)) / (np.sqrt(target.squared_norm()) or 1))
    v /= np.abs(v).max() or 1
    for _ in range(_START_STEPS):
        u = _orthonormal(rows, target @ v)
        v = _orthonormal(columns, flipped @ u)
    left, values, right = np.linalg.svd(u.T @ (target @ v), full_matrices=False)
    u, values, v = u @ left[:, :n_clusters], values[:n_clusters], v @ right[:n_clusters].T
    noise = tau * values[min(max(n_clusters - 1, 1), len(values)) - 1]
    lengths = np.square(u).sum(axis=0) * np.square(v).sum(axis=0)
    scale = np.sqrt(np.maximum(values - noise, _LEAST_SHARE * values) / lengths)
    return Model(target, rows, columns, float(noise)), u * scale, v * scale


def with_cross_pairs(model: Model, pairs: Array) -> Model:
    """Raise R where a row and a column must link, and lower it where they cannot."""
    rows, columns, signs = pairs.T
    observed = ~np.isin(
        *(np.ravel_multi_index(at, model.target.shape) for at in ((rows, columns), model.target.missing))
    )
    push = signs * observed * model.noise / np.sqrt(np.bincount(rows)[rows] * np.bincount(columns)[columns])
    return replace(model, target=model.target.plus(push, (rows, columns)))


def minimize(
    model: Model, u: Array, v: Array, improve: Callable[[Model, Array, Array], Array], max_iter: int, tol: float
) -> tuple[Array, Array, Array]:
    """Improve U and V in turn until E settles; return them, and E after each sweep."""
    history = [model.objective(u, v)]
    for _ in range(max_iter):
        u = improve(model, u, v)
        v = improve(model.T, v, u)
        history.append(model.objective(u, v))
        if history[-2] - history[-1] <= tol * abs(history[-1]):
            break
    return u, v, np.array(history[1:]) + model.target.squared_norm() / (2 * model.noise)


def _orthonormal(precision: Precision, right: Array) -> Array:
    """Return a basis of the columns of ``S^-1 right`` that is orthonormal under S."""
    x = precision.solve(right)
    values, vectors = np.linalg.eigh(x.T @ right)
    if not (kept := values > 1e-10 * values[-1]).any():
        raise InputError("All rows of the matrix are the same, so there is nothing to co-cluster.")
    return x @ (vectors[:, kept] / np.sqrt(values[kept]))
