"""Measure the tree on simulated data: the types that it finds, and how often it splits a single population.

python benchmarks/tree.py [atlases] [nulls] [planted] [--sets N] [--jobs N]
"""

import argparse
import time

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score as ari

from _labelled import cluster, in_processes, show
from _null_sets import KINDS, after_scanpy, null_set
from _simulations import atlas, best_f1

# Cells, types, classes, and whether k is given.
ATLASES = (
    (5_000, 60, 10, False),
    (5_200, 60, 10, False),
    (200_000, 150, 10, False),
    (200_000, 150, 10, True),
    (100_000, 400, 20, False),
    (200_000, 1_000, 25, False),
    (200_000, 1_000, 25, True),
    (200_000, 1_000, 10, False),
    (100_000, 300, 1, False),
)
# Most null sets are small, where a test is hardest to calibrate. One in this many has up to 50,000 items.
ONE_LARGE_IN = 10


def score_atlas(sizes):
    *shape, is_given = sizes
    x, types, classes = atlas(np.random.default_rng(1), *shape)
    adata, start = ad.AnnData(x), time.process_time()
    labels = cluster(adata, len(np.unique(types)) if is_given else None, n_jobs=1)
    return {
        "clusters": labels.max() + 1,
        "types with F1 above 0.8": f"{(best_f1(types, labels) > 0.8).mean():.1%}",
        "coarse ARI": ari(classes, adata.obs["consensus_coarse"]) if classes.any() else np.nan,
        "CPU seconds": f"{time.process_time() - start:.1f}",
    }


def atlases(n_sets, n_jobs):
    index = pd.MultiIndex.from_tuples(ATLASES, names=["cells", "types", "classes", "k given"])
    show("Atlases", pd.DataFrame(in_processes(score_atlas, ATLASES, n_jobs), index))


def is_split(case):
    kind, seed, form = case
    x = null_set(kind, seed, (20, 3_000) if seed % ONE_LARGE_IN else (3_000, 50_000))
    adata = ad.AnnData(x) if form == "raw" else after_scanpy(x, are_counts=kind == "uneven depth", scale=seed % 2)
    cluster(adata, n_jobs=1)
    return adata.obs["consensus_fine"].nunique() > 1


def nulls(n_sets, n_jobs):
    cases = pd.MultiIndex.from_product(
        [KINDS, range(n_sets), ["raw", "after scanpy's PCA"]], names=["kind", "", "form"]
    )
    found = pd.Series(in_processes(is_split, list(cases), n_jobs), cases)
    show(f"Single populations that are split, of {n_sets}", found.groupby(["kind", "form"], sort=False).sum().unstack())


def splits_a_type(case):
    """Tell whether any of three populations of one kind, which lie far apart, is split at the fine level."""
    kind, seed = case
    rng, x = np.random.default_rng(seed), null_set(kind, seed, (90, 3_000))
    copies = np.unique(x, axis=0, return_inverse=True)[1] if kind == "resampled" else np.arange(len(x))
    types = rng.choice(3, len(x), p=[0.5, 0.3, 0.2])[copies]
    markers = rng.permutation(x.shape[1]) % 3 == types[:, None]
    x = x * (1 + 5 * markers) if kind == "uneven depth" else x + markers * np.ceil(10 * x.std(axis=0).max())
    adata = ad.AnnData(x.astype(np.float32))
    cluster(adata, n_jobs=1)
    shared = pd.crosstab(types, adata.obs["consensus_fine"].to_numpy())
    return shared.idxmax().duplicated().any(), shared.idxmax().nunique() == 3


def planted(n_sets, n_jobs):
    cases = pd.MultiIndex.from_product([KINDS, range(n_sets)], names=["kind", ""])
    found = pd.DataFrame(in_processes(splits_a_type, list(cases), n_jobs), cases, ["any is split", "all are found"])
    show(f"Mixtures of three such populations, of {n_sets}", found.groupby("kind", sort=False).sum())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (atlases, nulls, planted)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--sets", type=int, default=200, help="the number of null sets of each kind")
    parser.add_argument("--jobs", type=int, help="the number of processes; by default one per core")
    args = parser.parse_args()
    for name in args.parts or parts:
        parts[name](args.sets, args.jobs)
