"""What all clusterers share, and the graph methods, the mixture and scikit-learn's estimators."""

import anndata as ad
import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_circles
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import coquorum as cq
from coquorum.core import InputError, Items
from coquorum_plugins.clusterers import leiden, spectral
from coquorum_plugins.clusterers._graph import neighbor_graph
from steps.oracles import clustered, same_partition

WITH_K = ["kmeans", "hierarchical", "divisive", "pam", "gaussian_mixture", "spectral"]
CLOUD = np.random.default_rng(0).normal(size=(300, 4))


@pytest.mark.parametrize("method", [*WITH_K, "leiden"])
def test_plain_groups_are_found_on_both_axes_and_in_any_container(blobs, method):
    k, params = (None, {"resolution": 0.3}) if method == "leiden" else (3, {})
    for x in (blobs.X, sparse.csc_matrix(blobs.X), blobs.X.astype(np.float32)):
        assert clustered(x, method, k, **params).tolist() == blobs.obs["label"].cat.codes.tolist()
    genes = ad.AnnData(blobs.X.T)
    cq.tl.cluster(genes, method, k, axis="var", **params)
    assert same_partition(genes.var[f"cq_{method}_var"], blobs.obs["label"])


@pytest.mark.parametrize("method", WITH_K)
@pytest.mark.parametrize(("n", "p", "k"), [(3, 1, 1), (3, 2, 2), (3, 2, 3), (12, 1, 5), (12, 4, 12), (200, 4, 75)])
def test_k_clusters_are_made_at_any_size(method, n, p, k):
    assert clustered(CLOUD[:n, :p], method, k).max() == k - 1


@pytest.mark.parametrize("method", WITH_K)
def test_identical_items_share_a_cluster(method):
    labels = clustered(np.repeat(CLOUD[:8], 20, axis=0), method, 6).reshape(8, 20)
    assert (labels == labels[:, :1]).all()
    assert labels.max() == 5


def test_the_graph_is_weighted_by_shared_neighbors():
    near = kneighbors_graph(CLOUD, 8).toarray()
    shared = (near + np.eye(300)) @ (near + np.eye(300)).T
    expected = (near + near.T) * shared / (18 - shared)
    np.testing.assert_allclose(neighbor_graph(Items(CLOUD), 8).toarray(), expected)


@pytest.mark.parametrize("resolution", [0.3, 1.0, 3.0])
def test_leiden_gives_connected_communities_as_modular_as_louvain(resolution):
    matrix = neighbor_graph(Items(CLOUD), 10)
    graph, ours, theirs = nx.from_scipy_sparse_array(matrix), [], []
    for seed in range(3):
        labels = leiden.communities(matrix, resolution, np.random.default_rng(seed))
        found = [np.flatnonzero(labels == c).tolist() for c in np.unique(labels)]
        assert all(nx.is_connected(graph.subgraph(members)) for members in found)
        louvain = nx.community.louvain_communities(graph, resolution=resolution, seed=seed)
        ours.append(nx.community.modularity(graph, found, resolution=resolution))
        theirs.append(nx.community.modularity(graph, louvain, resolution=resolution))
    assert np.mean(ours) > np.mean(theirs) - 0.002


@pytest.mark.parametrize(("method", "k"), [("leiden", None), ("spectral", 4)])
def test_a_sparse_precomputed_matrix_is_a_neighbor_graph(method, k):
    graph = kneighbors_graph(CLOUD, 15, mode="distance")
    np.testing.assert_array_equal(clustered(graph, method, k, metric="precomputed"), clustered(CLOUD, method, k))
    with pytest.raises(InputError, match="neighbour graph"):
        clustered(graph, "pam", 4, metric="precomputed")


def test_spectral_parts_rings():
    x, ring = make_circles(200, noise=0.04, factor=0.4, random_state=0)
    assert same_partition(clustered(x, "spectral", 2, n_neighbors=10), ring)


