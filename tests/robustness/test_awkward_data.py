"""Inputs that break other tools, each with its right result."""

import tracemalloc
import warnings

import anndata as ad
import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

import coquorum as cq
from coquorum import _slots
from coquorum.plugin import Clusterer, CoClusterer, ConsensusFunction, installed
from simulated import ari, clouds, codes

CLUSTERERS = {record.name: None if record.k == "unused" else 3 for record in installed(Clusterer)}
COCLUSTERERS = [record.name for record in installed(CoClusterer)]
FUNCTIONS = [record.name for record in installed(ConsensusFunction) if not record.both_axes]


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unsorted(x):
    matrix = sparse.csr_matrix(x[:, ::-1])
    return sparse.csr_matrix((matrix.data, x.shape[1] - 1 - matrix.indices, matrix.indptr), x.shape)


def backed(x, folder):
    ad.AnnData(x).write_h5ad(folder / "x.h5ad")
    return ad.read_h5ad(folder / "x.h5ad", backed="r")


CONTAINERS = {
    "csr_matrix": lambda x, _: ad.AnnData(sparse.csr_matrix(x)),
    "csc_array": lambda x, _: ad.AnnData(sparse.csc_array(x.astype(np.float32))),
    "unsorted csr": lambda x, _: ad.AnnData(unsorted(x)),
    "uint8": lambda x, _: ad.AnnData(x.astype(np.uint8)),
    "read-only": lambda x, _: ad.AnnData(read_only(x)),
    "Fortran order": lambda x, _: ad.AnnData(np.asfortranarray(x)),
    "view": lambda x, _: ad.AnnData(np.vstack([x, x]))[: len(x)],
    "backed": backed,
    "backed csc": lambda x, folder: backed(sparse.csc_matrix(x), folder),
    "dask": lambda x, _: ad.AnnData(da.from_array(x, chunks=20)),
}


@pytest.fixture(scope="module")
def board():
    rows, columns = np.repeat([0, 1, 2], [24, 20, 16]), np.repeat([0, 1, 2], [12, 10, 8])
    return np.random.default_rng(0).poisson(np.where(rows[:, None] == columns, 14, 0.6)).astype(np.float64)


def run_everything(adata):
    for axis in ("obs", "var"):
        for method, k in CLUSTERERS.items():
            cq.tl.cluster(adata, method, k, axis=axis)
        cq.tl.ensemble(adata, "kmeans", [2, 3], n_runs=4, item_fraction=0.9, axis=axis)
        for method in FUNCTIONS:
            cq.tl.consensus(adata, method=method, n_clusters=3, axis=axis, key_added=f"{method}_{axis}")
        cq.tl.consensus_cluster(adata, 3, axis=axis)
    for method in COCLUSTERERS:
        cq.tl.cluster(adata, method, 3)
    cq.tl.consensus_cocluster(adata, 3)
    return adata


def clusterings(adata):
    frames = (frame.select_dtypes("category") for frame in (adata.obs, adata.var))
    return {name: column.cat.codes.tolist() for frame in frames for name, column in frame.items()}


@pytest.fixture(scope="module")
def from_dense(board):
    return run_everything(ad.AnnData(board.copy()))


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_method_on_every_container(board, from_dense, container, tmp_path):
    adata = run_everything(CONTAINERS[container](board, tmp_path))
    assert clusterings(adata) == clusterings(from_dense)
    cq.tl.markers(adata)
    expected = cq.tl.validate(from_dense, "consensus")
    pd.testing.assert_frame_equal(cq.tl.validate(adata, "consensus"), expected, rtol=1e-3)


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_every_result_survives_a_file_and_then_plots_and_recuts(from_dense, suffix, tmp_path):
    getattr(from_dense.copy(), f"write_{suffix}")(tmp_path / f"a.{suffix}")
    loaded = getattr(ad, f"read_{suffix}")(tmp_path / f"a.{suffix}")
    assert clusterings(loaded) == clusterings(from_dense)
    for key in list(_slots.keys(loaded, "consensus")):
        for table in (cq.get.clusters, cq.get.membership, cq.get.consensus_matrix):
            pd.testing.assert_frame_equal(
                table(loaded, key), table(from_dense, key), check_index_type=False, check_column_type=False
            )
        cq.pl.confidence(loaded, key, show=False)
        plt.close("all")
        if key != "cocluster_var":
            cq.tl.recut(loaded, 2, key=key, key_added="two")
            assert loaded.uns["two"]["n_clusters"] == 2
    loaded.write_h5ad(tmp_path / "again.h5ad")


