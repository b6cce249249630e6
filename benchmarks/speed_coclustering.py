"""Time the co-clusterers beside scikit-learn and cgc: CPU seconds inside the public call, on one thread.

    COQUORUM_DATA=... python benchmarks/speed_coclustering.py [--parts dense classic3 sparse]

cgc comes from ``pip install clustering-geodata-cubes``, and is reported as missing without it.
"""

import argparse
import importlib.util
import time

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import SpectralCoclustering
from sklearn.metrics import adjusted_rand_score as ari
from threadpoolctl import threadpool_limits

import coquorum as cq
from _labelled import data_folder


def planted(n_obs, n_vars, draw):
    """Return a matrix of 10 x 10 blocks; ``draw`` turns levels between 0 and 1 into values."""
    rng = np.random.default_rng(0)
    rows, levels = rng.integers(10, size=n_obs), rng.random((10, 10))[:, rng.integers(10, size=n_vars)]
    parts = [draw(levels[part], rng) for part in np.array_split(rows, 50)]
    x = sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)
    adata = ad.AnnData(x)
    adata.obs["label"] = rows
    return adata


def ours(method):
    def run(adata, k, seed):
        cq.tl.cluster(adata, method, k, rng=seed, key_added="found")
        return adata.obs["found"]

    return run


def consensus(given):
    def run(adata, k, seed):
        cq.tl.consensus_cocluster(adata, k if given else None, transform="counts", rng=seed, n_jobs=1)
        return adata.obs["cocluster"]

    return run


def scikit_learn(adata, k, seed):
    return SpectralCoclustering(k, random_state=seed).fit(adata.X).row_labels_


def cgc(adata, k, seed):
    from cgc.coclustering_numpy import coclustering

    np.random.seed(seed)  # noqa: NPY002  (cgc draws from the global generator)
    return coclustering(adata.X, k, k, 1e-5, 100)[2]


def timed(run, adata, k, repeats):
    """Return the median time and mean ARI over seeds, after a call on a part that warms the compiled code."""
    if run is cgc and not importlib.util.find_spec("cgc"):
        return np.nan, np.nan
    run(adata[:: len(adata) // 1_000].copy() if len(adata) > 10_000 else adata, k, 0)
    times, scores = [], []
    for seed in range(repeats):
        start = time.process_time()
        labels = run(adata, k, seed)
        times.append(time.process_time() - start)
        scores.append(ari(adata.obs["label"], labels))
    return np.median(times), np.mean(scores)


def compare(data, adata, k, repeats, peer, contenders):
    """Yield a row for each of our calls, with the least speed-up that it aims for."""
    theirs, their_score = timed(peer, adata, k, repeats)
    for name, (run, target) in contenders.items():
        seconds, score = timed(run, adata, k, repeats)
        yield data, name, seconds, score, peer.__name__, theirs, their_score, theirs / seconds, target


def dense(repeats):
    adata = planted(20_000, 2_000, lambda levels, rng: rng.gamma(4, (1 + levels) / 4))
    yield from compare("20,000 x 2,000 dense", adata, 10, repeats, cgc, {"bcc": (ours("bcc"), 10)})
    yield from compare("20,000 x 2,000 dense", adata, 10, repeats, scikit_learn, {"scc": (ours("scc"), 2)})


def classic3(repeats):
    adata = ad.read_h5ad(data_folder() / "text/classic3.h5ad")
    yield from compare("Classic3", adata, 3, 10 * repeats, scikit_learn, {"itcc": (ours("itcc"), 1 / 1.5)})


def sparse_counts(repeats):
    adata = planted(100_000, 2_000, lambda levels, rng: sparse.csr_array(rng.poisson(0.16 * levels**2), dtype="f4"))
    contenders = {"consensus_cocluster": (consensus(True), 0.1), "the same, k and l not given": (consensus(False), 0.1)}
    yield from compare(f"100,000 x 2,000, {adata.X.nnz / 2e8:.0%} filled", adata, 10, repeats, scikit_learn, contenders)


if __name__ == "__main__":
    parts = {"dense": dense, "classic3": classic3, "sparse": sparse_counts}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with threadpool_limits(1):
        rows = [row for name in options.parts for row in parts[name](options.repeats)]
    columns = ["data", "ours", "seconds", "ARI", "peer", "its seconds", "its ARI", "speed-up", "target"]
    print(pd.DataFrame(rows, columns=columns).to_string(index=False, float_format="{:.3g}".format, na_rep="missing"))
