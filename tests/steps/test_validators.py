import itertools

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics

import coquorum as cq
from coquorum.core import InputError
from steps import oracles

RNG = np.random.default_rng(0)
# Several blocks of distances, and a cluster of one.
LABELS = np.r_[RNG.integers(4, size=699), 4]
X = (RNG.normal(size=(700, 6)) + 2 * RNG.normal(size=(5, 6))[LABELS] + 2).clip(0) + np.eye(1, 6)
TRUTH = np.where(RNG.random(700) < 0.7, LABELS % 3, 3)


def scores(validators, x=X, labels=LABELS, truth=TRUTH, **params):
    adata = ad.AnnData(x, obs=pd.DataFrame({"found": labels, "truth": truth}, index=np.arange(700).astype(str)))
    return cq.tl.validate(adata, "found", validators, truth="truth", **params).loc["found"]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_indices_of_scikit_learn(container):
    expected = {
        "silhouette": metrics.silhouette_score(X, LABELS),
        "davies_bouldin": metrics.davies_bouldin_score(X, LABELS),
        "calinski_harabasz": metrics.calinski_harabasz_score(X, LABELS),
        "ari": metrics.adjusted_rand_score(TRUTH, LABELS),
        "nmi": metrics.normalized_mutual_info_score(TRUTH, LABELS, average_method="geometric"),
        "entropy": stats.entropy(np.bincount(LABELS)),
    }
    assert scores(list(expected), container(X)).to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "correlation", "chebyshev"])
def test_pairwise_indices_against_all_pairs(metric):
    distances, same = pdist(X, metric), pdist(LABELS[:, None]) == 0
    between = pdist(np.array([X[c == LABELS].mean(axis=0) for c in range(5)])[LABELS], metric)
    expected = {
        "dunn": distances[~same].min() / distances[same].max(),
        "hubert_gamma": np.corrcoef(distances, between)[0, 1],
        "silhouette": metrics.silhouette_score(squareform(distances), LABELS, metric="precomputed"),
    }
    assert scores(list(expected), metric=metric).to_dict() == pytest.approx(expected)
    assert scores({"hubert_gamma": {"normalized": False}}, metric=metric).item() == pytest.approx(
        np.mean(distances * between)
    )


def test_hubert_gamma_scales_the_centroids_as_it_scales_the_items():
    found = scores("hubert_gamma", metric="seuclidean").item()
    assert found == pytest.approx(scores("hubert_gamma", X / X.std(axis=0)).item())


def test_precomputed_distances_get_the_indices_that_need_no_features():
    found = scores(None, squareform(pdist(X)), metric="precomputed")
    assert list(found.index) == ["dunn", "silhouette", "entropy", "ari", "nmi", "micro_precision"]
    pd.testing.assert_series_equal(found, scores(list(found.index)))
    with pytest.raises(InputError, match="does not work on precomputed"):
        scores("davies_bouldin", squareform(pdist(X)), metric="precomputed")


def test_micro_precision():
    expected = max(np.mean(np.array(order)[LABELS] == TRUTH) for order in itertools.permutations(range(5)))
    assert scores("micro_precision").item() == pytest.approx(expected)
    purity = pd.crosstab(LABELS, TRUTH).max(axis=1).sum() / 700
    assert scores({"micro_precision": {"matching": "majority"}}).item() == pytest.approx(purity)


def test_items_without_a_label_or_a_class_are_left_out():
    labels, truth = np.where(np.arange(700) < 50, np.nan, LABELS), np.where(np.arange(700) < 600, TRUTH, np.nan)
    found = scores(["silhouette", "ari"], labels=labels, truth=truth)
    assert found["silhouette"] == pytest.approx(metrics.silhouette_score(X[50:], LABELS[50:]))
    assert found["ari"] == pytest.approx(metrics.adjusted_rand_score(TRUTH[50:600], LABELS[50:600]))


@pytest.mark.parametrize("labels", [np.zeros(700, int), np.arange(700)], ids=["one cluster", "singletons"])
def test_undefined_scores_are_nan(labels):
    assert scores(["dunn", "calinski_harabasz"], labels=labels).isna().all()


def test_scores_against_an_ensemble():
    truth, runs = oracles.random_runs(0, unseen=0.2)
    adata, names = oracles.with_columns(runs)
    adata.obs["found"] = truth
    found = cq.tl.validate(adata, "found", ["disagreement", "anmi"], ensemble=names).loc["found"]
    assert found["disagreement"] == pytest.approx(oracles.disagreement(truth, *oracles.pair_weights(runs, np.ones(9))))
    nmis = [metrics.normalized_mutual_info_score(truth[r >= 0], r[r >= 0], average_method="geometric") for r in runs.T]
    assert found["anmi"] == pytest.approx(np.mean(nmis))


def test_by_default_data_without_a_matrix_gets_the_scores_that_need_none():
    adata, names = oracles.with_columns(oracles.random_runs(0)[1])
    cq.tl.consensus(adata, names)
    assert list(cq.tl.validate(adata, "consensus").columns) == ["entropy", "anmi", "disagreement"]


def test_a_result_is_scored_under_its_own_metric(blobs):
    cq.tl.cluster(blobs, "pam", 4, metric="pearson")
    expected = metrics.silhouette_score(blobs.X, blobs.obs["cq_pam"], metric="correlation")
    assert cq.tl.validate(blobs, "cq_pam", "silhouette").iloc[0, 0] == pytest.approx(expected)


def test_large_data_is_sampled_for_pairwise_indices_alone(monkeypatch, caplog):
    exact = scores(["silhouette", "davies_bouldin"])
    monkeypatch.setattr("coquorum._execution._validation.MAX_VALIDATED_PAIRWISE", 400)
    sampled = scores(["silhouette", "davies_bouldin"])
    assert "silhouette on a sample of 400" in caplog.text
    assert 0 < abs(sampled["silhouette"] - exact["silhouette"]) < 0.15
    assert sampled["davies_bouldin"] == exact["davies_bouldin"]
