import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from sklearn.metrics import adjusted_rand_score

import coquorum as cq
from simulated import clouds, counts


def halves(adata, **kwargs):
    """Cluster one half, and return it with the other, and what the other's clusters should be."""
    reference, query = adata[::2].copy(), adata[1::2].copy()
    cq.tl.consensus_cluster(reference, **kwargs)
    usual = reference.obs.groupby("label", observed=True)["consensus"].agg(lambda found: found.mode()[0])
    return reference, query, usual.astype(str)[query.obs["label"]].to_numpy()


def right(query, expected):
    return (query.obs["consensus"].astype(str) == expected).mean()


def test_stability_tells_a_real_cluster_from_an_arbitrary_split():
    adata = clouds([150, 100], 10)
    adata.obs["mine"] = np.where(adata.obs["label"], "real", np.resize(["odd", "even"], 250))
    adata.obs.loc[adata.obs_names[0], "mine"] = "real"
    adata.obs["mine"] = adata.obs["mine"].astype("category")
    adata.uns["mine_colors"] = ["red", "green", "blue"]
    cq.tl.stability(adata, "mine")
    table = cq.get.clusters(adata, "mine_stability")
    assert (adata.obs["mine_stability"] == adata.obs["mine"]).all()
    assert table.loc[["odd", "even"], "confidence"].max() < 0.5 < 0.8 < table.loc["real", "confidence"]
    assert adata.obs["mine_stability_confidence"].iloc[0] < 0.2
    assert adata.uns["mine_stability_colors"] == ["red", "green", "blue"]


def test_stability_of_large_data_with_a_tiny_cluster_and_gaps():
    adata = clouds([6000, 6000, 7], 10)
    adata.obs["mine"] = adata.obs["label"].where(np.arange(adata.n_obs) >= 10)
    cq.tl.stability(adata, "mine")
    assert adata.obs["mine_stability_confidence"].isna().sum() == 10
    assert cq.get.clusters(adata, "mine_stability")["confidence"].min() > 0.5


def test_a_held_out_half_with_shuffled_and_missing_genes():
    reference, query, expected = halves(counts([100, 80, 60], 400))
    reference.uns["consensus_colors"] = ["red", "green", "blue"]
    query = query[:, np.random.default_rng(0).permutation(400)[:300]].copy()
    cq.tl.predict(query, reference)
    assert right(query, expected) > 0.97
    assert query.obs["consensus_outlier"].mean() < 0.05
    assert query.uns["consensus_colors"] == ["red", "green", "blue"]
    one = query[[100]].copy()
    cq.tl.predict(one, reference)
    pd.testing.assert_frame_equal(one.obs, query.obs.iloc[[100]], check_categorical=False, atol=1e-3)
    assert list(one.obs["consensus"].cat.categories) == ["0", "1", "2"]


def test_a_shift_per_gene_as_from_another_platform():
    reference, query, expected = halves(clouds([50, 40, 30], 500, separation=16))
    query.X += np.random.default_rng(0).normal(0, 3, 500)
    cq.tl.predict(query, reference)
    assert query.obs["consensus_outlier"].all()
    cq.tl.predict(query, reference, center="query")
    assert right(query, expected) == 1
    assert not query.obs["consensus_outlier"].any()


@pytest.mark.parametrize("n_features", [20, 500])
def test_a_sample_unlike_any_cluster_is_flagged(n_features):
    adata = clouds([60, 60, 60, 10], n_features, separation=n_features**0.5 + 10)
    reference, query = adata[:170].copy(), adata[170:].copy()
    cq.tl.consensus_cluster(reference)
    cq.tl.predict(query, reference)
    assert query.obs["consensus_outlier"].tolist() == [False] * 10 + [True] * 10
    assert query.obs["consensus_confidence"].iloc[10:].max() < 0.5 < query.obs["consensus_confidence"].iloc[:10].min()


@pytest.mark.parametrize("scaled", [False, True])
def test_a_result_on_principal_components_goes_through_the_loadings(scaled):
    adata = counts([100, 80, 60], 300)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    reference, query = adata[::2].copy(), adata[1::2].copy()
    if scaled:
        sc.pp.scale(reference)
    for part in (reference, query):  # the query's own PCA has the same name, and is of no use
        sc.pp.pca(part, 20)
    cq.tl.consensus_cluster(reference)
    cq.tl.predict(query, reference)
    assert adjusted_rand_score(query.obs["label"], query.obs["consensus"]) > 0.95
    del reference.varm["PCs"]
    with pytest.raises(cq.InputError, match="a PCA of its own"):
        cq.tl.predict(query, reference)


def test_an_embedding_without_loadings_has_to_be_in_the_query(blobs):
    blobs.obsm["X_scvi"] = blobs.X[:, ::2].copy()
    reference, query, expected = halves(blobs, use="obsm.X_scvi")
    cq.tl.predict(query, reference)
    assert right(query, expected) == 1
    with pytest.raises(cq.InputError, match="same embedding"):
        cq.tl.predict(ad.AnnData(query.X), reference)


def test_too_few_shared_genes_or_samples_to_centre(blobs):
    reference, query, _ = halves(blobs)
    with pytest.raises(cq.InputError, match="only 4 of the 12 genes"):
        cq.tl.predict(query[:, :4].copy(), reference)
    with pytest.raises(cq.InputError, match="at least 10 samples"):
        cq.tl.predict(query[:2].copy(), reference, center="query")


def test_a_query_in_other_units_is_refused():
    reference, query, _ = halves(counts([60, 60], 300))
    logged = ad.AnnData(np.log1p(query.X))
    with pytest.raises(cq.InputError, match="units"):
        cq.tl.predict(logged, reference)
    cq.tl.consensus_cluster(logged)
    with pytest.raises(cq.InputError, match="units"):
        cq.tl.predict(query, logged)


def test_half_of_a_leukaemia_cohort(reference_data):
    adata = ad.read_h5ad(reference_data / "microarray/yeoh-2002-v2.h5ad")
    reference, query = adata[::2].copy(), adata[1::2].copy()
    for shift, center in ((0, "reference"), (np.random.default_rng(0).normal(0, 2, adata.n_vars), "query")):
        query.X = query.X + shift
        cq.tl.predict(query, reference, key="label", center=center, key_added="found")
        assert (query.obs["found"].astype(str) == query.obs["label"].astype(str)).mean() > 0.75
        assert query.obs["found_outlier"].mean() < 0.1


def test_genes_without_values_do_not_count_as_shared(blobs):
    reference, query, _ = halves(blobs)
    query.X[:, :8] = np.nan
    with pytest.raises(cq.InputError, match="only 4 of the 12 genes"):
        cq.tl.predict(query, reference)


def test_a_query_of_one_type_that_was_scaled_on_its_own():
    adata = clouds([100, 80, 60], 30)
    adata.X += 10
    reference, query = adata[::2].copy(), adata[181::2].copy()
    for part in (reference, query):
        sc.pp.scale(part)
    cq.tl.consensus_cluster(reference)
    cq.tl.predict(query, reference)
    assert cq.get.clusters(query)["size"].to_dict() == {"2": 30}
