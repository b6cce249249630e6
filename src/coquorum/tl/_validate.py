"""Score clusterings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from anndata import AnnData

from coquorum import _slots
from coquorum._execution import Evidence, Seed, check_parameters, draw_seed, generator, serial_blas
from coquorum._results import scored_source, silhouette_space
from coquorum._tool import tool
from coquorum.core import Array, InputError, Items, MetricLike, by_size
from coquorum.plugin import Validator, find, installed


@tool
def validate(
    adata: AnnData,
    keys: str | Sequence[str],
    validators: str | Sequence[str] | Mapping[str, Mapping[str, Any]] | None = None,
    *,
    truth: str | tuple[str, str] | None = None,
    ensemble: str | Sequence[str] | None = None,
    axis: _slots.Axis | None = None,
    use: _slots.Use = None,
    metric: MetricLike | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Score clusterings against the data, against known classes, and against an ensemble.

    Items without a label are left out. Indices over all pairs use a sample past 25,000 items, and say so.

    Parameters
    ----------
    {adata}
    keys
        Results, or any label columns of ``obs`` or ``var``.
    validators
        Names, or a dict from name to parameters. By default, all that have what they need.
    truth
        The column of known classes; for co-clusterings also a pair of columns, of ``obs`` and of ``var``.
    ensemble
        A stored ensemble or a list of label columns. By default, the runs behind each consensus.
    axis
        Where the labels lie, if a name occurs on both axes.
    use, metric
        By default those of each result, and for a column of your own ``"X"`` and ``"euclidean"``. Set them to
        compare results on equal terms. Without them, if the runs of a consensus saw principal components of more
        than 100 features, ``silhouette`` is taken on as many components, as in `coquorum.pl.silhouette`.
    {rng}

    Returns
    -------
    A row per key and a column per validator, with NaN where a score is undefined.

    Examples
    --------
    >>> adata = cq.datasets.blobs(n_clusters=3)
    >>> cq.tl.cluster(adata, "pam", 3)
    >>> cq.tl.validate(adata, "cq_pam", "ari", truth="label").round(1)
            ari
    cq_pam  1.0
    """
    chosen = None if validators is None else _look_up(validators)
    seed, rows = draw_seed(generator(rng)), {}
    with serial_blas():
        for key in [keys] if isinstance(keys, str) else keys:
            labels = _slots.read_labels(adata, key, axis)
            if chosen is None or any(validator.wants("items") for validator, _ in chosen):
                labels = _slots.with_values(adata, labels, use, metric)
            evidence = _evidence(adata, labels, truth, ensemble, use, metric)
            applied = chosen or [(each, {}) for each in installed(Validator) if evidence.suffices(each)]
            space_of = partial(silhouette_space, adata, labels, use=use, metric=metric)
            rows[key] = _scores(evidence, applied, space_of, seed)
    return pd.DataFrame.from_dict(rows, orient="index")


def _look_up(validators: Any) -> list[tuple[Validator, Mapping[str, Any]]]:
    if not isinstance(validators, Mapping):
        validators = {name: {} for name in (validators if isinstance(validators, list | tuple) else [validators])}
    chosen = [(find(Validator, name), params or {}) for name, params in validators.items()]
    for validator, params in chosen:
        check_parameters(params, [validator])
    return chosen


def _scores(
    evidence: Evidence,
    validators: Sequence[tuple[Validator, Mapping[str, Any]]],
    space_of: Callable[[Items], Items],
    seed: int,
) -> dict[str, float]:
    """Apply the silhouette in the space that its plot uses, and all other validators to the data as it is."""
    silhouette = [each for each in validators if each[0].name == "silhouette"]
    items = evidence.data() if silhouette else None
    if items is None or (space := space_of(items)) is items:
        return evidence.score(validators, seed)
    scores = evidence.score([each for each in validators if each not in silhouette], seed)
    scores |= replace(evidence, data=lambda: space).score(silhouette, seed)
    return {validator.name: scores[validator.name] for validator, _ in validators}


def _evidence(
    adata: AnnData, labels: _slots.Labels, truth: Any, ensemble: Any, use: _slots.Use, metric: MetricLike | None
) -> Evidence:
    source, per_axis = scored_source(adata, labels, use, metric), [labels]
    fixtures: dict[str, Any] = {}
    if labels.partner and labels.axis == "obs":
        columns = _slots.read_labels(adata, labels.partner)
        per_axis.append(columns)
        fixtures["column_labels"] = by_size(columns.codes[columns.labelled])
    if truth is not None:
        names = [truth] if isinstance(truth, str) else truth
        for fixture, name, on_axis in zip(("truth", "column_truth"), names, per_axis, strict=False):
            fixtures[fixture] = _classes(adata, name, on_axis)
    if ensemble is None and _slots.has_runs(adata, labels):
        ensemble = labels.key
    if ensemble is not None:
        stored = _slots.read_ensemble(adata, ensemble, None if len(per_axis) == 2 else labels.axis)
        fixtures["ensemble"] = stored.aligned(per_axis)
    data = _slots.data_of(adata, None if source.use == "X" and adata.X is None else source)
    return Evidence(by_size(labels.codes[labels.labelled]), data, fixtures)


def _classes(adata: AnnData, name: str, labels: _slots.Labels) -> Array:
    """Return the known class of each labelled item, or -1."""
    classes = _slots.read_labels(adata, name, labels.axis).codes[labels.labelled]
    if classes.max() < 0:
        raise InputError(f"{name!r} has no class for any item that {labels.key!r} labels.")
    return classes
