"""The precision S of the kernel prior on one axis, as an operator, and the solves with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from coquorum.core import Array, Ensemble, truncated_svd

from .._base_clusters import incidence
from ._inputs import AxisInputs, Settings
from ._target import Target

_MAX_STEPS = 200
# This many of the cross term's leading directions are preconditioned away.
_PRECONDITIONED = 50


@dataclass(frozen=True)
class CrossTerm:
    """``weight * D' D``, where a row of ``D`` is the difference of two must-linked items of the other axis."""

    differences: Target
    weight: float

    @classmethod
    def of(cls, target: Target, axis: AxisInputs, eta: float) -> "CrossTerm | None":
        """Return the term that must-links between the rows of ``target`` add for its columns, if there is one."""
        if not eta or not len(axis.links.must):
            return None
        pairs = _pair_rows(axis, together=True)
        differences = target.differences(pairs)
        total, n_pairs = differences.squared_norm(), np.square(pairs.data).sum() / 2
        return cls(differences, eta * n_pairs / total) if total else None

    def __matmul__(self, block: Array) -> Array:
        return self.weight * (self._transposed @ (self.differences @ block))

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """The leading eigenvalues and eigenvectors."""
        _, values, vectors = truncated_svd(self.differences, _PRECONDITIONED, np.random.default_rng(0), n_iter=1)
        return self.weight * values**2, vectors

    @cached_property
    def _transposed(self) -> Target:
        return self.differences.T


@dataclass(frozen=True)
class Precision:
    """``S = I - clusters clusters' + laplacian + J signless J + cross``, where ``J`` subtracts the mean."""

    #: Items by base clusters; ``clusters clusters'`` is rho times the weighted mean of the runs' projections.
    clusters: sparse.csr_array
    #: The Laplacian of the must-links and of the user's graph.
    laplacian: sparse.csr_array
    #: The signless Laplacian of the cannot-links.
    signless: sparse.csr_array
    cross: CrossTerm | None = None

    @classmethod
    def of(cls, axis: AxisInputs, rho: float, settings: Settings, cross: CrossTerm | None) -> "Precision":
        """Build the prior from the runs, the pairs and the graph of one axis."""
        members = memberships(axis.runs)
        clusters = members * np.sqrt(rho / np.maximum((members > 0).sum(axis=0), 1))
        must, cannot = _pair_rows(axis, together=True), _pair_rows(axis, together=False)
        laplacian = settings.beta * (must.T @ must) + settings.gamma * axis.graph
        signless = settings.beta / max(axis.n_clusters - 1, 1) * (cannot.T @ cannot)
        return cls(sparse.csr_array(clusters), sparse.csr_array(laplacian), sparse.csr_array(signless), cross)

    @classmethod
    def identity(cls, n: int) -> "Precision":
        """Return the prior under which all items are independent."""
        return cls(sparse.csr_array((n, 1)), sparse.csr_array((n, n)), sparse.csr_array((n, n)))

    def without_cross(self) -> "Precision":
        """Return the part that comes from this axis alone."""
        return replace(self, cross=None)

    def __matmul__(self, block: Array) -> Array:
        product = block - self.clusters @ (self._clusters_t @ block)
        if self.laplacian.nnz:
            product += self.laplacian @ block
        if self.signless.nnz:
            cannot_term = self.signless @ (block - block.mean(axis=0))
            product += cannot_term - cannot_term.mean(axis=0)
        return product + self.cross @ block if self.cross else product

    @property
    def norm_bound(self) -> float:
        """An upper bound on the largest eigenvalue."""
        # The margin covers the error of the randomised decomposition.
        return float(1 + 2 * self._degrees.max() + (1.5 * self.cross.spectrum[0][0] if self.cross else 0))

    def solve(self, right: Array, shifts: Array | float = 0.0, start: Array | None = None, tol: float = 1e-4) -> Array:
        """Solve ``(S + shifts[d] I) x[:, d] = right[:, d]`` for all columns, by preconditioned conjugate gradients.

        SciPy's takes one column at a time, and would pass over the data once for each.
        """
        x = np.zeros_like(right) if start is None else start.copy()
        residual = right.copy() if start is None else right - self @ x - shifts * x
        goal, direction, previous = tol**2 * _dots(right, right), np.zeros_like(x), np.zeros(right.shape[1])
        for _ in range(_MAX_STEPS):
            if (_dots(residual, residual) <= goal).all():
                break
            guess = self._precondition(residual, shifts)
            progress = _dots(residual, guess)
            direction, previous = guess + _ratio(progress, previous) * direction, progress
            image = self @ direction + shifts * direction
            step = _ratio(progress, _dots(direction, image))
            x += step * direction
            residual -= step * image
        return x

    @cached_property
    def _clusters_t(self) -> Any:
        return self.clusters.T

    @cached_property
    def _degrees(self) -> Array:
        return (self.laplacian.diagonal() + self.signless.diagonal())[:, None]

    def _precondition(self, residual: Array, shifts: Array | float) -> Array:
        """Divide by the diagonal of the pairs and the graph, and invert the cross term in its leading directions."""
        diagonal = 1 + shifts + self._degrees
        if not self.cross:
            return residual / diagonal
        values, vectors = self.cross.spectrum
        floor = values[-1] if len(values) == _PRECONDITIONED else 0
        root = np.sqrt(diagonal + floor)
        scaled = residual / root
        shrink = (values[:, None] - floor) / (1 + shifts + values[:, None])
        return (scaled - vectors @ (shrink * (vectors.T @ scaled))) / root


def memberships(ensemble: Ensemble) -> sparse.csr_array:
    """Return the runs' one-hot labels side by side, each scaled by the root of its weight."""
    return incidence(ensemble, np.sqrt(ensemble.weights))


def _pair_rows(axis: AxisInputs, together: bool) -> sparse.csr_array:
    """Return a row for each must-link, which subtracts its items, or for each cannot-link, which adds them."""
    links = axis.links
    chosen = links.together == together
    values = np.outer(np.sqrt(axis.strengths[chosen]), [1, -1 if together else 1])
    ends = np.arange(len(values)).repeat(2), links.pairs[chosen].ravel()
    return sparse.csr_array((values.ravel(), ends), shape=(len(values), links.n_items))


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->j", a, b)


def _ratio(a: Array, b: Array) -> Array:
    """Divide, with 0 for a column that has converged."""
    return a / np.where(b > 0, b, np.inf)
