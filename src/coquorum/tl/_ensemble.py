"""Many runs, over a grid and over resamples."""

from collections.abc import Iterable, Sequence
from typing import Any

from anndata import AnnData

from coquorum import _slots
from coquorum._execution import K, Seed, Workers
from coquorum._tool import tool
from coquorum.core import Array, MetricLike

from ._run_grid import RunGrid


@tool
def ensemble(
    adata: AnnData,
    methods: Any,
    n_clusters: K | Sequence[K] | None = None,
    *,
    n_runs: int = 10,
    item_fraction: float = 1.0,
    feature_fraction: float = 1.0,
    subsamples: Iterable[Sequence[Any] | Array] | None = None,
    axis: _slots.Axis = "obs",
    use: _slots.Use = None,
    mask: _slots.Mask = None,
    restrict_to: _slots.Restriction = None,
    metric: MetricLike | list[MetricLike] = "euclidean",
    constraints: _slots.ConstraintsLike = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    executor: Any = None,
    key_added: str | None = None,
    **params: Any,
) -> None:
    """Make many base runs, for `consensus` to combine.

    A list or range, as ``n_clusters``, ``metric`` or any parameter, spans a grid; a tuple or array is one value.
    Each repetition draws one subsample, and uses it at every point of the grid.

    Parameters
    ----------
    {adata}
    methods
        A method as for `cluster`, a list of them, or a dict from each to parameters of its own.
    n_clusters
        The number of clusters, or several, for the methods that take it.
    n_runs
        The number of repetitions.
    item_fraction, feature_fraction
        The shares of items and of features that a repetition draws, without replacement.
    subsamples
        Your own repetitions, in place of ``n_runs`` and ``item_fraction``: for each, the names or positions of its
        items, or a boolean mask.
    {axis}
    {use}
    {mask}
    {restrict_to}
    {metric}
    {constraints}
    {rng}
    {n_jobs}
    {executor}
    key_added
        The name to store under. The default is ``"ensemble"``, or ``"ensemble_var"`` for ``axis="var"``.
    **params
        Each is passed to the methods that take it.

    Returns
    -------
    Nothing. Sets ``obsm[key]`` or ``varm[key]`` to the labels, items by runs, with -1 where a run left an item out
    and -2 where it called it noise, and ``uns[key]`` to the parameters and the table of runs. Co-clusterers also
    set ``varm[key + "_var"]``.

    Examples
    --------
    >>> adata = cq.datasets.blobs()
    >>> cq.tl.ensemble(adata, ["kmeans", "pam"], range(2, 5), n_runs=5, item_fraction=0.8)
    >>> adata.obsm["ensemble"].shape[1]
    30
    """
    shared = {"n_clusters": n_clusters, "metric": metric, **params}
    base = RunGrid(adata, methods, shared, axis=axis, use=use, mask=mask, restrict_to=restrict_to)
    key = _slots.Key.of(key_added, "ensemble", axis)
    key.check_free(adata, axis)
    workers = Workers(n_jobs, executor)
    runs = base.run(rng, constraints, workers, n_runs, item_fraction, feature_fraction, subsamples)
    record = {
        "methods": list(dict.fromkeys(point.algorithm.name for point in base.points)),
        "n_runs": runs.table["repetition"].max() + 1,
        "item_fraction": item_fraction if subsamples is None else "given",
        "feature_fraction": feature_fraction,
        "rng": rng,
    }
    _slots.write(adata, key, _slots.ensemble_entries(key.name, base.source, runs, record))
