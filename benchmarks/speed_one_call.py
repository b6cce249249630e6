"""The speed of `consensus_cluster` beside its peers, and how it scales. The real cells need COQUORUM_DATA.

Secuer and ESCHR are looked for in virtual environments of those names under benchmarks/.peers.
"""

import resource
import tempfile
from functools import partial
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import coquorum as cq
from _timing import Measurement, Row, Trial, in_python, main, reference_file, run_command

HERE = Path(__file__).parent
CAP = 1.2e9


def gaussians(n_cells, n_vars=50):
    """Make 10 groups, with centres of SD 0.8 and noise of SD 1."""
    rng = np.random.default_rng(0)
    centers, label = rng.normal(0, 0.8, (10, n_vars)).astype(np.float32), rng.integers(10, size=n_cells)
    x = rng.standard_normal((n_cells, n_vars), np.float32)
    for group, center in enumerate(centers):
        x[label == group] += center
    adata = ad.AnnData(shape=(n_cells, 0), obsm={"X_pca": x})
    adata.obs["label"] = label
    return adata


def with_a_rare_population():
    """Move 0.1% of a million cells 10 SD away from their group. Only finding them is scored."""
    adata = gaussians(1_000_000)
    rare = np.flatnonzero(adata.obs["label"] == 0)[:1000]
    adata.obsm["X_pca"][rare] += np.resize([1, -1], 50) * np.float32(10 / np.sqrt(50))
    adata.obs["label"] = np.isin(np.arange(adata.n_obs), rare)
    return adata


def blood_cells():
    return ad.read_h5ad(reference_file("singlecell/zhengmix8eq_pca.h5ad"))


def sparse_counts():
    """Make counts of 100,000 cells by 20,000 genes, with about 5% filled."""
    rng = np.random.default_rng(0)
    rates = rng.lognormal(0, 1.5, 20_000) * np.exp((rng.random((10, 20_000)) < 0.05) * rng.normal(0, 1.5, (10, 20_000)))
    groups = []
    for rate in rates:
        genes = rng.choice(20_000, (10_000, 1_300), p=rate / rate.sum()).astype(np.int32)
        entries = np.ones(genes.size, np.float32), genes.ravel(), np.arange(10_001, dtype=np.int32) * 1_300
        groups.append(sparse.csr_array(entries, (10_000, 20_000)))
        groups[-1].sum_duplicates()
    adata = ad.AnnData(sparse.vstack(groups, "csr"))
    adata.obs["label"] = np.arange(100_000) // 10_000
    return adata


def scored(adata, key):
    def score(_):
        labels, truth = adata.obs[key], adata.obs["label"]
        return adjusted_rand_score(truth, labels == labels[truth].mode()[0] if truth.dtype == bool else labels)

    return score


def ours(make, n_threads):
    adata = make()
    cq.tl.consensus_cluster(adata[:: max(adata.n_obs // 50_000, 1)].copy())
    return Trial(lambda: cq.tl.consensus_cluster(adata, n_jobs=n_threads), scored(adata, "consensus"), warm=False)


def from_disk(path, n_threads):
    """Cluster a backed file with less memory allowed than the matrix takes."""
    cq.tl.consensus_cluster(cq.datasets.blobs(60_000, 120), n_jobs=n_threads)
    resource.setrlimit(resource.RLIMIT_DATA, (int(CAP), int(CAP)))
    adata = ad.read_h5ad(path, backed="r")
    return Trial(lambda: cq.tl.consensus_cluster(adata, n_jobs=n_threads), scored(adata, "consensus"), warm=False)


def under_a_cap(n_threads):
    part = gaussians(50_000, 2_000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "x.h5ad")
        adata = ad.AnnData(shape=(6 * part.n_obs, 2_000))
        adata.obs["label"] = np.tile(part.obs["label"], 6)
        adata.write_h5ad(path)
        with h5py.File(path, "a") as file:
            x, rng = file.create_dataset("X", adata.shape, np.float32), np.random.default_rng(1)
            for start in range(0, adata.n_obs, part.n_obs):
                x[start : start + part.n_obs] = part.obsm["X_pca"] + rng.standard_normal(
                    (part.n_obs, 2_000), np.float32
                )
        return in_python(from_disk, path)(n_threads)


def leiden(make, n_threads):
    import igraph  # noqa: F401
    import scanpy as sc
    from pynndescent import PyNNDescentTransformer

    class AsMatrix(PyNNDescentTransformer):
        """pynndescent 0.8 returns a sparse array, on which scanpy 1.11 fails."""

        def fit_transform(self, x, y=None):
            return sparse.csr_matrix(super().fit_transform(x))

    def run(adata):
        sc.pp.neighbors(adata, use_rep="X_pca", transformer=AsMatrix(n_neighbors=15, n_jobs=n_threads))
        sc.tl.leiden(adata, flavor="igraph", n_iterations=2)

    adata = make()
    run(adata[:10_000].copy())
    return Trial(partial(run, adata), scored(adata, "leiden"), warm=False)


def sc3s(make, n_threads):
    import sc3s

    adata = make()
    k = adata.obs["label"].nunique()
    return Trial(
        lambda: sc3s.tl.consensus(adata, n_clusters=[k], random_state=0), scored(adata, f"sc3s_{k}"), warm=False
    )


def in_own_environment(peer, make, n_threads):
    adata = make()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "x"), adata.obsm["X_pca"], np.unique(adata.obs["label"], return_inverse=True)[1])
        command = [HERE / ".peers" / peer / "bin/python", HERE / "_peer_in_env.py", peer, Path(folder, "x.npz")]
        return Measurement(added=np.nan, **run_command([*command, str(n_threads)], n_threads))


def row(name, make, *peers):
    contenders = {
        "Secuer": partial(in_own_environment, "secuer", make),
        "ESCHR": partial(in_own_environment, "eschr", make),
        "scanpy's Leiden": in_python(leiden, make),
        "sc3s": in_python(sc3s, make),
    }
    return Row(name, in_python(ours, make), {peer: contenders[peer] for peer in peers})


ROWS = [
    row("real_4k", blood_cells, "ESCHR"),
    row("cells_100k", partial(gaussians, 100_000), "scanpy's Leiden", "sc3s"),
    row("cells_1m", partial(gaussians, 1_000_000), "Secuer"),
    row("scale_10m", partial(gaussians, 10_000_000)),
    row("rare_1m", with_a_rare_population),
    row("sparse_100k", sparse_counts),
    Row("backed_2.4GB_in_1.2GB", under_a_cap),
]

if __name__ == "__main__":
    main(ROWS, __doc__)
