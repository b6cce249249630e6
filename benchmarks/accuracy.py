"""Measure the default answer of `consensus_cluster` on labelled and on simulated data.

    COQUORUM_DATA=... python benchmarks/accuracy.py [sets] [rare] [raw] [landmarks] [labels]
    COQUORUM_DATA=... python benchmarks/accuracy.py sets --folders batches cohorts --seeds 1

It prints Markdown tables. Scores are adjusted Rand indices, from scikit-learn.
"""

import argparse
from functools import partial
from importlib.util import find_spec

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import roc_auc_score, silhouette_samples

import coquorum as cq
from _labelled import cluster, data_folder, labelled_sets, map_sets, quiet, read_set, show

SEEDS = (0, 1, 2)
FOLDERS = ("singlecell", "microarray", "batches", "many_types", "cohorts")
# Only these come ready for a silhouette to be taken on them.
PREPARED = ("singlecell", "microarray")


def score_set(path, seeds):
    adata, folder = read_set(path), path.parent.name
    truth = adata.obs["label"].cat.codes.to_numpy()
    corrected = after_harmony(adata) if folder == "batches" and find_spec("harmonypy") else None
    rows, answers = [], []
    for seed in seeds:
        labels, row = score_answer(adata, truth, seed)
        answers.append(labels)
        if folder in PREPARED:
            row |= confidence_scores(adata, labels, truth)
        if corrected is not None:
            row |= {f"after Harmony, {name}": x for name, x in score_answer(corrected, truth, seed)[1].items()}
        rows.append(row)
    scores = {"n": adata.n_obs, "classes": len(np.unique(truth)), **pd.DataFrame(rows).mean()}
    if len(seeds) > 1:
        scores["stability"] = agreement(answers)
        if "X_pca" in adata.obsm:
            scores["Leiden's stability"] = leiden_stability(adata, seeds)
    return scores


def score_answer(adata, truth, seed):
    """Return the labels with k not given, and the scores with and without it."""
    given, labels = (cluster(adata, k, rng=seed, n_jobs=1) for k in (len(np.unique(truth)), None))
    coarse, answer, fine = (ari(truth, adata.obs[f"consensus{level}"]) for level in ("_coarse", "", "_fine"))
    row = {"k found": labels.max() + 1.0, "k not given": answer, "coarse": coarse, "fine": fine}
    row |= {
        "coarse or answer": max(coarse, answer),
        "best level": max(coarse, answer, fine),
        "k given": ari(truth, given),
    }
    if "label_coarse" in adata.obs:
        row["coarse, against its labels"] = ari(adata.obs["label_coarse"], adata.obs["consensus_coarse"])
    return labels, row | {"has clusters": float(labels.any())}


def after_harmony(adata):
    """Return the corrected coordinates. Of these sets, the sparse ones hold counts, and the rest few features."""
    from harmonypy import run_harmony

    x = adata.X
    if sparse.issparse(x):
        counts = ad.AnnData(x.astype(np.float32))
        sc.pp.normalize_total(counts, target_sum=1e4)
        x = sc.pp.pca(counts.X.log1p(), 50)
    corrected = run_harmony(x, adata.obs, "batch", verbose=False, ncores=1).Z_corr
    return ad.AnnData(obs=adata.obs[[]], obsm={"X_pca": corrected})


def confidence_scores(adata, labels, truth):
    right = pd.crosstab(labels, truth).idxmax(axis=1).to_numpy()[labels] == truth
    if right.all() or not labels.any():
        return {}
    widths = silhouette_samples(adata.obsm.get("X_pca", adata.X), labels)
    return {
        "confidence AUROC": roc_auc_score(right, adata.obs["consensus_confidence"]),
        "silhouette AUROC": roc_auc_score(right, widths),
    }


def agreement(answers):
    return np.mean([ari(a, b) for i, a in enumerate(answers) for b in answers[:i]])


def leiden_stability(adata, seeds):
    """Return the agreement of scanpy's Leiden between seeds, on one exact graph; NaN without igraph."""
    sc.pp.neighbors(adata, use_rep="X_pca", transformer="sklearn")
    answers = []
    for seed in seeds:
        try:
            sc.tl.leiden(adata, flavor="igraph", n_iterations=2, random_state=seed)
        except ImportError:
            return np.nan
        answers.append(adata.obs["leiden"])
    return agreement(answers)


def peer_scores(folder):
    """Return sets by peers. Of Leiden's resolutions, keep the best for the folder, and the best for each set."""
    peers = pd.read_csv(data_folder() / "peer_scores.tsv", sep="\t")
    table = peers[peers["kind"] == folder].pivot_table("ari", "set", "tool")
    leiden = table.filter(like="Leiden at ")
    if leiden.empty:
        return table
    best = leiden.mean().idxmax()
    chosen = {best: leiden[best], f"{best.partition(' at ')[0]}, oracle": leiden.max(axis=1)}
    return pd.DataFrame(chosen).join(table.drop(columns=leiden.columns))


