"""The tree that the one call returns: its levels, the kinds of its splits, and what it leaves unsplit."""

from itertools import pairwise

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph

import coquorum as cq
from simulated import ari, atlas, clouds, codes, counts

LEVELS = ["consensus_coarse", "consensus", "consensus_fine"]
# So few that most types have too few of them.
FEW_LANDMARKS = cq.Recipe(landmarks=cq.steps.Landmarks(n=300))


def kinds(adata, key="consensus"):
    frame = adata.obs if key in adata.obs else adata.var
    return cq.get.tree(adata, key, n_markers=0).loc[frame[key].cat.categories, "kind"]


def assert_nested(frame, levels=LEVELS):
    for upper, lower in pairwise(levels):
        assert (frame.groupby(lower, observed=True)[upper].nunique() == 1).all()


@pytest.fixture(scope="module")
def nested():
    adata = atlas(6000, 40, 5)
    cq.tl.consensus_cluster(adata, recipe=FEW_LANDMARKS)
    return adata


def test_the_descent_finds_the_types_that_the_first_runs_miss(nested):
    assert ari(nested) > 0.995
    assert nested.obs["consensus"].nunique() == 40
    assert ari(nested, "consensus_coarse", "class") == 1
    assert set(kinds(nested)) == {"distinct"}
    shallow = nested.copy()
    cq.tl.consensus_cluster(shallow, recipe=cq.Recipe(landmarks=FEW_LANDMARKS.landmarks, descend=None))
    assert shallow.obs["consensus"].nunique() < 30


def test_membership_and_confidence_reach_below_the_first_runs(nested):
    membership = cq.get.membership(nested).to_numpy()
    np.testing.assert_allclose(membership.sum(axis=1), 1, atol=1e-3)
    assert (membership.argmax(axis=1) == codes(nested)).mean() > 0.97
    assert nested.obs["consensus_confidence"].median() > 0.6
    assert nested.obs["consensus_coarse_confidence"].median() > 0.8


def test_the_table_describes_the_columns(nested):
    table = cq.get.tree(nested)
    assert table.index.is_unique
    assert table.loc[table["parent"].isna(), "size"].tolist() == [6000]
    below = table.groupby("parent")["size"].sum()
    assert below.to_dict() == table.loc[below.index, "size"].to_dict()
    sizes = nested.obs["consensus"].value_counts()
    assert table.loc[sizes.index, "size"].tolist() == sizes.tolist()
    assert (table["p_value"].dropna() <= 0.05).all()


def test_with_k_given_the_types_are_the_same():
    adata = atlas(3000, 36, 4)
    cq.tl.consensus_cluster(adata, 36, recipe=FEW_LANDMARKS)
    assert adata.obs["consensus"].nunique() == 36
    assert ari(adata) > 0.98


def test_confidence_is_low_where_a_cluster_hides_types(nested):
    adata = nested.copy()
    cq.tl.recut(adata, 5)
    assert ari(adata, truth="class") == 1
    assert adata.obs["consensus_confidence"].median() < 0.5 < adata.obs["consensus_fine_confidence"].median()
    assert ari(adata, "consensus_fine") > 0.995


def test_recut_follows_the_tree_and_then_the_runs(nested):
    adata = nested.copy()
    for k in (3, 20, 43):
        cq.tl.recut(adata, k, key_added=f"k{k}")
        assert adata.obs[f"k{k}"].nunique() == k
    assert_nested(adata.obs, ["k3", "k20", "consensus", "k43"])
    assert set(kinds(adata, "k20")) == {"distinct"}
    table = cq.get.tree(adata, "k43", n_markers=0)
    assert table.loc[table["kind"] == "unsupported", "p_value"].isna().tolist() == [True] * 6
    assert adata.uns["k43"]["reason"].startswith("The data does not support 3 of the 42 splits.")


def test_the_tree_follows_saving_subsetting_and_renaming(nested, tmp_path):
    nested.copy().write_h5ad(tmp_path / "a.h5ad")
    adata = ad.read_h5ad(tmp_path / "a.h5ad")
    pd.testing.assert_frame_equal(cq.get.tree(adata), cq.get.tree(nested))
    adata = adata[adata.obs["class"] < 2].copy()
    adata.obs["consensus"] = adata.obs["consensus"].cat.rename_categories({"0": "root"})
    table = cq.get.tree(adata)
    assert table.index.is_unique
    assert table["size"].max() == adata.n_obs
    assert table.loc["root", "size"] == (adata.obs["consensus"] == "root").sum()
    cq.tl.recut(adata, 2)
    assert ari(adata, truth="class") == 1


def test_new_items_reach_the_rare_types(nested):
    query = nested[::3].copy()
    query.X = query.X + np.random.default_rng(0).normal(0, 0.3, query.shape).astype(np.float32)
    cq.tl.predict(query, nested, key_added="predicted")
    assert (query.obs["predicted"] == query.obs["consensus"]).mean() > 0.99


