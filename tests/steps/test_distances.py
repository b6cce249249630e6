import numpy as np
import pandas as pd
import pytest
from Bio import Cluster
from scipy import sparse, stats
from scipy.spatial.distance import pdist, squareform

import coquorum as cq
from coquorum.core import InputError, Items, _items
from steps.oracles import BIO_NAMES

distances = cq.metrics.pairwise_distances


def tied(n, p, seed=0):
    return np.random.default_rng(seed).normal(1, 2, (n, p)).round()


@pytest.mark.parametrize("metric", BIO_NAMES)
def test_the_eight_distances_are_those_of_cluster_3(metric):
    x = tied(25, 14)
    theirs = np.concatenate(Cluster.distancematrix(x, dist=BIO_NAMES[metric]))
    # It reports the means of the squared and of the absolute differences.
    theirs = {"euclidean": np.sqrt(14 * theirs), "manhattan": 14 * theirs}.get(metric, theirs)
    np.testing.assert_allclose(distances(x, metric)[np.tril_indices(25, -1)], theirs, atol=1e-12)


@pytest.mark.parametrize("name", ["cityblock", "correlation", "cosine", "canberra", "seuclidean", "mahalanobis"])
def test_scipy_names(name):
    x = tied(40, 9)
    np.testing.assert_allclose(distances(x, name), squareform(pdist(x, name)), atol=1e-10)


def test_a_function_as_metric():
    x = tied(9, 4)
    np.testing.assert_allclose(distances(x, lambda a, b: abs(a - b).max()), squareform(pdist(x, "chebyshev")))


def test_kendall_on_many_features_counts_inversions():
    x = tied(5, 700)
    expected = [[1 - stats.kendalltau(a, b).statistic for b in x] for a in x]
    np.testing.assert_allclose(distances(x, "kendall"), expected, atol=1e-12)


@pytest.mark.parametrize("metric", [*BIO_NAMES, "seuclidean"])
def test_blocks_and_sparse_rows_give_the_same_distances(metric, monkeypatch):
    x = tied(70, 12).clip(0)
    whole = distances(x, metric)
    monkeypatch.setattr("coquorum.core._arrays._BLOCK_ENTRIES", 2**12)
    monkeypatch.setattr("coquorum.core._arrays._MAX_SMALL_ENTRIES", 0)
    np.testing.assert_allclose(distances(sparse.csr_array(x), metric), whole, atol=1e-12)


def test_euclidean_far_from_the_origin():
    x = tied(30, 5) + 1e9
    np.testing.assert_allclose(distances(x), squareform(pdist(x)), atol=1e-6)


@pytest.mark.parametrize("metric", list(BIO_NAMES)[2:])
def test_an_undefined_correlation_is_a_distance_of_one(metric):
    x = tied(6, 8)
    x[0] = 0 if "uncentered" in metric else 0.1
    assert distances(x, metric)[0].tolist() == [0, 1, 1, 1, 1, 1]


def test_missing_values_get_the_mean_of_their_column():
    frame = pd.DataFrame(tied(8, 5)).mask(np.eye(8, 5, dtype=bool))
    np.testing.assert_allclose(distances(frame), squareform(pdist(frame.fillna(frame.mean()))), atol=1e-12)


@pytest.mark.parametrize(("n", "p"), [(60, 8), (12, 90)], ids=["tall", "wide"])
@pytest.mark.parametrize("metric", BIO_NAMES)
def test_the_embedding_keeps_the_distances(metric, n, p):
    items = Items(tied(n, p), metric)
    x = items.embedding.astype(np.float64)
    found = {
        "euclidean": squareform(pdist(x)),
        "manhattan": squareform(pdist(x, "cityblock")),
        "angular": 1 - x @ x.T,
        "axial": 1 - abs(x @ x.T),
    }[items.geometry]
    np.testing.assert_allclose(found, items.distances, atol=1e-4)


@pytest.mark.parametrize("metric", ["euclidean", "pearson", "abs_uncentered", "spearman"])
def test_the_embedding_of_a_large_sparse_matrix_stays_sparse(metric, monkeypatch):
    x = tied(30, 20).clip(0)
    expected = Items(x, metric).embedding
    monkeypatch.setattr("coquorum.core._arrays._MAX_SMALL_ENTRIES", 0)
    rows = Items(sparse.csr_array(x), metric).embedding
    np.testing.assert_allclose(pdist(rows.matrix.toarray() - rows.shift[:, None]), pdist(expected), atol=1e-4)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "pearson", "abs_pearson"])
def test_neighbors_are_the_nearest(metric):
    items = Items(np.random.default_rng(0).normal(size=(80, 6)), metric)
    np.testing.assert_array_equal(items.neighbors(5), items.distances.argsort(axis=1)[:, 1:6])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "pearson", "spearman"])
def test_neighbors_in_a_large_sparse_matrix_are_found_in_blocks(metric, monkeypatch):
    x = np.random.default_rng(0).normal(size=(70, 30)).clip(0)
    expected = distances(x, metric)
    monkeypatch.setattr("coquorum.core._arrays._BLOCK_ENTRIES", 2**14)
    monkeypatch.setattr("coquorum.core._arrays._MAX_SMALL_ENTRIES", 0)
    found = np.take_along_axis(expected, Items(sparse.csr_array(x), metric).neighbors(20), axis=1)
    np.testing.assert_allclose(found, np.sort(expected)[:, 1:21], atol=1e-5)


@pytest.mark.parametrize("metric", ["pearson", "uncentered", "spearman", "kendall"])
def test_constant_rows_do_not_crowd_out_weak_correlates(metric):
    x = np.random.default_rng(0).normal(size=(300, 20))
    x[:30] = 0
    assert Items(x, metric).neighbors(15)[30:].min() >= 30


def test_twins_far_from_the_origin():
    x = np.random.default_rng(0).normal(size=(2_000, 5)) + 1e12
    x[-1] = x[7]
    assert Items(x).twins.tolist() == [*range(1_999), 7]


def test_approximate_neighbors_are_mostly_the_nearest(monkeypatch):
    x = cq.datasets.blobs(2_000, 10, 5).X
    exact = Items(x).neighbors(10)
    monkeypatch.setattr(_items, "_MAX_EXACT_NEIGHBORS", 0)
    assert (Items(x).neighbors(10)[:, :, None] == exact[:, None]).any(axis=2).mean() > 0.97


@pytest.mark.parametrize(
    ("x", "metric", "message"),
    [
        (np.zeros((25_001, 1)), "euclidean", "at most 25,000 items"),
        (np.eye(3), "pearsn", "Did you mean 'pearson'"),
        (np.eye(3), lambda a, b: np.nan, "undefined, infinite or negative"),
        (np.diag([1, np.inf]), "euclidean", "infinite values in '1'"),
    ],
)
def test_refusals(x, metric, message):
    with pytest.raises(InputError, match=message):
        distances(x, metric)
