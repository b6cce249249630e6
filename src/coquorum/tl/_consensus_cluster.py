"""The main job, in one call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
from anndata import AnnData

from coquorum import _slots
from coquorum._execution import Seed, Workers, candidates, draw_seed, generator, serial_blas
from coquorum._tool import tool
from coquorum.core import InputError, MetricLike, log
from coquorum.recipes import CoclusterRecipe, Recipe, Request, resolved
from coquorum.steps import TransformName

_Recipe = TypeVar("_Recipe", Recipe, CoclusterRecipe)

_ALPHA = 0.05


@tool
def consensus_cluster(
    adata: AnnData,
    n_clusters: int | Sequence[int] | None = None,
    *,
    methods: Any = None,
    recipe: Recipe | None = None,
    transform: TransformName = "auto",
    alpha: float | None = _ALPHA,
    axis: _slots.Axis = "obs",
    use: _slots.Use = None,
    mask: _slots.Mask = None,
    restrict_to: _slots.Restriction = None,
    metric: MetricLike | None = None,
    constraints: _slots.ConstraintsLike = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    executor: Any = None,
    key_added: str | None = None,
) -> None:
    """Find a tree of robust clusters, with a test of each split and a confidence for each item.

    Parameters
    ----------
    {adata}
    n_clusters
        The number of clusters, or a range to choose from. By default the data decides, and the answer can be one.
        A split that your number asks for and the data does not support is marked as such.
    methods
        What makes the runs, as in `ensemble`: names of clusterers or scikit-learn estimators, or a dict from each to
        parameters of its own. Any that takes a number of clusters gets a range of them. By default, Leiden and k-means.
    recipe
        A `~coquorum.Recipe` with other steps or parameters. ``methods``, ``transform`` and ``alpha`` override it
        where they are not at their defaults.
    transform
        What is done to a copy of the matrix first. ``"counts"`` scales by depth and takes log1p, ``"log"`` takes
        log2, and ``"standardize"`` z-scores each feature. ``"auto"`` picks counts, log or ``"none"`` from the values.
    alpha
        The chance, over the whole tree, that any single population is split. With ``None``, the first split is made
        whatever its test says, so that there are at least two clusters.
    {axis}
    use
        The matrix: ``"X"``, ``"layers.counts"``, ``"obsm.X_pca"``, ``"obsp.d"`` or an anndata accessor. For cells,
        without ``mask`` or ``transform``, the default is the representation that ``sc.pp.neighbors`` used, or its
        graph if that alone holds a correction; else a stored PCA, else ``X``.
    {mask}
    {restrict_to}
    metric
        As for `cluster`. By default samples and cells are compared by ``euclidean``, and genes by the shapes of
        their profiles, with ``pearson``.
    {constraints}
    {rng}
    {n_jobs}
    {executor}
    key_added
        The name to store under. The default is ``"consensus"``, or ``"consensus_var"`` for ``axis="var"``.

    Returns
    -------
    Nothing. Sets the slots that `consensus` does, and stores the runs under ``key + "_ensemble"``. The major groups are
    in ``obs[key + "_coarse"]`` and all supported splits in ``obs[key + "_fine"]``; `coquorum.get.tree` has the tests.
    ``uns[key]`` has ``n_clusters``, the ``reason`` for it, the ``p_value`` and the ``recipe`` as it was resolved.

    Examples
    --------
    >>> adata = cq.datasets.blobs(n_clusters=4)
    >>> cq.tl.consensus_cluster(adata)
    >>> list(adata.obs["consensus"].cat.categories)
    ['0', '1', '2', '3']
    """
    recipe = with_arguments(Recipe, recipe, methods, transform)
    if alpha is not None and alpha != _ALPHA:
        recipe = replace(recipe, test=replace(recipe.test, alpha=alpha))
    source = _slots.one_call_source(adata, axis, use, metric, mask, restrict_to, recipe.normalize.transform)
    if restrict_to is not None and use is None and _slots.genes_behind(adata, replace(source, obs=None)):
        source = _slots.one_call_source(adata, axis, "X", metric, mask, restrict_to, recipe.normalize.transform)
    key = _slots.Key.of(key_added, "consensus", axis)
    request = Request(
        draw_seed(generator(rng)), Workers(n_jobs, executor), candidates(n_clusters), at_least_two=alpha is None
    )
    arguments = {"n_clusters": n_clusters, "alpha": alpha and recipe.test.alpha, "rng": rng}
    fit_and_store(adata, key, source, recipe, request, arguments, constraints)


def with_arguments(kind: type[_Recipe], recipe: _Recipe | None, methods: Any, transform: TransformName) -> _Recipe:
    """Return the user's recipe or the default one, with the arguments that stand for its parameters."""
    recipe = kind() if recipe is None else recipe
    if not isinstance(recipe, kind):
        raise InputError(f"`recipe` must be a coquorum.{kind.__name__}, not {recipe!r}.")
    if methods is not None:
        recipe = replace(recipe, base_runs=replace(recipe.base_runs, methods=methods))
    return recipe if transform == "auto" else replace(recipe, normalize=replace(recipe.normalize, transform=transform))


def fit_and_store(
    adata: AnnData,
    key: _slots.Key,
    source: _slots.Source,
    recipe: Recipe,
    request: Request,
    arguments: Mapping[str, Any],
    constraints: _slots.ConstraintsLike = None,
    given: _slots.Labels | None = None,
) -> None:
    """Read the data, follow the recipe, and write the result. With ``given`` labels, score those."""
    key.check_free(adata, source.axis)
    normalize = replace(recipe.normalize, transform=cast("TransformName", source.transform))
    with serial_blas():
        screened = _slots.screened(adata, source, None if given else normalize, request.workers)
        data, source = _slots.dataset(adata, screened.clustered)
        data = replace(data, genes=_slots.genes_behind(adata, source))
        request, names = replace(request, links=_slots.ResolvedConstraints.of(adata, constraints, source).links), None
        if given is not None:
            present, classes = np.unique(source.pick(given.codes), return_inverse=True)
            request, names = replace(request, classes=classes), list(given.categories[present])
        recipe = resolved(replace(recipe, normalize=normalize), data, request.ks)
        fit = recipe.fit(data, request)
    source = source.under(fit.normalization)
    log.info("%s", source.describe())
    recipe = replace(recipe, normalize=replace(normalize, transform=cast("TransformName", source.transform)))
    runs = fit.ensemble.all_runs().with_noise_items([screened.kept])
    result = replace(fit.result, names=names).with_outliers(screened.kept)
    stored = _slots.StoredEnsemble(runs, replace(source, obs=screened.source.obs), [], has_data=True)
    params = {"methods": list(runs.table["method"].unique()), **recipe.consensus.describe(), **arguments}
    made = _slots.Provenance(params, _slots.described_steps(**vars(recipe)), request.seed, constraints)
    _slots.write_consensus(adata, key, stored, [result], made, fit, screened.kept)
