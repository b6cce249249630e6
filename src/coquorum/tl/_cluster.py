"""One run of one algorithm."""

from typing import Any

from anndata import AnnData

from coquorum import _slots
from coquorum._execution import Seed, Workers
from coquorum._tool import tool
from coquorum.core import InputError, MetricLike

from ._run_grid import RunGrid


@tool
def cluster(
    adata: AnnData,
    method: Any,
    n_clusters: int | tuple[int, int] | None = None,
    *,
    axis: _slots.Axis = "obs",
    use: _slots.Use = None,
    mask: _slots.Mask = None,
    restrict_to: _slots.Restriction = None,
    metric: MetricLike = "euclidean",
    constraints: _slots.ConstraintsLike = None,
    rng: Seed = 0,
    key_added: str | None = None,
    **params: Any,
) -> None:
    """Cluster once, with one algorithm.

    Parameters
    ----------
    {adata}
    method
        The name of a clusterer or co-clusterer, or a scikit-learn estimator object.
    n_clusters
        The number of clusters; for a co-clusterer also ``(k, l)``.
    {axis}
    {use}
    {mask}
    {restrict_to}
    {metric}
    {constraints}
    {rng}
    key_added
        The name to store under. The default is ``"cq_" + method``, with ``"_var"`` added for ``axis="var"``.
    **params
        Passed to the algorithm.

    Returns
    -------
    Nothing. Sets ``obs[key]`` or ``var[key]`` to the clusters, with NaN for noise, and ``uns[key]`` to the
    parameters. A co-clusterer also sets ``var[key + "_var"]``.

    Examples
    --------
    >>> adata = cq.datasets.blobs()
    >>> cq.tl.cluster(adata, "hierarchical", 3, metric="pearson", linkage="complete")
    >>> list(adata.obs["cq_hierarchical"].cat.categories)
    ['0', '1', '2']
    """
    shared = {"n_clusters": n_clusters, "metric": metric, **params}
    base = RunGrid(adata, method, shared, axis=axis, use=use, mask=mask, restrict_to=restrict_to)
    if len(base.points) > 1 or len(base.points[0].ks) > 1:
        raise InputError("`cluster` makes one run, and a list or range asks for several. Use `ensemble` for that.")
    name = base.points[0].algorithm.name
    key = _slots.Key.of(key_added, f"cq_{name}", axis)
    key.check_free(adata, axis)
    runs = base.run(rng, constraints, Workers(n_jobs=1))
    record = {"method": name, "n_clusters": n_clusters, "rng": rng, "method_params": params}
    _slots.write(adata, key, _slots.labels_entries(key.name, base.source, runs.ensemble, record))
