"""Other methods, steps and parameters in the one call, and what it stores of them."""

from dataclasses import dataclass
from importlib.metadata import version
from types import SimpleNamespace

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, Birch
from sklearn.metrics import adjusted_rand_score

import coquorum as cq
import coquorum_example
from coquorum import steps
from coquorum.plugin import Clusterer, CoClusterer, ConsensusFunction, hookimpl, installed, registered
from simulated import ari, clouds, codes, counts


@pytest.fixture(autouse=True)
def _example():
    if any(each.name == "farthest_first" for each in installed(Clusterer)):
        yield
    else:
        with registered(coquorum_example):
            yield


@pytest.mark.parametrize("method", [each.name for each in installed(Clusterer)])
def test_any_clusterer_can_make_the_runs(blobs, method):
    cq.tl.consensus_cluster(blobs, methods=method, recipe=cq.Recipe(base_runs=steps.BaseRuns(n_runs=16)))
    assert cq.get.runs(blobs)["method"].tolist() == [method] * 16
    assert ari(blobs) == 1


def test_plugins_and_estimators_together(blobs):
    cq.tl.consensus_cluster(blobs, methods=["leiden", "farthest_first", Birch(threshold=0.1), DBSCAN(eps=3)])
    runs = cq.get.runs(blobs)
    assert runs["method"].value_counts().to_dict() == {"leiden": 28, "DBSCAN": 28, "farthest_first": 8, "Birch": 8}
    assert runs.loc[runs["method"] == "Birch", "n_clusters"].nunique() > 4
    assert list(blobs.uns["consensus"]["params"]["methods"]) == ["leiden", "farthest_first", "Birch", "DBSCAN"]
    assert ari(blobs) == 1


def test_a_methods_own_parameters_replace_the_ranges(blobs):
    methods = {"leiden": {"resolution": [0.5, 0.7]}, "hierarchical": {"n_clusters": 3, "linkage": "ward"}}
    cq.tl.consensus_cluster(blobs, methods=methods)
    runs = cq.get.runs(blobs).set_index("method")
    assert set(runs.loc["leiden", "resolution"]) == {0.5, 0.7}
    assert set(runs.loc["hierarchical", "n_clusters"]) == {3}


def test_a_plugin_that_takes_constraints_gets_them(blobs):
    seen = []

    def fit(items, n_clusters, *, rng, constraints):
        seen.append(constraints.must.tolist())
        return coquorum_example.farthest_first(items, n_clusters, rng=rng)

    cq.tl.consensus_cluster(blobs, methods=["leiden", Clusterer("guided", fit)], constraints=cq.Constraints([(0, 1)]))
    assert seen == [[[0, 1]]] * 16


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": "kmean"}, "Did you mean 'kmeans'"),
        ({"methods": "bcc"}, "is a co-clusterer"),
        ({"methods": {"leiden": {"resolutoin": 1}}}, "Did you mean 'resolution'"),
        ({"recipe": "fast"}, "must be a coquorum.Recipe"),
        ({"alpha": 2}, "between 0 and 1"),
    ],
)
def test_mistakes_are_named(blobs, arguments, message):
    with pytest.raises(cq.InputError, match=message):
        cq.tl.consensus_cluster(blobs, **arguments)


def test_a_step_in_the_wrong_place_is_refused():
    with pytest.raises(cq.InputError, match=r"`landmarks` must be a `steps.Landmarks`"):
        cq.Recipe(landmarks=500)


def test_the_example_recipe_survives_a_file(tmp_path):
    adata = clouds([300, 200, 100], 12)
    cq.tl.consensus_cluster(adata, recipe=coquorum_example.RECIPE)
    adata.write_h5ad(tmp_path / "a.h5ad")
    loaded = ad.read_h5ad(tmp_path / "a.h5ad")
    record = loaded.uns["consensus"]
    assert ari(loaded) == 1
    assert record["recipe"]["landmarks"]["step"] == "coquorum_example.EvenLandmarks"
    assert (record["details"]["n_landmarks"], record["version"]) == (200, version("coquorum"))
    cq.tl.recut(loaded, 2)
    assert loaded.obs["consensus"].nunique() == 2


