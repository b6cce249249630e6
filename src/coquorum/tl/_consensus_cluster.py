"""The main job, in one call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from anndata import AnnData

from coquorum import _engine, _slots
from coquorum._tool import tool
from coquorum.core import MetricLike, fraction, log

from ._consensus import store_consensus


@tool
def consensus_cluster(
    adata: AnnData,
    n_clusters: int | Sequence[int] | None = None,
    *,
    transform: _engine.TransformName = "auto",
    alpha: float | None = 0.05,
    axis: _slots.Axis = "obs",
    use: _slots.Use = None,
    mask: _slots.Mask = None,
    restrict_to: _slots.Restriction = None,
    metric: MetricLike | None = None,
    constraints: _slots.Given = None,
    rng: _engine.Seed = 0,
    n_jobs: int | None = None,
    executor: Any = None,
    key_added: str | None = None,
) -> None:
    """Find robust clusters, their number, and a confidence for each item, with nothing to tune.

    Parameters
    ----------
    {adata}
    n_clusters
        The number of clusters, or a range to choose from. By default the data decides, and the answer can be one.
    transform
        What is done to a copy of the matrix first. ``"counts"`` scales by depth and takes log1p, ``"log"`` takes
        log2, and ``"standardize"`` z-scores each feature. ``"auto"`` picks counts, log or ``"none"`` from the values.
    alpha
        The level of the test for any clusters at all, or ``None`` to skip it. It is also skipped when
        ``n_clusters`` or cannot-links are given.
    {axis}
    use
        The matrix: ``"X"``, ``"layers.counts"``, ``"obsm.X_pca"``, ``"obsp.d"`` or an anndata accessor. For cells,
        without ``mask`` or ``transform``, the default is the representation that ``sc.pp.neighbors`` used, else a
        stored PCA, else ``X``.
    {mask}
    {restrict_to}
    metric
        As for `cluster`. By default samples and cells are compared by ``euclidean``, and genes by the shapes of
        their profiles, with ``pearson``.
    {constraints}
    {rng}
    {n_jobs}
    {executor}
    key_added
        The name to store under. The default is ``"consensus"``, or ``"consensus_var"`` for ``axis="var"``.

    Returns
    -------
    Nothing. Sets the slots that `consensus` does, and stores the runs under ``key + "_ensemble"``.
    ``uns[key]`` has ``n_clusters``, the ``reason`` for it and the ``p_value``.

    Examples
    --------
    >>> adata = cq.datasets.blobs(n_clusters=4)
    >>> cq.tl.consensus_cluster(adata)
    >>> list(adata.obs["consensus"].cat.categories)
    ['0', '1', '2', '3']
    """
    source = _slots.one_call_source(adata, axis, use, metric, mask, restrict_to, transform)
    key = _slots.Key.of(key_added, "consensus", axis)
    key.check_free(adata, axis)
    alpha = None if alpha is None else fraction("alpha", alpha)
    ks, workers = _engine.candidates(n_clusters), _engine.Workers(n_jobs, executor)
    with _engine.serial_blas():
        screened = _slots.screened(adata, source, source.normalize, workers)
        rows, source = _slots.read_rows(adata, screened.clustered)
        log.info("%s", source.describe())
        links = _slots.Knowledge.of(adata, constraints, source).links
        runs, answer, combiner = _engine.Recipe(ks, alpha, _engine.generator(rng), workers, links)(
            rows, source.has_genes
        )
    source = source if screened.kept is None else replace(source, obs=screened.source.obs)
    runs, [answer] = _engine.with_outliers(runs, [answer], [screened.kept])
    knowledge = _slots.Knowledge.of(adata, constraints, source)
    params = combiner.describe() | {"n_clusters": n_clusters, "alpha": alpha, "rng": rng}
    store_consensus(adata, key, _slots.StoredEnsemble(runs, source, [], has_data=True), [answer], knowledge, params)
