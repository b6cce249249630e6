"""The most probable factors: their start, and three ways to improve them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coquorum.core import Array, InputError

from ._inputs import Settings
from ._prior import Precision
from ._target import NOTHING_TO_FIT, Target

_START_STEPS, _START_TOLERANCE, _OVERSAMPLING = 9, 1e-2, 5
# The least share of its singular value that a component starts with, so that none starts at the fixed point 0.
_MIN_SHARE = 0.05


@dataclass(frozen=True)
class Model:
    """``E = |R - U V'|^2 / (2 noise) + tr(U' S_U U) / 2 + tr(V' S_V V) / 2``, over the observed entries."""

    target: Target
    rows: Precision
    columns: Precision
    noise: float = 1.0
    #: With V integrated out, the weight of the term ``log |U' U + noise I| / 2`` that this adds to E.
    volume: float = 0.0

    @cached_property
    def T(self) -> "Model":
        """The same model as V sees it."""
        return Model(self.target.T, self.columns, self.rows, self.noise)

    def objective(self, u: Array, v: Array) -> float:
        """Return E less its constant, ``|R|^2 / (2 noise)``."""
        squares = np.vdot(u.T @ u, v.T @ v) - np.square(self.target.imputed(u, v)).sum()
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


def fit(
    model: Model, rank: int, cross: Array, settings: Settings, rng: np.random.Generator
) -> tuple[Model, Array, Array, Array]:
    """Set the model's noise and minimise E. Return that model, U, V, and E after each sweep."""
    marginal = settings.solver == "marginal"
    if marginal:  # V can be integrated out only if its rows are independent
        model = replace(model, columns=Precision.identity(model.target.shape[1]))
    u, values, v = _singular_vectors(model, rank, rng)
    n_signals = min(max(rank - 1, 1), len(values))  # centred, k clusters span k - 1 directions
    signal = float(values[n_signals - 1])
    lengths = np.square(u).sum(axis=0) * np.square(v).sum(axis=0)
    model = replace(model, noise=settings.tau * signal, volume=signal if marginal else 0.0)
    typical_entry = np.sqrt((values**2 / lengths).sum() / (len(u) * len(v)))
    model = _with_cross_pairs(model, cross, typical_entry)
    scale = np.sqrt(np.maximum(values - model.noise, _MIN_SHARE * values) / lengths)
    return model, *_minimize(model, u * scale, v * scale, settings)


def _singular_vectors(model: Model, rank: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return the leading singular triplets of R, with vectors that are orthonormal under the priors."""
    target, flipped = model.target, model.T.target
    v = rng.standard_normal((target.shape[1], min(target.shape[1], rank + _OVERSAMPLING)))
    for _ in range(_START_STEPS):
        u = _orthonormal(model.rows, target @ v)
        v = _orthonormal(model.columns, flipped @ u)
    left, values, right = np.linalg.svd(u.T @ (target @ v), full_matrices=False)
    return u @ left[:, :rank], values[:rank], v @ right[:rank].T


def _with_cross_pairs(model: Model, pairs: Array, typical_entry: float) -> Model:
    """Raise R where a row and a column must link, and lower it where they cannot."""
    rows, columns, signs = pairs.T
    n, m = model.target.shape
    on_row, on_column = np.bincount(rows)[rows], np.bincount(columns)[columns]
    # Any more would carry an item past its cluster, and make it one of its own.
    limit = typical_entry * np.minimum(m / on_row, n / on_column)
    push = signs * np.minimum(model.noise / np.sqrt(on_row * on_column), limit)
    return replace(model, target=model.target.observed(rows, columns).plus(push, (rows, columns)))


def _minimize(model: Model, u: Array, v: Array, settings: Settings) -> tuple[Array, Array, Array]:
    """Improve U and V in turn until E settles."""
    # Gradient steps are short, so a small change says less there.
    improve, tolerance = (Model.descended, 1e-8) if settings.solver == "gradient" else (Model.solved, 1e-5)
    history = [model.objective(u, v)]
    for _ in range(settings.max_iter):
        u = improve(model, u, v)
        v = improve(model.T, v, u)
        history.append(model.objective(u, v))
        if history[-2] - history[-1] <= tolerance * abs(history[-1]):
            break
    return u, v, np.array(history[1:]) + model.target.squared_norm() / (2 * model.noise)


def _orthonormal(precision: Precision, right: Array) -> Array:
    """Return a basis of the columns of ``S^-1 right`` that is orthonormal under S."""
    x = precision.solve(right, tol=_START_TOLERANCE)
    values, vectors = np.linalg.eigh(x.T @ (precision @ x))
    if not (kept := values > 1e-10 * values[-1]).any():
        raise InputError(NOTHING_TO_FIT)
    return x @ (vectors[:, kept] / np.sqrt(values[kept]))
