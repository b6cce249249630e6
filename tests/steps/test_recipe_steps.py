"""Each step of the recipes on its own, against an independent computation or a planted answer."""

import numpy as np
import pytest
import scanpy as sc
from anndata import AnnData
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler

import coquorum as cq
from coquorum import steps
from coquorum.core import Ensemble, Items
from coquorum.plugin import Result
from simulated import clouds, counts

WORKERS = steps.Workers(1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def result_of(labels):
    return steps.ConsensusResult(labels, np.zeros(len(labels), bool), np.ones(1))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_normalize_counts_as_scanpy_does(container):
    adata = counts([40], 60)
    normalization, found = steps.Normalize().fit(container(adata.X))
    block = normalization(container(adata.X[:3]))
    sc.pp.normalize_total(adata)
    np.testing.assert_allclose(sparse.csr_array(found).toarray(), np.log1p(adata.X), rtol=1e-5)
    np.testing.assert_allclose(sparse.csr_array(block).toarray(), np.log1p(adata.X[:3]), rtol=1e-5)


def test_normalize_standardizes_as_scikit_learn_does(rng):
    x = rng.lognormal(size=(30, 5))
    np.testing.assert_allclose(steps.Normalize("standardize").fit(x)[1], StandardScaler().fit_transform(x))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 999),
    st.sampled_from(["auto", "none", "counts", "log", "standardize"]),
    st.floats(0, 0.5),
    st.booleans(),
)
def test_normalize_fills_every_value_and_treats_a_block_as_the_whole(seed, transform, share, in_blocks):
    rng = np.random.default_rng(seed)
    x = rng.poisson(rng.lognormal(2, 1.5, 40), (30, 40)).astype(float)
    x[np.outer(np.arange(30) < 12, rng.random(40) < share) if in_blocks else rng.random(x.shape) < share] = np.nan
    before = x.copy()
    normalization, whole = steps.Normalize(transform).fit(x)
    assert np.isfinite(whole).all()
    np.testing.assert_allclose(normalization(x[5:20]), whole[5:20], atol=1e-6)
    np.testing.assert_array_equal(x, before)


def test_blocks_of_missing_values_are_estimated_from_the_other_features(rng):
    truth = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 90))
    x = truth + 0.3 * rng.normal(size=truth.shape)
    hidden = np.arange(90) // 30 == (np.arange(200) % 3)[:, None]
    filled = steps.Normalize("none").fit(np.where(hidden, np.nan, x))[1]
    assert np.square(filled - truth)[hidden].mean() < 0.02 * truth.var()


@pytest.mark.parametrize(
    ("low", "n_low", "expected"), [(8, 5000, 5000), (40, 5000, 5000), (40, 100, 0), (400, 5000, 0)]
)
def test_empty_droplets_are_told_from_cells_with_little_rna(rng, low, n_low, expected):
    totals = np.r_[rng.lognormal(np.log(low), 0.3, n_low), rng.lognormal(np.log(10_000), 0.5, 500)].round()
    assert steps.Normalize().empty_droplets(totals).sum() == expected


def components_of(step, items):
    return step.fit(items).transform(items.values, None, WORKERS)


def test_embed_is_a_pca_that_keeps_the_length_of_the_rest(rng):
    x = rng.normal(size=(80, 4)) * [9, 7, 5, 3] @ rng.normal(size=(4, 150)) + rng.normal(size=(80, 150))
    found, pca = components_of(steps.Embed(4, shrink_norms=False), Items(x)), PCA(4).fit(x)
    np.testing.assert_allclose(abs(found.points), abs(pca.transform(x)), atol=0.01)
    rest = np.linalg.norm(x - pca.inverse_transform(pca.transform(x)), axis=1)
    np.testing.assert_allclose(found.residuals, rest, rtol=0.01)


def test_embed_gives_informative_genes_the_most_weight(rng):
    x = rng.normal(size=(100, 1000))
    x[:50, :40] += 2
    weights = steps.Embed(10, genes=True).fit(Items(x)).weights
    assert set(np.argsort(-weights)[:40]) == set(range(40))


def test_embed_keeps_precomputed_distances(rng):
    x = rng.normal(size=(40, 3))
    found = steps.Embed(5).fit(Items(cdist(x, x), "precomputed"))
    np.testing.assert_allclose(pdist(found.points), pdist(x), atol=1e-2)


def test_landmarks_cover_a_rare_group_and_every_class(rng):
    adata = clouds([50_000, 30], 10)
    components, classes = steps.Components(adata.X.astype(np.float32)), (np.arange(50_030) < 5).astype(int)
    chosen = steps.Landmarks(1000).choose(components, None, classes, rng)
    assert len(chosen) == len(set(chosen)) == 1000
    assert set(range(5)) <= set(chosen)
    assert (
        (chosen >= 50_000).sum()
        >= 10
        > (steps.Landmarks(1000, rare_share=0).choose(components, None, None, rng) >= 50_000).sum()
    )


def test_learn_metric_makes_the_clusters_round(rng):
    labels = np.arange(4000) % 2
    points = (rng.normal(size=(4000, 3)) * [10, 1, 1] + np.outer(labels, [0, 8, 0])).astype(np.float32)
    whitened = steps.LearnMetric(shrinkage=0).fit_labels(points, [labels]).whitened(points).values
    np.testing.assert_allclose(np.cov(whitened[labels == 0].T), np.eye(3), atol=0.1)
    assert abs(np.corrcoef(whitened[:, 0], labels)[0, 1]) > 0.95


