"""The genes that describe each cluster."""

import numpy as np
from anndata import AnnData

from coquorum import _slots
from coquorum._execution import Seed, Workers, draw_seed, generator
from coquorum._tool import tool
from coquorum.core import Array, InputError, Matrix, fraction, kernel, log, positive


@tool
def markers(
    adata: AnnData,
    key: str = "consensus",
    *,
    use: _slots.Use = None,
    n_permutations: int = 100,
    alpha: float = 0.05,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Weigh each gene by how sharply it sets a cluster off from the rest.

    The weight is ``abs(m1 - m2) / (s1 / sqrt(n1) + s2 / sqrt(n2))``, from the mean, standard deviation and size of
    the cluster and of the rest. Weights describe the clusters, and are no test of them: clusters found in the
    same data always have some. For clusters of genes, it is the samples that are weighed.

    Parameters
    ----------
    {adata}
    key
        A result, or any label column.
    use
        ``"X"`` or a layer. By default the result's matrix with its transform, or ``X`` if that was an embedding.
    n_permutations
        The number of random partitions, with the same cluster sizes, that set the threshold.
    alpha
        The share of those partitions in which any gene passes a cluster's threshold.
    {rng}
    {n_jobs}

    Returns
    -------
    Nothing. Sets ``varm[key + "_markers"]`` to the weights, genes by clusters,
    ``varm[key + "_markers_difference"]`` to ``m1 - m2``, and ``uns[key + "_markers"]`` to the thresholds.
    `coquorum.get.markers` makes a table of them.

    Examples
    --------
    >>> adata = cq.datasets.blobs(n_clusters=3)
    >>> cq.tl.markers(adata, "label")
    >>> adata.varm["label_markers"].shape[1]
    3
    """
    labels = _slots.read_labels(adata, key)
    if len(labels.categories) < 2:
        raise InputError(f"Markers set clusters apart, and {labels.key!r} has only one. `tl.recut` forces a split.")
    n_permutations, alpha = positive("n_permutations", n_permutations), fraction("alpha", alpha)
    draws, workers = generator(rng), Workers(n_jobs)
    items, source = _slots.read(adata, _slots.screened(adata, _slots.expression_for(adata, labels, use)).source)
    log.info("%s", source.describe("For the markers, used"))
    codes = source.pick(labels.codes).astype(np.int64)
    found = _find_markers(items.values, codes, n_permutations, alpha, draws, workers)
    params = {"n_permutations": n_permutations, "alpha": alpha, "rng": rng}
    entry = _slots.markers_entry(adata, labels, source, found, params)
    _slots.write(adata, _slots.Key(entry.key, chosen=False), [entry])


def _find_markers(
    x: Matrix, labels: Array, n_permutations: int, alpha: float, rng: np.random.Generator, workers: Workers
) -> tuple[Array, Array, Array]:
    """Return the weights, the differences and, per cluster, a high quantile of the top weight in random partitions."""
    seeds = [draw_seed(rng) for _ in range(n_permutations)]
    maxima = workers.map(_top_weights, (x, labels), seeds, "Random partitions")
    return (*_weights(x, labels), np.quantile(maxima, 1 - alpha, axis=0, method="higher"))


def _cluster_sums(x: Matrix, labels: Array) -> tuple[Array, Array]:
    """Return each cluster's sums of the features and of their squares."""
    sums, squares = np.zeros((2, labels.max() + 1, x.shape[1]))
    if isinstance(x, np.ndarray):
        _dense_sums(x, labels, sums, squares)
    else:
        _sparse_sums(x.indptr, x.indices, x.data, labels, sums, squares)
    return sums, squares


def _top_weights(shared: tuple[Matrix, Array], seed: int) -> Array:
    x, labels = shared
    return np.asarray(_weights(x, np.random.default_rng(seed).permutation(labels))[0].max(axis=1))


def _weights(x: Matrix, labels: Array) -> tuple[Array, Array]:
    """Return ``abs(m1 - m2) / (s1 / sqrt(n1) + s2 / sqrt(n2))`` and ``m1 - m2``; NaN for a side of one item."""
    sizes = np.bincount(labels).astype(np.float64)[:, None]
    sums, squares = _cluster_sums(x, labels)
    inside, inside_error = _mean_and_error(sizes, sums, squares)
    outside, outside_error = _mean_and_error(*(total.sum(axis=0) - total for total in (sizes, sums, squares)))
    differences = inside - outside
    distances = np.where(abs(differences) > 1e-10 * abs(inside), abs(differences), 0)
    # A feature that is constant on both sides gets a large finite weight, if they differ at all.
    return distances / np.maximum(inside_error + outside_error, 1e-6 * distances + 1e-300), differences


def _mean_and_error(n: Array, sums: Array, squares: Array) -> tuple[Array, Array]:
    mean = sums / np.where(n > 0, n, np.nan)
    return mean, np.sqrt((squares - sums * mean).clip(0) / np.where(n > 1, n * (n - 1), np.nan))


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
