import itertools

import anndata as ad
import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import jaccard, squareform
from scipy.stats import entropy
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import coquorum as cq
from coquorum.core import Ensemble, InputError
from coquorum_plugins.consensus import _tree, agglomerative, best, local_search, lwea, mcla, vote
from steps import oracles
from steps.oracles import combined, disagreement, pair_weights, random_runs, same_partition

METHODS = ["agglomerative", "local_search", "best", "monti", "hbgf", "mcla", "vote", "lwea"]
GAPS = [{}, {"unseen": 0.3}, {"unseen": 0.2, "noise": 0.1}]
# Unequal weights also keep the oracles free of ties.
WEIGHTS = np.random.default_rng(0).uniform(0.5, 1.5, 9)


def rng():
    return np.random.default_rng(0)


def alone(labels):
    return np.where(labels < 0, 1000 + np.arange(len(labels)), labels)


@pytest.mark.parametrize("unseen", [0, 0.3])
@pytest.mark.parametrize("method", METHODS)
def test_planted_clusters_are_recovered(method, unseen):
    truth, labels = random_runs(0, n=120, n_runs=21, redrawn=0.2, unseen=unseen)
    found = combined(labels, method)
    if method == "best":
        assert adjusted_rand_score(truth, found) > 0.6
    else:
        assert same_partition(found, truth)


@pytest.mark.parametrize("by_size", [False, True], ids=["redrawn evenly", "redrawn by size"])
@pytest.mark.parametrize(("n_runs", "redrawn"), [(15, 0.1), (25, 0.2), (40, 0.3)])
@pytest.mark.parametrize("sizes", [(450, 40, 10), (256, 128, 64, 32, 16, 8), (400, 8, 8, 8, 8), (190, 10)], ids=str)
@pytest.mark.parametrize("method", [*(method for method in METHODS if method != "best"), "rejoin"])
def test_clusters_of_very_unequal_sizes_are_recovered(method, sizes, n_runs, redrawn, by_size):
    generator, k = rng(), len(sizes)
    truth = generator.permutation(np.repeat(np.arange(k), sizes))
    others = generator.choice(truth if by_size else k, (len(truth), n_runs))
    labels = np.where(generator.random(others.shape) < redrawn, others, truth[:, None])
    adata, names = oracles.with_columns(np.column_stack([generator.permutation(k)[run] for run in labels.T]))
    adata.obsm["X_data"] = 6 * np.eye(k)[truth] + generator.normal(size=(len(truth), k))
    # From about 30%, most runs split two members, and a majority vote that is free to do so follows them.
    for n_clusters in [k, None] if redrawn < 0.3 else [k]:
        cq.tl.consensus(adata, names, method=method, n_clusters=n_clusters, use="obsm.X_data")
        found = adata.obs["consensus"].cat.codes.to_numpy()
        assert found.max() + 1 == k
        # The adjusted Rand index would overlook a lost cluster of 8.
        assert all(min(jaccard(truth == c, found == d) for d in range(k)) < 0.15 for c in range(k))


@pytest.mark.parametrize("method", METHODS)
def test_the_names_of_labels_and_the_order_of_runs_do_not_matter(method):
    labels = random_runs(1, redrawn=0.8, unseen=0.2)[1]
    renamed = np.where(labels >= 0, 7 - labels, -1)[:, ::-1]
    np.testing.assert_array_equal(combined(labels, method), combined(renamed, method))


@pytest.mark.parametrize("method", METHODS)
def test_a_heavy_run_wins(method):
    labels = random_runs(2, redrawn=1)[1]
    assert same_partition(combined(labels, method, weights=[1] * 8 + [200]), labels[:, 8])


@pytest.mark.parametrize("method", ["agglomerative", "local_search", "hbgf", "mcla", "vote", "lwea"])
@pytest.mark.parametrize("k", [1, 2, 5, 9, 16])
def test_the_number_of_clusters_is_the_one_asked_for(method, k):
    for seed, unseen in enumerate([0, 0.3]):
        assert combined(random_runs(seed, n=60, redrawn=0.15, unseen=unseen)[1], method, n_clusters=k).max() == k - 1


