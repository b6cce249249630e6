import _thread
import copy
import logging
import pickle
import random
import signal
import threading
import time
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import coquorum as cq
from coquorum.plugin import Clusterer
from simulated import ari, codes, counts

FORMAT_1 = Path(__file__).with_name("format-1.h5ad")


def contents(adata):
    holders = (adata.obs, adata.var, adata.obsm, adata.varm)
    return [{name: np.asarray(holder[name]).tolist() for name in holder} for holder in holders], repr(adata.uns)


def failing(share):
    def fit(items, n_clusters, *, rng):
        if rng.random() < share:
            raise ZeroDivisionError("unlucky")
        return (items.values[:, 0] > 3).astype(int)

    return Clusterer("flaky", fit)


def test_a_few_failed_runs_are_dropped_and_recorded(blobs):
    with pytest.warns(UserWarning, match=r"Dropped \d of 20 runs of 'flaky'"):
        cq.tl.ensemble(blobs, failing(0.2), 2, n_runs=20)
    cq.tl.consensus(blobs)
    failed = cq.get.runs(blobs)["error"].str.contains("unlucky")
    assert 0 < failed.sum() == 20 - blobs.obsm["ensemble"].shape[1]
    assert (cq.get.runs(blobs)["weight"] == 0).equals(failed)


def test_a_method_that_mostly_fails_raises_and_leaves_the_old_result(blobs):
    cq.tl.ensemble(blobs, "kmeans", 3)
    before = contents(blobs)
    with pytest.raises(ZeroDivisionError, match="unlucky"):
        cq.tl.ensemble(blobs, ["kmeans", "pam", failing(0.9)], 2)
    assert contents(blobs) == before


