"""Preprocessing and markers."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import coquorum as cq
from coquorum.core import InputError, dense

CONTAINERS = [np.array, sparse.csr_array, sparse.csc_matrix]


@pytest.fixture
def gappy():
    rng = np.random.default_rng(0)
    x = (rng.normal(1, 1, (21, 12)) * np.arange(1, 13)).clip(0)
    return pd.DataFrame(np.where(rng.random(x.shape) < 0.15, np.nan, x))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("method", ["mean", "median"])
def test_impute(gappy, method, container):
    gappy[3] = np.nan
    adata = ad.AnnData(container(gappy.to_numpy()))
    cq.pp.impute(adata, method, key_added="filled")
    np.testing.assert_allclose(dense(adata.layers["filled"]), gappy.fillna(gappy.agg(method)))
    np.testing.assert_array_equal(dense(adata.X), gappy)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("method", ["mean", "median"])
def test_center(gappy, method, container):
    for axis, along in (("var", 0), ("obs", 1)):
        adata = ad.AnnData(container(gappy.to_numpy()))
        cq.pp.center(adata, method, axis=axis)
        np.testing.assert_allclose(adata.X, gappy.sub(gappy.agg(method, axis=along), axis=1 - along), atol=1e-12)


def test_centring_a_view_of_integers_leaves_its_parent_alone():
    parent = ad.AnnData(np.arange(6).reshape(3, 2) ** 2)
    view = parent[:2]
    cq.pp.center(view)
    assert view.X.tolist() == [[-2, -4], [2, 4]]
    assert parent.X[0].tolist() == [0, 1]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("method", ["mad", "variance"])
def test_variable_genes(gappy, method, container):
    adata = ad.AnnData(container(gappy.to_numpy()))
    cq.pp.variable_genes(adata, 4, method=method)
    spread = gappy.var() if method == "variance" else pd.Series(stats.median_abs_deviation(gappy, nan_policy="omit"))
    np.testing.assert_allclose(adata.var["highly_variable_spread"], spread)
    assert adata.var["highly_variable"].tolist() == (spread.rank() > 8).tolist()


@pytest.mark.parametrize("container", CONTAINERS)
def test_marker_weights_follow_the_formula(blobs, container):
    x = blobs.X.clip(0)
    blobs.X = container(x)
    cq.tl.markers(blobs, "label", n_permutations=5)
    for name, weights in blobs.varm["label_markers"].items():
        inside, outside = x[blobs.obs["label"] == name], x[blobs.obs["label"] != name]
        expected = abs(inside.mean(axis=0) - outside.mean(axis=0)) / (stats.sem(inside) + stats.sem(outside))
        np.testing.assert_allclose(weights, expected)


def test_planted_markers_lead_the_table_and_noise_genes_are_not_significant(blobs):
    noise = np.random.default_rng(1).normal(size=(90, 50))
    adata = ad.AnnData(np.hstack([blobs.X, noise, np.full((90, 1), 0.1)]), obs=blobs.obs)
    cq.tl.markers(adata, "label", alpha=0.01)
    table = cq.get.markers(adata, "label")
    assert set(table.query("significant")["name"].astype(int)) == set(range(12))
    assert (table.query("name == '62'")["weight"] == 0).all()
    top = cq.get.markers(adata, "label", n_top=4)
    assert (top["name"].astype(int) // 4).tolist() == top["cluster"].astype(int).tolist()
    assert (top["difference"] > 5).all()


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
def test_markers_are_ranked_by_the_signed_weight(blobs, direction, sign):
    cq.tl.markers(blobs, "label", n_permutations=5)
    for name, rows in cq.get.markers(blobs, "label", direction=direction).groupby("cluster", observed=True):
        inside, outside = blobs.X[blobs.obs["label"] == name], blobs.X[blobs.obs["label"] != name]
        signed = (inside.mean(axis=0) - outside.mean(axis=0)) / (stats.sem(inside) + stats.sem(outside))
        assert rows["name"].tolist() == blobs.var_names[np.argsort(-sign * signed)].tolist()
    with pytest.raises(InputError, match="direction"):
        cq.get.markers(blobs, "label", direction="lower")


def test_the_threshold_is_passed_by_about_alpha_of_random_labellings():
    rng = np.random.default_rng(0)
    adata = ad.AnnData(rng.normal(size=(30, 40)), obs={"label": np.arange(30) < 12})
    cq.tl.markers(adata, "label", n_permutations=400, alpha=0.2)
    sides = [np.split(rng.permutation(adata.X), [12]) for _ in range(400)]
    tops = [(abs(a.mean(axis=0) - b.mean(axis=0)) / (stats.sem(a) + stats.sem(b))).max() for a, b in sides]
    assert np.mean(tops > adata.uns["label_markers"]["thresholds"][0]) == pytest.approx(0.2, abs=0.07)


def test_a_cluster_of_one_has_no_weights_and_the_others_do(blobs):
    blobs.obs["odd"] = ["alone", *blobs.obs["label"][1:]]
    cq.tl.markers(blobs, "odd", n_permutations=5)
    assert blobs.varm["odd_markers"].isna().all().tolist() == [False, False, False, True]


def test_markers_go_stale_with_their_labels(blobs):
    cq.tl.markers(blobs, "label", n_permutations=5)
    with pytest.raises(InputError, match="again"):
        cq.get.markers(blobs[10:].copy(), "label")
    with pytest.raises(InputError, match="n_top"):
        cq.get.markers(blobs, "label", n_top=-1)


def test_an_imputed_layer_shares_nothing_with_x():
    adata = ad.AnnData(sparse.csr_matrix(np.array([[np.nan, 1], [2, 3]])))
    cq.pp.impute(adata, key_added="filled")
    adata.layers["filled"].data[0] = 0
    adata.layers["filled"].eliminate_zeros()
    np.testing.assert_array_equal(adata.X.toarray(), [[np.nan, 1], [2, 3]])
