import logging

import anndata as ad
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import coquorum as cq
from simulated import ari, clouds, codes, counts


@pytest.mark.parametrize(
    ("sizes", "n_features", "separation"),
    [
        ([40, 30, 20], 12, 10),
        ([800, 800], 2, 9),  # every Leiden run cuts these into slices
        ([50, 50, 50], 1, 12),
        ([15] * 3, 1000, 25),
        ([600, 200, 40, 12], 30, 10),
        ([10] * 10, 200, 30),  # most runs are too coarse for these
        ([3, 3], 20, 30),
    ],
)
def test_planted_groups_are_found_with_their_number(sizes, n_features, separation):
    adata = clouds(sizes, n_features, separation)
    cq.tl.consensus_cluster(adata)
    assert adata.uns["consensus"]["n_clusters"] == len(sizes)
    assert ari(adata) > 0.99
    assert adata.obs["consensus_confidence"].median() > 0.6
    assert adata.obs["consensus_outlier"].mean() < 0.03


def test_the_slots(blobs):
    before = blobs.X.copy()
    cq.tl.consensus_cluster(blobs)
    record, membership = blobs.uns["consensus"], blobs.obsm["consensus_membership"]
    assert blobs.obs["consensus"].value_counts(sort=False).to_dict() == {"0": 40, "1": 30, "2": 20}
    np.testing.assert_allclose(membership.sum(axis=1), 1, rtol=1e-5)
    assert (membership.idxmax(axis=1) == blobs.obs["consensus"].astype(str)).all()
    assert blobs.obs["consensus_confidence"].between(0, 1).all()
    assert blobs.obsm["consensus_ensemble"].shape == (90, len(cq.get.runs(blobs)))
    assert blobs.obsm["consensus_cuts"]["5"].nunique() == 5
    assert record["p_value"] <= 0.05
    assert "3 clusters agrees best" in record["reason"]
    assert (record["params"]["use"], record["params"]["transform"]) == ("X", "none")
    np.testing.assert_array_equal(blobs.X, before)


@pytest.mark.parametrize(
    ("asked", "expected"), [(1, 1), (2, 2), (7, 7), (range(2, 9), 3), ([5, 6], 5), (range(1, 4), 3)]
)
def test_a_number_or_a_range_of_clusters(blobs, asked, expected):
    cq.tl.consensus_cluster(blobs, asked)
    assert blobs.obs["consensus"].nunique() == expected


@pytest.mark.parametrize("k", [75, 300])
def test_very_many_clusters(k):
    adata = cq.datasets.blobs(6 * k, 40, k, separation=20)
    cq.tl.consensus_cluster(adata, k)
    assert adata.obs["consensus"].nunique() == k
    assert ari(adata) > 0.95


def test_groups_that_differ_only_in_level():
    adata = clouds([30] * 2, 300, separation=0)
    adata.X += 2 * adata.obs[["label"]].to_numpy()
    cq.tl.consensus_cluster(adata)
    assert ari(adata) == 1


def test_genes_are_grouped_by_shape_and_not_by_amplitude():
    rng, time = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 18)
    shapes, shape = np.array([np.sin(time), -np.sin(time), np.cos(time), time / 3 - 1]), np.arange(400) % 4
    x = (shapes[shape] + rng.normal(0, 0.25, (400, 18))) * rng.lognormal(0, 1, (400, 1)) + rng.normal(0, 3, (400, 1))
    adata = ad.AnnData(x.T)
    cq.tl.consensus_cluster(adata, axis="var")
    assert adjusted_rand_score(shape, adata.var["consensus_var"]) > 0.95


def test_the_representation_of_the_neighbour_graph_is_the_default(blobs):
    rng = np.random.default_rng(0)
    blobs.obsm["X_pca"], blobs.obsm["X_fixed"] = rng.normal(size=(90, 5)), np.c_[blobs.X, rng.normal(size=(90, 3))]
    for params, expected in (({}, "obsm.X_pca"), ({"use_rep": "X"}, "X"), ({"use_rep": "X_fixed"}, "obsm.X_fixed")):
        blobs.uns["neighbors"] = {"params": params}
        cq.tl.consensus_cluster(blobs, 3)
        assert blobs.uns["consensus"]["params"]["use"] == expected
    assert ari(blobs) == 1


@pytest.mark.parametrize("metric", ["manhattan", "pearson", "spearman", "kendall", "abs_uncentered", "chebyshev"])
def test_other_metrics(blobs, metric):
    cq.tl.consensus_cluster(blobs, metric=metric)
    assert ari(blobs) > 0.95


@pytest.mark.parametrize("graph", [False, True])
def test_precomputed_distances_and_graphs(blobs, graph):
    blobs.obsp["d"] = (
        kneighbors_graph(blobs.X, 15, mode="distance") if graph else cq.metrics.pairwise_distances(blobs.X)
    )
    cq.tl.consensus_cluster(blobs, use="obsp.d", metric="precomputed")
    assert ari(blobs) == 1


def test_strays_are_flagged_and_doublets_doubted():
    adata, rng = clouds([150, 150, 144, 12], 30, 12), np.random.default_rng(1)
    adata = ad.AnnData(np.vstack([adata.X, 4 * rng.normal(size=(4, 30)), (adata.X[:8] + adata.X[150:158]) / 2]))
    cq.tl.consensus_cluster(adata)
    confidence, outlier = adata.obs["consensus_confidence"].to_numpy(), adata.obs["consensus_outlier"].to_numpy()
    assert np.flatnonzero(outlier).tolist() == [456, 457, 458, 459]
    assert confidence[456:].max() < 0.55 < confidence[:456].min()
    assert set(codes(adata)[444:456]).isdisjoint(codes(adata)[:444])


