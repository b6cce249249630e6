"""The deterministic clusterers: hierarchical, divisive and PAM."""

import anndata as ad
import numpy as np
import pytest
from Bio import Cluster
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import coquorum as cq
from coquorum.core import LINKAGES, InputError, Items, linkage_tree
from steps.oracles import BIO_NAMES, clustered, same_partition

X = np.random.default_rng(0).normal(0.3, 1, (50, 30))
KS = range(2, 9)


def cuts(method, x=X, **params):
    adata = ad.AnnData(x)
    cq.tl.ensemble(adata, method, KS, n_runs=1, **params)
    return adata.obsm["ensemble"].T


@pytest.mark.parametrize("linkage", LINKAGES)
def test_euclidean_trees_are_those_of_scipy(linkage):
    np.testing.assert_allclose(linkage_tree(Items(X), linkage), hierarchy.linkage(X, linkage), atol=1e-10)


@pytest.mark.parametrize(("linkage", "code"), [("single", "s"), ("complete", "m"), ("average", "a"), ("centroid", "c")])
@pytest.mark.parametrize("metric", list(BIO_NAMES)[1:])
def test_cuts_are_those_of_cluster_3(metric, linkage, code):
    x = np.random.default_rng(1).normal(0.3, 1, (16, 200))  # many features, so that rank correlations do not tie
    tree = Cluster.treecluster(x, method=code, dist=BIO_NAMES[metric])
    for k, labels in zip(KS, cuts("hierarchical", x, metric=metric, linkage=linkage), strict=True):
        assert same_partition(labels, tree.cut(k))


@pytest.mark.parametrize("seed", range(5))
def test_with_many_ties_average_linkage_still_merges_a_nearest_pair(seed):
    x = np.random.default_rng(seed).integers(3, size=(90, 4)).astype(float)
    d, groups = squareform(pdist(x, "cityblock")), dict(enumerate(np.eye(90)))
    for node, (a, b, height, size) in enumerate(linkage_tree(Items(x, "manhattan")), 90):
        shares = np.array([members / members.sum() for members in groups.values()])
        left, right = groups.pop(a), groups.pop(b)
        groups[node] = left + right
        assert size == groups[node].sum()
        assert height == pytest.approx(left @ d @ right / left.sum() / right.sum())
        assert height == pytest.approx(squareform(shares @ d @ shares.T, checks=False).min())


def test_a_cut_at_a_height():
    expected = hierarchy.fcluster(hierarchy.linkage(X, "average", "correlation"), 0.9, "distance")
    assert 3 < expected.max() < 30
    assert same_partition(clustered(X, "hierarchical", metric="pearson", height=0.9), expected)


@pytest.mark.parametrize("params", [{}, {"n_clusters": 2, "height": 1}, {"height": "tall"}, {"height": np.nan}])
def test_a_cut_needs_either_k_or_a_height(params):
    with pytest.raises(InputError, match="`height`"):
        clustered(X, "hierarchical", **params)


@pytest.mark.parametrize("method", ["hierarchical", "divisive", "pam"])
def test_precomputed_distances(method):
    adata = ad.AnnData(X, obsp={"d": squareform(pdist(X, "cityblock"))})
    cq.tl.ensemble(adata, method, KS, n_runs=2, item_fraction=0.7, use="obsp.d", metric="precomputed")
    expected = ad.AnnData(X)
    cq.tl.ensemble(expected, method, KS, n_runs=2, item_fraction=0.7, metric="manhattan")
    np.testing.assert_array_equal(adata.obsm["ensemble"], expected.obsm["ensemble"])


def test_pam_and_diana_are_those_of_r(run_r):
    code = """
        emit("pam", sapply(2:8, function(k) pam(x, k, cluster.only = TRUE)))
        emit("divisive", cutree(as.hclust(diana(x)), 2:8))
    """
    for method, expected in run_r("cluster", code, X[:, :4]).items():
        assert all(map(same_partition, cuts(method, X[:, :4]), expected.T)), method


def test_pam_makes_the_best_swap_until_none_helps():
    d = squareform(pdist(X[:, :3]))
    for k, labels in zip(KS, cuts("pam", X[:, :3]), strict=True):
        cost, medoids = lambda chosen: d[chosen].min(axis=0).sum(), []
        for _ in range(k):
            medoids = min(([*medoids, i] for i in range(50)), key=cost)
        while True:
            best = min(([*medoids[:c], i, *medoids[c + 1 :]] for c in range(k) for i in range(50)), key=cost)
            if cost(best) > cost(medoids) - 1e-9:
                break
            medoids = best
        assert same_partition(labels, d[medoids].argmin(axis=0))


def test_diana_on_the_example_of_kaufman_and_rousseeuw():
    d = squareform([2.0, 6, 10, 9, 5, 9, 8, 4, 5, 3])
    assert same_partition(clustered(d, "divisive", 2, metric="precomputed"), [0, 0, 1, 1, 1])
    assert same_partition(clustered(d, "divisive", 3, metric="precomputed"), [0, 0, 1, 2, 2])
