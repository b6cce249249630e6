"""The speed of the step functions beside their peers. The yeast rows need COQUORUM_DATA."""

import tempfile
from functools import partial
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import coquorum as cq
from _timing import Measurement, Row, Trial, in_python, main, reference_file, run_command

KS = range(2, 11)
#: Our names for the eight distances, and Bio.Cluster's.
DISTANCES = {
    "euclidean": "e",
    "manhattan": "b",
    "pearson": "c",
    "abs_pearson": "a",
    "uncentered": "u",
    "abs_uncentered": "x",
    "spearman": "s",
    "kendall": "k",
}
CONSENSUS_FUNCTIONS = ("hbgf", "local_search", "best", "vote", "agglomerative", "mcla", "lwea")
KMEANS_RUNS = 50


def tumours():
    return cq.datasets.blobs(500, 5000, 5, separation=25)


def yeast_genes():
    adata = ad.read_h5ad(reference_file("classic/eisen1998_yeast.h5ad"))
    cq.pp.impute(adata)
    return ad.AnnData(np.ascontiguousarray(adata.X.T, dtype=np.float64))


def cells():
    return cq.datasets.blobs(20_000, 50, 10, separation=6)


def noisy_runs():
    """Make 50 runs on 200,000 items in 10 clusters, each with its own numbering and 20% of its labels redrawn."""
    rng = np.random.default_rng(0)
    label = rng.integers(10, size=200_000)
    runs = [
        rng.permutation(10)[np.where(rng.random(len(label)) < 0.2, rng.integers(10, size=len(label)), label)]
        for _ in range(50)
    ]
    return ad.AnnData(np.column_stack(runs).astype(np.int8), obs={"label": label})


def ari(adata, labels):
    from sklearn.metrics import adjusted_rand_score

    return adjusted_rand_score(adata.obs["label"], labels) if "label" in adata.obs else np.nan


def in_r(package, data, k, *options):
    def contender(n_threads):
        adata = data()
        with tempfile.TemporaryDirectory() as folder:
            adata.X.astype(np.float64).tofile(file := Path(folder, "x"))
            script = Path(__file__).with_suffix(".R")
            found = run_command(["Rscript", script, package, file, str(adata.n_obs), str(k), *options], n_threads)
        return Measurement(ari=ari(adata, found.pop("labels")), **found)

    return contender


def monti(data, method, metric, n_threads):
    adata = data()

    def run():
        cq.tl.ensemble(adata, method, KS, metric=metric, n_runs=100, item_fraction=0.8, n_jobs=n_threads)
        cq.tl.consensus(adata, method="monti")

    return Trial(run, lambda _: ari(adata, adata.obsm["consensus_cuts"]["5"]))


def ensemble(method, n_threads):
    adata = cells()
    ks = None if method == "leiden" else [8, 12]
    return Trial(partial(cq.tl.ensemble, adata, method, ks, n_runs=16, item_fraction=0.5, n_jobs=n_threads))


def monti_by_hand(n_threads):
    """Do what a careful user of NumPy would: a tree per resample, then a matrix and a tree per k."""
    import fastcluster
    from scipy.cluster.hierarchy import fcluster
    from scipy.spatial.distance import squareform

    x = yeast_genes().X

    def cuts(distances, ks):
        tree = fastcluster.linkage(squareform(distances, checks=False), "average", preserve_input=False)
        return [fcluster(tree, k, "maxclust") - 1 for k in ks]

    def run():
        rng, n, distances = np.random.default_rng(0), len(x), 1 - np.corrcoef(x)
        drawn, members = np.zeros((n, 100), np.float32), {k: np.zeros((n, 100 * k), np.float32) for k in KS}
        for repetition in range(100):
            rows = np.sort(rng.choice(n, int(0.8 * n), replace=False))
            drawn[rows, repetition] = 1
            for k, labels in zip(KS, cuts(distances[np.ix_(rows, rows)], KS), strict=True):
                members[k][rows, repetition * k + labels] = 1
        together = np.maximum(drawn @ drawn.T, 1)
        return [cuts(1 - members[k] @ members[k].T / together, [k]) for k in KS]

    return Trial(run, warm=False)


def consensus(method, n_threads):
    runs = noisy_runs()
    columns = {f"run{run}": pd.Categorical(labels) for run, labels in enumerate(runs.X.T)}
    adata = ad.AnnData(obs=runs.obs.assign(**columns))
    run = partial(cq.tl.consensus, adata, list(columns), method=method, n_clusters=10)
    return Trial(run, lambda _: ari(adata, adata.obs["consensus"]))