def test_base_runs_cover_their_ranges_and_views(rng):
    step = steps.BaseRuns(["leiden", "kmeans"], 40, 0.5, (2, 8), resolution=(0.2, 2), n_components=(2, 6))
    runs = step.run(Items(rng.normal(size=(60, 8))), None, rng, WORKERS)
    table = runs.table.assign(k=runs.ensemble.n_clusters).set_index("method")
    assert set(table.loc["kmeans", "k"]) == set(range(2, 9))
    assert np.histogram(table.loc["leiden", "resolution"], np.geomspace(0.2, 2, 5))[0].tolist() == pytest.approx(
        [5] * 4, abs=1
    )
    assert table["n_components"].value_counts().to_dict() == {2: 20, 6: 20}


@pytest.mark.parametrize(("n_probes", "recall"), [(0, 1), (4, 0.9)])
def test_nearest_landmarks_are_the_nearest(rng, n_probes, recall):
    x, landmarks = rng.normal(size=(2000, 3)).astype(np.float32), np.arange(0, 2000, 4)
    found = steps.NearestLandmarks(5, n_probes).search(x, landmarks, WORKERS)
    assert (found.nearest == np.argsort(cdist(x, x[landmarks]))[:, :5]).mean() >= recall - 1e-3
    np.testing.assert_allclose(found.weights.sum(axis=1), 1, rtol=1e-5)


def test_outliers_are_those_of_the_local_outlier_factor(rng):
    x = np.vstack([clouds([200, 100], 20).X, rng.normal(0, 5, (4, 20))]).astype(np.float32)
    neighbors = steps.NearestLandmarks().search(x, np.arange(304), WORKERS)
    scores = steps.Outliers().score(steps.Components(x), neighbors, WORKERS)
    np.testing.assert_array_equal(scores > 0.5, LocalOutlierFactor(contamination=4 / 304).fit_predict(x) < 0)


def test_consensus_recovers_planted_labels_and_places_an_outlier(rng):
    truth = np.repeat([0, 1, 2], [50, 30, 20])
    table = np.where(rng.random((100, 30)) < 0.1, rng.integers(3, size=(100, 30)), truth[:, None])
    table[0, 5:] = cq.core.NOISE
    [found] = steps.Consensus("agglomerative").combine(steps.Runs(Ensemble(table), None), None, lambda: None, None, 0)
    np.testing.assert_array_equal(found.labels, truth)
    assert np.flatnonzero(found.outlier).tolist() == [0]


def test_select_k_ranks_cuts_by_their_mean_adjusted_rand_index(rng):
    cuts = {k: np.arange(120) * k // 120 for k in (2, 4, 6)}
    table = np.where(rng.random((120, 10)) < 0.2, rng.integers(4, size=(120, 10)), cuts[4][:, None])
    scored = steps.SelectK().scored(Result(cuts[2], cuts=cuts), Ensemble(table), None)
    assert scored.ranking[0] == 4
    for k, labels in cuts.items():
        assert scored.scores[k]["agreement"] == pytest.approx(
            np.mean([adjusted_rand_score(labels, run) for run in table.T])
        )


def test_item_consensus_is_the_mean_of_the_consensus_matrix(rng):
    table, labels = rng.integers(3, size=(20, 7)), np.arange(20) % 2
    joined = (table[:, None] == table).mean(axis=2) - np.eye(20)
    expected = np.column_stack([joined[:, labels == c].sum(axis=1) / (10 - (labels == c)) for c in (0, 1)])
    np.testing.assert_allclose(steps.ItemConsensus.of(Ensemble(table), labels).by_cluster, expected)


def test_confidence_falls_towards_the_border_and_where_the_runs_disagree():
    x, labels = np.linspace(-1, 1, 40, dtype=np.float32)[:, None], np.arange(40) // 20
    table = np.tile(labels[:, None], 10)
    steady = steps.Confidence().score(result_of(labels), steps.ItemConsensus.of(Ensemble(table), labels), x).confidence
    table[0, :5] = 1
    shaky = steps.Confidence().score(result_of(labels), steps.ItemConsensus.of(Ensemble(table), labels), x).confidence
    assert (np.diff(steady[:20]) < 0).all()
    assert shaky[0] < 0.6 * steady[0]


def test_the_steps_of_co_clustering(rng):
    board: AnnData = cq.datasets.checkerboard(n_clusters=(4, 3))
    items = Items(board.X)
    _, rows, columns = steps.EmbedAxes().fit(items, False, rng)
    assert rows[:, :3].var(axis=0).sum() > 0.9 * rows.var(axis=0).sum()  # the rank of the blocks
    for points, labels in ((rows, board.obs["label"]), (columns, board.var["label"])):
        assert (labels.to_numpy()[np.argsort(cdist(points, points))[:, 1]] == labels.to_numpy()).mean() > 0.95
    runs = steps.CoclusterRuns(["itcc", "bcc"], 2).run(items, items, (4, 3), None, rng, WORKERS)
    assert runs.table["method"].tolist() == ["itcc", "bcc"] * 2
    assert adjusted_rand_score(board.var["label"], runs.ensemble.T.labels[:, 1]) > 0.9


def test_with_k_given_a_cluster_that_no_item_follows_keeps_its_landmark():
    adata = clouds([600, 300], 10, 5)
    recipe = cq.Recipe(landmarks=steps.Landmarks(n=100), consensus=steps.Consensus(min_cluster_size=1))
    cq.tl.consensus_cluster(adata, recipe=recipe)
    for k in (10, 20, 30):
        cq.tl.recut(adata, k)
        assert adata.obs["consensus"].nunique() == k