@pytest.mark.parametrize("method", ["best", "monti", "local_search", "hbgf", "mcla", "vote"])
def test_runs_that_split_a_cluster_at_random_still_give_k_clusters(blobs, method):
    cq.tl.ensemble(blobs, "kmeans", range(2, 11), n_runs=8, item_fraction=0.8)
    for k in (2, 6, 10):
        cq.tl.consensus(blobs, method=method, n_clusters=k)
        assert blobs.obs["consensus"].nunique() == k


@pytest.mark.parametrize("seed", range(12))
def test_against_the_exhaustive_optimum(seed):
    n = 5 + seed % 4
    labels = random_runs(seed, n=n, k=3, redrawn=0.7)[1]
    ensemble, (joined, seen) = Ensemble(labels, WEIGHTS), pair_weights(labels, WEIGHTS)
    every = oracles.partitions(n)
    optimum = (((every[:, :, None] == every[:, None]) * (seen - 2 * joined)).sum(axis=(1, 2)).min() + joined.sum()) / 2
    of_best = disagreement(best.combine(ensemble, None).labels, joined, seen)
    of_search = disagreement(local_search.combine(ensemble, None, rng=rng()).labels, joined, seen)
    assert optimum - 1e-9 <= of_search <= of_best + 1e-9 <= 2 * optimum


@pytest.mark.parametrize("n", [18, 40], ids=["by pairs of items", "by tables"])
@pytest.mark.parametrize("gaps", GAPS, ids=str)
def test_best_is_the_completed_run_of_least_disagreement(gaps, n):
    labels = random_runs(3, n=n, **gaps)[1]
    joined, seen = pair_weights(labels, WEIGHTS)
    candidates = []
    for run in labels.T:
        gains = (2 * joined - seen) @ (run[:, None] == np.arange(4))
        candidates.append(np.where((run == -1) & (gains.max(axis=1) > 0), gains.argmax(axis=1), run))
    ensemble, costs = Ensemble(labels, WEIGHTS), [disagreement(run, joined, seen) for run in candidates]
    assert np.ptp(best._disagreements(ensemble) - costs) < 1e-9
    assert same_partition(alone(best.combine(ensemble, None).labels), alone(candidates[np.argmin(costs)]))


def test_best_by_anmi():
    runs = random_runs(4)[1].T
    scores = [sum(normalized_mutual_info_score(a, b, average_method="geometric") for b in runs) for a in runs]
    assert same_partition(combined(runs.T, "best", criterion="anmi"), runs[np.argmax(scores)])


@pytest.mark.parametrize("k", [None, 3, 4, 6])
@pytest.mark.parametrize("gaps", GAPS, ids=str)
def test_no_single_move_improves_the_local_search(gaps, k):
    labels = random_runs(5, redrawn=0.5, **gaps)[1]
    joined, seen = pair_weights(labels, WEIGHTS)
    found = alone(local_search.combine(Ensemble(labels, WEIGHTS), k, rng=rng()).labels)
    for i, c in itertools.product(range(40), [*np.unique(found), -1]):
        moved = np.where(np.arange(40) == i, c, found)
        gains = [(2 * joined - seen)[i, (found == d) & (np.arange(40) != i)] for d in (found[i], c)]
        if k is None or (c != found[i] and set(moved) == set(found) and gains[1].mean() > min(gains[0].mean(), 0)):
            assert disagreement(moved, joined, seen) > disagreement(found, joined, seen) - 1e-6


def test_agglomerative_is_average_linkage_on_complete_runs():
    labels = random_runs(6, redrawn=0.5)[1]
    tree = hierarchy.linkage(squareform(1 - pair_weights(labels, WEIGHTS)[0], checks=False), "average")
    for threshold in (0.5, 0.7):
        found = combined(labels, "agglomerative", weights=WEIGHTS, min_cluster_size=1, threshold=threshold)
        assert same_partition(found, hierarchy.fcluster(tree, threshold, "distance"))


