"""The genes that describe each cluster."""

import numpy as np
from anndata import AnnData

from coquorum import _slots
from coquorum._execution import Seed, Workers, draw_seed, generator
from coquorum._marker_weights import Moments
from coquorum._results import supported_groups
from coquorum._tool import tool
from coquorum.core import Array, InputError, Matrix, fraction, log, positive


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
    same data always have some. So where the tree of a result has an unsupported split, a gene is significant only if
    it also marks the clusters on both sides together. For clusters of genes, it is the samples that are weighed.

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
    supported = None
    if (groups := supported_groups(adata, labels)) is not None:
        supported = np.zeros(found[0].shape, bool)
        if groups.any():
            weights, differences, thresholds = _find_markers(
                items.values, groups[codes], n_permutations, alpha, draws, workers
            )
            supported = (weights > thresholds[:, None])[groups] & (differences[groups] * found[1] > 0)
    entry = _slots.markers_entry(adata, labels, source, found, supported, params)
    _slots.write(adata, _slots.Key(entry.key, chosen=False), [entry])


def _find_markers(
    x: Matrix, labels: Array, n_permutations: int, alpha: float, rng: np.random.Generator, workers: Workers
) -> tuple[Array, Array, Array]:
    """Return the weights, the differences and, per cluster, a high quantile of the top weight in random partitions."""
    seeds = [draw_seed(rng) for _ in range(n_permutations)]
    maxima = workers.map(_top_weights, (x, labels), seeds, "Random partitions")
    return (*Moments.of(x, labels).against_rest(), np.quantile(maxima, 1 - alpha, axis=0, method="higher"))


def _top_weights(shared: tuple[Matrix, Array], seed: int) -> Array:
    x, labels = shared
    return np.asarray(Moments.of(x, np.random.default_rng(seed).permutation(labels)).against_rest()[0].max(axis=1))
