"""Groups of samples and modules of genes, in one call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from anndata import AnnData

from coquorum import _engine, _slots
from coquorum._tool import tool
from coquorum.core import InputError, Items, log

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
    source = _slots.choose_source(adata, "obs", use, "euclidean", mask, restrict_to)
    if not source.is_expression:
        raise InputError(f"Co-clustering labels the genes too, and {source.use} has none. Use X or a layer.")
    key = _slots.Key.of(key_added, "cocluster")
    key.check_free(adata, "obs")
    generator, workers = _engine.generator(rng), _engine.Workers(n_jobs, executor)
    with _engine.serial_blas():
        items, source = _slots.read(adata, source)
        knowledge = _slots.Knowledge.of(adata, constraints, source, both_axes=True)
        fitted, source = replace(source, transform=transform).fitted(items.values)
        log.info("Co-clustering %s, with the transform %r.", source.use, fitted.name)
        counts = fitted.name == "counts"
        items = items if counts else Items(fitted(items.values), missing=items.missing)
        runs, answers = _engine.cocluster_recipe(items, counts, n_clusters, generator, workers, knowledge.links)
    params = _engine.cocluster_combiner(counts).describe() | {"n_clusters": n_clusters, "rng": rng}
    store_consensus(adata, key, _slots.StoredEnsemble(runs, source, [], has_data=True), answers, knowledge, params)
