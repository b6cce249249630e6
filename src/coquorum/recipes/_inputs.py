"""What a recipe is given: the data, and what the call asks for."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from coquorum._execution import Workers, in_memory, take
from coquorum.core import Array, Items, Links, MetricLike, dense, spread
from coquorum.steps import (
    Components,
    Embedding,
    Normalization,
    Normalize,
    Space,
    jittered,
    missing_in,
    originals_of,
)

#: Up to this many features are used as they are.
MAX_PLAIN_FEATURES = 100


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
    #: If ``matrix`` is a plain PCA, the expression that it was made from.
    genes: "Dataset | None" = None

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
class Features:
    """The features of all items, of which only those of some clusters are read."""

    #: Items by features, and what normalises a block of them.
    matrix: Any
    metric: MetricLike
    normalization: Normalization | None

    def items(self, rows: Array) -> Items:
        """Return the items at these sorted positions."""
        x = in_memory(self._rows(rows))
        return Items(x if self.normalization is None else self.normalization(x), self.metric)

    def components(self, embedding: Embedding, rows: Array, workers: Workers) -> Components:
        """Return the components of the items at these sorted positions."""
        return embedding.transform(self._rows(rows), self.normalization, workers)

    def _rows(self, rows: Array) -> Any:
        if isinstance(self.matrix, np.ndarray | sparse.csr_array):
            return self.matrix[rows]
        return take(self.matrix, np.isin(np.arange(self.matrix.shape[0]), rows), None)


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
    #: Whether the first split is made even if the data does not support it.
    at_least_two: bool = False

    @property
    def k_is_given(self) -> bool:
        """Whether just one number of clusters is allowed."""
        return self.ks is not None and len(self.ks) == 1

    def rng(self, step: str) -> np.random.Generator:
        """Return a step's own generator, so that a change to another step leaves its draws alone."""
        return np.random.default_rng([self.seed, zlib.crc32(step.encode())])


def space_of(
    data: Dataset,
    normalize: Normalize,
    normalization: Normalization | None,
    sample: Items,
    components: Components,
    rng: np.random.Generator,
) -> tuple[Features | None, Space]:
    """Return the features of the items, if they have any, and all items as the tests see them."""
    points, n = components.scores, data.shape[0]
    originals = originals_of(points)
    space = Space(points, n, None if originals is None else originals == np.arange(n))
    if sample.geometry in {"angular", "axial"}:
        space = replace(space, n_on_sphere=sample.shape[1] - 1)
    elif data.is_graph:  # shortest paths flatten one population about as much as scaling to one length does
        space = replace(space, n_on_sphere=points.shape[1])
    if data.genes is not None:
        data = data.genes
        normalization, sample = data.normalized(replace(normalize, transform="auto"), sample_size(data.shape[1]))
        if data.shape[1] <= MAX_PLAIN_FEATURES:  # a rotation hides that features are discrete, but not its effect
            points = dense(Features(data.matrix, data.metric, normalization).items(np.arange(n)).values)
    is_plain = data.shape[1] <= MAX_PLAIN_FEATURES and data.metric == "euclidean"
    space = replace(space, points=jittered(points, rng) if is_plain else points)
    if data.metric == "precomputed" or not (data.has_genes or data.by_column):
        return None, space
    rows = np.arange(n, dtype=np.int32)
    if len(sample) == n:
        return Features(sample.values, data.metric, None), replace(space, features=sample, feature_rows=rows)
    rows = spread(rows[: len(sample)], sample_of(n, len(sample)), -1)
    return Features(data.matrix, data.metric, normalization), replace(space, features=sample, feature_rows=rows)


def sample_size(n_features: int) -> int:
    """Return the number of rows to learn from: about 33 million values."""
    return int(np.clip(2**25 // max(n_features, 1), 10_000, 20_000))


def sample_of(n_rows: int, size: int | None) -> Array | None:
    """Return the mask of the rows to learn from; ``None`` for all. It is the same for any seed and container."""
    if size is None or n_rows <= size:
        return None
    mask = np.zeros(n_rows, bool)
    mask[np.random.default_rng(0).choice(n_rows, size, replace=False)] = True
    return mask
