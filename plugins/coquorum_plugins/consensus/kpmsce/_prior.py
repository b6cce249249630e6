"""The precision S of the kernel prior on one axis, as an operator, and the solves with it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from coquorum.core import Array, Ensemble, InputError, Links, truncated_svd

from ._target import Target

_TOLERANCE, _MOST_STEPS = 1e-4, 200
# This many of the cross term's leading directions are preconditioned away.
_PRECONDITIONED = 50


@dataclass(frozen=True)
class CrossTerm:
    """``weight * D' D``, where a row of ``D`` is the difference of two must-linked items of the other axis."""

    differences: Target
    weight: float

    @classmethod
    def of(cls, target: Target, links: Links, eta: float) -> "CrossTerm | None":
        """Return the term that must-links between the rows of ``target`` add for its columns, if there is one."""
        if not eta or not len(links.must):
            return None
        differences = target.differences(_incidence(links.must, -1, links.n_items))
        total = differences.squared_norm()
        return cls(differences, eta * len(links.must) / total) if total else None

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
    """``S = I - pull pull' + smooth + J repel J + cross``, where ``J`` subtracts the mean."""

    #: Items by base clusters; ``pull pull'`` is rho times the weighted mean of the runs' projections.
    pull: sparse.csr_array
    #: The Laplacian of the must-links and of the user's graph.
    smooth: sparse.csr_array
    #: The signless Laplacian of the cannot-links.
    repel: sparse.csr_array
    cross: CrossTerm | None = None

    @classmethod
    def of(cls, ensemble: Ensemble, links: Links, n_clusters: int, rho: float, beta: float, graph: Any) -> "Precision":
        """Build the prior from the runs, the pairs and the Laplacian of a ``graph`` on the same axis."""
        clusters = memberships(ensemble)
        pull = clusters * np.sqrt(rho / np.maximum((clusters > 0).sum(axis=0), 1))
        must, cannot = _incidence(links.must, -1, len(ensemble)), _incidence(links.cannot, 1, len(ensemble))
        smooth, repel = beta * (must.T @ must) + graph, beta / max(n_clusters - 1, 1) * (cannot.T @ cannot)
        return cls(*(sparse.csr_array(part) for part in (pull, smooth, repel)))

    @classmethod
    def identity(cls, n: int) -> "Precision":
        """Return the prior under which all items are independent."""
        return cls(sparse.csr_array((n, 1)), sparse.csr_array((n, n)), sparse.csr_array((n, n)))

    def with_cross(self, cross: CrossTerm | None) -> "Precision":
        """Return the same prior with another cross term."""
        return self if cross is self.cross else replace(self, cross=cross)

    def __matmul__(self, block: Array) -> Array:
        product = block - self.pull @ (self._pull_t @ block)
        if self.smooth.nnz:
            product += self.smooth @ block
        if self.repel.nnz:
            repelled = self.repel @ (block - block.mean(axis=0))
            product += repelled - repelled.mean(axis=0)
        return product + self.cross @ block if self.cross else product

    @property
    def norm_bound(self) -> float:
        """An upper bound on the largest eigenvalue."""
        # The margin covers the error of the randomised decomposition.
        return float(1 + 2 * self._degrees.max() + (1.5 * self.cross.spectrum[0][0] if self.cross else 0))

    def solve(self, right: Array, shifts: Array | float = 0.0, start: Array | None = None) -> Array:
        """Solve ``(S + shifts[d] I) x[:, d] = right[:, d]`` for all columns, by preconditioned conjugate gradients."""
        x = np.zeros_like(right) if start is None else start.copy()
        residual = right.copy() if start is None else right - self @ x - shifts * x
        goal, direction, previous = _TOLERANCE**2 * _dots(right, right), 0.0, np.zeros(right.shape[1])
        for _ in range(_MOST_STEPS):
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
    def _pull_t(self) -> Any:
        return self.pull.T

    @cached_property
    def _degrees(self) -> Array:
        return (self.smooth.diagonal() + self.repel.diagonal())[:, None]

    def _precondition(self, residual: Array, shifts: Array | float) -> Array:
        diagonal = 1 + shifts + self._degrees
        if not self.cross:
            return residual / diagonal
        values, vectors = self.cross.spectrum
        floor = values[-1] if len(values) == _PRECONDITIONED else 0
        scaled = residual / (root := np.sqrt(diagonal + floor))
        shrink = (values[:, None] - floor) / (1 + shifts + values[:, None])
        return (scaled - vectors @ (shrink * (vectors.T @ scaled))) / root


def memberships(ensemble: Ensemble) -> sparse.csr_array:
    """Return the runs' one-hot labels side by side, each scaled by the root of its weight."""
    slots = ensemble.slots.ravel().astype(np.int64)
    values = (np.sqrt(ensemble.weights)[ensemble.run_of] * ensemble.is_cluster)[slots]
    indptr = np.arange(len(ensemble) + 1) * ensemble.n_runs
    return sparse.csr_array((values, slots, indptr), shape=(len(ensemble), len(ensemble.run_of)))


def laplacian(graph: Any, n: int, name: str) -> sparse.csr_array:
    """Return the Laplacian of the user's ``graph``, made symmetric and scaled to a mean degree of 1 over its nodes."""
    if graph is None:
        return sparse.csr_array((n, n))
    if np.shape(graph) != (n, n):
        raise InputError(f"`{name}` must be a {n:,} x {n:,} matrix of edge weights, or name one in obsp or varp.")
    edges = sparse.csr_array(graph, dtype=np.float64)
    if not np.isfinite(edges.data).all() or (edges.data < 0).any():
        raise InputError(f"The edge weights in `{name}` must be finite and 0 or more.")
    edges = sparse.triu(edges + edges.T, 1)
    degrees = (edges := edges + edges.T).sum(axis=1)
    return sparse.csr_array(sparse.diags_array(degrees) - edges) * (np.count_nonzero(degrees) / (degrees.sum() or 1))


def _incidence(pairs: Array, sign: int, n: int) -> sparse.csr_array:
    """Return a row for each pair, with 1 for its first item and ``sign`` for its second."""
    values = np.tile([1.0, sign], len(pairs))
    return sparse.csr_array((values, (np.arange(len(pairs)).repeat(2), pairs.ravel())), shape=(len(pairs), n))


def _dots(a: Any, b: Array) -> Array:
    return np.einsum("ij,ij->j", a, b)


def _ratio(a: Array, b: Array) -> Array:
    """Divide, with 0 for a column that has converged."""
    return a / np.where(b > 0, b, np.inf)