def test_threads_change_nothing(nested):
    adata = atlas(6000, 40, 5)
    cq.tl.consensus_cluster(adata, recipe=FEW_LANDMARKS, n_jobs=1)
    pd.testing.assert_frame_equal(adata.obs, nested.obs)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.integers(2, 60), min_size=2, max_size=6), st.floats(0, 12), st.none() | st.integers(1, 4))
def test_levels_are_nested_and_a_fine_name_shows_its_parent(sizes, separation, k):
    adata = clouds(sizes, 8, separation)
    cq.tl.consensus_cluster(adata, k)
    assert_nested(adata.obs)
    assert (adata.obs["consensus_fine"].str.split(".").str[0] == adata.obs["consensus"].astype(str)).all()
    assert k is not None or "unsupported" not in set(cq.get.tree(adata)["kind"])
    assert adata.obs.filter(like="confidence").stack().between(0, 1).all()


def curve(t, rng):
    return 12 * np.column_stack([np.cos(np.pi * t), np.sin(np.pi * t)])


def branch(t, rng):
    return 15 * t[:, None] * np.eye(3)[rng.integers(3, size=len(t))]


@pytest.mark.parametrize("shape", [curve, branch])
def test_a_continuum_is_a_gradient(shape):
    rng = np.random.default_rng(0)
    path = shape(rng.random(1500), rng)
    axes = np.linalg.qr(rng.normal(size=(20, path.shape[1])))[0].T
    adata = ad.AnnData(path @ axes + rng.normal(size=(1500, 20)))
    cq.tl.consensus_cluster(adata)
    assert adata.obs["consensus"].nunique() > 2
    assert set(cq.get.tree(adata)["kind"].dropna()) == {"gradient"}


@pytest.mark.parametrize("are_counts", [False, True])
def test_doublets_are_a_mixture(are_counts):
    x = (counts([400] * 3, 600) if are_counts else clouds([400] * 3, 30, 20)).X
    first, second = (
        np.random.default_rng(0).multinomial(1000, row / row.sum(axis=1, keepdims=True)) if are_counts else row / 2
        for row in (x[:60].astype(float), x[400:460].astype(float))
    )
    adata = ad.AnnData(np.vstack([x, first + second]).astype(np.float32))
    cq.tl.consensus_cluster(adata)
    assert kinds(adata).to_dict() == {"0": "distinct", "1": "distinct", "2": "distinct", "3": "mixture"}
    assert (adata.obs["consensus"][1200:] == "3").mean() > 0.9


@pytest.mark.parametrize("k", [3, range(3, 6)])
def test_noise_with_k_given_is_unsupported_and_has_no_markers(k):
    adata = clouds([300], 20)
    cq.tl.consensus_cluster(adata, k)
    assert set(kinds(adata)) == {"unsupported"}
    assert adata.uns["consensus"]["reason"].startswith("The data does not support")
    cq.tl.markers(adata)
    assert not cq.get.markers(adata)["significant"].any()
    assert not cq.get.tree(adata)["markers"].any()
    adata.obs["copy"] = adata.obs["consensus"]
    cq.tl.markers(adata, "copy")
    assert cq.get.markers(adata, "copy")["significant"].any()


def test_markers_are_significant_only_across_the_supported_split():
    x = np.random.default_rng(0).normal(size=(600, 12))
    x[:, 1] *= 2
    x[:150, 0] += 12
    adata = ad.AnnData(x)
    cq.tl.consensus_cluster(adata, 3)
    assert sorted(kinds(adata)) == ["distinct", "unsupported", "unsupported"]
    cq.tl.markers(adata)
    assert set(cq.get.markers(adata).query("significant")["name"]) == {"0"}
    assert cq.get.tree(adata).loc[adata.obs["consensus"].iloc[0], "markers"].split(", ")[0] == "0"


def test_a_split_that_constraints_force_has_no_p_value():
    adata = clouds([200], 10)
    ends = adata.X[:, 0].argmin(), adata.X[:, 0].argmax()
    cq.tl.consensus_cluster(adata, constraints=cq.Constraints(cannot_link=[ends]))
    assert codes(adata)[ends[0]] != codes(adata)[ends[1]]
    table = cq.get.tree(adata).iloc[1:]
    assert table["kind"].tolist() == ["constrained"] * 2
    assert table["p_value"].isna().all()


@pytest.mark.parametrize("soft", [False, True])
def test_coarse_known_labels_leave_the_subtypes(soft):
    adata = atlas(2000, 12, 3)
    known = adata.obs["class"].astype(str).where(np.arange(2000) % 10 == 0)
    cq.tl.consensus_cluster(adata, constraints=cq.Constraints.from_labels(known, soft=soft))
    assert soft or adata.uns["consensus"]["unmet"].empty
    assert ari(adata, "consensus_fine") > 0.97
    assert_nested(adata.obs)


