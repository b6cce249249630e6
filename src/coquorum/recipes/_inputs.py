"""What a recipe is given: the data, and what the call asks for."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from coquorum._execution import Workers, in_memory, take
from coquorum.core import Array, Items, Links, MetricLike
from coquorum.steps import Components, Embedding, Normalization, Normalize, missing_in


@dataclass(frozen=True)
class Dataset:
    """A matrix as the user has it: in memory, on disk or in Dask, and perhaps with missing values."""

    #: Observations by features, or precomputed distances.
    matrix: Any
    metric: MetricLike = "euclidean"
    #: Whether the items to cluster are its columns.
    by_column: bool = False
    #: Whether the items' features are genes.
    has_genes: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of items and of features."""
        n_rows, n_columns = self.matrix.shape
        return (n_columns, n_rows) if self.by_column else (n_rows, n_columns)

    @property
    def is_graph(self) -> bool:
        """Whether the matrix is a neighbour graph."""
        return self.metric == "precomputed" and sparse.issparse(self.matrix)

    def normalized(self, normalize: Normalize, n_sample: int | None = None) -> tuple[Normalization | None, Items]:
        """Fit ``normalize`` to a sample of the rows, or to all, and return those as items."""
        if self.metric == "precomputed":
            return None, Items(self.matrix, self.metric)
        x = in_memory(take(self.matrix, sample_of(self.matrix.shape[0], n_sample), None))
        normalization, values = normalize.fit(x)
        items = Items(values, self.metric, missing_in(x))
        items = items.T if self.by_column else items
        if isinstance(items.values, np.ndarray):
            items = Items(np.ascontiguousarray(items.values), self.metric, items.missing)
        return normalization, items

    def embedded(
        self, embedding: Embedding | Components, normalization: Normalization | None, sample: Items, workers: Workers
    ) -> Components:
        """Return the components of all items. If the ``sample`` is not all of them, the matrix is read in blocks."""
        if isinstance(embedding, Components):
            return embedding
        if len(sample) == self.shape[0]:
            return embedding.transform(sample.values, None, workers)
        return embedding.transform(self.matrix, normalization, workers)


@dataclass(frozen=True)
class Request:
    """The arguments of one call that are no part of its recipe."""

    seed: int
    workers: Workers = Workers()
    #: The numbers of clusters that are allowed; ``None`` for any.
    ks: list[int] | None = None
    links: Links | None = None
    #: Clusters to score, in place of finding any.
    classes: Array | None = None

    @property
    def k_is_given(self) -> bool:
        """Whether just one number of clusters is allowed."""
        return self.ks is not None and len(self.ks) == 1

    @property
    def may_be_one(self) -> bool:
        """Whether the call leaves it open that there are no clusters."""
        is_allowed = self.ks is None or (len(self.ks) > 1 and self.ks[0] == 1)
        return is_allowed and self.classes is None and (self.links is None or not len(self.links.cannot))

    def rng(self, step: str) -> np.random.Generator:
        """Return a step's own generator, so that a change to another step leaves its draws alone."""
        return np.random.default_rng([self.seed, zlib.crc32(step.encode())])


def sample_of(n_rows: int, size: int | None) -> Array | None:
    """Return the mask of the rows to learn from; ``None`` for all. It is the same for any seed and container."""
    if size is None or n_rows <= size:
        return None
    mask = np.zeros(n_rows, bool)
    mask[np.random.default_rng(0).choice(n_rows, size, replace=False)] = True
    return mask