def sets(folders, n_seeds, n_jobs):
    if "batches" in folders and not find_spec("harmonypy"):
        print("harmonypy is not installed, so the batches are scored uncorrected only.")
    for folder in folders:
        listed = labelled_sets(folder)
        scores = map_sets(partial(score_set, seeds=range(n_seeds)), listed, n_jobs)
        table = pd.DataFrame(scores, listed["set"]).join(peer_scores(folder))
        show(f"{folder}: each set", table)
        means = table.drop(columns=["n", "classes", *table.filter(like="k found")]).mean().map("{:.3f}".format)
        show(f"{folder}: means over {len(table)} sets", means.rename_axis("score").to_frame("mean"))


def rare():
    rows = {}
    for n_vars in (2, 10, 50, 500):
        x = np.random.default_rng(n_vars).normal(size=(5050, n_vars))
        x[:50] += 10 / np.sqrt(n_vars) * np.resize([1, -1], n_vars)
        labels = cluster(ad.AnnData(x))
        rows[n_vars] = {"clusters": labels.max() + 1, "ARI": ari(np.arange(5050) < 50, labels)}
    show("5,000 cells and 50 more, 10 SD away", pd.DataFrame.from_dict(rows, orient="index").rename_axis("features"))


def raw():
    counts = ad.read_h5ad(data_folder() / "raw/zheng2017_pbmc_facs_counts.h5ad")
    intensities = ad.read_h5ad(data_folder() / "raw/gordon-2002_intensities.h5ad")
    by_hand = [counts.copy(), ad.AnnData(np.log2(intensities.X), intensities.obs)]
    sc.pp.normalize_total(by_hand[0], target_sum=1e4)
    sc.pp.log1p(by_hand[0])
    sc.pp.highly_variable_genes(by_hand[0], n_top_genes=2000)
    sc.pp.pca(by_hand[0])
    rows = {}
    for name, pair in zip(
        ("PBMC counts", "Gordon intensities"), zip((counts, intensities), by_hand, strict=True), strict=True
    ):
        for form, adata in zip(("raw", "by hand"), pair, strict=True):
            for given, k in (("k not given", None), ("k given", adata.obs["label"].nunique())):
                scores = [ari(adata.obs["label"], cluster(adata, k, rng=seed)) for seed in SEEDS]
                rows.setdefault(name, {})[f"{form}, {given}"] = np.mean(scores)
    show("Raw values against the same data prepared by hand", pd.DataFrame(rows).T.rename_axis("data"))


def landmarks():
    rows = {}
    for entry in labelled_sets("singlecell").query("n >= 2000").itertuples():
        adata = ad.read_h5ad(entry.path)
        rows[entry.set] = {"cells": entry.n}
        for name, size in (("all cells", entry.n), ("a third as landmarks", entry.n // 3)):
            recipe = cq.Recipe(landmarks=cq.steps.Landmarks(n=size))
            scores = [ari(adata.obs["label"], cluster(adata, recipe=recipe, rng=seed)) for seed in SEEDS]
            rows[entry.set][name] = np.mean(scores)
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("set")
    show(f"Landmarks: a mean loss of {(table.iloc[:, 1] - table.iloc[:, 2]).mean():.3f}", table)


def labels():
    rows = {}
    for entry in labelled_sets("singlecell").query("n >= 200").itertuples():
        adata = ad.read_h5ad(entry.path)
        rows[entry.set] = pd.DataFrame([with_labels(adata, seed) for seed in SEEDS]).mean()
    table = pd.DataFrame(rows).T.rename_axis("set")
    show(
        "With 5% of the cells labelled, scored on the others",
        pd.concat([table, table.mean().to_frame("mean").T]).rename_axis("set"),
    )


def with_labels(adata, seed):
    truth = adata.obs["label"].astype(str)
    known = truth.where(np.random.default_rng(seed).random(adata.n_obs) < 0.05)
    rest, before = known.isna().to_numpy(), cluster(adata, rng=seed)
    after = cluster(adata, constraints=cq.Constraints.from_labels(known), rng=seed)
    named = (adata.obs["consensus_annotation"].astype(object) == truth)[rest].mean()
    withheld = truth.value_counts().index[1]
    cluster(adata, constraints=cq.Constraints.from_labels(known, unlabeled=withheld), rng=seed)
    return {
        "without": ari(truth[rest], before[rest]),
        "with": ari(truth[rest], after[rest]),
        "rightly named": named,
        "withheld class left unnamed": adata.obs["consensus_annotation"][truth == withheld].isna().mean(),
    }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sets, rare, raw, landmarks, labels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    options = parser.add_argument_group("for the part `sets`")
    options.add_argument("--folders", nargs="+", choices=FOLDERS, default=FOLDERS)
    options.add_argument("--seeds", type=int, default=len(SEEDS), help="the number of seeds")
    options.add_argument("--jobs", type=int, help="the number of processes; by default one per core")
    args = parser.parse_args()
    parts["sets"] = partial(sets, args.folders, args.seeds, args.jobs)
    quiet()
    for name in args.parts or parts:
        parts[name]()
