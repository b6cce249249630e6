"""How sharply each feature sets one group of items off from another."""

from typing import NamedTuple

import numpy as np

from coquorum.core import Array, Matrix, kernel


class Moments(NamedTuple):
    """Per group, the number of its items in a column, and the sums of each feature and of its square."""

    sizes: Array
    sums: Array
    squares: Array

    @classmethod
    def of(cls, x: Matrix, labels: Array) -> "Moments":
        """Add up the rows of each cluster."""
        sums, squares = np.zeros((2, labels.max() + 1, x.shape[1]))
        if isinstance(x, np.ndarray):
            _dense_sums(x, labels.astype(np.int64), sums, squares)
        else:
            _sparse_sums(x.indptr, x.indices, x.data, labels.astype(np.int64), sums, squares)
        return cls(np.bincount(labels).astype(np.float64)[:, None], sums, squares)

    def against(self, other: "Moments") -> tuple[Array, Array]:
        """Return ``abs(m1 - m2) / (s1 / sqrt(n1) + s2 / sqrt(n2))`` and ``m1 - m2``; NaN for a side of one item."""
        (inside, inside_error), (outside, outside_error) = self._mean_and_error(), other._mean_and_error()
        differences = inside - outside
        distances = np.where(abs(differences) > 1e-10 * abs(inside), abs(differences), 0)
        # A feature that is constant on both sides gets a large finite weight, if they differ at all.
        return distances / np.maximum(inside_error + outside_error, 1e-6 * distances + 1e-300), differences

    def against_rest(self) -> tuple[Array, Array]:
        """Do so for each group against all the others."""
        return self.against(Moments(*(total.sum(axis=0) - total for total in self)))

    def _mean_and_error(self) -> tuple[Array, Array]:
        n, mean = self.sizes, self.sums / np.where(self.sizes > 0, self.sizes, np.nan)
        return mean, np.sqrt((self.squares - self.sums * mean).clip(0) / np.where(n > 1, n * (n - 1), np.nan))


@kernel
def _dense_sums(x: Array, labels: Array, sums: Array, squares: Array) -> None:
    for i, label in enumerate(labels):
        for f in range(x.shape[1]):
            sums[label, f] += x[i, f]
            squares[label, f] += np.float64(x[i, f]) ** 2


@kernel
def _sparse_sums(indptr: Array, indices: Array, data: Array, labels: Array, sums: Array, squares: Array) -> None:
    for i, label in enumerate(labels):
        for entry in range(indptr[i], indptr[i + 1]):
            sums[label, indices[entry]] += data[entry]
            squares[label, indices[entry]] += np.float64(data[entry]) ** 2