@pytest.mark.parametrize("gaps", GAPS, ids=str)
def test_agglomerative_weighs_a_pair_by_the_runs_that_saw_it(gaps):
    weights = rng().uniform(0.5, 1.5, 30)
    labels = random_runs(7, n_runs=30, redrawn=0.4, **gaps)[1]
    steps = list(oracles.average_linkage(*pair_weights(labels, weights)))
    for k, expected in [(None, next(cut for cut, similarity in steps if similarity <= 0.5)), (3, steps[-2][0])]:
        found = agglomerative.combine(Ensemble(labels, weights), k, rng=rng(), min_cluster_size=1)
        assert same_partition(found.labels, expected)


def test_runs_with_one_cluster_or_none_among_noise():
    adata = ad.AnnData(np.array([[0.0], [0.1], [5.0]]))
    cq.tl.ensemble(adata, DBSCAN(1, min_samples=2), n_runs=1)
    cq.tl.consensus(adata, method="best")
    assert adata.obs["consensus_outlier"].tolist() == [False, False, True]
    cq.tl.ensemble(adata, DBSCAN(0.01), n_runs=1)
    with pytest.raises(InputError, match="nothing but noise"):
        cq.tl.consensus(adata, method="monti")


def test_a_tie_does_not_merge():
    assert same_partition(combined(np.array([[0, 0], [0, 0], [0, 1], [0, 1]]), "agglomerative"), [0, 0, 1, 1])


def test_an_item_that_no_majority_places_is_an_outlier():
    labels = np.repeat([0, 1, 2], 5)[:, None].repeat(7, axis=1)
    adata, names = oracles.with_columns(np.vstack([labels, [0, 0, 1, 1, 1, 2, 2]]))
    cq.tl.consensus(adata, names)
    assert adata.obs["consensus_outlier"].tolist() == [False] * 15 + [True]
    assert same_partition(adata.obs["consensus"], [*labels[:, 0], 1])


@pytest.mark.parametrize("unseen", [0, 0.3])
def test_lwea_against_all_pairs(unseen):
    labels, joined = random_runs(8, redrawn=0.5, unseen=unseen)[1], 0
    clusters, entropies = list(itertools.product(range(9), range(4))), np.zeros((9, 4))
    for m, c in clusters:
        inside = [other[(labels[:, m] == c) & (other >= 0)] for other in labels.T]
        bits = [entropy(np.bincount(part), base=2) if len(part) else 0 for part in inside]
        entropies[m, c] = np.average(bits, weights=WEIGHTS * [len(part) > 0 for part in inside])
    for m, c in clusters:
        members, saw = labels[:, m] == c, labels[:, m] >= 0
        overlaps = np.array(
            [[1 - jaccard(members[saw & (run >= 0)], run[saw & (run >= 0)] == d) for d in range(4)] for run in labels.T]
        )
        usual = np.average(
            entropies[range(9), overlaps.round(9).argmax(axis=1)], weights=WEIGHTS * overlaps.any(axis=1)
        )
        credit = np.exp(-max(entropies[m, c] - usual, 0) / 0.4)
        joined = joined + WEIGHTS[m] * credit * oracles.together(np.where(members, 0, -1))
    steps = list(oracles.average_linkage(joined, pair_weights(labels, WEIGHTS)[1]))
    for k in (2, 4, 6):
        found = lwea.combine(Ensemble(labels, WEIGHTS), k, rng=rng(), min_cluster_size=1)
        assert same_partition(found.labels, steps[1 - k][0])


@pytest.mark.parametrize("gaps", GAPS, ids=str)
def test_vote_is_the_vote_of_the_runs_aligned_to_it(gaps):
    labels = random_runs(9, n=100, redrawn=0.4, **gaps)[1]
    found, votes = vote.combine(Ensemble(labels, WEIGHTS), 4, rng=rng()), np.zeros((100, 4))
    for weight, run in zip(WEIGHTS, labels.T, strict=True):
        renamings = (np.r_[order, -1, -1][run] for order in itertools.permutations(range(4)))
        votes += weight * (max(renamings, key=lambda renamed: (renamed == found).sum())[:, None] == np.arange(4))
    np.testing.assert_array_equal(found, votes.argmax(axis=1))