def test_genes_get_a_tree():
    adata = atlas(900, 9, 3).T.copy()
    cq.tl.consensus_cluster(adata, axis="var")
    assert ari(adata, "consensus_var") > 0.99
    assert ari(adata, "consensus_var_coarse", "class") == 1
    assert set(kinds(adata, "consensus_var")) == {"distinct"}
    noise = clouds([12], 800)
    cq.tl.consensus_cluster(noise, axis="var")
    assert noise.var["consensus_var"].nunique() == 1


@pytest.mark.parametrize(("make", "n_clusters"), [(lambda: atlas(2000, 12, 3), 12), (lambda: clouds([1500], 5), 1)])
def test_a_graph_gets_a_tree(make, n_clusters):
    adata = make()
    adata.obsp["d"] = kneighbors_graph(adata.X, 15, mode="distance")
    cq.tl.consensus_cluster(adata, use="obsp.d", metric="precomputed")
    assert adata.obs["consensus"].nunique() == n_clusters
    assert ari(adata) > 0.99


def test_stability_says_what_should_merge_and_what_hides_more():
    adata = clouds([300, 100, 100, 100], 10)
    truth, is_left = adata.obs["label"].to_numpy(), adata.X[:, 0] < np.median(adata.X[:300, 0])
    adata.obs["mine"] = np.select([truth == 1, truth > 1, is_left], ["real", "two", "left"], "right")
    cq.tl.stability(adata, "mine")
    assert (adata.obs["mine_stability"].astype(str) == adata.obs["mine"]).all()
    table = cq.get.tree(adata, "mine_stability")
    assert table.loc[["left", "right", "real", "two"], "kind"].tolist() == ["unsupported"] * 2 + ["distinct"] * 2
    assert table.loc["left", "parent"] == table.loc["right", "parent"]
    assert sorted(table.index[table["parent"] == "two"]) == ["two.1", "two.2"]
    confidence = cq.get.clusters(adata, "mine_stability")["confidence"]
    assert confidence["two"] < 0.5 < confidence["real"]


def with_faint_subtypes():
    """Three types, of which the first has two subtypes that a PCA of three components leaves out."""
    rng, label = np.random.default_rng(0), np.repeat(np.arange(4), [150, 150, 300, 300])
    x = rng.normal(size=(900, 400))
    for genes, cells in ((slice(60), label == 2), (slice(60, 120), label == 3)):
        x[cells, genes] += 3
    x[label == 1, 200:230] += 1.4
    x[label > 1, 300:] += rng.normal(size=(600, 3)) @ rng.normal(size=(3, 100))
    adata = ad.AnnData(x.astype(np.float32), obsm={"X_pca": PCA(5, svd_solver="full").fit_transform(x)})
    adata.obs["label"], adata.obs["type"] = label, label.clip(1).astype(str)
    return adata


def test_genes_are_chosen_afresh_behind_a_plain_pca_alone():
    adata = with_faint_subtypes()
    adata.varm["PCs"] = PCA(5, svd_solver="full").fit(adata.X).components_.T
    cq.tl.consensus_cluster(adata)
    assert adata.uns["consensus"]["params"]["use"] == "obsm.X_pca"
    assert ari(adata, "consensus_fine") > 0.99
    cq.tl.consensus_cluster(adata, restrict_to=("type", "1"), key_added="inside")
    assert ari(adata[:300], "inside") > 0.98
    adata.obsm["X_corrected"] = adata.obsm["X_pca"]
    cq.tl.consensus_cluster(adata, use="obsm.X_corrected")
    assert adata.obs["consensus_fine"].nunique() == 3


def test_a_batch_that_the_components_lack_does_not_come_back():
    adata = clouds([300, 300], 300, 14)
    adata.obsm["X_pca"] = PCA(20, svd_solver="full").fit_transform(adata.X)
    adata.X = adata.X + np.outer(np.arange(600) % 2, np.random.default_rng(0).normal(0, 0.5, 300))
    cq.tl.consensus_cluster(adata)
    assert ari(adata, "consensus_fine") == 1


def test_the_descent_reads_a_matrix_on_disk(tmp_path):
    adata = with_faint_subtypes()
    ad.AnnData(sparse.csr_matrix(adata.X), adata.obs).write_h5ad(tmp_path / "a.h5ad")
    backed = ad.read_h5ad(tmp_path / "a.h5ad", backed="r")
    recipe = cq.Recipe(n_sample=200, embed=cq.steps.Embed(n_components=2), descend=cq.steps.Descend(n_sample=150))
    cq.tl.consensus_cluster(backed, recipe=recipe)
    assert ari(backed, "consensus_fine") > 0.95


