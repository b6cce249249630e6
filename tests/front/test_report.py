"""The report, as text and in a browser."""

import base64
import copy
import html
import re
import shutil
from xml.etree import ElementTree

import anndata as ad
import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest

import coquorum as cq
from coquorum._report import Verdict
from coquorum._results import consensus_per_axis

NAMES = ["<script>alert(1)</script>", "$x^$", "細胞\x01 & {{ 1 + 1 }}"]


def text_of(path):
    body = path.read_text("utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())


@pytest.fixture(scope="module")
def written(_monti, tmp_path_factory):
    """A result with awkward names and one doubtful sample, its state before the report, and the report."""
    adata, path = _monti.copy(), tmp_path_factory.mktemp("report") / "report.html"
    del adata.uns["consensus_markers"], adata.varm["consensus_markers"], adata.varm["consensus_markers_difference"]
    adata.obs["consensus"] = adata.obs["consensus"].cat.rename_categories(NAMES)
    adata.obs["consensus_confidence"] = np.r_[0.25, np.full(35, 0.9)]
    before = adata.copy(), copy.deepcopy(dict(mpl.rcParams))
    cq.report(adata, path, title="<b>mine</b>", preparation="It was prepared.")
    return adata, before, path


def test_it_opens_with_the_answer_and_ends_with_the_methods(written):
    adata, _, path = written
    text = text_of(path)
    assert "<b>mine</b> 36 samples fall into 3 clusters The number of clusters was given." in text
    assert "The mean confidence is 0.88" in text
    assert "1 sample, or 3%, is doubtful" in text
    assert f"{adata.obs_names[0]} {adata.obs['consensus'].iloc[0]} 0.25" in text
    assert "Not drawn" not in text
    methods = text.rpartition("Methods")[2]
    for fact in (
        "It was prepared.",
        "36 of hierarchical (linkage average",
        "2 to 4",
        "80% of the samples",
        "monti",
        np.__version__,
    ):
        assert fact in methods


def test_nothing_else_changes(written):
    adata, (before, style), path = written
    assert (set(adata.uns), set(adata.varm)) == (set(before.uns), set(before.varm))
    assert adata.obs.equals(before.obs)
    np.testing.assert_array_equal(adata.X, before.X)
    assert dict(mpl.rcParams) == style
    assert plt.get_fignums() == []
    assert list(path.parent.iterdir()) == [path]


def test_names_stay_text(written):
    page = written[2].read_text("utf-8")
    assert "<script" not in page
    assert all(name in text_of(written[2]) for name in NAMES)
    figures = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,([^"]+)"', page)]
    texts = {element.text for figure in figures for element in figure.iter("{http://www.w3.org/2000/svg}text")}
    assert {NAMES[0], NAMES[1], "細胞 & {{ 1 + 1 }}"} <= texts


def test_the_switch_in_a_browser(written):
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("needs chromium on PATH")
    quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    address, complaints, requests = written[2].as_uri(), [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=quiet).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(str(complaint)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        visible, seen = page.locator(".at-k:visible"), []
        for act in (lambda: None, page.locator("label", has_text="2").click, lambda: page.keyboard.press("ArrowLeft")):
            act()
            seen.append((visible.get_attribute("data-k"), visible.locator("tbody tr").count()))
        assert seen == [("3", 3), ("2", 2), ("4", 4)]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]


def test_one_cluster_without_a_matrix(tmp_path):
    adata = cq.datasets.blobs(20, 2, 1)
    adata = ad.AnnData(obs=adata.obs)
    cq.tl.consensus(adata, ["label"])
    cq.report(adata, tmp_path / "report.html")
    assert "20 samples fall into a single cluster" in (text := text_of(tmp_path / "report.html"))
    assert "doubtful" not in text


def test_a_subset_is_reported_as_edited(cocluster, tmp_path):
    part = cocluster[cocluster.obs["cocluster"] != "2"]
    cq.report(part, tmp_path / "report.html", key="cocluster")
    text = text_of(tmp_path / "report.html")
    assert "20 samples fall into 2 clusters The items or the clusters were edited" in text
    assert "24 genes fall into 2 modules" in text
    assert "Block means" in text
    assert part.is_view


def test_a_mistake_writes_nothing(monti, tmp_path):
    with pytest.raises(cq.InputError, match="Unknown consensus key"):
        cq.report(monti, tmp_path / "new" / "report.html", key="label")
    with pytest.raises(cq.InputError, match="is a folder"):
        cq.report(monti, tmp_path)
    with pytest.raises(cq.InputError, match=r"Unknown annotation 'lable'\. Did you mean 'label'"):
        cq.report(monti, tmp_path / "report.html", annotations="lable")
    cq.tl.predict(query := ad.AnnData(monti.to_df()), monti, n_jobs=1)
    with pytest.raises(cq.InputError, match=r"is a prediction.*Report the reference"):
        cq.report(query, tmp_path / "report.html")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("p_value", "bound"), [(1 / 125 / 0.8, "0.01"), (0.0344, "0.035"), (0.0, "0.001")])
def test_the_p_value_is_given_as_a_bound(monti, p_value, bound):
    monti.uns["consensus"]["p_value"], monti.uns["consensus"]["params"]["alpha"] = p_value, 0.05
    assert (
        Verdict.of(monti, *consensus_per_axis(monti, "consensus"))
        .sentences[1]
        .endswith(f"a p-value of at most {bound}.")
    )