def test_no_clusters_is_an_answer(caplog):
    adata = clouds([200], 20)
    with caplog.at_level(logging.INFO, "coquorum"):
        cq.tl.consensus_cluster(adata)
    assert adata.uns["consensus"]["n_clusters"] == 1
    assert adata.uns["consensus"]["p_value"] > 0.05
    assert "To force a split" in caplog.text
    cq.tl.recut(adata, 3)
    assert adata.obs["consensus"].nunique() == 3
    for forcing in ({"alpha": None}, {"n_clusters": 2}, {"constraints": cq.Constraints(cannot_link=[(0, 1)])}):
        cq.tl.consensus_cluster(adata, **forcing)
        assert adata.obs["consensus"].nunique() > 1
        assert not adata.uns["consensus"]["p_value"] <= 0.05


def test_single_clouds_rarely_get_clusters():
    found = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        correlated = rng.normal(size=(80, 3)) @ rng.normal(size=(3, 150)) + rng.normal(size=(80, 150))
        heavy = correlated / np.sqrt(rng.chisquare(3, (80, 1)))
        for adata in (ad.AnnData(correlated), ad.AnnData(heavy), counts([120], 300, seed)):
            cq.tl.consensus_cluster(adata)
            found += adata.uns["consensus"]["n_clusters"] > 1
    assert found <= 2


def test_cell_types_that_differ_in_depth_are_not_taken_for_one_cloud():
    for seed in range(4):
        adata = counts([30, 30], 400, seed)
        deep = np.repeat([False, True], 30)[:, None]
        adata.X = np.random.default_rng(seed).binomial(adata.X.astype(int), np.where(deep, 1, 0.1)).astype(np.float32)
        cq.tl.consensus_cluster(adata)
        assert adata.uns["consensus"]["p_value"] <= 0.05


@pytest.mark.parametrize("metric", ["pearson", "spearman", "manhattan", "jaccard", "jensenshannon"])
def test_uneven_depth_is_no_cluster_under_any_metric(metric):
    one, three = counts([120], 200), counts([40] * 3, 200)
    for adata in (one, three):
        cq.tl.consensus_cluster(adata, metric=metric)
    assert three.uns["consensus"]["p_value"] <= 0.05 < one.uns["consensus"]["p_value"]


def test_a_rare_population_beside_one_cloud():
    adata = clouds([5000, 50], 50)
    cq.tl.consensus_cluster(adata)
    assert ari(adata) == 1


def _scores(rng):
    return rng.integers(0, 11, (60, 40))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda rng: counts([60], 200).X, "counts"),
        (lambda rng: sparse.csr_array(counts([60], 200).X), "counts"),
        (lambda rng: (x := counts([60], 200).X) / x.sum(axis=1, keepdims=True) * 1e6, "counts"),
        (lambda rng: rng.poisson(rng.lognormal(-2.5, 0.8, 500), (200, 500)), "counts"),  # shallow: no count is large
        (lambda rng: rng.poisson(rng.lognormal(6, 1.5, 300) * rng.lognormal(0, 0.5, (40, 1))), "counts"),  # no zeros
        (lambda rng: 2 ** rng.normal(rng.normal(8, 2, 200), 0.5, (60, 200)), "log"),
        (lambda rng: 2 ** rng.normal(rng.normal(8, 2, 200), 0.5, (60, 200)) - 60, "log"),  # less a background
        (lambda rng: 2 ** rng.normal(rng.normal(8, 2, 200), 0.5, (60, 200)) - 180, "log"),  # 40% fall below it
        (lambda rng: np.log1p(counts([60], 200).X), "none"),
        (lambda rng: rng.normal(rng.normal(8, 2, 200), 0.5, (60, 200)), "none"),
        (lambda rng: rng.normal(0, 40, (60, 200)), "none"),
        (lambda rng: rng.normal(500, 40, (60, 200)), "none"),
        (_scores, "none"),
        (lambda rng: rng.random((60, 200)) < 0.1, "none"),
        (lambda rng: rng.integers(0, 3, (60, 200)), "none"),
    ],
)
def test_the_transform_follows_the_values(make, expected):
    adata = ad.AnnData(make(np.random.default_rng(0)))
    cq.tl.consensus_cluster(adata, 2)
    assert adata.uns["consensus"]["params"]["transform"] == expected


def test_raw_counts_are_clustered_by_type_and_not_by_depth():
    adata = counts([70, 60, 50], 400)
    cq.tl.consensus_cluster(adata)
    assert ari(adata) > 0.95


def test_intensities_with_many_negative_values_are_logged(reference_data):
    adata = cq.io.read(reference_data / "formats/Leukemia_hgu95av2_first1000.gct")
    cq.tl.consensus_cluster(adata)
    assert adata.uns["consensus"]["params"]["transform"] == "log"


def test_blood_cells(reference_data):
    adata = ad.read_h5ad(reference_data / "singlecell/zhengmix4eq_pca.h5ad")
    cq.tl.consensus_cluster(adata)
    assert ari(adata) >= 0.85


def test_ribosomal_proteins_of_yeast(reference_data):
    adata = ad.read_h5ad(reference_data / "classic/eisen1998_yeast.h5ad")
    cq.tl.consensus_cluster(adata, axis="var")
    text, clusters = adata.var["description"].astype(str).str.upper(), adata.var["consensus_var"]
    ribosomal = clusters[text.str.contains("RIBOSOMAL PROTEIN") & ~text.str.contains("MITOCHONDRIAL")]
    assert clusters.notna().all()
    assert clusters.value_counts().max() < len(clusters) / 2
    assert (ribosomal == ribosomal.mode()[0]).mean() > 0.8
    assert (clusters == ribosomal.mode()[0]).mean() < 0.25