@pytest.fixture
def keyboard():
    """A process that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("keyboard")
def test_ctrl_c_stops_the_threads_and_changes_nothing(blobs):
    started, before = [], contents(blobs)

    def fit(items, n_clusters):
        started.append(None)
        if len(started) == 3:
            _thread.interrupt_main()
        time.sleep(0.02)
        return np.zeros(len(items), int)

    with pytest.raises(KeyboardInterrupt):
        cq.tl.ensemble(blobs, Clusterer("slow", fit), 2, n_runs=500, n_jobs=2)
    assert len(started) < 250
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("coquorum")]
    assert contents(blobs) == before


def test_ctrl_c_in_the_middle_of_writing_is_rolled_back(blobs, monkeypatch):
    cq.tl.consensus(blobs, ["label"])
    blobs.obs["two"] = blobs.obs["label"] == "0"
    before, setter, calls = contents(blobs), ad.AnnData.uns.fset, []

    def interrupted(adata, value):
        calls.append(None)
        if len(calls) == 1:
            raise KeyboardInterrupt
        setter(adata, value)

    monkeypatch.setattr(ad.AnnData, "uns", ad.AnnData.uns.setter(interrupted))
    with pytest.raises(KeyboardInterrupt):
        cq.tl.consensus(blobs, ["two"])
    assert contents(blobs) == before


@pytest.mark.parametrize("name", ["consensus", "consensus_confidence", "consensus_outlier"])
def test_a_column_of_the_user_is_kept_under_the_default_key(blobs, name):
    blobs.obs[name] = "mine"
    before = contents(blobs)
    with pytest.raises(cq.InputError, match="not written by coquorum"):
        cq.tl.consensus(blobs, ["label"])
    assert contents(blobs) == before


def test_a_chosen_key_replaces_the_column_of_that_name_and_no_other(blobs):
    blobs.obs["type"], blobs.uns["type"], blobs.uns["spatial"] = "old", {"params": {}}, {"image": 1}
    blobs.obs["mine_confidence"] = 0.5
    cq.tl.consensus(blobs, ["label"], key_added="type")
    assert ari(blobs, "type") == 1
    before = contents(blobs)
    for key, slot in (("mine", "mine_confidence"), ("spatial", "spatial"), ("type_outlier", "type_outlier")):
        with pytest.raises(cq.InputError, match=f"'{slot}'. exists"):
            cq.tl.consensus(blobs, ["label"], key_added=key)
    assert contents(blobs) == before


def test_a_result_that_lost_its_record_in_a_concatenation_can_be_replaced(blobs):
    cq.tl.consensus_cluster(blobs)
    joined = ad.concat([blobs[:40], blobs[40:]])
    cq.tl.consensus_cluster(joined, key_added="consensus")
    assert ari(joined) == 1


REPLACING = {
    "recut": lambda adata: cq.tl.recut(adata, 2),
    "restrict_to": lambda adata: cq.tl.consensus_cluster(adata, 2, restrict_to=("consensus", ["NK"])),
    "again": cq.tl.consensus_cluster,
    "by name": lambda adata: cq.tl.cluster(adata, "kmeans", 2, key_added="consensus"),
}


@pytest.mark.parametrize("subset", [False, True])
@pytest.mark.parametrize("call", REPLACING)
def test_names_that_the_user_typed_are_never_lost(blobs, call, subset):
    cq.tl.consensus_cluster(blobs)
    blobs.obs["consensus"] = blobs.obs["consensus"].cat.rename_categories(["T", "B", "NK"])
    blobs.uns["consensus_colors"] = ["red", "green", "blue"]
    adata = blobs[10:].copy() if subset else blobs
    typed = adata.obs["consensus"].tolist()
    REPLACING[call](adata)
    assert adata.obs["consensus_edited"].tolist() == typed
    assert list(adata.uns["consensus_edited_colors"]) == ["red", "green", "blue"]
    assert "T" not in adata.obs["consensus"].cat.categories


def test_two_cells_swapped_by_hand_are_kept_and_sorting_is_no_edit(blobs):
    cq.tl.consensus_cluster(blobs)
    adata = blobs[::-1].copy()
    blobs.obs.loc[["cell0", "cell89"], "consensus"] = ["2", "0"]
    for each in (blobs, adata):
        cq.tl.recut(each, 2)
    assert blobs.obs.loc[["cell0", "cell89"], "consensus_edited"].tolist() == ["2", "0"]
    assert "consensus_edited" not in adata.obs


def test_cells_moved_by_hand_are_kept_each_time_and_untouched_labels_are_not(blobs):
    cq.tl.consensus_cluster(blobs)
    adata = blobs[::-1][5:].copy()
    cq.tl.recut(adata, 3)
    assert not adata.obs.columns.str.contains("edited").any()
    for name, cell in (("consensus_edited", "cell0"), ("consensus_edited_2", "cell1")):
        adata.obs.loc[cell, "consensus"] = "2"
        cq.tl.recut(adata, 3)
        assert adata.obs.loc[cell, name] == "2" != adata.obs.loc[cell, "consensus"]


def test_running_again_replaces_exactly_what_was_written(blobs):
    known = cq.Constraints.from_labels(blobs.obs["label"].iloc[::10])
    cq.tl.consensus_cluster(blobs, constraints=known, mask=np.arange(12) > 0)
    cq.tl.markers(blobs)
    blobs.uns["consensus_colors"], blobs.obs["consensus_notes"] = ["red"] * 3, "mine"
    cq.tl.consensus(blobs, ["label"], method="best")
    assert set(blobs.obs) == {"label", "consensus", "consensus_confidence", "consensus_outlier", "consensus_notes"}
    assert set(blobs.uns) == {"consensus", "consensus_ensemble"}
    assert set(blobs.obsm) == {"consensus_membership", "consensus_ensemble"}
    assert not [*blobs.var, *blobs.varm]


def test_a_view_gets_its_result_and_the_parent_does_not(blobs):
    cq.tl.consensus(blobs, ["label"])
    before, view = contents(blobs), blobs[:70]
    cq.tl.consensus(view, ["label"])
    cq.pp.center(blobs[:10])
    assert view.uns["consensus"]["n_clusters"] == 2
    assert contents(blobs) == before
    assert blobs.X[:10].mean() > 1


def test_replaced_runs_are_never_taken_for_the_old_ones(blobs):
    cq.tl.ensemble(blobs, "kmeans", 3)
    cq.tl.consensus(blobs)
    cq.tl.ensemble(blobs, "kmeans", 2)
    with pytest.raises(cq.InputError, match="replaced or removed"):
        cq.tl.recut(blobs, 2)


def test_tables_follow_subsetting_and_renaming(blobs):
    cq.tl.consensus_cluster(blobs)
    part = blobs[40:].copy()
    part.obs["consensus"] = part.obs["consensus"].cat.rename_categories(["B", "C"])
    assert cq.get.clusters(part)["size"].to_dict() == {"B": 30, "C": 20}
    assert (cq.get.membership(part).idxmax(axis=1) == part.obs["consensus"].astype(str)).all()
    cq.tl.recut(part, 2)
    assert ari(part) == 1


def test_no_global_state_changes(blobs):
    def state():
        root, ours = logging.getLogger(), logging.getLogger("coquorum")
        generators = pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002
        pools = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        return (
            generators,
            np.geterr(),
            copy.copy(warnings.filters),
            root.handlers[:],
            ours.handlers[:],
            ours.level,
            pools,
        )

    def work():
        cq.tl.consensus_cluster(blobs, n_jobs=2)
        cq.tl.consensus_cocluster(blobs, 3, n_jobs=2)
        cq.tl.ensemble(blobs, ["gaussian_mixture", "spectral"], 3, n_runs=2, n_jobs=2)

    work()  # libraries that load late set up their own filters and pools
    before = state()
    work()
    assert state() == before


def test_a_result_of_format_1_opens():
    adata = ad.read_h5ad(FORMAT_1)
    assert cq.get.clusters(adata)[["size", "annotation"]].to_numpy().tolist() == [[16, "A"], [12, "B"], [8, "C"]]
    assert cq.get.k_scores(adata, "monti").index.tolist() == [2, 3, 4]
    assert cq.get.markers(adata, n_top=1)["significant"].all()
    assert cq.get.blocks(adata).shape == (3, 3)
    assert cq.get.consensus_matrix(adata, "monti").shape == (36, 36)
    assert len(cq.get.runs(adata, "monti")) == 15
    keys = ["consensus", "monti", "cocluster", "cq_pam", "label_stability"]
    assert (cq.tl.validate(adata, keys, "ari", truth="label") == 1).all(axis=None)
    for key in keys[:3]:
        cq.tl.recut(adata, 3, key=key, key_added="again")
        np.testing.assert_array_equal(codes(adata, "again"), codes(adata, key))
    query = ad.AnnData(adata.X[[0, 20]], var=pd.DataFrame(index=adata.var_names))
    cq.tl.predict(query, adata)
    assert query.obs["consensus"].tolist() == ["0", "1"]


def test_format_1_is_migrated_on_reading_and_left_as_it_is(tmp_path):
    adata = ad.read_h5ad(FORMAT_1)
    before = contents(adata)
    cq.report(adata, tmp_path / "report.html")
    assert "from coquorum 0.1.0" in (tmp_path / "report.html").read_text("utf-8")
    assert contents(adata) == before
    cq.tl.recut(adata, 3, key_added="same")
    assert [adata.uns["same"][name] for name in ("format", "reason")] == [2, adata.uns["consensus"]["reason"]]
    adata.obs["consensus"] = adata.obs["consensus"].cat.rename_categories(["T", "B", "NK"])
    cq.tl.recut(adata, 4)
    assert adata.obs["consensus_edited"].value_counts().to_dict() == {"T": 16, "B": 12, "NK": 8}
    adata.write_h5ad(tmp_path / "again.h5ad")
    assert len(cq.get.clusters(ad.read_h5ad(tmp_path / "again.h5ad"))) == 4


def test_a_newer_format_gets_a_clear_message():
    adata = ad.read_h5ad(FORMAT_1)
    adata.uns["consensus"]["format"] = 3
    with pytest.raises(cq.InputError, match="format 3, and this coquorum reads up to 2"):
        cq.get.clusters(adata)


def test_cluster_names_with_slashes_can_be_saved(blobs, tmp_path):
    blobs.obs["type"] = blobs.obs["label"].cat.rename_categories(["CD4+/CD25 T", "B", "NK"])
    blobs.obs["odd"] = blobs.obs["label"].cat.rename_categories(["a/b", "a_b", "_index"])
    for key in ("type", "odd"):
        cq.tl.markers(blobs, key)
    cq.tl.stability(blobs, "type")
    blobs.write_h5ad(tmp_path / "a.h5ad")
    loaded = ad.read_h5ad(tmp_path / "a.h5ad")
    assert cq.get.markers(loaded, "odd", n_top=1)["cluster"].tolist() == ["a/b", "a_b", "_index"]
    assert cq.get.membership(loaded, "type_stability").columns[0] == "CD4+/CD25 T"


def test_constraints_outlive_new_names_of_the_items(blobs):
    cq.tl.consensus(blobs, ["label"], n_clusters=3, constraints=cq.Constraints(cannot_link=[("cell0", "cell3")]))
    blobs.obs_names = "x" + blobs.obs_names
    cq.tl.recut(blobs, 3)
    assert codes(blobs)[0] != codes(blobs)[3]


def test_counts_that_the_user_logs_afterwards_are_not_logged_twice():
    adata = counts([40, 40], 200)
    cq.tl.consensus_cluster(adata, 2)
    adata.X = np.log1p(adata.X)
    cq.tl.markers(adata)
    first = codes(adata) == 0
    expected = adata.X[first].mean(axis=0) - adata.X[~first].mean(axis=0)
    np.testing.assert_allclose(adata.varm["consensus_markers_difference"]["0"], expected, atol=1e-4)


@pytest.mark.parametrize("merge", ["same", "first"])
def test_the_runs_of_two_data_sets_are_never_taken_as_one_ensemble(blobs, merge):
    parts = [blobs[::2].copy(), blobs[1::2].copy()]
    for part in parts:
        cq.tl.ensemble(part, "kmeans", 3)
    joined = ad.concat(parts, uns_merge=merge)
    with pytest.raises(cq.InputError, match="joined with other data"):
        cq.tl.consensus(joined)
    cq.tl.ensemble(joined, "kmeans", 3)
    cq.tl.consensus(joined)
    assert ari(joined) == 1


def test_a_copy_of_a_record_and_an_annotation_in_place_are_the_users(blobs):
    cq.tl.consensus(blobs, ["label"])
    blobs.uns["backup"] = blobs.uns["consensus"]
    cq.tl.recut(blobs, 2)
    assert blobs.uns["backup"]["n_clusters"] == 3
    blobs.obs["consensus"] = np.resize(["T", "B"], 90)
    with pytest.raises(cq.InputError, match="not written by coquorum"):
        cq.tl.consensus(blobs, ["label"])


def test_outliers_that_the_user_flagged_are_kept(blobs):
    cq.tl.consensus_cluster(blobs)
    flagged = blobs.obs["consensus_outlier"] | (np.arange(blobs.n_obs) < 10)
    blobs.obs["consensus_outlier"] = flagged
    cq.tl.recut(blobs, 2)
    assert blobs.obs["consensus_outlier_edited"].tolist() == flagged.tolist()
