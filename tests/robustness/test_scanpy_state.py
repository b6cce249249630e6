"""Which matrix the one call takes, after the things that users do with scanpy."""

import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from scipy import sparse
from scipy.spatial.distance import cdist

import coquorum as cq
from simulated import ari, clouds


def used(adata, **arguments):
    cq.tl.consensus_cluster(adata, **arguments)
    return adata.uns["consensus"]["params"]["use"]


# scanpy 1.13 renames the argument, and older ones know only this name.
pytestmark = pytest.mark.filterwarnings("ignore:The argument use_rep is deprecated:FutureWarning")


def neighbors(adata, **arguments):
    sc.pp.neighbors(adata, transformer="sklearn", **arguments)


@pytest.fixture
def batches():
    """Three types in two batches that lie as far apart as the types, with a PCA and a corrected one."""
    adata = clouds([120, 100, 80], 60, separation=12)
    adata.obs["batch"] = batch = np.arange(300) % 2
    shift = np.random.default_rng(1).normal(0, 1.6, 60)
    adata.X += np.outer(batch, shift)
    sc.pp.pca(adata, 20)
    adata.obsm["X_fixed"] = adata.obsm["X_pca"] - np.outer(batch, shift @ adata.varm["PCs"])
    return adata


def balanced_graph(points, batch):
    """Each cell's three nearest neighbours in every batch, as BBKNN finds them."""
    distances = cdist(points, points)
    graph = np.zeros_like(distances)
    for columns in (np.flatnonzero(batch == each) for each in np.unique(batch)):
        nearest = columns[np.argsort(distances[:, columns], axis=1)[:, :3]]
        np.put_along_axis(graph, nearest, np.take_along_axis(distances, nearest, axis=1), axis=1)
    return sparse.csr_matrix(graph)


@pytest.mark.parametrize("recorded", [{"bbknn": {"trim": 60}}, {}])
def test_a_correction_that_is_in_the_graph_alone(batches, recorded):
    batches.obsp["distances"] = balanced_graph(batches.obsm["X_pca"], batches.obs["batch"].to_numpy())
    batches.uns["neighbors"] = {"params": {"use_rep": "X_pca", "metric": "euclidean", **recorded}}
    assert used(batches) == "obsp.distances"
    assert ari(batches) == 1
    with pytest.raises(cq.InputError, match="correction"):
        cq.tl.consensus_cluster(batches, metric="pearson")


@pytest.mark.parametrize("arguments", [{}, {"metric": "cosine"}, {"n_pcs": 5}, {"n_neighbors": 4}])
def test_a_plain_graph_stands_for_its_representation_after_subsetting_too(batches, arguments):
    neighbors(batches, **arguments)
    assert used(batches[::2].copy()) == used(batches) == "obsm.X_pca"
    assert used(batches, transform="none") == used(batches, mask=np.arange(60) > 0) == "X"


@pytest.mark.parametrize("key", ["X_fixed", "X_pca"])
def test_a_corrected_embedding_is_kept_or_the_conflict_named(batches, key):
    batches.obsm[key] = batches.obsm["X_fixed"]
    neighbors(batches, use_rep=key)
    assert used(batches, transform="none") == f"obsm.{key}"
    assert ari(batches) == 1
    for call in (cq.tl.consensus_cluster, lambda adata, **arguments: cq.tl.stability(adata, "label", **arguments)):
        for arguments in ({"mask": np.arange(60) > 0}, {"transform": "standardize"}):
            with pytest.raises(cq.InputError, match=f"{next(iter(arguments))}.*obsm.{key}.*use='X'"):
                call(batches, **arguments)
    assert used(batches, use="X", mask=np.arange(60) > 0) == "X"


def test_a_representation_that_is_gone_is_named(batches):
    neighbors(batches, use_rep="X_fixed")
    del batches.obsm["X_fixed"]
    with pytest.raises(cq.InputError, match=r"X_fixed.*no longer"):
        cq.tl.consensus_cluster(batches)


def test_another_embedding_beside_the_pca_is_named(batches, caplog):
    batches.obsm["X_umap"] = batches.obsm["X_pca"][:, :2]
    for _ in range(2):  # the second time, the result's own arrays are there too
        caplog.clear()
        assert used(batches) == "obsm.X_pca"
        assert "Taking obsm.X_pca. To cluster another matrix ('obsm.X_fixed')" in caplog.text


