import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import product

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import coquorum as cq
from coquorum.datasets import _download, _synthetic


def class_means(adata):
    return adata.to_df().groupby(adata.obs["label"], observed=True).mean()


@pytest.mark.parametrize(("n_vars", "k"), [(20, 4), (2, 7), (1, 3), (3, 4)])
def test_blobs_lie_as_far_apart_as_asked(n_vars, k):
    adata = cq.datasets.blobs(1000 * k, n_vars, k, separation=5)
    means = class_means(adata)
    assert pdist(means).min() == pytest.approx(5, abs=0.2)
    assert (adata.X - means.loc[adata.obs["label"]].to_numpy()).std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("counts", [False, True])
def test_checkerboard_classes_can_be_recovered_on_both_axes(counts):
    adata = cq.datasets.checkerboard(600, 600, counts=counts, separation=4)
    x = np.log1p(adata.X.toarray()) if counts else adata.X
    for values, label, k in [(x, adata.obs["label"], 4), (x.T, adata.var["label"], 3)]:
        assert adjusted_rand_score(label, KMeans(k, n_init=3, random_state=0).fit_predict(values)) > 0.95


def test_no_two_checkerboard_classes_are_alike():
    for shape in product(range(1, 9), repeat=2):
        levels = _synthetic._levels(*shape)
        assert levels.shape == shape
        assert (pdist(levels) > 0.02).all()
        assert (pdist(levels.T) > 0.02).all()


def test_counts_are_sparse_whole_numbers_whatever_the_chunks(monkeypatch):
    whole = cq.datasets.checkerboard(counts=True).X
    assert 0.1 < whole.nnz / np.prod(whole.shape) < 0.3
    assert (whole.data == whole.data.round()).all()
    monkeypatch.setattr(_synthetic, "_CHUNK", 1500)
    assert (whole != cq.datasets.checkerboard(counts=True).X).nnz == 0


@pytest.mark.parametrize("make", [cq.datasets.blobs, cq.datasets.checkerboard])
def test_generators_follow_the_seed(make):
    np.testing.assert_array_equal(make().X, make(rng=np.random.default_rng(0)).X)
    assert not np.array_equal(make().X, make(rng=1).X)


@pytest.mark.parametrize("make", [cq.datasets.blobs, cq.datasets.checkerboard])
@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((3, 9, 4), "4 clusters in 3"),
        ((0, 9, 1), "n_obs"),
        ((9, 2.5, 1), "n_vars"),
        ((9, 9, (1, 2, 3)), "n_cl"),
    ],
)
def test_impossible_sizes_are_refused(make, sizes, message):
    with pytest.raises(cq.InputError, match=message):
        make(*sizes)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Make a folder the mirror, and return the list of the paths requested."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    def start(folder):
        server.RequestHandlerClass = partial(Handler, directory=folder)
        return requests

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("COQUORUM_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("COQUORUM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield start
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_damaged(serve, tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_bytes(b"data")
    monkeypatch.setitem(_download.SOURCES, "a.txt", ("", hashlib.sha256(b"data").hexdigest()))
    requests = serve(tmp_path)
    assert _download.fetch("a.txt") == _download.fetch("a.txt") == tmp_path / "cache" / "a.txt"
    assert requests == ["/a.txt"]
    (tmp_path / "cache" / "a.txt").write_bytes(b"da")
    assert _download.fetch("a.txt").read_bytes() == b"data"


def test_a_missing_or_altered_file_is_an_error_and_is_not_cached(serve, tmp_path):
    serve(tmp_path)
    with pytest.raises(cq.InputError, match="404"):
        cq.datasets.eisen_yeast()
    (tmp_path / "expression.csv").write_text("1,2\n")
    with pytest.raises(cq.InputError, match="SHA256"):
        cq.datasets.eisen_yeast()
    assert not list((tmp_path / "cache").iterdir())


def test_the_addresses_are_the_published_ones(reference_data):
    listed = pd.read_csv(reference_data / "downloads" / "SOURCES.tsv", sep="\t").to_numpy().tolist()
    assert [[name, f"{home}/{name}", sha] for name, (home, sha) in _download.SOURCES.items()] == listed


def test_eisen_yeast(serve, reference_data):
    serve(reference_data / "downloads")
    adata, known = cq.datasets.eisen_yeast(), ad.read_h5ad(reference_data / "classic/eisen1998_yeast.h5ad")
    np.testing.assert_allclose(adata.X, known.X, atol=0.051)
    assert adata.obs.to_dict() == known.obs.to_dict()
    assert adata.var.to_dict("list") == known.var.to_dict("list")
    assert adata.var_names.is_unique


def test_tavazoie_yeast(serve, reference_data):
    serve(reference_data / "downloads")
    known = ad.read_h5ad(reference_data / "classic/tavazoie1999_yeast.h5ad")
    pd.testing.assert_frame_equal(cq.datasets.tavazoie_yeast().to_df(), known.to_df())