def test_missing_values_are_filled_and_an_empty_gene_is_set_aside(blobs, caplog):
    blobs.X[np.random.default_rng(0).random(blobs.shape) < 0.03] = np.nan
    blobs.X[:, 5] = np.nan
    n_missing = np.isnan(blobs.X).sum() - 90
    for axis in ("obs", "var"):
        with pytest.warns(cq.CoquorumWarning, match="missing values: 'gene5'"):
            cq.tl.consensus_cluster(blobs, 3, axis=axis)
    assert ari(blobs) == 1
    assert f"Filled {n_missing} missing" in caplog.text
    assert blobs.var.index[blobs.var["consensus_var"].isna()].tolist() == ["gene5"]
    assert np.isnan(blobs.X).sum() == n_missing + 90


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("call", [cq.tl.consensus_cluster, cq.tl.consensus_cocluster, cq.pp.impute])
def test_infinite_values_name_the_items(blobs, container, call):
    blobs.X[[3, 7], 2] = np.inf, -np.inf
    blobs.X = container(blobs.X)
    with pytest.raises(cq.InputError, match="infinite values in 'cell3', 'cell7'"):
        call(blobs)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_scale_of_the_values_does_not_matter(blobs, scale):
    blobs.X = (blobs.X - 3) * scale
    cq.tl.consensus_cluster(blobs)
    cq.tl.cluster(blobs, "kmeans", 3)
    assert ari(blobs) == ari(blobs, "cq_kmeans") == 1
    assert blobs.obs["consensus_confidence"].median() > 0.8


@pytest.mark.parametrize("metric", ["euclidean", "pearson", "uncentered", "spearman", "kendall"])
def test_constant_cells_and_genes(blobs, metric):
    blobs.X[:, 0], blobs.X[:, 1] = 0, 5
    blobs.X[0], blobs.X[1] = 0, 2
    cq.tl.consensus_cluster(blobs, metric=metric)
    cq.tl.consensus_cluster(blobs, 3, metric=metric, axis="var")
    assert ari(blobs[2:]) > 0.9
    assert np.isfinite(blobs.obs["consensus_confidence"]).all()
    assert np.isfinite(blobs.var["consensus_var_confidence"]).all()


@pytest.mark.parametrize("method", [*CLUSTERERS, *COCLUSTERERS, "one call"])
def test_identical_items_share_a_cluster(board, method):
    copies = np.repeat([0, 1, 30, 31, 50, 51], [25, 3, 20, 3, 9, 3])
    adata = ad.AnnData(board[copies])
    if method == "one call":
        cq.tl.consensus_cluster(adata, 4, key_added="c")
    else:
        cq.tl.cluster(adata, method, CLUSTERERS.get(method, 3) and 4, key_added="c")
    assert (adata.obs.groupby(copies)["c"].nunique() == 1).all()


