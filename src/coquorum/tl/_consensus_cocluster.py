"""Groups of samples and modules of genes, in one call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from anndata import AnnData

from coquorum import _engine, _slots
from coquorum._tool import tool
from coquorum.core import Array, InputError, Items, log

from ._consensus import store_consensus

_Wanted: TypeAlias = int | Sequence[int] | None


@tool
def consensus_cocluster(
    adata: AnnData,
    n_clusters: _Wanted | tuple[_Wanted, _Wanted] = None,
    *,
    transform: _engine.TransformName = "auto",
    use: _slots.Use = None,
    mask: _slots.Mask = None,
    restrict_to: _slots.Restriction = None,
    constraints: _slots.Given = None,
    rng: _engine.Seed = 0,
    n_jobs: int | None = None,
    executor: Any = None,
    key_added: str | None = None,
) -> None:
    """Cluster the samples and the genes together, with a confidence for each, guided by what you already know.

    Parameters
    ----------
    {adata}
    n_clusters
        ``(k, l)``, the numbers of clusters of ``obs`` and of ``var``, or one number for both. Either may be a range
        to choose from, or ``None``. By default the data decides both.
    transform
        What is done to a copy of the matrix first. ``"counts"`` takes the root of each entry's share of its row,
        ``"log"`` takes log2, and ``"standardize"`` z-scores each feature. ``"auto"`` picks counts, log or ``"none"``
        from the values.
    use
        The matrix: ``"X"``, a layer such as ``"layers.counts"``, or an anndata accessor.
    {mask}
    {restrict_to}
    {constraints}
    {rng}
    {n_jobs}
    {executor}
    key_added
        The name to store under. The default is ``"cocluster"``.

    Returns
    -------
    Nothing. Sets the slots that `consensus` does: for the rows under ``key``, and for the columns under
    ``key + "_var"``. The factors are ``obsm[key + "_factors"]`` and ``varm[key + "_var_factors"]``, the runs lie
    under ``key + "_ensemble"``, and ``uns[key]["details"]["objective"]`` has the objective after each sweep.

    Examples
    --------
    >>> adata = cq.datasets.checkerboard(n_clusters=(4, 3))
    >>> cq.tl.consensus_cocluster(adata)
    >>> adata.obs["cocluster"].nunique(), adata.var["cocluster_var"].nunique()
    (4, 3)
    """
    source = _slots.choose_source(adata, "obs", use, "euclidean", mask, restrict_to, transform)
    if not source.is_expression:
        raise InputError(f"Co-clustering labels the genes too, and {source.use} has none. Use X or a layer.")
    key = _slots.Key.of(key_added, "cocluster")
    key.check_free(adata, "obs")
    generator, workers = _engine.generator(rng), _engine.Workers(n_jobs, executor)
    with _engine.serial_blas():
        screened = _slots.screened(adata, source, source.normalize, workers)
        items, source = _slots.read(adata, screened.clustered)
        log.info("%s", source.describe())
        if counts := source.transform == "counts":  # the fit scales them in its own way
            items = _slots.read(adata, replace(source, transform="none"))[0]
        links = _slots.Knowledge.of(adata, constraints, source, both_axes=True).links
        genes = _expressed(items, n_clusters)
        if genes is not None:
            items, links = items.subset(None, np.flatnonzero(genes)), links and links.block(None, np.flatnonzero(genes))
        runs, answers = _engine.cocluster_recipe(items, counts, n_clusters, generator, workers, links)
    source = replace(source, obs=screened.source.obs)
    runs, answers = _engine.with_outliers(runs, answers, [screened.kept, genes])
    knowledge = _slots.Knowledge.of(adata, constraints, source, both_axes=True)
    params = _engine.cocluster_combiner(counts).describe() | {"n_clusters": n_clusters, "rng": rng}
    store_consensus(adata, key, _slots.StoredEnsemble(runs, source, [], has_data=True), answers, knowledge, params)


def _expressed(items: Items, n_clusters: Any) -> Array | None:
    """Mark the genes that are not all zero, if the others would take one of a given number of modules."""
    expressed = np.asarray(abs(items.values).sum(axis=0) > 0)
    is_free = (n_clusters[-1] if isinstance(n_clusters, tuple) and n_clusters else n_clusters) is None
    return None if is_free or expressed.all() or not expressed.any() else expressed