def test_a_plugins_consensus_function_and_co_clusterer(blobs):
    cq.tl.consensus_cluster(blobs, 3, recipe=cq.Recipe(consensus=steps.Consensus("tightest")))
    assert (ari(blobs), blobs.uns["consensus"]["params"]["method"]) == (1, "tightest")
    cq.tl.consensus_cocluster(blobs, 3, methods=["two_way", "bcc"])
    assert ari(blobs, "cocluster") == 1
    assert set(cq.get.runs(blobs, "cocluster")["method"]) == {"two_way", "bcc"}


def test_a_step_of_your_own_that_a_recut_needs_is_missed_aloud(blobs):
    @dataclass(frozen=True)
    class Certain(steps.Confidence):
        def score(self, *args):
            result = super().score(*args)
            result.confidence[:] = 1
            return result

    cq.tl.consensus_cluster(blobs, recipe=cq.Recipe(confidence=Certain()))
    assert (blobs.obs["consensus_confidence"] == 1).all()
    with pytest.warns(cq.CoquorumWarning, match="Certain is not stored"):
        cq.tl.recut(blobs, 2)


def test_plugins_with_the_names_of_built_ins_change_nothing(blobs):
    def broken(*_):
        raise cq.InputError("the rival was called")

    rival = SimpleNamespace(
        coquorum_clusterers=hookimpl(
            lambda: [Clusterer("leiden", broken), Clusterer("kmeans", broken), CoClusterer("bcc", broken)]
        ),
        coquorum_consensus_functions=hookimpl(
            lambda: [ConsensusFunction(name, broken) for name in ("agglomerative", "rejoin", "kpmsce")]
        ),
    )
    with registered(rival, "rival"):
        for call, key in ((cq.tl.consensus_cluster, "consensus"), (cq.tl.consensus_cocluster, "cocluster")):
            call(blobs)
            assert ari(blobs, key) == 1
            cq.tl.recut(blobs, 2, key=key)


def test_a_change_to_one_step_leaves_the_draws_of_the_others_alone():
    def runs(**changed):
        seen = []

        def dice(items, n_clusters, *, rng):
            seen.append(rng.random())
            return np.arange(len(items)) % n_clusters

        recipe = cq.Recipe(landmarks=steps.Landmarks(n=60), descend=None, **changed)
        cq.tl.consensus_cluster(clouds([50, 50], 10), methods=Clusterer("dice", dice), recipe=recipe, n_jobs=1)
        return seen

    assert runs() == runs(learn_metric=steps.LearnMetric(pilot=steps.BaseRuns(n_runs=5)))


@pytest.mark.parametrize(
    ("sizes", "k", "method", "revised_by"),
    [
        ([40, 30, 20], None, "agglomerative", None),
        ([40, 30, 20], 3, "rejoin", None),
        ([40, 30, 20], range(4, 6), "rejoin", None),
        ([400, 300], 2, "agglomerative", None),
        ([800, 800], None, "agglomerative", "tree"),
        ([100], None, "agglomerative", "tree"),
    ],
)
def test_params_name_what_made_the_labels(sizes, k, method, revised_by):
    adata = clouds(sizes, 2 if revised_by else 12)
    cq.tl.consensus_cluster(adata, k)
    params = adata.uns["consensus"]["params"]
    assert (params["method"], params.get("revised_by")) == (method, revised_by)


def with_empty_cells():
    adata = counts([100, 80, 60], 300)
    adata.X[:3] = 0
    return adata