@pytest.mark.parametrize("limit", [0, 1000], ids=["lanczos", "dense"])
def test_spectral_vectors_are_the_leading_ones(limit, monkeypatch):
    monkeypatch.setattr(spectral, "_MAX_FOR_DENSE_SOLVER", limit)
    graph = neighbor_graph(Items(CLOUD + 50 * (np.arange(300) % 2)[:, None]), 10)
    root = np.sqrt(graph.sum(axis=1))
    expected = np.linalg.eigh(graph.toarray() / root / root[:, None])[1][:, -6:]
    found = spectral._leading_vectors(graph, 6, np.random.default_rng(0))
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)


def test_the_mixture_tells_a_tight_cluster_from_a_wide_one():
    tight = np.arange(300) < 150
    x = np.where(tight[:, None], 0.05 * CLOUD + 1, 3 * CLOUD)
    assert same_partition(clustered(x, "gaussian_mixture", 2), tight)
    assert same_partition(clustered(1e-6 * x, "gaussian_mixture", 2), tight)
    assert not same_partition(clustered(x, "kmeans", 2), tight)


@pytest.mark.parametrize(
    "estimator", [KMeans(), GaussianMixture(), AgglomerativeClustering(), make_pipeline(PCA(4), KMeans())], ids=repr
)
def test_an_estimator_gets_k_and_is_left_unfitted(blobs, estimator):
    before = repr(estimator), set(vars(estimator))
    assert same_partition(clustered(blobs.X, estimator, 3), blobs.obs["label"])
    assert (repr(estimator), set(vars(estimator))) == before


def test_an_estimator_that_works_in_place_leaves_the_data_alone(blobs):
    before = blobs.X.copy()
    cq.tl.cluster(blobs, make_pipeline(StandardScaler(copy=False), KMeans()), 3)
    np.testing.assert_array_equal(blobs.X, before)


class NotFromScikitLearn:
    def get_params(self, deep=True):
        return {}

    def set_params(self):
        return self

    def fit_predict(self, x):
        return KMeans(3, random_state=0).fit_predict(np.asarray(x))


@pytest.mark.parametrize("estimator", [KMeans(3), NotFromScikitLearn()], ids=["KMeans", "other"])
def test_an_estimator_takes_a_sparse_matrix_with_wide_indices(blobs, estimator):
    x = sparse.csr_array(blobs.X)
    x.indices, x.indptr = x.indices.astype(np.int64), x.indptr.astype(np.int64)
    assert same_partition(clustered(x, estimator), blobs.obs["label"])


def test_each_run_of_an_estimator_has_its_own_seed():
    adata = ad.AnnData(CLOUD)
    for key in ("first", "second"):
        cq.tl.ensemble(adata, KMeans(6, random_state=1), n_runs=2, key_added=key)
    np.testing.assert_array_equal(adata.obsm["first"], adata.obsm["second"])
    assert not same_partition(*adata.obsm["first"].T)


def test_an_estimator_works_under_a_metric_and_can_call_items_noise():
    expected = DBSCAN(eps=0.03, metric="cosine").fit_predict(CLOUD)
    adata = ad.AnnData(CLOUD)
    cq.tl.ensemble(adata, DBSCAN(eps=0.03), n_runs=1, metric="uncentered")
    assert expected.min() < 0 < expected.max()
    np.testing.assert_array_equal(adata.obsm["ensemble"][:, 0], np.where(expected < 0, -2, expected))


def test_an_estimator_keeps_a_metric_of_its_own():
    estimator = AgglomerativeClustering(5, metric="cosine", linkage="average")
    assert same_partition(clustered(CLOUD, estimator), estimator.fit_predict(CLOUD))


def test_ward_as_an_estimator_works_under_a_correlation():
    centred = CLOUD - CLOUD.mean(axis=1, keepdims=True)
    expected = AgglomerativeClustering(5).fit_predict(centred / np.linalg.norm(centred, axis=1, keepdims=True))
    assert same_partition(clustered(CLOUD, AgglomerativeClustering(5), metric="pearson"), expected)


def test_an_estimator_class_is_refused():
    with pytest.raises(InputError, match=r"KMeans\(\)"):
        clustered(CLOUD, KMeans, 2)


@pytest.mark.parametrize("method", ["hierarchical", "divisive", "pam"])
def test_quadratic_methods_refuse_large_data(method):
    with pytest.raises(InputError, match="at most 25,000 items"):
        clustered(np.arange(25_001.0)[:, None], method, 2)
