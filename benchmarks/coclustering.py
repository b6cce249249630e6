"""What KPMSCE gains from the ensemble and from constraints, on labelled data.

    COQUORUM_DATA=... python benchmarks/coclustering.py [--parts pairs classic3 planted raw] [--sets sonar ...]

Every figure is an adjusted Rand index (ARI) against the published classes, with one setting throughout.
"""

import argparse
import itertools

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import minmax_scale, normalize

import coquorum as cq
from _labelled import data_folder
from coquorum.core import SOFT_PENALTY, dense, resolve
from coquorum_plugins.consensus.kpmsce._labels import constrained_kmeans

KINDS = ("uci", "text", "microarray", "singlecell")
MOST_ROWS, MOST_GENES = 2_000, 500
#: Pairs per row, the share of them that is wrong, and whether they are soft.
PAIRS = {"N/2 soft": (0.5, 0, True), "N/2 hard": (0.5, 0, False), "N soft, 10% wrong": (1, 0.1, True)}


def prepared(path):
    """Draw at most 2,000 rows; then min-max for UCI, tf-idf for text, and else the 500 most variable genes."""
    adata = ad.read_h5ad(path)
    adata = adata[np.sort(np.random.default_rng(0).permutation(adata.n_obs)[:MOST_ROWS])]
    x = adata.X.copy()
    if path.parent.name == "text":
        x = TfidfTransformer().fit_transform(x) if (x.data % 1 == 0).all() else normalize(x)
    elif path.parent.name == "uci":
        x = minmax_scale(np.asarray(x))
    else:
        x = np.asarray(dense(x))
        x = x[:, np.sort(np.argsort(-x.var(axis=0))[:MOST_GENES])]
    return ad.AnnData(x.astype(np.float32), obs=adata.obs[["label"]].copy())


def random_pairs(truth, per_row, wrong, soft, rng):
    """Answer random pairs from the classes. Return the constraints, and the mask of the rows in no pair."""
    n = len(truth)
    first = rng.integers(n, size=int(per_row * n))
    pairs = np.column_stack([first, (first + rng.integers(1, n, len(first))) % n])
    together = truth[pairs[:, 0]] == truth[pairs[:, 1]]
    together[: round(wrong * len(pairs))] ^= True
    return cq.Constraints(pairs[together], pairs[~together], soft=soft), ~np.isin(np.arange(n), pairs)


def kpmsce(**params):
    def run(adata, k, constraints, seed):
        cq.tl.consensus(adata, "cocluster", method="kpmsce", n_clusters=k, constraints=constraints, rng=seed, **params)
        return adata.obs["consensus"].cat.codes.to_numpy()

    return run


def one_axis(adata, k, constraints, seed):
    cq.tl.consensus_cluster(adata, k, transform="none", constraints=constraints, rng=seed, n_jobs=1)
    return adata.obs["consensus"].cat.codes.to_numpy()


def pck_means(adata, k, constraints, seed):
    """Run the k-means that labels KPMSCE's factors, with the same penalty, on the data itself."""
    x = np.asarray(dense(adata.X))
    links = resolve([constraints] if constraints else [], "obs", adata.obs_names)
    x = np.where(np.isnan(x), np.nanmean(x, axis=0), x)
    return constrained_kmeans(x, k, links, SOFT_PENALTY, np.random.default_rng(seed))


#: Each method, and the kinds of pairs that it is given besides none.
METHODS = {
    "KPMSCE": (kpmsce(), list(PAIRS)),
    "KPMSCE, rho=0": (kpmsce(rho=0), ["N/2 soft"]),
    "KPMSCE, eta=0": (kpmsce(eta=0), ["N/2 soft"]),
    "PCK-means": (pck_means, ["N/2 soft", "N soft, 10% wrong"]),
    "consensus_cluster": (one_axis, ["N/2 soft"]),
}


def trial(adata, seed, methods):
    truth = adata.obs["label"].cat.codes.to_numpy()
    k = len(np.unique(truth))
    cq.tl.consensus_cocluster(adata, k, transform="none", rng=seed, n_jobs=1)
    base = np.mean([ari(truth, run) for run in adata.obsm["cocluster_ensemble"].T])
    yield {"method": "mean base run", "pairs": "none", "all rows": base}
    drawn = {name: random_pairs(truth, *setting, np.random.default_rng(seed)) for name, setting in PAIRS.items()}
    for method in methods:
        run, settings = METHODS[method]
        before = run(adata, k, None, seed)
        yield {"method": method, "pairs": "none", "all rows": ari(truth, before)}
        for name in settings:
            constraints, free = drawn[name]
            after = run(adata, k, constraints, seed)
            yield {
                "method": method,
                "pairs": name,
                "all rows": ari(truth, after),
                "rows in no pair": (score := ari(truth[free], after[free])),
                "their rise": score - ari(truth[free], before[free]),
                "pairs met": 1 - resolve([constraints], "obs", adata.obs_names).violated(after).mean(),
            }