@pytest.mark.parametrize("then", ["nothing", "shuffle", "filter", "neighbors"])
@pytest.mark.parametrize("merge", [None, "first"])
def test_samples_that_each_have_their_own_pca(merge, then):
    whole, rng = clouds([150, 150, 150], 80, separation=12), np.random.default_rng(0)
    parts = [whole[rows].copy() for rows in np.array_split(rng.permutation(450), 3)]
    for part in parts:
        sc.pp.pca(part, 20)
    adata = ad.concat(parts, merge=merge, uns_merge=merge, label="sample" if then == "shuffle" else None)
    adata = adata[{"shuffle": rng.permutation(450), "filter": rng.random(450) < 0.9}.get(then, slice(None))].copy()
    if then == "neighbors":
        neighbors(adata)
    assert used(adata) == "X"
    assert ari(adata) == 1


@pytest.mark.parametrize("seed", range(10))
def test_one_pca_of_balanced_samples_is_kept(seed):
    adata = clouds([60, 60, 60], 80, seed=seed)
    adata.obs["sample"] = np.arange(180) % 2
    sc.pp.pca(adata, 5 + 5 * seed)
    assert used(adata, n_clusters=3) == "obsm.X_pca"


@pytest.mark.parametrize("with_neighbors", [True, False])
def test_a_few_markers_beside_a_pca_for_plotting(with_neighbors):
    adata = clouds([50] * 8, 24)
    sc.pp.pca(adata, 2)
    if with_neighbors:
        neighbors(adata)
    assert used(adata) == "X"
    assert ari(adata) == 1


def test_parameters_as_r_stores_them(batches):
    batches.uns["neighbors"] = {"params": {"use_rep": np.array(["X_fixed"], object), "n_pcs": np.array([10.0])}}
    assert used(batches) == "obsm.X_fixed"
    assert batches.uns["consensus"]["params"]["n_columns"] == 10


@pytest.mark.filterwarnings("ignore:.*(consolidated|Consolidated|autosharding|shard)")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_lazily_read_store(batches, container, tmp_path):
    neighbors(batches, use_rep="X_fixed", n_pcs=10)
    batches.X = container(batches.X)
    cq.tl.stability(batches, "label")
    batches.write_zarr(tmp_path / "a.zarr")
    adata = ad.experimental.read_lazy(tmp_path / "a.zarr")
    assert used(adata) == "obsm.X_fixed"
    assert ari(adata) == 1
    assert cq.get.clusters(adata, "label_stability")["size"].tolist() == [120, 100, 80]
    cq.tl.recut(adata, 2, key="label_stability", key_added="two")
    cq.tl.markers(adata)
    cq.tl.consensus_cocluster(adata, 3)
    assert cq.tl.validate(adata, "consensus", truth="label")["ari"].item() == 1
    cq.report(adata, tmp_path / "report.html")
    assert "fall into 3 clusters" in (tmp_path / "report.html").read_text("utf-8")


def test_a_graph_that_is_older_than_the_pca_is_no_correction(batches, caplog):
    neighbors(batches)
    part = batches[:, :55].copy()
    part.X = np.random.default_rng(2).normal(size=part.shape) + 3 * np.eye(55)[part.obs["label"].astype(int)]
    sc.pp.pca(part, 10)
    assert used(part) == "obsm.X_pca"
    assert "use='obsp.distances'" in caplog.text
    assert used(part, mask=np.arange(55) > 0) == "X"


def test_copies_of_the_same_cells_are_not_separate_pcas(batches):
    assert used(ad.concat([batches, batches], index_unique="-")) == "obsm.X_pca"


def test_a_column_of_lists_in_obs(batches):
    batches.obs["clones"] = [["a", "b"]] * 300
    assert used(batches) == "obsm.X_pca"


def test_new_cells_are_placed_in_the_clusters_of_a_graph(batches):
    reference, query = batches[30:].copy(), batches[::7].copy()
    reference.obsp["distances"] = balanced_graph(reference.obsm["X_pca"], reference.obs["batch"].to_numpy())
    reference.uns["neighbors"] = {"params": {"use_rep": "X_pca", "bbknn": {"trim": 60}}}
    assert used(reference) == "obsp.distances"
    cq.tl.predict(query, reference)
    assert ari(query) == 1