def cchbgf(n_threads):
    from ccHBGF import find_consensus

    runs = noisy_runs()
    return Trial(partial(find_consensus, runs.X.astype(np.int64), 10, random_state=0), partial(ari, runs))


def kmeans(metric, n_threads):
    adata = yeast_genes()
    return Trial(partial(cq.tl.ensemble, adata, "kmeans", 5, metric=metric, n_runs=KMEANS_RUNS, n_jobs=n_threads))


def bio_kmeans(metric):
    """Time a tenth of the runs under the rank correlations, which are slow there, and scale the times up."""
    scale = 10 if metric in {"spearman", "kendall"} else 1

    def contender(n_threads):
        found = in_python(bio_kmeans_runs, metric, KMEANS_RUNS // scale)(n_threads)
        return found._replace(cpu=scale * found.cpu, wall=scale * found.wall)

    return contender


def bio_kmeans_runs(metric, n_runs, n_threads):
    from Bio.Cluster import kcluster

    return Trial(partial(kcluster, yeast_genes().X, 5, npass=n_runs, dist=DISTANCES[metric]), warm=False)


def kendall(n_threads):
    return Trial(partial(cq.metrics.pairwise_distances, yeast_genes().X, "kendall"))


def bio_kendall(n_threads):
    from Bio.Cluster import distancematrix

    return Trial(partial(distancematrix, yeast_genes().X, dist="k"), warm=False)


def silhouette(n_threads):
    return Trial(partial(cq.tl.validate, cells(), "label", "silhouette"))


def sklearn_silhouette(n_threads):
    from sklearn.metrics import silhouette_score

    adata = cells()
    return Trial(partial(silhouette_score, adata.X, adata.obs["label"].cat.codes))


def estimator(name):
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.mixture import GaussianMixture

    adata = cells()
    adata.X = adata.X.astype(np.float64)
    if name == "gaussian_mixture":
        # The seed decides how many steps EM takes, and the two sides cannot share one: each gets ten.
        return adata, [GaussianMixture(10, covariance_type="diag", max_iter=300, random_state=s) for s in range(10)]
    return adata[:5_000].copy(), [AgglomerativeClustering(10)]


def wrapped(name, n_threads):
    adata, models = estimator(name)

    def run():
        for seed, model in enumerate(models):
            cq.tl.cluster(adata, name if name == "gaussian_mixture" else model, 10, rng=seed, key_added="found")

    return Trial(run, lambda _: ari(adata, adata.obs["found"]))


def unwrapped(name, n_threads):
    adata, models = estimator(name)
    return Trial(lambda: [model.fit_predict(adata.X) for model in models], lambda found: ari(adata, found[-1]))


ROWS = [
    *(
        Row(
            f"monti_{method}",
            in_python(monti, tumours, method, metric),
            {"ConsensusClusterPlus": in_r("ConsensusClusterPlus", tumours, 5, theirs, metric)},
        )
        for method, theirs, metric in [
            ("hierarchical", "hc", "pearson"),
            ("kmeans", "km", "euclidean"),
            ("pam", "pam", "pearson"),
        ]
    ),
    Row(
        "monti_yeast",
        in_python(monti, yeast_genes, "hierarchical", "pearson"),
        {
            "NumPy and fastcluster": in_python(monti_by_hand),
            "ConsensusClusterPlus": in_r("ConsensusClusterPlus", yeast_genes, 5, "hc", "pearson"),
        },
    ),
    *(
        Row(
            f"consensus_{method}",
            in_python(consensus, method),
            {"ccHBGF": in_python(cchbgf)} | ({"clue": in_r("clue", noisy_runs, 10)} if method == "vote" else {}),
        )
        for method in CONSENSUS_FUNCTIONS
    ),
    *(Row(f"kmeans_{metric}", in_python(kmeans, metric), {"Bio.Cluster": bio_kmeans(metric)}) for metric in DISTANCES),
    *(Row(f"ensemble_{method}", in_python(ensemble, method)) for method in ("kmeans", "leiden")),
    Row("kendall", in_python(kendall), {"Bio.Cluster": in_python(bio_kendall)}),
    Row("silhouette", in_python(silhouette), {"scikit-learn": in_python(sklearn_silhouette)}),
    *(
        Row(f"wrapper_{name}", in_python(wrapped, name), {"scikit-learn": in_python(unwrapped, name)})
        for name in ("gaussian_mixture", "estimator")
    ),
]

if __name__ == "__main__":
    main(ROWS, __doc__)