@pytest.mark.parametrize(
    "make",
    [
        lambda: clouds([800, 800], 2, 9),  # the runs' cut is merged
        lambda: clouds([10] * 10, 200, 30),  # and split
        lambda: clouds([200], 20),  # one cluster
        lambda: clouds([6000, 3000, 1500], 10, 5),  # landmarks
        with_empty_cells,
    ],
)
@pytest.mark.parametrize("guided", [False, True])
def test_a_recut_back_to_the_k_that_was_found_is_the_first_answer(make, guided, tmp_path):
    adata = make()
    cq.tl.consensus_cluster(adata, constraints=cq.Constraints([(5, adata.n_obs - 1)]) if guided else None)
    adata.write_zarr(tmp_path / "a.zarr")
    first, k = ad.read_zarr(tmp_path / "a.zarr"), adata.uns["consensus"]["n_clusters"]
    adata = first.copy()
    cq.tl.recut(adata, k, key_added="copy")
    other = k - 1 if k > 5 else k + 2
    cq.tl.recut(adata, other)
    assert adata.obs["consensus"].nunique() == other
    assert adjusted_rand_score(codes(adata), first.obsm["consensus_cuts"][str(other)]) >= (
        0.95 if guided or adata.n_obs > 5000 else 1
    )
    cq.tl.recut(adata, range(k, k + 4))
    for key in ("copy", "consensus"):
        np.testing.assert_array_equal(codes(adata, key), codes(first))
        np.testing.assert_array_equal(adata.obs[f"{key}_outlier"], first.obs["consensus_outlier"])
        np.testing.assert_allclose(adata.obs[f"{key}_confidence"], first.obs["consensus_confidence"], atol=1e-5)
        assert [adata.uns[key][name] for name in ("reason", "p_value")] == [
            first.uns["consensus"][name] for name in ("reason", "p_value")
        ]
        pd.testing.assert_frame_equal(cq.get.k_scores(adata, key), cq.get.k_scores(first))


def test_a_recut_of_a_small_part_of_large_data():
    adata = clouds([20_000, 10_000, 300, 300], 10)
    cq.tl.consensus_cluster(adata)
    part = adata[29_900:].copy()
    cq.tl.recut(part, 3)
    assert ari(part) == 1
    cq.tl.recut(part, 4)
    assert part.obs["consensus"].nunique() == 4


@pytest.mark.parametrize("transform", ["auto", "standardize"])
def test_predict_needs_nothing_of_the_references_matrix(transform, tmp_path):
    adata = counts([100, 80, 60], 400)
    adata.X = adata.X if transform == "auto" else np.log1p(1000 * adata.X / adata.X.sum(axis=1, keepdims=True))
    reference, query = adata[::2].copy(), adata[1::2, ::-1][:, 8:].copy()
    cq.tl.consensus_cluster(reference, transform=transform)
    cq.tl.predict(query, reference, key_added="before")
    reference.X = np.zeros_like(reference.X)
    reference.write_h5ad(tmp_path / "a.h5ad")
    cq.tl.predict(query, ad.read_h5ad(tmp_path / "a.h5ad")[:, :5].copy())
    assert ari(query) > 0.95
    np.testing.assert_array_equal(query.obs["consensus_confidence"], query.obs["before_confidence"])


def test_predict_gives_the_references_own_items_their_clusters():
    adata = clouds([5000, 4000, 3000], 10, 6)
    cq.tl.consensus_cluster(adata)
    query = ad.AnnData(adata.X[::7])
    cq.tl.predict(query, adata)
    assert (codes(query) == codes(adata)[::7]).mean() > 0.995


def test_predict_follows_a_reference_that_was_logged_after_clustering():
    adata = counts([100, 80, 60], 400)
    reference, query = adata[::2].copy(), adata[1::2].copy()
    cq.tl.consensus_cluster(reference)
    for part in (reference, query):
        part.X = np.log1p(1000 * part.X / part.X.sum(axis=1, keepdims=True))
    cq.tl.predict(query, reference)
    assert ari(query) > 0.95
