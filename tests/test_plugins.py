import os
import subprocess
import sys
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numba import TypingError
from scipy import sparse

import coquorum as cq
import coquorum_example
from coquorum.core import Items, dense, kernel
from coquorum.plugin import (
    Algorithm,
    Clusterer,
    CoClusterer,
    ConsensusFunction,
    PluginError,
    Result,
    Validator,
    _registry,
    hookimpl,
    installed,
    registered,
    testing,
)

CHECKS = {
    Clusterer: testing.check_clusterer,
    CoClusterer: testing.check_coclusterer,
    ConsensusFunction: testing.check_consensus_function,
    Validator: testing.check_validator,
}
with registered(coquorum_example):
    RECORDS = installed(Algorithm)


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_built_ins_and_the_example_conform(record):
    CHECKS[type(record)](record)


def blind(items, n_clusters, *, rng):
    return rng.integers(n_clusters, size=len(items))


def unseeded(items, n_clusters):
    return np.random.default_rng().integers(n_clusters, size=len(items))


def global_seed(items, n_clusters):
    return np.random.randint(n_clusters, size=len(items))  # noqa: NPY002


def vandal(items, n_clusters, *, rng):
    values = items.values
    values.flags.writeable = True
    values[0, 0] += 1
    return coquorum_example.farthest_first(items, n_clusters, rng=rng)


def first_label(labels):
    return labels[0]


def blind_on_both_axes(items, n_clusters, *, rng):
    return blind(items, n_clusters[0], rng=rng), blind(items.T, n_clusters[1], rng=rng)


def upset_by_constraints(items, n_clusters, *, rng, constraints=None):
    return (blind if constraints else coquorum_example.farthest_first)(items, n_clusters, rng=rng)


def demanding(ensemble, n_clusters, *, constraints, min_cluster_size):
    return ensemble.complete(ensemble.labels[:, 0])


def every_size(items, n_clusters, *, rng):
    rows, columns = zip(*(coquorum_example.two_way(items, sizes, rng=rng) for sizes in n_clusters), strict=True)
    return np.column_stack(rows), np.column_stack(columns)


@pytest.mark.parametrize("record", [ConsensusFunction("a", demanding), CoClusterer("a", every_size, all_k=True)])
def test_the_kit_calls_a_function_as_the_engine_would(record):
    CHECKS[type(record)](record)


@pytest.mark.parametrize(
    ("record", "promise"),
    [
        (Clusterer("a", blind), "find three plain groups"),
        (Clusterer("a", unseeded), "same answer"),
        (Clusterer("a", global_seed), "only from `rng`"),
        (Clusterer("a", vandal), "inputs alone"),
        (Clusterer("a", lambda items, n_clusters: None), "picklable"),
        (Clusterer("a", upset_by_constraints), "three plain groups, given the euclidean geometry and constraints"),
        (CoClusterer("a", blind_on_both_axes, geometries=("angular",)), "find three plain groups"),
        (ConsensusFunction("a", blind, needs_k=True), "find three plain groups"),
        (Validator("a", first_label), "ignore the names"),
        (Validator("a", coquorum_example.balance), "score the truth higher"),
    ],
)
def test_the_kit_catches_a_broken_promise(record, promise):
    with pytest.raises(AssertionError, match=promise):
        CHECKS[type(record)](record)


@pytest.mark.parametrize("returned", [None, np.zeros(3, int), np.zeros(90), ["a"] * 90, (np.zeros(90, int),) * 2])
def test_wrong_labels_name_the_plugin(blobs, returned):
    with pytest.raises(PluginError, match="'faulty'"):
        cq.tl.cluster(blobs, Clusterer("faulty", lambda items, k: returned), 3)
    with pytest.raises(PluginError, match="'faulty'"):
        cq.tl.consensus(blobs, ["label"], method=ConsensusFunction("faulty", lambda runs, k: returned))


def test_other_wrong_returns_name_the_plugin(blobs):
    short = Result(np.zeros(90, int), arrays={"x": np.zeros(3)})
    with pytest.raises(PluginError, match="'faulty' must return 90 rows"):
        cq.tl.consensus(blobs, ["label"], method=ConsensusFunction("faulty", lambda runs, k: short))
    with pytest.raises(PluginError, match="'faulty' must return row labels and column labels"):
        cq.tl.cluster(blobs, CoClusterer("faulty", lambda items, k: np.zeros(90, int)), 3)
    with pytest.raises(PluginError, match="'faulty' must return one number"):
        cq.tl.validate(blobs, "label", Validator("faulty", lambda labels: "good"))


