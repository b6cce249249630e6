"""Each plot draws the right numbers, and all keep the conventions."""

import io
import itertools
from functools import partial

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, calinski_harabasz_score, silhouette_score

import coquorum as cq

ONE_AXIS = {
    name: getattr(cq.pl, name)
    for name in ("consensus_matrix", "tracking", "confidence", "membership", "silhouette", "profiles", "agreement")
} | {"crosstab": partial(cq.pl.crosstab, annotation="label")}
ALL = ONE_AXIS | {name: getattr(cq.pl, name) for name in ("k_scores", "markers", "validation", "coclusters", "blocks")}


def names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def pixels(ax):
    return np.asarray(ax.images[0].get_array())


def first(drawn):
    return drawn[0] if isinstance(drawn, list) else drawn


def assert_legible(figure):
    """No two texts overlap, and none leaves the figure."""
    drawn, draw = [], mpl.text.Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mpl.text.Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer)))
        figure.draw_without_rendering()
    boxes = [(t.get_text(), t.get_window_extent().padded(-1)) for t in set(drawn) if t.get_text() and t.get_visible()]
    assert boxes
    assert [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []
    assert [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)] == []


def planted(n_clusters, axis="obs"):
    """A consensus of three label columns, two of which are the planted clusters."""
    adata = cq.datasets.blobs(max(3 * n_clusters, 12), 8, n_clusters)
    adata = adata if axis == "obs" else adata.T.copy()
    frame = getattr(adata, axis)
    frame["again"], frame["coarse"] = frame["label"], (frame["label"].cat.codes // 2).astype("category")
    cq.tl.consensus(adata, ["label", "again", "coarse"], key_added="consensus")
    assert adata.uns["consensus"]["n_clusters"] == n_clusters
    return adata


@pytest.mark.parametrize("name", ALL)
def test_conventions(name, monti, cocluster, monkeypatch):
    adata, shown, style = cocluster if name in {"coclusters", "blocks"} else monti, [], dict(mpl.rcParams)
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    assert ALL[name](adata, show=True) is None
    assert_legible(*shown)
    figure, ax = plt.subplots()
    assert first(ALL[name](adata, ax=ax)).figure is figure
    assert (len(shown), len(plt.get_fignums())) == (1, 2)
    assert dict(mpl.rcParams) == style


@pytest.mark.parametrize(("n_clusters", "axis"), [(1, "obs"), (30, "var"), (300, "obs")])
def test_few_and_many_clusters_stay_legible(n_clusters, axis):
    adata, plots = planted(n_clusters, axis), dict(ONE_AXIS)
    if n_clusters > 1:
        cq.tl.markers(adata, n_permutations=2, n_jobs=1)
        plots |= {"markers": cq.pl.markers, "k_scores": cq.pl.k_scores}
    if n_clusters == 300:  # 30 panels, as for 30 clusters
        del plots["profiles"]
    for plot in plots.values():
        assert_legible(first(plot(adata, show=False)).figure)


@pytest.mark.parametrize("k", [None, 2])
def test_consensus_matrix_and_its_tree(monti, k):
    ax = cq.pl.consensus_matrix(monti, n_clusters=k, show=False)
    order, matrix = monti.obs_names.get_indexer(names(ax.xaxis)), cq.get.consensus_matrix(monti, n_clusters=k)
    np.testing.assert_allclose(pixels(ax), matrix.iloc[order, order])
    tree = linkage(squareform(1 - matrix, checks=False), "average")
    heights = next(child for child in ax.child_axes if child.lines).lines[0].get_ydata()[1::5]
    np.testing.assert_allclose(np.sort(heights), tree[:, 2], atol=1e-6)
    # In the order of a tree, the height at which items join never falls along a row.
    assert (np.diff(np.triu(squareform(cophenet(tree))[np.ix_(order, order)]), axis=1) >= -1e-6).all()


def test_a_large_matrix_is_a_sample_that_keeps_rare_clusters():
    adata = cq.datasets.blobs(5_000, 2, 2)
    adata.obs["run"] = pd.Categorical(np.arange(5_000) < 2)
    cq.tl.consensus(adata, ["run"])
    ax = cq.pl.consensus_matrix(adata, show=False)
    assert ax.get_xlabel() == f"Samples ({len(pixels(ax)):,} of 5,000)"
    assert len(pixels(ax)) < 1_100
    assert (pixels(ax).sum(axis=1) == 2).sum() == 2


def test_k_scores(monti):
    cdf, pac, _ = cq.pl.k_scores(monti, show=False)
    np.testing.assert_array_equal(pac.lines[0].get_xydata(), cq.get.k_scores(monti)["pac"].reset_index())
    pairs = squareform(cq.get.consensus_matrix(monti, n_clusters=2).to_numpy(), checks=False)
    assert cdf.lines[0].get_ydata()[50] == pytest.approx(np.mean(pairs[~np.isnan(pairs)] <= 0.5))


def test_tracking_shows_each_cut(monti):
    ax = cq.pl.tracking(monti, show=False)
    cuts = monti.obsm["consensus_cuts"].loc[names(ax.xaxis)]
    for k, row in zip(names(ax.yaxis), pixels(ax), strict=True):
        assert adjusted_rand_score(cuts[k], list(map(to_hex, row))) == 1


def test_confidence_and_membership(monti):
    ax = cq.pl.confidence(monti, show=False)
    means = monti.obs.groupby("consensus", observed=True)["consensus_confidence"].mean()
    np.testing.assert_allclose([line[0, 0] for line in ax.collections[-1].get_segments()], means, rtol=1e-6)
    bands = cq.pl.membership(monti, show=False).collections[:3]
    x, y = np.transpose([band.get_paths()[0].vertices.T for band in bands], (1, 0, 2))
    areas = abs((x * np.roll(y, 1, axis=1) - y * np.roll(x, 1, axis=1)).sum(axis=1)) / 2
    np.testing.assert_allclose(areas, cq.get.membership(monti).sum(), rtol=1e-5)


def assert_silhouette(expected, adata, key="consensus", **arguments):
    """The plot and `validate` both give this mean."""
    drawn = cq.pl.silhouette(adata, key, show=False, **arguments).lines[-1].get_xdata()[0]
    scored = cq.tl.validate(adata, key, "silhouette", **arguments).iloc[0, 0]
    assert drawn == pytest.approx(scored, rel=1e-9)
    assert scored == pytest.approx(expected, rel=1e-4)


def test_silhouette_of_a_label_column(monti):
    expected = silhouette_score(monti.X, monti.obs["label"], metric="manhattan")
    assert_silhouette(expected, monti, "label", metric="manhattan")


def test_silhouette_of_runs_on_principal_components():
    adata = cq.datasets.blobs(90, 150, 3)
    cq.tl.consensus_cluster(adata, 3, transform="none", n_jobs=1)
    labels, n = adata.obs["consensus"], int(cq.get.runs(adata)["n_components"].max())
    on_components = silhouette_score(PCA(n, svd_solver="full").fit_transform(adata.X), labels)
    on_features = silhouette_score(adata.X, labels)
    assert on_components > 1.05 * on_features
    assert_silhouette(on_components, adata)
    assert_silhouette(on_features, adata, use="X")
    assert_silhouette(silhouette_score(adata.X, labels, metric="correlation"), adata, metric="pearson")
    scores = cq.tl.validate(adata, "consensus", ["silhouette", "calinski_harabasz"]).iloc[0]
    assert scores.tolist() == pytest.approx([on_components, calinski_harabasz_score(adata.X, labels)], rel=1e-4)


def test_silhouette_of_a_plain_ensemble_is_on_its_features():
    def by_first_feature(items, n_clusters, *, n_components):
        return np.argsort(np.argsort(items.values[:, 0])) * n_clusters // len(items)

    adata = cq.datasets.blobs(90, 150, 3)
    cq.tl.ensemble(adata, cq.plugin.Clusterer("first", by_first_feature), 3, n_runs=2, n_components=2, n_jobs=1)
    cq.tl.consensus(adata, n_clusters=3)
    assert_silhouette(silhouette_score(adata.X, adata.obs["consensus"]), adata)


def test_silhouette_of_a_result_on_precomputed_distances():
    adata = cq.datasets.blobs(120, 12, 3)
    adata.obsp["d"] = cq.metrics.pairwise_distances(adata.X)
    cq.tl.consensus_cluster(adata, 3, use="obsp.d", metric="precomputed", n_jobs=1)
    assert_silhouette(silhouette_score(adata.X, adata.obs["consensus"]), adata)


@pytest.mark.parametrize("label", ["b", "a"], ids=["in a cluster", "alone"])
def test_silhouette_sets_aside_a_sample_without_values(monti, label):
    monti.obs["own"] = [label, *monti.obs["label"].cat.rename_categories(list("bcd"))[1:]]
    monti.X[0] = np.nan
    with pytest.warns(cq.CoquorumWarning, match="nothing but missing values"):
        assert_silhouette(silhouette_score(monti.X[1:], monti.obs["own"][1:]), monti, "own")


def test_markers_are_the_planted_genes_under_their_symbols(blobs):
    blobs.var["symbol"] = [f"S{j}" for j in range(12)]
    blobs.X[:, 0] = np.nan
    with pytest.warns(cq.CoquorumWarning, match="nothing but missing values: 'gene0'"):
        cq.tl.markers(blobs, "label", n_jobs=1)
    with pytest.warns(cq.CoquorumWarning, match="'gene0'"):
        ax = cq.pl.markers(blobs, "label", n_top=3, show=False)
    genes = [int(name[1:]) for name in names(ax.yaxis)]
    assert [gene // 4 for gene in genes] == [0] * 3 + [1] * 3 + [2] * 3
    x = blobs.X[:, genes]
    np.testing.assert_allclose(pixels(ax), ((x - x.mean(axis=0)) / x.std(axis=0)).T, atol=1e-5)


def test_coclusters_and_blocks(cocluster):
    rows, columns = cocluster.obs["cocluster"], cocluster.var["cocluster_var"]
    means = cocluster.to_df().groupby(rows, observed=True).mean().T.groupby(columns, observed=True).mean().T
    np.testing.assert_allclose(pixels(cq.pl.blocks(cocluster, show=False)), means, atol=1e-5)
    matrix = pixels(cq.pl.coclusters(cocluster, show=False))
    corner = matrix[: (rows == "0").sum(), -(columns == "1").sum() :]
    assert corner.mean() == pytest.approx(means.loc["0", "1"], abs=1e-5)


def test_profiles(cocluster):
    x = cocluster.X[:, cocluster.var["cocluster_var"] == "1"]
    mean = ((x - x.mean(axis=0)) / x.std(axis=0)).mean(axis=1)
    last_line = cq.pl.profiles(cocluster, "cocluster", show=False)[1].lines[2]
    np.testing.assert_allclose(last_line.get_ydata(), mean[cocluster.obs["cocluster"] == "2"], atol=1e-5)


def test_agreement(monti):
    matrix = pixels(cq.pl.agreement(monti, show=False))
    runs = monti.obsm["ensemble"][:, cq.get.runs(monti)["n_clusters"].argsort(kind="stable")]
    a, b = runs[(runs[:, [0, -1]] >= 0).all(axis=1)][:, [0, -1]].T
    assert matrix[0, -1] == pytest.approx(adjusted_rand_score(a, b))


def test_validation_marks_the_best_in_each_direction():
    scores = pd.DataFrame({"silhouette": [0.2, 0.6, np.nan], "davies_bouldin": [0.5, 2.0, np.inf]}, index=list("abc"))
    higher, lower = cq.pl.validation(scores, show=False)
    assert [bar.get_width() for bar in higher.patches] == [0.2, 0.6]
    colors = [[to_hex(bar.get_facecolor()) for bar in ax.patches] for ax in (higher, lower)]
    assert colors == [["#bbbbbb", "#0072b2"], ["#0072b2", "#bbbbbb"]]


def test_validation_refuses_a_key_that_the_table_lacks():
    with pytest.raises(cq.InputError, match="Unknown key 'c'"):
        cq.pl.validation(pd.DataFrame({"ari": [0.2, 0.6]}, index=["a", "b"]), ["a", "c"])


def test_a_prediction_is_drawn_in_the_colours_of_its_reference_or_refused(monti):
    query = cq.datasets.blobs(36, 12, 3, separation=5)[monti.obs["consensus"] != "0"].copy()
    cq.tl.predict(query, monti, n_jobs=1)
    cq.tl.markers(query, n_jobs=1)
    ax = cq.pl.confidence(query, show=False)
    sizes = query.obs["consensus"].value_counts()
    assert (names(ax.yaxis), ax.get_ylabel()) == ([f"1 ({sizes['1']})", f"2 ({sizes['2']})"], "Cluster (size)")
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 0], query.obs["consensus_confidence"])
    cq.pl.confidence(monti, show=False)
    assert query.uns["consensus_colors"] == monti.uns["consensus_colors"]
    for name in ("crosstab", "silhouette", "markers", "profiles", "validation"):
        assert_legible(first(ALL[name](query, show=False)).figure)
    for name in ("consensus_matrix", "k_scores", "tracking", "membership", "agreement"):
        with pytest.raises(cq.InputError, match="is a prediction"):
            ALL[name](query)


