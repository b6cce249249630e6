"""Groups of samples and modules of genes, in one call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from anndata import AnnData

from coquorum import _slots
from coquorum._execution import Seed, Workers, draw_seed, generator, in_memory, per_axis, serial_blas
from coquorum._tool import tool
from coquorum.core import Array, InputError, Matrix, log
from coquorum.recipes import CoclusterRecipe, Dataset, Request, resolved_coclustering
from coquorum.steps import TransformName

from ._consensus_cluster import with_arguments

_Wanted: TypeAlias = int | Sequence[int] | None


@tool
def consensus_cocluster(
    adata: AnnData,
    n_clusters: _Wanted | tuple[_Wanted, _Wanted] = None,
    *,
    methods: Any = None,
    recipe: CoclusterRecipe | None = None,
    transform: TransformName = "auto",
    use: _slots.Use = None,
    mask: _slots.Mask = None,
    restrict_to: _slots.Restriction = None,
    constraints: _slots.ConstraintsLike = None,
    rng: Seed = 0,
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
    methods
        The co-clusterers that make the runs, as in `ensemble`. By default ``scc``, ``itcc`` and ``bcc``.
    recipe
        A `~coquorum.CoclusterRecipe` with other steps or parameters.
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
    recipe = with_arguments(CoclusterRecipe, recipe, methods, transform)
    source = _slots.choose_source(adata, "obs", use, "euclidean", mask, restrict_to, recipe.normalize.transform)
    if not source.is_expression:
        raise InputError(f"Co-clustering labels the genes too, and {source.use} has none. Use X or a layer.")
    key = _slots.Key.of(key_added, "cocluster")
    key.check_free(adata, "obs")
    request = Request(draw_seed(generator(rng)), Workers(n_jobs, executor))
    with serial_blas():
        screened = _slots.screened(adata, source, recipe.normalize, request.workers)
        data, source = _slots.dataset(adata, screened.clustered)
        links = _slots.ResolvedConstraints.of(adata, constraints, source, both_axes=True).links
        if (genes := _expressed(x := in_memory(data.matrix), n_clusters)) is not None:
            x, links = x[:, genes], links and links.block(None, np.flatnonzero(genes))
        recipe = resolved_coclustering(recipe, x)
        runs, results, normalization = recipe.fit(Dataset(x), n_clusters, replace(request, links=links))
    source = replace(source.under(normalization), obs=screened.source.obs)
    log.info("%s", source.describe())
    results = [result.with_outliers(mask) for result, mask in zip(results, (screened.kept, genes), strict=True)]
    stored = _slots.StoredEnsemble(runs.with_noise_items([screened.kept, genes]), source, [], has_data=True)
    params = {
        "methods": list(runs.table["method"].unique()),
        **recipe.consensus.describe(),
        "n_clusters": n_clusters,
        "rng": rng,
    }
    made = _slots.Provenance(params, _slots.described_steps(**vars(recipe)), request.seed, constraints)
    _slots.write_consensus(adata, key, stored, results, made)


def _expressed(x: Matrix, n_clusters: Any) -> Array | None:
    """Mark the genes that are not all zero, if the others would take one of a given number of modules."""
    if per_axis(n_clusters)[1] is None:
        return None
    expressed = np.asarray((x != 0).sum(axis=0) > 0)
    return None if expressed.all() or not expressed.any() else expressed
