"""The labelled data sets, and the one call on them."""

import logging
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import coquorum as cq

# The peers were scored on a sample of larger sets.
MAX_CELLS = 30_000


def data_folder():
    if "COQUORUM_DATA" not in os.environ:
        raise SystemExit("Set COQUORUM_DATA to the folder of reference data.")
    return Path(os.environ["COQUORUM_DATA"])


def labelled_sets(kind):
    """List the sets of one folder."""
    paths = sorted((data_folder() / kind).glob("*.h5ad"))
    if not paths:
        raise SystemExit(f"There are no sets in {data_folder() / kind}.")
    sets = pd.DataFrame({"set": [path.stem for path in paths], "path": paths})
    sets["n"] = [ad.read_h5ad(path, backed="r").n_obs for path in paths]
    return sets


def read_set(path):
    """Read a set, or the sample of it that the peers saw."""
    adata = ad.read_h5ad(path)
    return adata[np.sort(np.random.default_rng(0).permutation(adata.n_obs)[:MAX_CELLS])].copy()


def cluster(adata, *args, **kwargs):
    cq.tl.consensus_cluster(adata, *args, **kwargs)
    return adata.obs["consensus"].cat.codes.to_numpy()


def quiet():
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")


def in_processes(function, tasks, n_jobs):
    """Return ``function(task)`` for each task, from processes of one thread."""
    with ProcessPoolExecutor(n_jobs, get_context("spawn"), _start_process) as pool:
        return list(pool.map(function, tasks))


def map_sets(function, sets, n_jobs):
    """Do so for the paths of `labelled_sets`, starting with the largest."""
    paths = list(sets.sort_values("n", ascending=False)["path"])
    found = dict(zip(paths, in_processes(function, paths, n_jobs), strict=True))
    return [found[path] for path in sets["path"]]


def show(title, table):
    table = table.reset_index().map(lambda x: "" if pd.isna(x) else f"{x:.2f}" if isinstance(x, float) else str(x))
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    print(f"\n## {title}\n", *("| " + " | ".join(row) + " |" for row in rows), sep="\n", flush=True)


def _start_process():
    quiet()
    threadpool_limits(1)
