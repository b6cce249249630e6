import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import anndata as ad
import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from scipy import sparse

import coquorum as cq
from coquorum.plugin import Clusterer
from simulated import ari, clouds, codes, counts


@pytest.fixture(scope="module")
def large():
    adata = counts([12_000, 9_000, 3_000], 150)
    adata.X[::1000, 3] = np.nan
    cq.tl.consensus_cluster(adata)
    return adata


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50) as client:
        yield client


def test_every_one_of_200_000_items_is_placed_and_a_rare_population_found():
    adata = clouds([120_000, 50_000, 29_800, 200], 20)
    cq.tl.consensus_cluster(adata)
    assert adata.uns["consensus"]["details"]["n_landmarks"] < 10_000
    assert adata.obs["consensus"].value_counts().tolist() == pytest.approx([120_000, 50_000, 29_800, 200], abs=5)
    assert ari(adata) > 0.999
    assert adata.obs["consensus_confidence"].nunique() > 100_000
    cq.tl.recut(adata, 4, key_added="again")
    assert ari(adata, "again") > 0.999


@pytest.mark.parametrize("container", ["backed", "backed sparse", "zarr", "dask", "dask sparse"])
def test_matrices_that_are_not_in_memory(large, container, tmp_path):
    adata = ad.AnnData(sparse.csr_matrix(large.X) if "sparse" in container else large.X)
    if "backed" in container:
        adata.write_h5ad(tmp_path / "x.h5ad")
        adata = ad.read_h5ad(tmp_path / "x.h5ad", backed="r")
    elif container == "zarr":
        adata.write_zarr(tmp_path / "x.zarr")
        adata = cq.io.read(tmp_path / "x.zarr", backed=True)
    else:
        adata.X = da.from_array(adata.X, chunks=(7_000, -1), asarray=False)
    cq.tl.consensus_cluster(adata)
    assert ari(large) > 0.95
    # Sparse sums round differently, which can tip the items that lie on a border.
    assert (codes(adata) != codes(large)).mean() <= (0.002 if "sparse" in container else 0)


def test_an_infinite_value_outside_the_sample_is_named(large):
    for row in range(5, 12):
        adata = ad.AnnData(large.X.copy())
        adata.X[row, 0] = np.inf
        with pytest.raises(cq.InputError, match=f"infinite.*'{row}'"):
            cq.tl.consensus_cluster(adata)


def test_a_large_sparse_matrix_is_never_made_dense(monkeypatch):
    adata = counts([1500, 1500], 300)
    adata = ad.AnnData(
        sparse.hstack([adata.X, sparse.random_array((3000, 30_000), density=0.002, rng=0)], "csr"), adata.obs
    )
    to_array = sparse.csr_array.toarray

    def small_only(x, *args, **kwargs):
        assert np.prod(x.shape) < 3000 * 30_000 / 5
        return to_array(x, *args, **kwargs)

    monkeypatch.setattr(sparse.csr_array, "toarray", small_only)
    cq.tl.consensus_cluster(adata)
    assert ari(adata) > 0.95


def test_labels_do_not_depend_on_where_the_runs_are_made(client):
    answers = []
    with ProcessPoolExecutor(1, get_context("spawn")) as processes:
        for where in ({"n_jobs": 1}, {"n_jobs": 4}, {"executor": processes}, {"executor": client}):
            adata = clouds([60, 50, 40], 30, separation=4)
            cq.tl.consensus_cluster(adata, **where)
            answers.append(adata.obsm["consensus_ensemble"])
    for answer in answers[1:]:
        np.testing.assert_array_equal(answer, answers[0])
    cq.tl.consensus_cluster(adata, rng=1)
    assert not np.array_equal(adata.obsm["consensus_ensemble"], answers[0])


def test_a_dask_array_is_reduced_on_the_workers(large, client, tmp_path):
    here = os.getpid()

    def elsewhere(block):
        assert not block.size or os.getpid() != here
        return block

    zarr.save_array(tmp_path / "x", large.X)
    adata = ad.AnnData(da.from_zarr(str(tmp_path / "x")).map_blocks(elsewhere, dtype=np.float32))
    cq.tl.consensus_cluster(adata, executor=client)
    np.testing.assert_array_equal(codes(adata), codes(large))


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, partial(ProcessPoolExecutor, mp_context=get_context("spawn"))])
def test_a_dask_array_with_a_pool(large, pool, monkeypatch):
    monkeypatch.setitem(dask.config.config, "scheduler", "threads")  # and not the module's client
    adata = ad.AnnData(da.from_array(large.X, chunks=(7_000, -1)))
    with pool(1) as executor:
        cq.tl.consensus_cluster(adata, executor=executor)
    np.testing.assert_array_equal(codes(adata), codes(large))


def test_an_adaptive_cluster_that_has_no_worker_yet(blobs):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=0, **settings) as cluster, Client(cluster, set_as_default=False) as adaptive:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        cq.tl.consensus_cluster(blobs, executor=adaptive)
    assert ari(blobs) == 1


def test_a_worker_killed_in_mid_run(blobs, client, tmp_path):
    here, tombstone = os.getpid(), tmp_path / "killed"

    def fit(items, n_clusters, *, rng):
        labels = rng.integers(n_clusters, size=len(items))
        if os.getpid() != here and labels[:2].sum() == 0 and not tombstone.exists():
            tombstone.touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        time.sleep(0.01)
        return labels

    cq.tl.ensemble(blobs, Clusterer("dice", fit), 3, n_runs=60, key_added="here")
    cq.tl.ensemble(blobs, Clusterer("dice", fit), 3, n_runs=60, key_added="there", executor=client)
    assert tombstone.exists()
    np.testing.assert_array_equal(blobs.obsm["there"], blobs.obsm["here"])
