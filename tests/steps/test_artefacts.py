import anndata as ad
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score as ari

import coquorum as cq
from coquorum.core import Items
from coquorum.steps._artefacts import without_skew

SINGLE_POPULATIONS = {
    "gamma": lambda rng: rng.gamma(1, size=(300, 10)),
    "lognormal": lambda rng: rng.lognormal(size=(300, 10)),
    "few counts": lambda rng: rng.poisson(0.7, size=(700, 4)),
    "resampled": lambda rng: rng.choice(rng.normal(size=(60, 200)), 200),
}


def cluster(x):
    adata = ad.AnnData(x.astype(np.float32))
    cq.tl.consensus_cluster(adata)
    return adata.obs["consensus"]


@pytest.mark.parametrize("kind", SINGLE_POPULATIONS)
def test_a_single_population_is_seldom_split(kind):
    found = [cluster(SINGLE_POPULATIONS[kind](np.random.default_rng(seed))).nunique() for seed in range(8)]
    assert sum(k > 1 for k in found) <= 2


@pytest.mark.parametrize("kind", SINGLE_POPULATIONS)
def test_two_such_populations_are_two_clusters(kind):
    rng = np.random.default_rng(0)
    first, second = SINGLE_POPULATIONS[kind](rng), SINGLE_POPULATIONS[kind](rng) + 8
    truth = np.repeat([0, 1], len(first))
    assert ari(truth, cluster(np.vstack([first, second]))) > 0.95


def test_many_copies_of_one_item_are_a_cluster():
    x = np.vstack([np.random.default_rng(0).normal(size=(100, 30)), np.full((50, 30), 2.5)])
    assert ari(np.arange(150) < 100, cluster(x)) == 1


def test_skew_goes_and_order_and_spread_stay():
    x = np.random.default_rng(0).lognormal(sigma=0.8, size=(300, 6)) * [1, -1, 5, -5, 0.1, -0.1]
    y = without_skew(Items(x)).values
    assert (abs(stats.skew(x)) > 1.5).all()
    assert (abs(stats.skew(y)) < 0.6).all()
    assert (np.argsort(x, axis=0) == np.argsort(y, axis=0)).mean() > 0.99
    np.testing.assert_allclose(y.std(axis=0), x.std(axis=0), rtol=1e-3)
