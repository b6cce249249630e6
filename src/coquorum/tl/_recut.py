"""Another number of clusters from the same runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from anndata import AnnData

from coquorum import _slots
from coquorum._execution import K, Runs, candidates, check_k, per_axis, serial_blas
from coquorum._tool import tool
from coquorum.core import InputError
from coquorum.recipes import Request
from coquorum.steps import ConsensusResult, LandmarkEnsemble

from ._consensus import combine_and_store


@tool
def recut(
    adata: AnnData, n_clusters: K | Sequence[int], *, key: str = "consensus", key_added: str | None = None
) -> None:
    """Give a stored consensus another number of clusters, without repeating a base run.

    A result with a tree is cut where that reaches the number. Beyond it, the runs divide its leaves further, by splits
    that are marked as unsupported. The steps, their parameters and the constraints stay as they were. The number of
    clusters that was first found gives that answer again.

    Parameters
    ----------
    {adata}
    n_clusters
        The new number of clusters; for a co-clustering also ``(k, l)``.
    key
        The stored consensus.
    key_added
        The name to store under. By default the result is replaced.

    Returns
    -------
    Nothing. Sets the same slots as `consensus`.

    Examples
    --------
    >>> adata = cq.datasets.blobs(n_clusters=4)
    >>> cq.tl.consensus_cluster(adata)
    >>> cq.tl.recut(adata, 2, key_added="coarse")
    >>> adata.obs["coarse"].nunique()
    2
    """
    labels = _slots.read_labels(adata, _slots.find_key(adata, key, "consensus"))
    record, added = labels.consensus, _slots.Key.of(key_added, labels.key)
    if record.axis == "var" and record.partner:
        raise InputError(f"{labels.key!r} is one side of a co-clustering. Recut {record.partner!r}, with (k, l).")
    sides = [labels, _slots.read_labels(adata, record.partner)] if record.partner else [labels]
    asked = [candidates(each) for each in (per_axis(n_clusters) if record.partner else [n_clusters])]
    stored = _slots.read_ensemble(adata, labels.key, None if record.partner else record.axis).as_in(adata, labels.key)
    if all(_stands(side, ks) for side, ks in zip(sides, asked, strict=True)):
        if added.name != labels.key:
            _slots.copy_result(adata, sides, added)
        return
    added.check_free(adata, record.axis)
    params = {name: value for name, value in record.params.items() if name not in {"labels", "revised_by"}}
    constraints = _slots.stored_constraints(adata, labels.key)
    made = _slots.Provenance(params | {"n_clusters": n_clusters}, record.recipe, record.seed, constraints)
    if (fit := _slots.stored_fit(adata, labels)) is None:
        combine_and_store(adata, added, stored, _slots.stored_recipe(record, "consensus").consensus, made)
    else:
        with serial_blas():
            result = _by_recipe(adata, record, stored, fit, Request(record.seed, ks=asked[0]), constraints)
        _slots.write_consensus(adata, added, stored, [result], made)


def _stands(labels: _slots.Labels, ks: list[int] | None) -> bool:
    """Tell whether the stored clusters are what is asked for. Those of `stability` are the user's, and no cut."""
    return ks == [labels.consensus.n_clusters] and labels.is_unchanged and "labels" not in labels.consensus.params


def _by_recipe(
    adata: AnnData,
    record: _slots.ConsensusRecord,
    stored: _slots.StoredEnsemble,
    fit: _slots.StoredFit,
    request: Request,
    constraints: _slots.ConstraintsLike,
) -> ConsensusResult:
    """Repeat the last steps of the recipe, on the items that it clustered and that are still there."""
    recipe = _slots.stored_recipe(record, "neighbors", "consensus", "select_k", "test", "confidence")
    clustered = fit.items["outlier_score"].notna().to_numpy()
    source, kept, runs = stored.source.narrowed(record.axis, clustered), stored.source.pick(clustered), stored.runs
    if not kept.all():
        runs = Runs(
            runs.ensemble.subset(kept), runs.table, None if runs.coordinates is None else runs.coordinates[kept]
        )
    check_k(min(request.ks or [1]), len(runs.ensemble))
    items, found = fit.items[clustered], fit.found(clustered, record.weights)
    # After subsetting, other items make up for the landmarks that are gone.
    is_landmark = items["landmark"].between(0, found.details["n_landmarks"] - 1).to_numpy()
    order = np.argsort(request.rng("landmarks").random(len(items)) - is_landmark)
    landmarks = np.sort(order[: found.details["n_landmarks"]])
    request = replace(request, links=_slots.ResolvedConstraints.of(adata, constraints, source).links)
    neighbors = (
        None if runs.coordinates is None else recipe.neighbors.search(runs.coordinates, landmarks, request.workers)
    )
    on_landmarks = replace(runs, ensemble=runs.ensemble.subset(landmarks))
    ensemble = LandmarkEnsemble(on_landmarks, neighbors, items["outlier_score"].to_numpy())
    result = recipe.recut(ensemble, found, request, _slots.data_of(adata, source))
    return result.with_outliers(None if kept.all() else kept)