def test_crosstab(monti):
    monti.obs["batch"] = pd.Categorical(np.resize(["a", "b", "b", None, "c"], 36))
    ax = cq.pl.crosstab(monti, "batch", show=False)
    expected = pd.crosstab(monti.obs["batch"], monti.obs["consensus"], normalize="index")
    np.testing.assert_allclose(pixels(ax), expected.loc[names(ax.yaxis)])


def test_colours_are_shared_and_follow_their_clusters(monti):
    cq.pl.confidence(monti, show=False)
    assert len(set(monti.uns["consensus_colors"])) == 3
    monti.uns["consensus_colors"] = ["red", "lime", "blue"]
    view = monti[monti.obs["consensus"] != "1"]
    assert {to_hex(color) for color in pixels(cq.pl.tracking(view, show=False))[1]} == {"#ff0000", "#0000ff"}
    assert view.is_view


def test_after_subsetting_and_renaming(monti):
    monti.obs["consensus"] = monti.obs["consensus"].cat.rename_categories(["$x^$", "<script>", "_c"])
    part = monti[monti.obs["consensus"] != "_c"][:20].copy()
    sizes = part.obs["consensus"].value_counts()
    ax = cq.pl.confidence(part, show=False)
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    assert f">$x^$ ({sizes['$x^$']})<" in svg.getvalue()
    assert f">&lt;script&gt; ({sizes['<script>']})<" in svg.getvalue()
    for plot in ONE_AXIS.values():
        first(plot(part, show=False)).figure.draw_without_rendering()
    for plot in (cq.pl.k_scores, cq.pl.markers):
        with pytest.raises(cq.InputError, match="again"):
            plot(part, show=False)


@pytest.mark.parametrize(
    ("plot", "arguments", "message"),
    [
        (cq.pl.confidence, {"key": "consensu"}, "Did you mean 'consensus'"),
        (cq.pl.consensus_matrix, {"n_clusters": 9}, "no labels for k = 9"),
        (cq.pl.consensus_matrix, {"annotations": "lable"}, "Did you mean 'label'"),
        (cq.pl.consensus_matrix, {"annotations": "blank"}, "no labels in 'blank'"),
        (cq.pl.confidence, {"ax": [None, None]}, "one Matplotlib Axes"),
        (cq.pl.k_scores, {"scores": "pca"}, "Unknown score"),
        (cq.pl.blocks, {"key": "consensus"}, "no co-clustering"),
        (cq.pl.markers, {"key": "label"}, "tl.markers"),
    ],
)
def test_a_mistake_leaves_no_figure(monti, plot, arguments, message):
    monti.obs["blank"] = np.nan
    with pytest.raises(cq.InputError, match=message):
        plot(monti, **arguments)
    assert plt.get_fignums() == []
