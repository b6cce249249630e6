"""Confidence for labels that the user already has."""

from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from coquorum import _engine, _slots
from coquorum._tool import tool
from coquorum.core import InputError, MetricLike, log

from ._consensus import store_consensus


@tool
def stability(
    adata: AnnData,
    key: str,
    *,
    transform: _engine.TransformName = "auto",
    axis: _slots.Axis | None = None,
    use: _slots.Use = None,
    mask: _slots.Mask = None,
    metric: MetricLike | None = None,
    rng: _engine.Seed = 0,
    n_jobs: int | None = None,
    executor: Any = None,
    key_added: str | None = None,
) -> None:
    """Score clusters that you already have, item by item, against the runs that `consensus_cluster` would make.

    Parameters
    ----------
    {adata}
    key
        A label column of ``obs`` or ``var``, such as ``"leiden"``. It stays as it is.
    transform, use, metric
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
    `coquorum.get.clusters` gives the confidence per cluster and every plot works.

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
    source = _slots.one_call_source(adata, labels.axis, use, metric, mask, None, transform)
    added = _slots.Key.of(key_added, f"{labels.key}_stability")
    added.check_not_among([labels.key])
    added.check_free(adata, labels.axis)
    recipe = _engine.Recipe(None, None, _engine.generator(rng), _engine.Workers(n_jobs, executor))
    with _engine.serial_blas():
        source = _slots.screened(adata, source.narrowed(labels.axis, labels.labelled), workers=recipe.workers).source
        rows, source = _slots.read_rows(adata, source)
        log.info("%s", source.describe())
        present, codes = np.unique(source.pick(labels.codes), return_inverse=True)
        runs, answer, combiner = recipe.judge(rows, source.has_genes, codes)
    answer = replace(answer, names=list(labels.categories[present]))
    stored = _slots.StoredEnsemble(runs, source, [], has_data=True)
    params = combiner.describe() | {"labels": labels.key, "rng": rng}
    store_consensus(adata, added, stored, [answer], _slots.Knowledge([], None), params)
    _slots.copy_colors(adata, labels.key, adata, added.name, labels.axis)