@pytest.mark.parametrize(("n_obs", "n_vars"), [(3, 1), (3, 500), (4, 2), (7, 1), (12, 2), (12, 300)])
def test_very_small_data(n_obs, n_vars):
    adata = clouds([n_obs - n_obs // 2, n_obs // 2], n_vars, separation=80)
    for method, k in CLUSTERERS.items():
        cq.tl.cluster(adata, method, k and 2)
        assert k is None or method == "spectral" or ari(adata, f"cq_{method}") == 1
    cq.tl.consensus_cluster(adata)
    assert adata.uns["consensus"]["n_clusters"] == 2 or n_obs < 12
    cq.tl.consensus_cluster(adata, 2)
    assert ari(adata) == 1
    cq.tl.ensemble(adata, "pam", 2, item_fraction=0.5)
    cq.tl.consensus(adata, method="monti", key_added="monti")
    assert adata.obs["monti"].notna().all()


def test_more_clusters_than_items_gives_both_numbers(blobs):
    with pytest.raises(cq.InputError, match="20 clusters of 9 items in a subsample"):
        cq.tl.ensemble(blobs, "kmeans", 20, item_fraction=0.1)
    few = ad.AnnData(blobs.X[np.arange(30) % 4])
    for call in (lambda: cq.tl.cluster(few, "pam", 5), lambda: cq.tl.consensus_cluster(few, 5)):
        with pytest.raises(cq.InputError, match="5 clusters of 4 distinct items"):
            call()


@pytest.mark.parametrize("method", FUNCTIONS)
def test_one_cluster_and_a_single_k(blobs, method):
    for k in (1, 2):
        cq.tl.ensemble(blobs, "kmeans", k, n_runs=3)
        cq.tl.consensus(blobs, method=method, n_clusters=k)
        assert blobs.obs["consensus"].nunique() == k


def test_an_embedding_and_no_x(blobs):
    adata = ad.AnnData(obs=blobs.obs, obsm={"X_harmony": blobs.X - 3})
    with pytest.raises(cq.InputError, match=r"no X.*obsm.X_harmony"):
        cq.tl.consensus_cluster(adata)
    cq.tl.consensus_cluster(adata, use="obsm.X_harmony")
    assert ari(adata) == 1


def test_an_absent_pair_of_a_graph_is_not_a_distance_of_zero(blobs):
    blobs.obsp["distances"] = kneighbors_graph(blobs.X, 15, mode="distance")
    graph = {"use": "obsp.distances", "metric": "precomputed"}
    cq.tl.cluster(blobs, "spectral", 3, **graph)
    assert ari(blobs, "cq_spectral") == 1
    with pytest.raises(cq.InputError, match="neighbour graph"):
        cq.tl.cluster(blobs, "hierarchical", 3, **graph)


def test_duplicate_and_blank_gene_names(blobs):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*names are not unique")
        blobs.var_names = ["a", "a", "", "", *"bcdefghi"]
        cq.tl.consensus_cluster(blobs, 3, axis="var", constraints=cq.Constraints([("b", "c")], axis="var"))
        assert codes(blobs, "consensus_var").tolist() == [0] * 4 + [1] * 4 + [2] * 4
        with pytest.raises(cq.InputError, match=r"more than once.*'a'"):
            cq.tl.consensus_cluster(blobs, axis="var", constraints=cq.Constraints([("a", "b")], axis="var"))


@pytest.mark.parametrize("method", FUNCTIONS)
def test_items_that_no_run_drew_are_still_labelled(blobs, method):
    cq.tl.ensemble(blobs, "kmeans", 3, n_runs=4, item_fraction=0.5, n_init=5)
    never = (blobs.obsm["ensemble"] < 0).all(axis=1)
    cq.tl.consensus(blobs, method=method, n_clusters=3)
    assert never.any()
    assert ari(blobs) > 0.9
    assert (blobs.obs["consensus_confidence"][never] == 0).all()


def test_label_columns_with_gaps_and_any_type(blobs):
    label = blobs.obs["label"].astype(int)
    blobs.obs["text"] = label.map({0: "nan", 1: "-1", 2: "x"}).mask(np.arange(90) % 3 == 0)
    blobs.obs["floats"] = (-label).mask(np.arange(90) % 3 == 1)
    blobs.obs["nullable"] = label.astype("Int64").mask(np.arange(90) % 3 == 2)
    cq.tl.consensus(blobs, ["text", "floats", "nullable"])
    assert ari(blobs) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: cq.tl.cluster(a, "kmean", 3), "Did you mean 'kmeans'"),
        (lambda a: cq.tl.cluster(a, "hierarchical", 3, linkge="ward"), "Did you mean 'linkage'"),
        (lambda a: cq.tl.cluster(a, "kmeans", 3, metric="pearsons"), "Did you mean 'pearson'"),
        (lambda a: cq.tl.cluster(a, "kmeans", 3, use_rep="X_pca"), "`use`"),
        (lambda a: cq.tl.ensemble(a, "kmeans", 3, layer="counts"), "`use`"),
        (lambda a: cq.tl.ensemble(a, "kmeans", 3, random_state=0), "`rng`"),
        (lambda a: cq.tl.consensus_cluster(a, use_rep="X_pca"), "`use`"),
        (lambda a: cq.tl.consensus_cluster(a, random_state=0), "`rng`"),
        (lambda a: cq.tl.consensus_cocluster(a, layer="counts"), "`use`"),
        (lambda a: cq.tl.consensus_cluster(a, n_cluster=3), "Did you mean 'n_clusters'"),
        (lambda a: cq.tl.consensus_cluster(a, use="X_pca"), "Unknown matrix"),
        (lambda a: cq.tl.consensus_cluster(a, transform="logs"), "Did you mean 'log'"),
        (lambda a: cq.tl.consensus_cluster(a, 2.5), "whole number"),
        (lambda a: cq.tl.consensus_cluster(a, alpha=5), "between 0 and 1"),
        (lambda a: cq.tl.consensus_cluster(a.X), "Expected an AnnData"),
        (lambda a: cq.tl.consensus_cluster(a[:0]), "nothing to cluster"),
        (lambda a: cq.tl.consensus(a, ["labels"]), "Did you mean 'label'"),
        (lambda a: cq.tl.consensus(a), "Unknown ensemble key"),
        (lambda a: cq.tl.recut(a, 2), "Unknown consensus key"),
    ],
)
def test_mistakes_are_named_with_the_nearest_valid_choice(blobs, call, message):
    with pytest.raises(cq.InputError, match=message):
        call(blobs)


