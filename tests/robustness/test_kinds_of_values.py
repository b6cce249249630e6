"""Values as instruments and pipelines really give them."""

import subprocess
import sys

import anndata as ad
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import coquorum as cq
from simulated import ari, clouds, codes, counts


def params(adata):
    return adata.uns["consensus"]["params"]


@pytest.mark.parametrize("logged", [False, True])
@pytest.mark.parametrize("undetected", [0, np.nan])
@pytest.mark.parametrize(("level", "dtype"), [(24, np.float32), (24, np.int64), (14, np.float64)])
def test_protein_intensities_under_a_detection_limit(level, dtype, undetected, logged):
    rng, label = np.random.default_rng(0), np.repeat([0, 1, 2], [25, 20, 15])
    effects = (rng.random((3, 800)) < 0.1) * rng.normal(0, 1.2, (3, 800))
    logs = rng.normal(level, 2, 800) + effects[label] + rng.normal(0, 0.6, (60, 800)) + rng.normal(0, 0.3, (60, 1))
    x = logs if logged else (2**logs).astype(dtype).astype(float)
    adata = ad.AnnData(np.where(logs < np.quantile(logs, 0.18), undetected, x))
    adata = adata[:, np.nansum(adata.X, axis=0) > 0].copy()
    adata.obs["label"] = label
    cq.tl.consensus_cluster(adata)
    assert params(adata)["transform"] == ("none" if logged else "log")
    assert ari(adata) == 1


CORRECTIONS = {
    "a factor near 1": lambda x, rng: x * rng.uniform(0.99, 1, x.shape),
    "a factor by gene": lambda x, rng: x * rng.uniform(0.6, 1, x.shape[1]),
    "less the ambient profile": lambda x, rng: (x - 0.1 * np.outer(x.sum(axis=1), x.sum(axis=0)) / x.sum()).clip(0),
}


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_counts_that_are_not_whole(correction):
    adata, rng = counts([70, 60, 50], 1000), np.random.default_rng(0)
    adata.X = CORRECTIONS[correction](rng.binomial(adata.X.astype(int), 0.1), rng)
    cq.tl.consensus_cluster(adata, 3)
    assert params(adata)["transform"] == "counts"
    assert ari(adata) > 0.95


def test_deep_counts_become_log_cpm():
    adata = counts([15, 15], 300)
    adata.X = adata.X.astype(float) * 20_000
    cq.tl.consensus_cluster(adata, 2)
    cq.tl.markers(adata)
    logged, first = np.log1p(adata.X / adata.X.sum(axis=1, keepdims=True) * 1e6), codes(adata) == 0
    expected = logged[first].mean(axis=0) - logged[~first].mean(axis=0)
    np.testing.assert_allclose(adata.varm["consensus_markers_difference"]["0"], expected, atol=1e-6)


def test_bulk_counts_of_colon_cancers(reference_data):
    raw = ad.read_h5ad(reference_data / "cohorts/tcga_crc_counts.h5ad")
    by_hand = ad.AnnData(np.log2(raw.X / raw.X.sum(axis=1, keepdims=True) * 1e6 + 1), raw.obs)
    for adata in (raw, by_hand):
        cq.tl.consensus_cluster(adata, 4)
    assert adjusted_rand_score(codes(raw), codes(by_hand)) > 0.95