@pytest.mark.parametrize("gaps", GAPS, ids=str)
def test_mcla_compares_clusters_on_the_items_that_both_runs_saw(gaps):
    ensemble = Ensemble(labels := random_runs(10, **gaps)[1])
    sets = [(run == c, run != -1) for run in labels.T for c in range(4)]
    expected = [[(a & b).sum() / ((a | b) & saw_a & saw_b).sum() for b, saw_b in sets] for a, saw_a in sets]
    slots = np.flatnonzero(ensemble.is_cluster)
    np.testing.assert_allclose(mcla._jaccard(ensemble, slots, slots), expected, rtol=1e-6)
    np.testing.assert_allclose(mcla._jaccard(ensemble, slots[4:12], slots), expected[4:12], rtol=1e-6)


def test_mcla_on_a_sample_of_many_runs_keeps_a_rare_cluster_and_a_heavy_run():
    truth, labels = random_runs(14, n=200, n_runs=600, redrawn=0.5, unseen=0.2)
    labels[:2], truth[:2] = 4, 4
    assert same_partition(mcla.combine(Ensemble(labels), 5, rng=rng()), truth)
    labels[:, -1] = np.arange(200) % 5
    assert same_partition(mcla.combine(Ensemble(labels, np.r_[np.ones(599), 1e5]), 5, rng=rng()), labels[:, -1])


def test_hbgf_agrees_with_the_spectral_cut_of_the_whole_graph():
    labels = random_runs(11, n=300, redrawn=0.55)[1]
    graph = np.hstack([np.eye(4)[run] for run in labels.T])
    points = np.linalg.svd(graph / np.sqrt(graph.sum(axis=0)), full_matrices=False)[0][:, :4]
    expected = KMeans(4, n_init=5, random_state=0).fit_predict(points)
    assert adjusted_rand_score(combined(labels, "hbgf"), expected) > 0.95


@pytest.mark.parametrize("method", ["agglomerative", "lwea"])
def test_grouping_items_first_keeps_the_exact_answer_and_a_rare_cluster(method, monkeypatch):
    truth, labels = random_runs(12, n=1_500, n_runs=25, redrawn=0.15, unseen=0.1)
    labels[:4], truth[:4] = 4, 4
    exact = combined(labels, method)
    monkeypatch.setattr(_tree, "_MAX_LEAVES", 1_000)
    assert same_partition(combined(labels, method), exact)
    assert same_partition(exact, truth)


@pytest.mark.parametrize("method", [method for method in METHODS if method != "monti"])
def test_more_items_than_a_matrix_could_hold(method):
    truth, labels = random_runs(13, n=60_000, n_runs=15, redrawn=0.1, unseen=0.1)
    labels[:12], truth[:12] = 4, 4
    found = combined(labels, method)
    assert adjusted_rand_score(truth, found) > (0.75 if method == "best" else 0.999)
    assert np.flatnonzero(found == found[0]).tolist() == list(range(12))


@pytest.mark.parametrize(
    ("method", "params", "message"),
    [
        ("best", {"n_clusters": 7}, "No run has 7"),
        ("monti", {"n_clusters": 7}, "needs runs with 7"),
        ("vote", {"n_clusters": 41}, "41 clusters of 40 items"),
        ("agglomerative", {"threshold": 1}, "between 0 and 1"),
        ("lwea", {"theta": 0}, "above 0"),
        ("lwea", {"theta": "low"}, "must be a number"),
        ("monti", {"linkage": "mean"}, "Unknown linkage"),
    ],
)
def test_refusals(method, params, message):
    with pytest.raises(InputError, match=message):
        combined(random_runs(0)[1], method, **params)
