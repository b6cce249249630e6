"""Turn a job into calls of `coquorum.tl`."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from anndata import AnnData

import coquorum as cq
from coquorum.core import some, unknown
from coquorum.plugin import BaseAlgorithm, Clusterer, CoClusterer, ConsensusFunction, find

from ._job import Job
from ._preparation import Prepared


def analyse(adata: AnnData, job: Job, prepared: Prepared, constraints: list[cq.Constraints]) -> None:
    """Store the result under the job's key."""
    common: dict[str, Any] = {"use": prepared.use, "mask": prepared.mask, "rng": job.seed, "n_jobs": job.threads}
    if job.methods:
        with _blamed_on(job.params):
            _in_steps(adata, job, common, constraints)
        return
    common |= {"transform": prepared.transform, "constraints": constraints or None, "key_added": job.key}
    common["methods"] = list(job.recipe_methods) or None
    if job.both_axes:
        cq.tl.consensus_cocluster(adata, _n_clusters(job), **common)
    else:
        metric = job.metrics[0] if job.metrics else None
        cq.tl.consensus_cluster(adata, job.n_clusters, axis=job.axes[0], metric=metric, **common)


def _in_steps(adata: AnnData, job: Job, common: dict[str, Any], constraints: list[cq.Constraints]) -> None:
    methods: list[BaseAlgorithm] = [find(CoClusterer if job.both_axes else Clusterer, name) for name in job.methods]
    # Looked up now, so that a misspelt name does not wait for the runs.
    function = find(ConsensusFunction, job.consensus or _default_consensus(job, bool(constraints)))
    runs_key = f"{job.result_key}_runs"
    cq.tl.ensemble(
        adata,
        methods,
        None if all(method.k == "unused" for method in methods) else _grid_of_k(job),
        n_runs=job.runs,
        item_fraction=job.item_fraction,
        feature_fraction=job.feature_fraction,
        axis=job.axes[0],
        metric=list(job.metrics) or ("pearson" if job.axes == ("var",) else "euclidean"),
        key_added=runs_key,
        **common,
        **_parameters(job, methods),
    )
    cq.tl.consensus(
        adata,
        runs_key,
        method=function,
        n_clusters=_n_clusters(job),
        weights=job.weights,
        min_cluster_size=job.min_cluster_size,
        constraints=constraints or None,
        rng=job.seed,
        key_added=job.result_key if job.both_axes else job.key,
    )


@contextmanager
def _blamed_on(params: tuple[str, ...]) -> Iterator[None]:
    """Report a method's failure as a mistake if it got values typed by hand, which can be of any type."""
    try:
        yield
    except Exception as error:
        if not params or isinstance(error, cq.InputError | MemoryError):
            raise
        cause = str(error).strip().partition("\n")[0]
        raise cq.InputError(f"The runs failed with --param {some(params)}: {cause}") from error


def _default_consensus(job: Job, constrained: bool) -> str:
    if job.both_axes:
        return "kpmsce"
    return "monti" if isinstance(job.n_clusters, range) and not constrained else "agglomerative"


def _n_clusters(job: Job) -> Any:
    return job.n_clusters if job.n_modules is None else (job.n_clusters, job.n_modules)


def _grid_of_k(job: Job) -> Any:
    if job.n_modules is None or job.n_clusters is None:
        return job.n_clusters
    ks, ls = (k if isinstance(k, range) else [k] for k in (job.n_clusters, job.n_modules))
    return list(itertools.product(ks, ls))


def _parameters(job: Job, methods: list[BaseAlgorithm]) -> dict[str, Any]:
    """Read the NAME=VALUE pairs. The values of one name make a list, which spans a grid."""
    valid, grid = [name for method in methods for name in method.parameters], defaultdict(list)
    for pair in (*job.params, *(f"linkage={linkage}" for linkage in job.linkages)):
        name, _, text = pair.partition("=")
        if not text:
            raise cq.InputError(f"--param takes NAME=VALUE, such as resolution=0.5, and got {pair!r}.")
        if name not in valid:
            raise unknown(f"parameter of {' or '.join(job.methods)}:", name, valid)
        grid[name].append(_value(text))
    return grid


def _value(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text
