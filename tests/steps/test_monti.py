import anndata as ad
import numpy as np
import pytest

import coquorum as cq
from coquorum.core import InputError
from steps import oracles
from steps.oracles import same_partition

KS = range(2, 7)
# Its CDF function draws the areas without returning them, so they are caught on their way to the plot.
CCP = """
    set.seed(7)
    emit("subsamples", replicate(40, sort(sample(nrow(x), floor(0.8 * nrow(x))))))
    rownames(x) <- seq_len(nrow(x))
    found <- ConsensusClusterPlus(t(x), maxK = 6, reps = 40, pItem = 0.8, seed = 7, {})
    icl <- calcICL(found)
    for (k in 2:6) {{
      emit(paste0("matrix", k), found[[k]]$consensusMatrix)
      emit(paste0("classes", k), found[[k]]$consensusClass)
      emit(paste0("clusters", k), icl$clusterConsensus[icl$clusterConsensus[, "k"] == k, "clusterConsensus"])
      items <- icl$itemConsensus[icl$itemConsensus$k == k, ]
      emit(paste0("items", k), matrix(items$itemConsensus[order(items$cluster, as.integer(items$item))], ncol = k))
    }}
    cdf <- ConsensusClusterPlus:::CDF
    catch <- function(x, y, ...) if (!missing(y)) emit("delta", y)
    environment(cdf) <- list2env(list(plot = catch, lines = list, legend = list), parent = environment(cdf))
    invisible(cdf(c(list(0), lapply(found[-1], function(at) at$ml))))
"""


@pytest.mark.parametrize(
    ("theirs", "method", "params", "final"),
    [
        ("distance = 'pearson'", "hierarchical", {"metric": "pearson"}, "average"),
        (
            "distance = 'euclidean', innerLinkage = 'ward.D2', finalLinkage = 'ward.D2'",
            "hierarchical",
            {"linkage": "ward"},
            "ward",
        ),
        ("distance = 'spearman', clusterAlg = 'pam'", "pam", {"metric": "spearman"}, "average"),
    ],
    ids=["defaults", "ward", "pam"],
)
def test_the_same_resamples_give_the_results_of_consensus_cluster_plus(run_r, theirs, method, params, final):
    adata = cq.datasets.blobs(70, 80, 4, separation=6)
    expected = run_r("ConsensusClusterPlus", CCP.format(theirs), adata.X)
    cq.tl.ensemble(adata, method, KS, subsamples=expected["subsamples"].T.astype(int) - 1, **params)
    for k in KS:
        cq.tl.consensus(adata, method="monti", n_clusters=k, linkage=final)
        np.testing.assert_array_equal(cq.get.consensus_matrix(adata), expected[f"matrix{k}"])
        classes, codes = expected[f"classes{k}"].astype(int) - 1, adata.obs["consensus"].cat.codes.to_numpy()
        assert same_partition(codes, classes)
        order = classes[np.unique(codes, return_index=True)[1]]
        np.testing.assert_allclose(adata.obsm["consensus_item_consensus"], expected[f"items{k}"][:, order])
        np.testing.assert_allclose(cq.get.clusters(adata)["consensus"], expected[f"clusters{k}"][order])
        stored = adata.uns["consensus"]["details"]["cluster_consensus"][str(k)]
        np.testing.assert_allclose(stored, expected[f"clusters{k}"][order])
    np.testing.assert_allclose(cq.get.k_scores(adata)["delta_area"], expected["delta"], atol=1e-12)


@pytest.mark.parametrize("k", [2, 3, 5, 8])
@pytest.mark.parametrize("method", ["hierarchical", "kmeans", "pam"])
def test_the_planted_k_is_recommended(method, k):
    adata = cq.datasets.blobs(120, 100, k, separation=14, rng=k)
    cq.tl.ensemble(adata, method, range(2, 11), n_runs=30, item_fraction=0.8)
    cq.tl.consensus(adata, method="monti")
    assert same_partition(adata.obs["consensus"], adata.obs["label"])


def test_pairs_never_drawn_together_are_unknown_and_all_items_are_labelled(blobs):
    cq.tl.ensemble(blobs, "kmeans", [3, 4], n_runs=5, item_fraction=0.4)
    drawn = (blobs.obsm["ensemble"] >= 0).astype(int)
    assert not drawn.any(axis=1).all()
    matrix = cq.get.consensus_matrix(blobs, "ensemble", n_clusters=3).to_numpy()
    np.testing.assert_array_equal(np.isnan(matrix), (drawn @ drawn.T == 0) & ~np.eye(90, dtype=bool))
    cq.tl.consensus(blobs, method="monti", n_clusters=3)
    assert same_partition(blobs.obs["consensus"], blobs.obs["label"])


def test_scores_count_only_the_known_pairs():
    labels = oracles.random_runs(0, n_runs=7, unseen=0.5)[1]
    joined, seen = (pairs[np.triu_indices(40, 1)] for pairs in oracles.pair_weights(labels, np.ones(7)))
    shares = joined[seen > 0] / seen[seen > 0]
    adata, names = oracles.with_columns(labels)
    cq.tl.consensus(adata, names, method="monti")
    scores = cq.get.k_scores(adata).loc[4]
    assert scores["pac"] == pytest.approx(np.mean((shares > 0.1) & (shares < 0.9)))
    assert scores["area"] == pytest.approx(np.mean(shares[:, None] <= np.arange(1, 101) / 100 + 1e-9))


def test_a_range_limits_the_recommendation(blobs):
    cq.tl.ensemble(blobs, "pam", range(2, 8), item_fraction=0.8)
    cq.tl.consensus(blobs, method="monti", n_clusters=range(5, 8))
    assert 5 <= blobs.uns["consensus"]["n_clusters"] <= 7
    assert same_partition(blobs.obsm["consensus_cuts"]["3"], blobs.obs["label"])


def test_too_many_items_are_refused():
    adata = ad.AnnData(np.arange(25_001.0)[:, None])
    cq.tl.ensemble(adata, "kmeans", 2, n_runs=1)
    with pytest.raises(InputError, match="at most 25,000 items"):
        cq.tl.consensus(adata, method="monti")
    with pytest.raises(InputError, match="at most 25,000 items"):
        cq.get.consensus_matrix(adata, "ensemble")
