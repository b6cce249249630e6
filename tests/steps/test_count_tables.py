"""What an Ensemble computes from count tables, against all pairs of items."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, cohen_kappa_score, normalized_mutual_info_score

import coquorum as cq
from coquorum.core import Ensemble, InputError, by_size
from steps import oracles


@pytest.fixture(params=[{}, {"unseen": 0.6}, {"noise": 0.2}, {"unseen": 0.3, "noise": 0.2}], ids=str)
def labels(request):
    return oracles.random_runs(0, **request.param)[1]


@pytest.fixture(params=[np.ones(9), np.arange(1.0, 10)], ids=["equal", "weighted"])
def weights(request):
    return request.param


PARTITION = np.r_[np.random.default_rng(1).integers(3, size=39), 3]


def test_coassociation(labels, weights):
    joined, seen = oracles.pair_weights(labels, weights)
    expected = joined / np.where(seen > 0, seen, np.nan)
    np.fill_diagonal(expected, 1)
    np.testing.assert_allclose(Ensemble(labels, weights).coassociation(), expected, atol=1e-12)


def test_association(labels, weights):
    joined, seen = (pairs @ np.eye(4)[PARTITION] for pairs in oracles.pair_weights(labels, weights))
    expected = joined / np.maximum(seen, 1e-300)
    expected[39, 3] = 1
    np.testing.assert_allclose(Ensemble(labels, weights).association(PARTITION), expected, atol=1e-12)


def test_completion(labels, weights):
    joined, seen = (pairs[:5, 5:] @ np.eye(4)[PARTITION[5:]] for pairs in oracles.pair_weights(labels, weights))
    shares = joined / np.maximum(seen, 1e-300)
    found = Ensemble(labels, weights).complete(np.r_[[-1] * 5, PARTITION[5:]])
    np.testing.assert_allclose(shares[np.arange(5), found[:5]], shares.max(axis=1))


def test_disagreement(labels, weights):
    ensemble = Ensemble(labels, weights)
    expected = oracles.disagreement(PARTITION, *oracles.pair_weights(labels, weights))
    assert ensemble.overlap(PARTITION).disagreement() @ ensemble.weights == pytest.approx(expected)


def test_kappa_and_nmi_count_the_items_that_a_run_saw_and_noise_as_singletons(labels):
    overlap = Ensemble(labels).overlap(PARTITION)
    for run, kappa, nmi in zip(labels.T, overlap.kappa(), overlap.nmi(), strict=True):
        ours, theirs = PARTITION[run != -1], np.where(run == -2, 100 + np.arange(40), run)[run != -1]
        pairs = np.triu_indices(len(ours), 1)
        assert kappa == pytest.approx(cohen_kappa_score(oracles.together(ours)[pairs], oracles.together(theirs)[pairs]))
        assert nmi == pytest.approx(normalized_mutual_info_score(ours, theirs, average_method="geometric"))


@pytest.mark.parametrize("measure", ["kappa", "nmi"])
def test_a_run_weighs_its_mean_agreement_with_the_others(labels, measure):
    def agreement(a, b):
        a, b = (np.where(run == -2, 100 + np.arange(40), run)[(a != -1) & (b != -1)] for run in (a, b))
        if measure == "kappa":
            return adjusted_rand_score(a, b) if len(a) > 1 else 0
        return normalized_mutual_info_score(a, b, average_method="geometric") if len(set(a)) > 1 else 0

    expected = np.array([sum(agreement(a, b) for b in np.delete(labels.T, m, 0)) for m, a in enumerate(labels.T)])
    found = cq.steps._run_weights.run_weights(Ensemble(labels), measure)
    np.testing.assert_allclose(found, expected.clip(0) / expected.clip(0).sum(), atol=1e-9)


def test_a_run_with_negative_kappa_is_pruned_and_all_such_runs_weigh_equally():
    agreeing, crossing = [0, 0, 1, 1], [0, 1, 0, 1]
    for runs, expected in [([agreeing, crossing, agreeing], [0.5, 0, 0.5]), ([agreeing, crossing], [0.5, 0.5])]:
        adata, names = oracles.with_columns(np.array(runs).T)
        cq.tl.consensus(adata, names, weights="kappa")
        assert cq.get.runs(adata)["weight"].tolist() == expected


@pytest.mark.parametrize("weights", ["kapa", [1, 2], [0] * 9, [-1] + [1] * 8, [np.nan] * 9])
def test_bad_weights(weights):
    with pytest.raises(InputError, match="weights"):
        oracles.combined(oracles.random_runs(0)[1], "vote", weights=weights)


def test_pair_counts_do_not_overflow():
    truth, labels = oracles.random_runs(0, n=300_000, n_runs=1, k=2)
    assert Ensemble(labels).overlap(truth).kappa()[0] == pytest.approx(adjusted_rand_score(truth, labels[:, 0]))


def test_the_matrix_is_refused_before_it_is_allocated():
    with pytest.raises(InputError, match="at most 25,000 items"):
        Ensemble(np.zeros((1_000_000, 1), np.int8)).coassociation()


def test_clusters_are_numbered_by_size_whatever_their_names():
    assert by_size(np.array([10**12, 5, -2, 5, 10**12, 0, 5])).tolist() == [1, 0, -2, 0, 1, 2, 0]
