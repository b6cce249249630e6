import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari

import coquorum as cq
from coquorum.core import InputError


@pytest.fixture
def board():
    return cq.datasets.checkerboard(120, 80, (4, 3))


def scores(adata, key="cocluster"):
    return ari(adata.obs["label"], adata.obs[key]), ari(adata.var["label"], adata.var[f"{key}_var"])


def found(adata, key="cocluster"):
    return [*adata.obs[key], *adata.var[f"{key}_var"]]


@pytest.mark.parametrize("sizes", [(2, 2), (4, 3), (3, 6)])
@pytest.mark.parametrize("counts", [False, True])
def test_planted_sizes_are_found(sizes, counts):
    adata = cq.datasets.checkerboard(300, 300, sizes, separation=6 if counts else 2, counts=counts)
    cq.tl.consensus_cocluster(adata, transform="counts" if counts else "auto")
    assert scores(adata) == (1, 1)
    assert f"{sizes[0]}" in adata.uns["cocluster"]["reason"]
    assert adata.obs["cocluster_confidence"].mean() > 0.6 < adata.var["cocluster_var_confidence"].mean()


def test_one_size_given_and_the_other_from_a_range(board):
    cq.tl.consensus_cocluster(board, (2, range(2, 6)))
    assert cq.get.blocks(board).shape == (2, 3)


def test_confidence_is_low_for_mixtures_on_both_axes():
    adata = cq.datasets.checkerboard(200, 150, (2, 2), separation=1)
    rng = np.random.default_rng(1)
    adata.X[:20], adata.X[:, :20] = rng.normal(adata.X.mean(), 1, (20, 150)), rng.normal(adata.X.mean(), 1, (200, 20))
    cq.tl.consensus_cocluster(adata, 2)
    for confidence in (adata.obs["cocluster_confidence"], adata.var["cocluster_var_confidence"]):
        assert confidence.iloc[:20].mean() < confidence.iloc[20:].mean()