@pytest.mark.parametrize(
    ("call", "instead"),
    [
        (lambda a: cq.tl.cluster(a, "hierarchical", 3), "'kmeans'"),
        (lambda a: cq.tl.cluster(a, "pam", 3), "'kmeans'"),
        (lambda a: cq.tl.cluster(a, "divisive", 3), "'kmeans'"),
        (lambda a: cq.tl.cluster(a, "leiden", metric="manhattan"), "'euclidean'"),
        (lambda a: cq.tl.consensus_cluster(a, metric="manhattan"), "'euclidean'"),
        (lambda a: cq.tl.consensus(a, ["label"], method="monti"), "'agglomerative'"),
        (lambda a: cq.metrics.pairwise_distances(a.X), "'kmeans'"),
    ],
)
def test_quadratic_steps_refuse_before_they_allocate(call, instead):
    adata = clouds([60_000, 60_000], 3)
    tracemalloc.start()
    try:
        with pytest.raises(cq.InputError, match=f"at most .* items, and got 120,000.*{instead}"):
            call(adata)
        assert tracemalloc.get_traced_memory()[1] < 120_000**2 / 100
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_standardizing_does_not_blow_up_a_constant_feature(blobs, container):
    blobs.X[:, 0] = 0.3
    query = blobs.copy()
    query.X[:, 0] = 0.31
    blobs.X, query.X = container(blobs.X), container(query.X)
    cq.tl.consensus_cluster(blobs, 3, transform="standardize")
    cq.tl.predict(query, blobs)
    assert ari(query) == 1
    assert query.obs["consensus_outlier"].mean() < 0.1


def test_predicting_in_an_embedding_with_an_empty_column(blobs):
    blobs.obsm["latent"] = np.column_stack([blobs.X, np.full(90, np.nan)])
    query = blobs.copy()
    cq.tl.consensus_cluster(blobs, use="obsm.latent")
    cq.tl.predict(query, blobs)
    assert ari(query) == 1


def test_neighbors_with_no_components_were_found_in_x(blobs):
    blobs.obsm["X_pca"] = np.random.default_rng(0).normal(size=(90, 2))
    blobs.uns["neighbors"] = {"params": {"n_neighbors": 15, "n_pcs": 0}}  # as sc.pp.neighbors(n_pcs=0) leaves it
    cq.tl.consensus_cluster(blobs)
    assert blobs.uns["consensus"]["params"]["use"] == "X"


def test_numpy_numbers_and_a_pandas_index_as_arguments(blobs):
    cq.tl.ensemble(blobs, "kmeans", 3, n_jobs=np.int64(1), item_fraction=np.float32(0.5))
    assert ((blobs.obsm["ensemble"] >= 0).sum(axis=0) == 45).all()
    scores = cq.tl.validate(blobs, "label", {"anmi": None}, ensemble=pd.Index(["label", "label"]))
    assert scores.loc["label", "anmi"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: cq.tl.ensemble(a, {"kmeans": 3}), "parameters of 'kmeans' must be a dict"),
        (lambda a: cq.tl.ensemble(a, "leiden", subsamples=[[0, 1, 2], []]), "has none of the items"),
        (lambda a: cq.tl.cluster(a, "kmeans", 2, restrict_to=("label", [])), "names no category"),
        (lambda a: cq.tl.markers(a, "label", alpha=None), "`alpha` must lie between"),
        (lambda a: cq.pp.center(a, key_added="a/b"), "without '/'"),
    ],
)
def test_malformed_arguments_are_input_errors(blobs, call, message):
    with pytest.raises(cq.core.InputError, match=message):
        call(blobs)
