"""Confidence for labels that the user already has."""

from typing import Any

from anndata import AnnData

from coquorum import _slots
from coquorum._execution import Seed, Workers, draw_seed, generator
from coquorum._tool import tool
from coquorum.core import InputError, MetricLike
from coquorum.recipes import Recipe, Request
from coquorum.steps import TransformName

from ._consensus_cluster import fit_and_store, with_arguments


@tool
def stability(
    adata: AnnData,
    key: str,
    *,
    methods: Any = None,
    recipe: Recipe | None = None,
    transform: TransformName = "auto",
    axis: _slots.Axis | None = None,
    use: _slots.Use = None,
    mask: _slots.Mask = None,
    metric: MetricLike | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    executor: Any = None,
    key_added: str | None = None,
) -> None:
    """Test and score clusters that you already have, against the runs that `consensus_cluster` would make.

    Parameters
    ----------
    {adata}
    key
        A label column of ``obs`` or ``var``, such as ``"leiden"``. It stays as it is.
    methods, recipe, transform, use, metric
        As for `consensus_cluster`.
    axis
        Where the labels lie, if their name occurs on both axes.
    {mask}
    {rng}
    {n_jobs}
    {executor}
    key_added
        The name to store under. The default is ``key + "_stability"``.

    Returns
    -------
    Nothing. Sets the slots that `consensus_cluster` does, with your clusters under your names, so that
    `coquorum.get.clusters` gives the confidence per cluster and every plot works. In `coquorum.get.tree`, clusters that
    an unsupported split parts should merge, and a cluster with nodes below it hides more.

    Examples
    --------
    >>> adata = cq.datasets.blobs()
    >>> cq.tl.stability(adata, "label")
    >>> bool(adata.obs["label_stability_confidence"].median() > 0.5)
    True
    """
    labels = _slots.read_labels(adata, key, axis)
    if len(labels.categories) < 2:
        raise InputError(f"Stability compares clusters, and {labels.key!r} has {len(labels.categories)}.")
    recipe = with_arguments(Recipe, recipe, methods, transform)
    source = _slots.one_call_source(adata, labels.axis, use, metric, mask, None, recipe.normalize.transform)
    added = _slots.Key.of(key_added, f"{labels.key}_stability")
    added.check_not_among([labels.key])
    request = Request(draw_seed(generator(rng)), Workers(n_jobs, executor))
    source = source.narrowed(labels.axis, labels.labelled)
    fit_and_store(adata, added, source, recipe, request, {"labels": labels.key, "rng": rng}, given=labels)
    _slots.copy_colors(adata, labels.key, adata, added.name, labels.axis)