@pytest.mark.parametrize("transform", ["none", "counts", "standardize"])
def test_containers_and_threads_agree_and_leave_x_alone(transform):
    adata = cq.datasets.checkerboard(120, 80, (3, 2), separation=6, counts=True)
    x, results = adata.X.toarray(), []
    with ThreadPoolExecutor(2) as pool:
        for matrix, how in ((x.copy(), {"n_jobs": 1}), (adata.X, {"n_jobs": 2}), (adata.X.tocsc(), {"executor": pool})):
            cq.tl.consensus_cocluster(copy := ad.AnnData(matrix), (3, 2), transform=transform, **how)
            results.append(found(copy))
            np.testing.assert_array_equal(sparse.csr_array(copy.X).toarray(), x)
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_units_do_not_matter(board, factor):
    board.X *= factor
    cq.tl.consensus_cocluster(board, transform="none")
    assert scores(board) == (1, 1)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_large_sparse_matrix_is_never_dense(sign):
    rng = np.random.default_rng(0)
    rows = np.arange(9_000).repeat(20)
    columns = 2 * rng.integers(4_500, size=len(rows)) + rows % 2
    adata = ad.AnnData(sparse.csr_array((np.full(len(rows), sign, np.float32), (rows, columns))))
    pairs = [cq.Constraints([(0, 2)], [(0, 1)], axis=axis) for axis in ("obs", "var")]
    tracemalloc.start()
    cq.tl.consensus_cocluster(adata, 2, constraints=pairs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 9_000**2
    assert ari(np.arange(9_000) % 2, adata.obs["cocluster"]) > 0.95


def test_recut_after_saving_repeats_the_fit_on_counts(tmp_path):
    adata = cq.datasets.checkerboard(120, 80, (4, 3), separation=6, counts=True)
    pairs = [cq.Constraints(cannot_link=[(0, 1)], axis="var"), cq.Constraints([(2, 3)], axis="cross")]
    cq.tl.consensus_cocluster(adata, (4, 3), transform="counts", constraints=pairs)
    adata.write_h5ad(tmp_path / "saved.h5ad")
    again = ad.read_h5ad(tmp_path / "saved.h5ad")
    cq.tl.recut(again, (2, 5), key="cocluster")
    assert cq.get.blocks(again).shape == (2, 5)
    cq.tl.recut(again, (4, 3), key="cocluster")
    assert again.uns["cocluster"]["params"]["transform"] == "counts"
    assert found(again) == found(adata)
    np.testing.assert_allclose(cq.get.reconstruction(again), cq.get.reconstruction(adata), atol=5e-3)


def test_mask_and_restriction(board):
    keep = np.arange(80) % 4 > 0
    cq.tl.consensus_cocluster(board, (2, 3), mask=keep, restrict_to=("label", ["0", "1"]))
    part = board[board.obs["label"].isin(["0", "1"]), keep]
    assert scores(part) == (1, 1)
    assert (board.obs["cocluster"].count(), board.var["cocluster_var"].count()) == part.shape
    assert cq.get.reconstruction(board).shape == part.shape
    pd.testing.assert_frame_equal(cq.get.blocks(board), cq.get.blocks(part))


def test_blocks_follow_renaming_and_subsetting(board):
    cq.tl.consensus_cocluster(board, (4, 3))
    board.obs["cocluster"] = board.obs["cocluster"].cat.rename_categories(list("abcd"))
    part = board[board.obs["cocluster"] != "b", 10:].copy()
    table = cq.get.blocks(part)
    assert list(table.index) == list("acd")
    expected = part.X[part.obs["cocluster"] == "c"][:, part.var["cocluster_var"] == "1"].mean()
    assert table.loc["c", "1"] == pytest.approx(expected, rel=1e-5)


def test_missing_values_are_left_out_and_reconstructed(board):
    truth, hidden = board.X.copy(), np.random.default_rng(1).random(board.shape) < 0.4
    board.X[hidden] = board.X[:, 0] = np.nan
    with pytest.warns(cq.CoquorumWarning, match="Set aside the genes"):
        cq.tl.consensus_cocluster(board, (4, 3))
    assert pd.isna(board.var["cocluster_var"].iloc[0])
    assert min(scores(board[:, 1:])) > 0.95
    by_model, by_mean = cq.get.reconstruction(board).to_numpy(), np.nanmean(board.X[:, 1:], axis=0)
    errors = [np.square(guess - truth[:, 1:])[hidden[:, 1:]].mean() for guess in (by_model, by_mean)]
    assert errors[0] < 0.85 * errors[1]


def test_a_row_with_hardly_a_value_is_placed_by_its_prior(board):
    board.X[0] = np.nan
    board.X[0, 0] = np.nanmean(board.X[:, 0])
    cq.tl.ensemble(board, "bcc", (4, 3), n_runs=2)
    for label in "03":
        partners = np.flatnonzero(board.obs["label"] == label)[1:9]
        pairs = cq.Constraints([(0, partner) for partner in partners], soft=True)
        cq.tl.consensus(board, method="kpmsce", constraints=pairs, penalty=0, eta=0)
        assert board.obs["consensus"].iloc[0] == board.obs["consensus"].iloc[partners[0]]


@pytest.mark.parametrize("n_clusters", [None, 1, (2, 1)])
@pytest.mark.parametrize("shape", [(3, 1), (3, 2), (4, 30), (12, 2)])
def test_tiny_data(shape, n_clusters):
    adata = ad.AnnData(np.random.default_rng(0).normal(size=shape))
    cq.tl.consensus_cocluster(adata, n_clusters)
    assert adata.obs["cocluster_confidence"].between(0, 1).all()
    assert adata.var["cocluster_var_confidence"].between(0, 1).all()


def test_empty_and_identical_items():
    adata = cq.datasets.checkerboard(120, 100, (3, 2), separation=6, counts=True)
    x = adata.X.toarray()
    x[0], x[:, 0], x[1] = 0, 0, x[2]
    adata.X = x
    cq.tl.consensus_cocluster(adata, (3, 2), transform="counts")
    assert scores(adata[2:, 1:]) == (1, 1)
    assert adata.obs["cocluster"].iloc[1] == adata.obs["cocluster"].iloc[2]


@pytest.mark.parametrize("solver", ["alternating", "gradient", "marginal"])
def test_solvers(board, solver):
    cq.tl.ensemble(board, "bcc", [(4, 3), (6, 5)], n_runs=3, item_fraction=0.8, feature_fraction=0.8)
    cq.tl.consensus(board, method="kpmsce", n_clusters=(4, 3), solver=solver)
    assert scores(board, "consensus") == (1, 1)
    assert (np.diff(board.uns["consensus"]["details"]["objective"]) <= 0).all()
    assert (board.obsm["consensus_factors"].shape, board.varm["consensus_var_factors"].shape) == ((120, 4), (80, 4))


@pytest.mark.parametrize(
    "method", ["agglomerative", "local_search", "best", "monti", "hbgf", "mcla", "vote", "lwea", "rejoin"]
)
def test_one_axis_functions_take_both_axes(board, method):
    cq.tl.ensemble(board, "bcc", (4, 3), n_runs=5)
    cq.tl.consensus(board, method=method, n_clusters=(4, 3))
    assert scores(board, "consensus") == (1, 1)


def test_labels_without_data(board):
    for seed in range(3):
        cq.tl.cluster(board, "bcc", (4, 3), rng=seed, key_added=f"run{seed}")
    bare = ad.AnnData(obs=board.obs, var=board.var, uns=board.uns)
    cq.tl.consensus(bare, ["run0", "run1", "run2"], method="kpmsce")
    assert scores(bare, "consensus") == (1, 1)
    with pytest.raises(InputError, match="no factors"):
        cq.get.reconstruction(bare, "consensus")


def test_a_gene_network_sharpens_weak_modules():
    adata = cq.datasets.checkerboard(20, 120, (2, 3), separation=0.8)
    module = adata.var["label"].cat.codes.to_numpy()
    edges = (module[:, None] == module) & (np.random.default_rng(1).random((120, 120)) < 0.1)
    adata.varp["network"] = sparse.csr_array(edges)
    cq.tl.ensemble(adata, "bcc", (2, 3), n_runs=3, mask=np.arange(120) >= 10)
    cq.tl.consensus(adata, method="kpmsce", key_added="plain")
    cq.tl.consensus(adata, method="kpmsce", column_graph="varp.network", gamma=5)
    assert scores(adata[:, 10:], "consensus")[1] > scores(adata[:, 10:], "plain")[1] + 0.15
    cq.tl.recut(adata, (2, 3), key_added="again")
    assert found(adata[:, 10:], "again") == found(adata[:, 10:], "consensus")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"rho": 1}, "`rho` must lie below 1"),
        ({"tau": 0}, "`tau` must lie between"),
        ({"eta": np.nan}, "`eta` must be a number"),
        ({"solver": "gradients"}, "Did you mean 'gradient'"),
        ({"row_graph": np.eye(80)}, "120 x 120"),
        ({"column_graph": -np.ones((80, 80))}, "0 or more"),
        ({"column_graph": "varp.absent"}, "Unknown matrix"),
        ({"counts": True}, "negative"),
        ({"axis": "obs"}, "ensemble of co-clusterings"),
    ],
)
def test_bad_parameters(board, params, message):
    cq.tl.ensemble(board, "bcc", 2, n_runs=1)
    with pytest.raises(InputError, match=message):
        cq.tl.consensus(board, method="kpmsce", **params)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_clusters": (2, 81)}, "81 clusters of 80 columns"),
        ({"n_clusters": (2, 3, 4)}, r"k or \(k, l\)"),
        ({"use": "obsm.X_pca"}, "Use X or a layer"),
        ({"transform": "count"}, "Did you mean 'counts'"),
    ],
)
def test_bad_arguments_leave_no_trace(board, arguments, message):
    board.obsm["X_pca"] = board.X[:, :5]
    with pytest.raises(InputError, match=message):
        cq.tl.consensus_cocluster(board, **arguments)
    assert not board.uns


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_clusters", [None, (1, 2)])
def test_identical_rows_are_refused(container, n_clusters):
    with pytest.raises(InputError, match="nothing to co-cluster"):
        cq.tl.consensus_cocluster(ad.AnnData(container(np.tile([0.1, 0.7, 0.3], (9, 1)))), n_clusters)


def test_blocks_need_both_axes(board):
    cq.tl.cluster(board, "kmeans", 2)
    with pytest.raises(InputError, match="clusters obs alone"):
        cq.get.blocks(board, "cq_kmeans")


def test_classic3_from_raw_counts(reference_data):
    adata = ad.read_h5ad(reference_data / "text/classic3.h5ad")
    cq.tl.consensus_cocluster(adata, 3)
    assert ari(adata.obs["label"], adata.obs["cocluster"]) > 0.95