def zero(array):
    (array.data if sparse.issparse(array) else array)[...] = 0


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize(
    "reach",
    [
        lambda items: items.values,
        lambda items: items.T.values,
        lambda items: items.subset(np.arange(9)).values,
        lambda items: items.embedding,
        lambda items: items.distances,
        lambda items: items.shared_distances()[0],
        lambda items: items.twins,
        lambda items: items.components(2),
        lambda items: items.neighbors(2),
    ],
)
def test_a_plugin_cannot_write_to_the_data(blobs, container, reach):
    x, blobs.X = blobs.X.copy(), container(blobs.X)
    with pytest.raises(PluginError, match="'faulty' must leave its inputs alone"):
        cq.tl.cluster(blobs, Clusterer("faulty", lambda items, k: zero(reach(items)), sparse=True), 3)
    np.testing.assert_array_equal(dense(blobs.X), x)
    zero(blobs.X)  # the user still can


@pytest.mark.parametrize("name", ["labels", "weights", "n_clusters", "slots", "run_of", "is_cluster", "is_unseen"])
def test_a_plugin_cannot_write_to_the_runs(blobs, name):
    with pytest.raises(PluginError, match="inputs alone"):
        cq.tl.consensus(blobs, ["label"], method=ConsensusFunction("faulty", lambda runs, k: zero(getattr(runs, name))))


@pytest.mark.parametrize("name", ["pairs", "together", "hard", "linked", "groups", "apart"])
def test_a_plugin_cannot_write_to_the_constraints(blobs, name):
    faulty = Clusterer("faulty", lambda items, k, constraints: zero(getattr(constraints, name)))
    with pytest.raises(PluginError, match="inputs alone"):
        cq.tl.cluster(blobs, faulty, 3, constraints=cq.Constraints.from_labels(blobs.obs["label"][::10]))


@pytest.mark.parametrize("score", [lambda labels: zero(labels), lambda labels, truth: zero(truth)])
def test_a_validator_cannot_write_to_the_labels(blobs, score):
    with pytest.raises(PluginError, match="inputs alone"):
        cq.tl.validate(blobs, "label", Validator("faulty", score), truth="label")


def test_a_kernel_cannot_write_to_the_data(blobs):
    @kernel
    def overwrite(x):
        x[0, 0] = 0

    with pytest.raises(TypingError, match="readonly"):
        overwrite(Items(blobs.X).values)


def test_the_data_is_not_copied_and_a_sparse_view_is_the_caller_s_own(blobs):
    assert np.shares_memory(Items(blobs.X).values, blobs.X)
    items = Items(x := sparse.csr_array(blobs.X))
    view = items.values
    assert np.shares_memory(view.data, x.data)
    view.data = -view.data
    np.testing.assert_array_equal(items.values.toarray(), blobs.X)


def test_what_is_stored_is_writable(blobs):
    def views(runs, k, items):
        return Result(runs.labels[:, 0], arrays={"two": items.components(2)}, weights=runs.weights)

    cq.tl.consensus_cluster(blobs, key_added="one", constraints=cq.Constraints.from_labels(blobs.obs["label"][::10]))
    cq.tl.consensus_cocluster(blobs, (3, 3))
    cq.tl.ensemble(blobs, "kmeans", 3, n_runs=2)
    cq.tl.consensus(blobs, "ensemble", method=ConsensusFunction("views", views))
    holders = [blobs.obsm, blobs.varm, *blobs.uns.values()]
    arrays = [(name, x) for holder in holders for name, x in holder.items() if isinstance(x, np.ndarray)]
    assert "consensus_two" in dict(arrays)
    assert [name for name, x in arrays if not x.flags.writeable] == []


def test_a_name_clash_names_both_providers(blobs):
    rival = SimpleNamespace(coquorum_clusterers=hookimpl(lambda: [Clusterer("kmeans", blind)]))
    with registered(rival, "rival"), pytest.raises(cq.InputError, match="'coquorum', 'rival'"):
        cq.tl.cluster(blobs, "kmeans", 3)
    cq.tl.cluster(blobs, "kmeans", 3)


def test_a_broken_plugin_is_skipped_with_a_warning(monkeypatch):
    entries = [EntryPoint("bad", "no_such_module", "coquorum"), EntryPoint("good", "coquorum_example", "coquorum")]
    monkeypatch.setattr(_registry, "entry_points", lambda group: entries)
    with pytest.warns(UserWarning, match="Skipped the plugin 'bad'"):
        found = _registry._installed.__wrapped__()
    assert "farthest_first" in [record.name for record, _ in found]


@pytest.mark.skipif(find_spec("pip") is None, reason="needs pip")
def test_the_example_installs_with_pip_and_runs(tmp_path):
    example = Path(__file__).parents[1] / "plugins/example"
    pip = ["-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target", tmp_path, example]
    subprocess.run([sys.executable, *pip], check=True, capture_output=True)
    script = """
import coquorum as cq
from coquorum._cli import main
adata = cq.datasets.blobs(60, separation=20)
cq.tl.ensemble(adata, "farthest_first", 4)
cq.tl.consensus(adata, method="tightest")
print("ARI", cq.tl.validate(adata, "consensus", "ari", truth="label").iloc[0, 0])
main(["plugins"])
"""
    paths = filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    printed = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    )
    assert "ARI 1.0" in printed.stdout
    assert any("farthest_first" in line and "coquorum-example" in line for line in printed.stdout.splitlines())
