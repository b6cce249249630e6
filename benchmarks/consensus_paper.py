"""Repeat the three experiments of Siraj-Ud-Doulah and Hossen (2016). Two of them need COQUORUM_DATA."""

import anndata as ad
import numpy as np
import pandas as pd

import coquorum as cq
from _timing import Missing, reference_file

DISTANCES = ["euclidean", "manhattan", "pearson", "abs_pearson", "uncentered", "abs_uncentered", "spearman", "kendall"]
LINKAGES = ["single", "complete", "average", "centroid"]
#: The paper's four indices, and the sign of a better score.
INDICES = {"dunn": 1, "silhouette": 1, "hubert_gamma": 1, "entropy": -1}
_ANGLES = np.arange(6) * np.pi / 3
LAYOUTS = {
    "even": 10 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]),
    "uneven": np.array([[0, 0], [6, 0], [30, 0], [36, 0], [15, 25], [15, -25]]),
}
N_TRIALS, N_YEAST_SEEDS = 100, 10


def show(title, table):
    print(f"\n### {title}\n")
    rows = [list(table.columns), ["---"] * table.shape[1], *table.itertuples(index=False)]
    for row in rows:
        print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row), "|")


def six_clusters(centres, init, seed):
    """Combine 20 single-start k-means runs with k from 4 to 6, on 50 points around each centre."""
    rng, label = np.random.default_rng(seed), np.repeat(np.arange(6), 50)
    adata = ad.AnnData(centres[label] + rng.normal(0, 0.5, (300, 2)), obs={"label": label})
    cq.tl.ensemble(adata, "kmeans", [4 + run % 3 for run in range(20)], n_runs=1, init=init, rng=rng)
    cq.tl.consensus(adata)
    runs = [f"run{run}" for run in range(20)]
    adata.obs[runs] = adata.obsm["ensemble"]
    ari = cq.tl.validate(adata, ["consensus", *runs], "ari", truth="label")["ari"]
    return ari["consensus"], ari[runs].mean(), adata.uns["consensus"]["n_clusters"]


def artificial():
    rows = []
    for name, centres in LAYOUTS.items():
        for init in ("random", "k-means++"):
            ari, of_runs, k = np.array([six_clusters(centres, init, seed) for seed in range(N_TRIALS)]).T
            rows.append(
                [name, init, f"{(ari == 1).sum()} of {N_TRIALS}", int(np.median(k)), ari.mean(), of_runs.mean()]
            )
    columns = ["layout", "start", "all six recovered", "median k", "ARI of the consensus", "ARI of a run"]
    show("Six artificial clusters", pd.DataFrame(rows, columns=columns))


def yeast_scores(adata, ks, seed):
    """Score a k-means run under each distance and three ways to combine them, all by the Euclidean distance."""
    rng = np.random.default_rng(seed)
    for metric, k in zip(DISTANCES, rng.permutation(ks), strict=True):
        cq.tl.cluster(adata, "kmeans", k, axis="var", metric=metric, rng=rng, key_added=metric)
    ways = {"consensus": {}, "consensus, kappa weights": {"weights": "kappa"}, "consensus at k = 5": {"n_clusters": 5}}
    for key, params in ways.items():
        cq.tl.consensus(adata, DISTANCES, key_added=key, **params)
    table = cq.tl.validate(adata, [*DISTANCES, *ways], list(INDICES), use="X", metric="euclidean")
    return table.assign(k=adata.var[table.index].nunique())


def yeast():
    adata = ad.read_h5ad(reference_file("classic/eisen1998_yeast.h5ad"))
    cq.pp.impute(adata)
    for title, ks in {"k = 5": [5] * 8, "k from 3 to 10": np.arange(3, 11)}.items():
        tables = [yeast_scores(adata, ks, seed) for seed in range(N_YEAST_SEEDS)]
        means = sum(tables) / len(tables)
        means["k"] = means["k"].map("{:.1f}".format)
        show(f"Yeast genes, {title}: means over {N_YEAST_SEEDS} seeds", means.reset_index(names="clustering"))
        signed = [table[list(INDICES)] * pd.Series(INDICES) for table in tables]
        wins = sum((table.drop(DISTANCES) > table.loc[DISTANCES].max()).astype(int) for table in signed)
        show("Seeds in which the consensus beats all eight runs", wins.reset_index(names="clustering"))


def n_significant(adata, inside):
    adata.obs["split"] = np.where(inside, "inside", "outside")
    cq.tl.markers(adata, "split", n_permutations=1_000)
    return len(cq.get.markers(adata, "split").query("cluster == 'inside' and significant"))


def melanoma_row(adata, name, key):
    """Describe the cluster that holds most of the 19 samples of Bittner's major cluster."""
    labels, major = adata.obs[key], adata.obs["label"] == "major_cluster"
    inside = labels == labels[major].mode()[0]
    outlier = adata.obs.get(f"{key}_outlier", pd.Series(False, adata.obs_names))
    inside &= ~outlier
    split, n_genes = f"{inside.sum()}/{(~inside).sum()}", 0 if inside.all() else n_significant(adata, inside)
    return [name, labels.nunique(), outlier.sum(), split, (inside & major).sum(), inside["M93-007"], n_genes]


def melanoma():
    adata = ad.read_h5ad(reference_file("classic/bittner2000_melanoma_2201.h5ad"))
    rows = [melanoma_row(adata, "Bittner's published split", "label")]
    for name, ks in {"k = 2": 2, "k = 2 to 13": range(2, 14), "k = 13": 13}.items():
        cq.tl.ensemble(adata, "hierarchical", ks, n_runs=1, metric=DISTANCES, linkage=LINKAGES)
        cq.tl.consensus(adata)
        rows.append(melanoma_row(adata, f"consensus of the cuts at {name}", "consensus"))
    columns = ["clustering", "clusters", "outliers", "split", "of the 19 inside", "M93-007 inside", "significant genes"]
    show("Melanoma samples", pd.DataFrame(rows, columns=columns))
    show("Each tree's cut that is most like the published split", melanoma_trees(adata))


def melanoma_trees(adata):
    """Cut each tree where one cluster has the highest Jaccard index with the 19; a star marks M93-007 inside."""
    cq.tl.ensemble(adata, "hierarchical", range(2, 31), n_runs=1, metric=DISTANCES, linkage=LINKAGES)
    major, sample = (adata.obs["label"] == "major_cluster").to_numpy(), adata.obs_names.get_loc("M93-007")
    table = pd.DataFrame("", index=DISTANCES, columns=LINKAGES)
    for tree, runs in cq.get.runs(adata, "ensemble").groupby(["metric", "linkage"], observed=True):
        clusters = [cut == c for cut in adata.obsm["ensemble"].T[runs.index] for c in np.unique(cut)]
        best = max(clusters, key=lambda inside: (inside & major).sum() / (inside | major).sum())
        table.loc[tree] = f"{(best & major).sum()} + {(best & ~major).sum()}{' *' if best[sample] else ''}"
    return table.reset_index(names="distance")


if __name__ == "__main__":
    for experiment in (artificial, yeast, melanoma):
        try:
            experiment()
        except Missing as missing:
            print(f"\nSkipped the {experiment.__name__} experiment. Missing: {missing}.")
