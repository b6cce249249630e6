"""Repeat Tables 1 and 2 and Figure 1 of Zhang 2017 (doi:10.1515/jisys-2017-0513) on its ten data sets.

    COQUORUM_DATA=... python benchmarks/coclustering_paper.py [--parts tables figure] [--figure amp.png]

As in the paper, the values are used as they are, the base runs start at random, and k = l is the number of classes.
"""

import argparse

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import coquorum as cq
from _labelled import data_folder
from coclustering import random_pairs, show
from coquorum.core import Items
from coquorum_plugins.validators import blocks
from coquorum_plugins.validators.external import micro_precision

SETS = {
    "sonar": "uci/sonar",
    "spectheart": "uci/spect_heart",
    "breast": "uci/breast_wisconsin",
    "semeion": "uci/semeion",
    "hepatitis": "uci/hepatitis",
    "cred": "uci/credit_approval",
    "yeast": "classic/tavazoie1999_yeast",
    "Kdd99sub": "uci/kdd99_sub5000",
    "hvwnt": "uci/hill_valley_with_noise",
    "secom": "uci/secom_subset392",
}
BASES = ["scc", "itcc", "bcc"]
#: The yeast genes have no classes, and the paper does not say how many clusters it made of them.
YEAST_CLUSTERS = 10
RUNS_PER_BASE = (1, 2, 3, 5, 7, 10)


def load(name):
    """Return a set with its gaps filled by column means and no negative values, and its number of clusters."""
    adata = ad.read_h5ad(data_folder() / f"{SETS[name]}.h5ad")
    x = np.asarray(adata.X.T if name == "yeast" else adata.X, dtype=np.float64)
    x = x[:, ~np.isnan(x).all(axis=0)]
    x = np.where(np.isnan(x), np.nanmean(x, axis=0), x)
    clean = ad.AnnData(x - x.min(axis=0).clip(max=0))
    if name == "yeast":
        return clean, YEAST_CLUSTERS
    clean.obs["label"] = adata.obs["label"].cat.codes.to_numpy()
    return clean, clean.obs["label"].nunique()


def labelings(adata, k, n_runs, seed, constraints=None):
    """Yield the method and the row and column labels of each base run, and then of KPMSCE."""
    cq.tl.ensemble(adata, BASES, k, n_runs=n_runs, init="random", rng=seed, n_jobs=1)
    methods = cq.get.runs(adata, "ensemble")["method"].str.upper()
    yield from zip(methods, adata.obsm["ensemble"].T, adata.varm["ensemble_var"].T, strict=True)
    cq.tl.consensus(adata, method="kpmsce", rng=seed)
    yield "KPMSCE", *codes(adata, "consensus")
    if constraints:
        cq.tl.consensus(adata, method="kpmsce", constraints=constraints, rng=seed)
        yield "KPMSCE, N/2 pairs", *codes(adata, "consensus")


def codes(adata, key):
    return adata.obs[key].cat.codes.to_numpy(), adata.var[f"{key}_var"].cat.codes.to_numpy()


def rmc(adata, k, seed):
    cq.tl.cluster(adata, "rmc", k, rng=seed)
    return "RMC", *codes(adata, "cq_rmc")


def deviations(adata, runs):
    items = Items(adata.X)
    for method, rows, columns in runs:
        for validator in blocks.RECORDS:
            yield method, validator.name.upper(), validator.function(rows, items=items, column_labels=columns)


def tables(options):
    found = {1: [], 2: []}
    for name in SETS:
        adata, k = load(name)
        for seed in range(options.seeds):
            rng = np.random.default_rng(seed)
            chance = "random", rng.permutation(adata.n_obs) % k, rng.permutation(adata.n_vars) % k
            first = [*labelings(adata, k, 3, seed), chance]
            second = [rmc(adata, k, seed), list(labelings(adata, k, 5, seed))[-1]]
            for table, runs in ((1, first), (2, second)):
                found[table] += [(name, *row) for row in deviations(adata, runs)]
    for number, rows in found.items():
        table = pd.DataFrame(rows, columns=["set", "method", "measure", "value"])
        for measure, part in table.groupby("measure", sort=False):
            means = part.pivot_table("value", "set", "method", sort=False)
            print(f"Table {number}, {measure}\n{means.to_string(float_format='{:.4g}'.format)}")
            print(
                "Lowest:", means.drop(columns="random", errors="ignore").idxmin(axis=1).value_counts().to_dict(), "\n"
            )


def figure(options):
    rows = []
    for name in (name for name in SETS if name != "yeast"):
        adata, k = load(name)
        truth = adata.obs["label"].to_numpy()
        for seed in range(options.seeds):
            single, pairs = rmc(adata, k, seed), random_pairs(truth, 0.5, 0, True, np.random.default_rng(seed))[0]
            for n_runs in RUNS_PER_BASE:
                for method, labels, _ in (single, *labelings(adata, k, n_runs, seed, pairs)):
                    rows.append((name, method, 3 * n_runs, micro_precision(labels, truth=truth)))
    table = pd.DataFrame(rows, columns=["set", "method", "base runs", "AMP"])
    print("Figure 1: AMP over the nine labelled sets")
    show(curves := table.pivot_table("AMP", "base runs", "method", sort=False))
    show(table.pivot_table("AMP", "set", "method", sort=False))
    if options.figure:
        ax = curves.plot(marker="o", ylabel="Average micro-precision", xticks=curves.index, figsize=(7, 3.5))
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        plt.savefig(options.figure, bbox_inches="tight", dpi=110)


if __name__ == "__main__":
    parts = {"tables": tables, "figure": figure}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--figure", help="a file to draw Figure 1 in")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