@pytest.mark.parametrize("n_features", [100, 101])
def test_a_shift_of_all_features_can_be_the_groups(n_features):
    adata = ad.AnnData(np.random.default_rng(0).normal(size=(200, n_features)) + 0.55 * (np.arange(200)[:, None] % 2))
    adata.obs["label"] = np.arange(200) % 2
    cq.tl.consensus_cluster(adata)
    assert ari(adata) > 0.85


@pytest.mark.parametrize("rows", [np.arange(400).repeat(5), np.random.default_rng(0).integers(400, size=400)])
def test_copies_give_the_clusters_of_the_distinct_rows(rows):
    original = clouds([160, 120, 80, 40], 20)
    adata = ad.AnnData(original.X[rows])
    adata.obs["label"] = original.obs["label"].to_numpy()[rows]
    cq.tl.consensus_cluster(adata)
    assert ari(adata) == 1


def test_a_handful_of_cells_is_a_cluster_or_flagged():
    adata = clouds([1500, 800, 394, 6], 50, 11)
    cq.tl.consensus_cluster(adata)
    rare = adata.obs.iloc[-6:]
    assert ari(adata) == 1 or rare["consensus_outlier"].all()


def test_a_result_without_a_tree_says_so(blobs):
    cq.tl.ensemble(blobs, "kmeans", 3)
    cq.tl.consensus(blobs)
    with pytest.raises(cq.InputError, match="has no tree"):
        cq.get.tree(blobs)


@pytest.mark.parametrize(("level", "column"), [("coarse", 0), ("cluster", 1), ("fine", 2)])
def test_the_plot_has_a_branch_per_node_and_names_its_tips(nested, level, column):
    ax, sizes = cq.pl.tree(nested.copy(), level=level, show=False), nested.obs[LEVELS[column]].value_counts()
    assert sum(len(lines.get_segments()) for lines in ax.collections) == 2 * len(sizes) - 2
    written = {label.get_text() for label in ax.child_axes[0].get_yticklabels()}
    assert written == {f"{name} ({size:,})" for name, size in sizes.items()}


@pytest.mark.parametrize("mine", [np.arange(400) % 2, np.arange(400) < 5])
def test_structure_in_a_node_does_not_support_a_split_that_ignores_it(mine):
    adata = clouds([200, 200], 20)
    adata.obs["mine"] = mine
    cq.tl.stability(adata, "mine")
    assert set(kinds(adata, "mine_stability")) == {"unsupported"}


def test_a_recut_that_constraints_keep_from_the_tree_keeps_the_fine_level():
    adata = atlas(1200, 12, 3)
    cq.tl.consensus_cluster(
        adata, constraints=cq.Constraints(cannot_link=[np.flatnonzero(adata.obs["label"] == 0)[:2]])
    )
    cq.tl.recut(adata, 3)
    assert adata.obs["consensus"].nunique() == 3
    assert adata.uns["consensus"]["unmet"].empty
    assert ari(adata, "consensus_fine") > 0.95
    assert_nested(adata.obs)


def test_a_recut_of_the_users_clusters_follows_their_tree():
    adata = atlas(1200, 12, 3)
    cq.tl.stability(adata, "class")
    cq.tl.recut(adata, 12, key="class_stability", key_added="types")
    assert ari(adata, "types") > 0.99


def test_fewer_clusters_than_asked_for_come_with_the_reason():
    adata = atlas(400, 14, 3, 2)
    known = adata.obs["class"].astype(str).where(np.arange(400) % 3 == 0)
    cq.tl.consensus_cluster(adata, constraints=cq.Constraints.from_labels(known))
    assert all(labels.nunique() == int(k) for k, labels in adata.obsm["consensus_cuts"].items())
    with pytest.warns(cq.CoquorumWarning, match="not the number asked for"):
        cq.tl.recut(adata, 18)


def test_a_method_that_fails_on_a_small_cluster_leaves_it_whole():
    class NeedsMany(KMeans):
        def fit_predict(self, x, y=None):
            if len(x) < 400:
                raise ValueError("too few")
            return super().fit_predict(x)

    adata = clouds([200, 200, 20, 20], 20, 12)
    adata.X[400:] += 8
    cq.tl.consensus_cluster(adata, 3, methods=NeedsMany(n_init=1))
    assert adata.obs["consensus_fine"].nunique() == 3


def test_splits_that_subsetting_removed_are_gone(nested):
    adata = nested[nested.obs["consensus"] == "3"].copy()
    assert len(cq.get.tree(adata)) == 1
    cq.tl.recut(adata, 2)
    assert adata.uns["consensus"]["reason"].startswith("The data does not support the split.")
    assert np.isnan(adata.uns["consensus"]["p_value"])