def pairs(options):
    rows = []
    for path in (path for kind in KINDS for path in sorted((data_folder() / kind).glob("*.h5ad"))):
        if not options.sets or path.stem in options.sets or path.parent.name in options.sets:
            adata = prepared(path)
            for seed in range(options.seeds):
                where = {"kind": path.parent.name, "set": path.stem, "seed": seed}
                rows += [where | row for row in trial(adata, seed, options.methods)]
    table = pd.DataFrame(rows)
    if options.output:
        table.to_csv(options.output, sep="\t", index=False)
    print(f"Mean of {table['set'].nunique()} sets and {options.seeds} seeds")
    show(table.drop(columns="seed").groupby(["method", "pairs"], sort=False).mean(numeric_only=True))
    table["score"] = table["rows in no pair"].fillna(table["all rows"])
    print("By kind: all rows without pairs, else the rows in no pair")
    show(table.pivot_table("score", ["method", "pairs"], "kind", sort=False))


def classic3(options):
    adata, rows = ad.read_h5ad(data_folder() / "text/classic3.h5ad"), []
    for seed in range(10):
        cq.tl.consensus_cocluster(adata, 3, rng=seed, n_jobs=1)
        scores = pd.Series([ari(adata.obs["label"], run) for run in adata.obsm["cocluster_ensemble"].T])
        rows += zip(cq.get.runs(adata, "cocluster")["method"], scores, strict=True)
        rows.append(("consensus_cocluster", ari(adata.obs["label"], adata.obs["cocluster"])))
    print("Classic3 from raw counts, 10 seeds")
    show(pd.DataFrame(rows, columns=["method", "ari"]).groupby("method")["ari"].agg(["min", "mean", "max"]))


def planted(options):
    rows = []
    shapes = [(2, 2), (3, 2), (2, 5), (4, 3), (5, 5), (8, 4), (3, 8), (10, 10)]
    for sizes, counts, seed in itertools.product(shapes, (False, True), range(options.seeds)):
        adata = cq.datasets.checkerboard(600, 400, sizes, separation=4 if counts else 2, counts=counts, rng=seed)
        cq.tl.consensus_cocluster(adata, transform="counts" if counts else "auto", rng=seed, n_jobs=1)
        obs, var = adata.obs["cocluster"], adata.var["cocluster_var"]
        found = (obs.nunique(), var.nunique()) == sizes
        rows.append((counts, sizes, found, ari(adata.obs["label"], obs), ari(adata.var["label"], var)))
    print("Planted checkerboards of 600 x 400, with k and l not given")
    table = pd.DataFrame(rows, columns=["counts", "planted", "k and l found", "rows", "columns"])
    show(table.groupby(["counts", "planted"], sort=False).mean())


def raw(options):
    rows = []
    for name, published in (
        ("gordon-2002_intensities", "microarray/gordon-2002"),
        ("zheng2017_pbmc_facs_counts", "singlecell/zheng2017_pbmc_facs"),
    ):
        adata = ad.read_h5ad(data_folder() / f"raw/{name}.h5ad")
        versions = {"raw": adata, "prepared": ad.read_h5ad(data_folder() / f"{published}.h5ad")}
        for (version, adata), seed in itertools.product(versions.items(), range(options.seeds)):
            cq.tl.consensus_cocluster(adata, adata.obs["label"].nunique(), rng=seed, n_jobs=1)
            rows.append((name, version, ari(adata.obs["label"], adata.obs["cocluster"])))
    print('Raw data under transform="auto", and the same data prepared by hand')
    show(pd.DataFrame(rows, columns=["set", "version", "ari"]).pivot_table("ari", "set", "version"))


def show(table):
    print(table.to_string(float_format="{:.3f}".format, na_rep=""), end="\n\n", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pairs, classic3, planted, raw)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--sets", nargs="+", help="names of sets or of folders, for the part 'pairs'")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS), metavar="METHOD")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--output", help="a file for the table of every trial of the part 'pairs'")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