@pytest.mark.parametrize("lacking", [0.15, 1 / 3])  # with a third each, no gene is left in all three
@pytest.mark.parametrize("kind", ["counts", "logs", "far apart", "scattered too"])
def test_an_outer_join(kind, lacking):
    sizes, rng = [150, 120, 90, 60], np.random.default_rng(0)
    adata = counts(sizes, 600) if kind == "counts" else clouds(sizes, 600, 60 if kind == "far apart" else 25)
    sample = rng.integers(3, size=adata.n_obs)
    adata.X[np.arange(600) // round(600 * lacking) == sample[:, None]] = np.nan
    if kind == "scattered too":
        adata.X[rng.random(adata.shape) < 0.02] = np.nan
    cq.tl.consensus_cluster(adata)
    assert (params(adata)["imputation"], params(adata)["n_filled"]) == ("low_rank", np.isnan(adata.X).sum())
    assert ari(adata) > 0.98


def with_barcodes(n_empty, most):
    cells, rng = counts([200, 150, 100], 500), np.random.default_rng(0)
    ambient = rng.multinomial(
        rng.integers(most + 1, size=n_empty), cells.X.sum(axis=0, dtype=float) / cells.X.sum(dtype=float)
    )
    return ad.AnnData(sparse.csr_matrix(np.vstack([cells.X, ambient]), dtype=np.float32)), cells.obs["label"]


@pytest.mark.parametrize(("n_empty", "most", "k"), [(14_000, 15, None), (14_000, 15, 3), (40_000, 40, None)])
def test_unfiltered_barcodes(n_empty, most, k):
    adata, truth = with_barcodes(n_empty, most)
    with pytest.warns(cq.CoquorumWarning, match="empty droplets"):
        cq.tl.consensus_cluster(adata, k)
    assert adjusted_rand_score(truth, codes(adata)[:450]) > 0.98
    assert adata.obs["consensus"][450:].isna().all()
    assert adata.obs["consensus_outlier"][450:].all()


@pytest.mark.parametrize("logged", [False, True])
@pytest.mark.parametrize("n_empty", [3, 30])
@pytest.mark.parametrize("call", [cq.tl.consensus_cluster, cq.tl.consensus_cocluster])
def test_all_zero_cells_take_no_cluster(call, n_empty, logged):
    adata, truth = with_barcodes(n_empty, 0)
    if logged:
        adata.X = np.log1p(1000 * adata.X.toarray() / adata.X.toarray().sum(axis=1, keepdims=True).clip(1))
    call(adata, 3, key_added="found")
    assert adjusted_rand_score(truth, codes(adata, "found")[:450]) > 0.95
    assert adata.obs["found"].notna().all()
    assert adata.obs["found_outlier"][450:].all()
    cq.tl.recut(adata, 3, key="found", key_added="again")
    assert adjusted_rand_score(truth, codes(adata, "again")[:450]) > 0.95


def test_all_zero_genes_take_no_module():
    board = cq.datasets.checkerboard(n_clusters=(4, 3), counts=True)
    adata = ad.AnnData(sparse.hstack([board.X, sparse.csr_matrix((board.n_obs, 10))], "csr"))
    cq.tl.consensus_cocluster(adata, (4, 3))
    assert adjusted_rand_score(board.var["label"], codes(adata, "cocluster_var")[:-10]) > 0.95
    assert adata.var["cocluster_var_outlier"][-10:].all()


CALLS = {
    "consensus_cluster": lambda adata: cq.tl.consensus_cluster(adata, key_added="found"),
    "consensus_cocluster": lambda adata: cq.tl.consensus_cocluster(adata, 3, key_added="found"),
    "cluster": lambda adata: cq.tl.cluster(adata, "kmeans", 3, key_added="found"),
    "ensemble": lambda adata: (cq.tl.ensemble(adata, "kmeans", 3), cq.tl.consensus(adata, key_added="found")),
    "stability": lambda adata: cq.tl.stability(adata, "label", key_added="found"),
    "predict": lambda adata: cq.tl.predict(adata, adata[5:].copy(), key="label", key_added="found"),
}


@pytest.mark.parametrize("n", [30, 8_000])
@pytest.mark.parametrize("call", CALLS)
def test_a_sample_without_any_value_is_set_aside(call, n):
    adata = clouds([n] * 3, 12)
    adata.X[[1, 4]] = np.nan
    with pytest.warns(cq.CoquorumWarning, match="nothing but missing values: '1', '4'") as caught:
        CALLS[call](adata)
    assert caught[0].filename == __file__
    assert adata.obs_names[adata.obs["found"].isna()].tolist() == ["1", "4"]


def test_a_sample_without_any_value_counts_in_no_statistic(blobs):
    rest = blobs[1:].copy()
    blobs.X[0] = np.nan
    cq.pp.impute(blobs)
    assert np.isnan(blobs.X[0]).all()
    assert np.isnan(cq.metrics.pairwise_distances(blobs.X)[0]).all()
    cq.tl.markers(rest, "label")
    with pytest.warns(cq.CoquorumWarning, match="'cell0'"):
        cq.tl.markers(blobs, "label")
    np.testing.assert_allclose(blobs.varm["label_markers"], rest.varm["label_markers"])
    with pytest.warns(cq.CoquorumWarning, match="'cell0'"):
        np.testing.assert_allclose(cq.tl.validate(blobs, "label"), cq.tl.validate(rest, "label"))


@pytest.mark.parametrize("n", [40, 12_000])
def test_a_call_says_and_stores_what_it_did(n, caplog):
    adata = counts([n, n], 50)
    adata.X[::7, 3] = np.nan
    cq.tl.consensus_cluster(adata)
    n_missing = np.isnan(adata.X).sum()
    said = f"Used the matrix X with the transform 'counts'. Filled {n_missing:,} missing values with their gene's mean."
    assert caplog.messages == [said]
    assert [params(adata)[name] for name in ("use", "transform", "n_filled")] == ["X", "counts", n_missing]


@pytest.mark.parametrize(
    ("setup", "n_lines"),
    [("", 1), ("logging.basicConfig()", 1), ("logging.getLogger('coquorum').setLevel('WARNING')", 0)],
)
def test_the_log_shows_once_by_default_and_can_be_silenced(setup, n_lines):
    script = f"import logging; {setup or 'pass'}; from coquorum.core import log; log.info('Used X')"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr
    assert printed.count("Used X") == n_lines
