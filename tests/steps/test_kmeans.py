import anndata as ad
import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import coquorum as cq
from coquorum.core import Items, kmeans
from coquorum_plugins.clusterers import _hartigan
from steps.oracles import BIO_NAMES, clustered, same_partition

X = np.random.default_rng(0).normal(0.3, 1, (150, 7))


@pytest.fixture(params=["hartigan", "lloyd"])
def solver(request, monkeypatch):
    if request.param == "lloyd":
        monkeypatch.setattr(_hartigan, "_MAX_ITEMS", 0)
    return request.param


def sum_of_squares(x, labels):
    return sum(np.square(x[labels == c] - x[labels == c].mean(axis=0)).sum() for c in np.unique(labels))


def unit_profiles(x, metric):
    if metric == "kendall":
        x = np.sign(x[:, :, None] - x[:, None]).reshape(len(x), -1)
    if metric == "spearman":
        x = stats.rankdata(x, axis=1)
    if metric in {"pearson", "abs_pearson", "spearman"}:
        x = x - x.mean(axis=1, keepdims=True)
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def distances_to_centre(x, members, metric):
    if metric == "euclidean":
        return np.linalg.norm(x - x[members].mean(axis=0), axis=1)
    if metric == "manhattan":
        return abs(x - np.quantile(x[members], 0.5, axis=0, method="lower")).sum(axis=1)
    x = unit_profiles(x, metric)
    signs = np.ones(members.sum())
    if metric.startswith("abs"):
        signs = np.sign(x[members] @ np.linalg.svd(x[members])[2][0])
    cosines = x @ (centre := signs @ x[members]) / np.linalg.norm(centre)
    return 1 - (abs(cosines) if metric.startswith("abs") else cosines)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("metric", BIO_NAMES)
def test_each_item_ends_at_its_nearest_centre(metric, init, solver):
    labels = clustered(X, "kmeans", 6, metric=metric, init=init)
    distances = np.array([distances_to_centre(X, labels == c, metric) for c in range(6)])
    np.testing.assert_allclose(distances[labels, np.arange(150)], distances.min(axis=0), atol=1e-5)


def test_lloyd_is_that_of_scikit_learn_also_with_weights():
    weights = np.random.default_rng(1).random(150)
    ours = kmeans(X, 5, np.random.default_rng(0), weights=weights, start=np.arange(5))
    theirs = KMeans(5, init=X[:5], n_init=1, tol=0).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(ours.labels, theirs.labels_)
    np.testing.assert_allclose(ours.centers, theirs.cluster_centers_, atol=1e-5)
    assert ours.cost == pytest.approx(theirs.inertia_, rel=1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "pearson"])
def test_on_wide_data_no_single_move_helps(metric):
    """Lloyd's algorithm would stop at once here, since each item pulls its own centre towards itself."""
    x = np.random.default_rng(0).normal(size=(30, 400))
    labels = clustered(x, "kmeans", 4, metric=metric)

    def cost(labels):
        if metric == "euclidean":
            return sum_of_squares(x, labels)
        return sum(distances_to_centre(x, labels == c, metric)[labels == c].sum() for c in np.unique(labels))

    moved = [cost(np.where(np.arange(30) == i, c, labels)) for i in range(30) for c in range(4)]
    assert min(moved) > cost(labels) * (1 - 1e-5)


def test_on_wide_data_it_is_as_good_as_hartigan_and_wong(run_r):
    adata = cq.datasets.blobs(60, 600, 3, separation=11)
    theirs = run_r("stats", "set.seed(1); emit('runs', replicate(60, kmeans(x, 3)$cluster))", adata.X)["runs"]
    cq.tl.ensemble(adata, "kmeans", 3, n_runs=60)
    ours, theirs = (
        np.mean([adjusted_rand_score(adata.obs["label"], run) for run in runs.T])
        for runs in (adata.obsm["ensemble"], theirs)
    )
    assert ours > theirs - 0.05 > 0.5


def test_more_starts_lower_the_cost(solver):
    costs = [sum_of_squares(X, clustered(X, "kmeans", 8, n_init=n_init)) for n_init in (1, 30)]
    assert costs[1] < costs[0]


def test_absolute_correlations_join_mirror_images(solver):
    adata = cq.datasets.blobs(90, 20, 4, separation=14)
    mirrored = adata.X * np.random.default_rng(0).choice([-1, 1], (90, 1))
    for metric in ("abs_pearson", "abs_uncentered"):
        assert same_partition(clustered(mirrored, "kmeans", 4, metric=metric, n_init=3), adata.obs["label"])


@pytest.mark.parametrize("metric", ["euclidean", "pearson", "abs_pearson", "uncentered", "spearman"])
def test_a_large_sparse_matrix_gives_the_labels_of_the_dense_one(metric, solver, monkeypatch):
    x = np.random.default_rng(0).normal(size=(200, 40)).clip(0)
    expected = clustered(x, "kmeans", 5, metric=metric)
    monkeypatch.setattr("coquorum.core._arrays._MAX_SMALL_ENTRIES", 0)
    if solver == "lloyd" and metric != "spearman":  # the others make a few rows dense at a time
        monkeypatch.setattr("coquorum.core._arrays.MAX_DENSE", 0)
    np.testing.assert_array_equal(clustered(sparse.csr_array(x), "kmeans", 5, metric=metric), expected)


@pytest.mark.parametrize("metric", BIO_NAMES)
def test_no_cluster_ends_empty(metric, solver):
    x = np.repeat(X[:6], [40, 1, 1, 1, 1, 1], axis=0)
    assert same_partition(clustered(x, "kmeans", 6, metric=metric, init="random"), Items(x).twins)


@pytest.mark.parametrize("params", [{"n_init": 0}, {"max_iter": 2.5}, {"init": "kmeans++"}])
def test_bad_parameters(params):
    with pytest.raises(cq.core.InputError, match=next(iter(params))):
        cq.tl.cluster(ad.AnnData(X), "kmeans", 2, **params)
