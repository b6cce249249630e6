"""Reduce many runs to one answer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from anndata import AnnData

from coquorum import _engine, _slots
from coquorum._tool import tool
from coquorum.plugin import ConsensusFunction, find


@tool
def consensus(
    adata: AnnData,
    ensemble: str | Sequence[str] = "ensemble",
    *,
    method: str | ConsensusFunction = "agglomerative",
    n_clusters: _engine.K | Sequence[int] | None = None,
    weights: _engine.Weights = None,
    min_cluster_size: int | None = None,
    axis: _slots.Axis | None = None,
    use: _slots.Use = None,
    constraints: _slots.Given = None,
    rng: _engine.Seed = 0,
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
    combiner = _engine.Combiner(find(ConsensusFunction, method), params, weights, min_cluster_size)
    stored = _slots.read_ensemble(adata, ensemble, axis)
    if use is not None:
        stored = stored.on(adata, use)
    key = _slots.Key.of(key_added, "consensus", stored.source.axis)
    if not isinstance(ensemble, str):
        key.check_not_among(ensemble)
    combine_and_store(adata, key, stored, combiner, n_clusters, constraints, rng)


def combine_and_store(
    adata: AnnData,
    key: _slots.Key,
    stored: _slots.StoredEnsemble,
    combiner: _engine.Combiner,
    n_clusters: Any,
    constraints: _slots.Given,
    rng: _engine.Seed,
) -> None:
    """Apply a consensus function to runs that were read from ``adata``, and write the result."""
    source, runs = stored.source, stored.runs
    key.check_free(adata, source.axis)
    knowledge = _slots.Knowledge.of(adata, constraints, source, both_axes=runs.ensemble.T is not None)
    # A function that is told of counts scales them in its own way.
    wants_raw = source.transform == "counts" and combiner.params.get("counts")
    seen = replace(source, transform="none") if wants_raw else source
    data = _slots.data_of(adata, seen if stored.has_data else None)
    combine = replace(combiner, params=_slots.with_graphs(adata, source, combiner.params))
    with _engine.serial_blas():
        answers = combine(runs.ensemble, n_clusters, _engine.generator(rng), data, knowledge.links, runs.coordinates)
    params = combiner.describe() | {"n_clusters": n_clusters, "rng": rng}
    store_consensus(adata, key, stored, answers, knowledge, params)


def store_consensus(
    adata: AnnData,
    key: _slots.Key,
    stored: _slots.StoredEnsemble,
    answers: Sequence[_engine.Answer],
    knowledge: _slots.Knowledge,
    params: Mapping[str, Any],
) -> None:
    """Write the answer on each axis, and its runs too if they are not stored yet."""
    own = []
    if not stored.references:
        own = _slots.ensemble_entries(f"{key.name}_ensemble", stored.source, stored.runs, {}, stored.has_data)
    references = stored.references or [(entry.key, entry.record["id"]) for entry in own]
    entries = _slots.consensus_entries(adata, key.name, stored.source, answers, references, params)
    for entry in entries:
        entry.record |= {"has_data": stored.has_data, "recipe": {"consensus": {"method": params["method"]}}, "seed": 0}
    knowledge.record(adata, stored.source, entries, [answer.partition.labels for answer in answers])
    _slots.write(adata, key, [*entries, *own], keep=[name for name, _ in stored.references])
