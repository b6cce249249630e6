"""Reduce many runs to one answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from anndata import AnnData

from coquorum import _slots
from coquorum._execution import K, Seed, draw_seed, generator, serial_blas
from coquorum._tool import tool
from coquorum.plugin import ConsensusFunction
from coquorum.steps import Consensus, Weights


@tool
def consensus(
    adata: AnnData,
    ensemble: str | Sequence[str] = "ensemble",
    *,
    method: str | ConsensusFunction = "agglomerative",
    n_clusters: K | Sequence[int] | None = None,
    weights: Weights = None,
    min_cluster_size: int | None = None,
    axis: _slots.Axis | None = None,
    use: _slots.Use = None,
    constraints: _slots.ConstraintsLike = None,
    rng: Seed = 0,
    key_added: str | None = None,
    **params: Any,
) -> None:
    """Combine the runs of an ensemble, or label columns of your own, into one clustering.

    Parameters
    ----------
    {adata}
    ensemble
        The key of a stored ensemble, or a list of columns of ``obs`` or ``var``, in which NaN means not seen.
    method
        The name of a consensus function.
    n_clusters
        The number of clusters, or a range to choose from; for co-clusterings also ``(k, l)``. By default the
        method finds it or, if it cannot, takes the median of the runs.
    weights
        ``"kappa"`` or ``"nmi"`` weighs each run by its agreement with the others. Or one number per run.
    min_cluster_size
        Items in smaller groups are flagged as outliers and given their nearest cluster. The default is 2, and 1
        for a method that is told the number of clusters and cannot keep it while setting items aside.
    axis
        By default, where the ensemble lies. Name it to combine one side of a co-clustering ensemble.
    use
        The matrix, for a method that looks at the data. By default that of the ensemble.
    {constraints}
    {rng}
    key_added
        The name to store under. The default is ``"consensus"``, or ``"consensus_var"`` for genes.
    **params
        Passed to the consensus function.

    Returns
    -------
    Nothing. Sets ``key``, ``key + "_confidence"`` and ``key + "_outlier"`` in ``obs`` or ``var``,
    ``key + "_membership"`` and ``key + "_cuts"`` in ``obsm`` or ``varm``, and ``uns[key]``. The columns of a
    co-clustering go under ``key + "_var"``.

    Examples
    --------
    >>> adata = cq.datasets.blobs(n_clusters=4)
    >>> cq.tl.ensemble(adata, "hierarchical", range(2, 8), n_runs=20, item_fraction=0.8)
    >>> cq.tl.consensus(adata, method="monti")
    >>> adata.uns["consensus"]["n_clusters"]
    4
    """
    step = Consensus(method, params, weights, min_cluster_size)
    stored = _slots.read_ensemble(adata, ensemble, axis)
    if use is not None:
        stored = stored.on(adata, use)
    key = _slots.Key.of(key_added, "consensus", stored.source.axis)
    if not isinstance(ensemble, str):
        key.check_not_among(ensemble)
    arguments = step.describe() | {"n_clusters": n_clusters, "rng": rng}
    made = _slots.Provenance(arguments, _slots.described_steps(consensus=step), draw_seed(generator(rng)), constraints)
    combine_and_store(adata, key, stored, step, made)


def combine_and_store(
    adata: AnnData, key: _slots.Key, stored: _slots.StoredEnsemble, step: Consensus, made: _slots.Provenance
) -> None:
    """Apply a consensus step to runs that were read from ``adata``, and write the result."""
    source, runs = stored.source, stored.runs
    key.check_free(adata, source.axis)
    links = _slots.ResolvedConstraints.of(adata, made.constraints, source, both_axes=runs.ensemble.T is not None).links
    # A function that is told of counts scales them in its own way.
    seen = replace(source, transform="none") if source.transform == "counts" and step.params.get("counts") else source
    data = _slots.data_of(adata, seen if stored.has_data else None)
    step = replace(step, params=_slots.with_graphs(adata, source, step.params))
    with serial_blas():
        results = step.combine(runs, made.params["n_clusters"], data, links, made.seed)
    _slots.write_consensus(adata, key, stored, results, made)
