from itertools import combinations

import anndata as ad
import numpy as np
import pytest
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import coquorum as cq
from simulated import ari, clouds, codes


def with_runs(x, runs):
    adata = ad.AnnData(x)
    for number, run in enumerate(runs):
        adata.obs[f"run {number}"] = run
    return adata, list(adata.obs)


def merged_by_the_formula(x, labels, k):
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    while len(groups) > k:
        scatters = [np.square(x[rows] - x[rows].mean(axis=0)).sum() for rows in groups]
        costs = {}
        for pair in combinations(range(len(groups)), 2):
            a, b = (x[groups[i]] for i in pair)
            square = np.square(a.mean(axis=0) - b.mean(axis=0)).sum()
            for i in pair:
                square -= (scatters[i] + 3 * sum(scatters) / len(x)) / (len(groups[i]) + 2) / len(groups[i])
            costs[pair] = square * (1 / len(a) + 1 / len(b)) ** -0.4
        first, second = min(costs, key=costs.get)
        groups[first] = np.r_[groups[first], groups.pop(second)]
    return sum(number * np.isin(np.arange(len(x)), rows) for number, rows in enumerate(groups))


@pytest.mark.parametrize("seed", range(5))
def test_the_merges_follow_the_formula(seed):
    rng = np.random.default_rng(seed)
    fine = np.repeat(np.arange(6), rng.integers(4, 40, 6))
    x = rng.normal(size=(6, 30))[fine] * 0.3 + rng.normal(size=(len(fine), 30))
    adata, runs = with_runs(x, [fine, fine])
    cq.tl.consensus(adata, runs, method="rejoin", use="X", n_clusters=3)
    assert adjusted_rand_score(merged_by_the_formula(x, fine, 3), codes(adata)) == 1


def misled(scale=1):
    """A large group that the runs always halve, and two small ones that they often join."""
    data = clouds([30 * scale, 8 * scale, 8 * scale], 10)
    label = data.obs["label"].to_numpy()
    halved = np.where((label == 0) & (np.arange(len(label)) % 2 == 0), 3, label)
    return *with_runs(data.X, [halved, halved, np.where(halved == 2, 1, halved)]), label


def test_the_data_overrules_runs_that_prefer_equal_sizes():
    adata, runs, label = misled()
    for method in ("agglomerative", "rejoin"):
        cq.tl.consensus(adata, runs, method=method, use="X", n_clusters=3, key_added=method)
    assert adjusted_rand_score(label, codes(adata, "agglomerative")) < 0.5
    assert adjusted_rand_score(label, codes(adata, "rejoin")) == 1


def test_runs_on_many_items_are_not_overruled():
    adata, runs, _ = misled(scale=20)
    for method in ("agglomerative", "rejoin"):
        cq.tl.consensus(adata, runs, method=method, use="X", n_clusters=3, key_added=method)
    assert adjusted_rand_score(codes(adata, "agglomerative"), codes(adata, "rejoin")) == 1


def test_constraints_overrule_the_data():
    adata, runs, _ = misled()
    halves_differ = cq.Constraints(cannot_link=[(0, 1), (2, 3), (4, 5)], soft=True)
    cq.tl.consensus(adata, runs, method="rejoin", use="X", n_clusters=3, constraints=halves_differ)
    assert adata.uns["consensus"]["unmet"].empty
    assert (codes(adata)[0:30:2] != codes(adata)[1:30:2]).all()


@pytest.mark.parametrize(
    "shapes", [make_moons(450, noise=0.06, random_state=0), make_circles(450, noise=0.04, factor=0.4, random_state=0)]
)
def test_a_cut_along_a_gap_stands_where_means_mislead(shapes):
    adata = ad.AnnData(shapes[0])
    adata.obs["label"] = shapes[1]
    cq.tl.consensus_cluster(adata, 2)
    assert adata.uns["consensus"]["params"]["method"] == "rejoin"
    assert ari(adata) > 0.99


def test_soft_pairs_still_move_their_items():
    adata = clouds([40] * 3, 10, separation=2.5)
    label, pairs = adata.obs["label"].to_numpy(), np.random.default_rng(0).permutation(120).reshape(60, 2)
    same = label[pairs[:, 0]] == label[pairs[:, 1]]
    cq.tl.consensus_cluster(adata, 3, constraints=cq.Constraints(pairs[same], pairs[~same], soft=True))
    broken_by_a_run = np.equal(*adata.obsm["consensus_ensemble"][pairs.T, 0]) != same
    cq.tl.recut(adata, 3)
    assert len(adata.uns["consensus"]["unmet"]) < broken_by_a_run.sum() / 4


@pytest.mark.parametrize("seed", range(4))
def test_stored_cuts_and_recuts_agree(seed):
    adata = clouds([60, 30, 15, 10, 8], 10, separation=3, seed=seed)
    cq.tl.consensus_cluster(adata, 5)
    for k in (3, 14):
        cq.tl.recut(adata, k, key_added="recut")
        assert adjusted_rand_score(adata.obsm["consensus_cuts"][str(k)], codes(adata, "recut")) == 1
