import anndata as ad
import numpy as np
import pytest
from scipy import sparse
from scipy.special import kl_div
from sklearn.cluster import SpectralCoclustering
from sklearn.datasets import make_biclusters
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import mutual_info_score

import coquorum as cq
from coquorum.core import InputError

BREGMAN = [(divergence, basis) for divergence in ("euclidean", "i_divergence") for basis in range(1, 7)]
METHODS = [
    *[pytest.param(name, {}, id=name) for name in ("scc", "itcc", "rmc")],
    *[pytest.param("bcc", {"divergence": d, "basis": b}, id=f"bcc-{d}-{b}") for d, b in BREGMAN],
]


def labels(x, method, n_clusters, **params):
    adata = ad.AnnData(x)
    cq.tl.cluster(adata, method, n_clusters, key_added="found", **params)
    return adata.obs["found"].cat.codes.to_numpy(), adata.var["found_var"].cat.codes.to_numpy()


@pytest.fixture
def counts():
    return np.random.default_rng(0).poisson(2 * np.random.default_rng(1).random((30, 20))).astype(float)


def approximation(x, z, w, divergence, basis, new_z=None):
    """Banerjee's approximations, entry by entry. With ``new_z``, rows move while the means stay."""
    rows, columns = (np.eye(v.max() + 1)[v] / np.bincount(v) for v in (z, w))
    g = z if new_z is None else new_z
    m, m_i, m_j = x.mean(), x.mean(axis=1, keepdims=True), x.mean(axis=0)
    m_g, m_h, m_gh = (rows.T @ m_i)[g], (m_j @ columns)[w], (rows.T @ x @ columns)[g][:, w]
    m_ih, m_gj = (x @ columns)[:, w], (rows.T @ x)[g]
    up, down = {
        1: ([m_g, m_h], [m]),
        2: ([m_gh], []),
        3: ([m_gh, m_i], [m_g]),
        4: ([m_gh, m_j], [m_h]),
        5: ([m_gh, m_i, m_j], [m_g, m_h]),
        6: ([m_ih, m_gj], [m_gh]),
    }[basis]
    if divergence == "euclidean":
        return sum(up) - sum(down)
    return np.prod(np.broadcast_arrays(x * 0 + 1, *up, *(1 / np.maximum(term, 1e-300) for term in down)), axis=0)


def row_losses(x, z, w, divergence, basis, new_z=None):
    y = approximation(x, z, w, divergence, basis, new_z)
    return ((x - y) ** 2 if divergence == "euclidean" else kl_div(x, y)).sum(axis=1)


@pytest.mark.parametrize(("divergence", "basis"), BREGMAN)
def test_bregman_objective_never_rises(counts, divergence, basis):
    params = {"divergence": divergence, "basis": basis, "init": "random"}
    losses = [
        row_losses(counts, *labels(counts, "bcc", (4, 3), max_iter=n, **params), divergence, basis).sum()
        for n in (1, 2, 3, 4, 100)
    ]
    assert (np.diff(losses) <= 1e-9).all()
    assert losses[-1] < losses[0]


@pytest.mark.parametrize(("divergence", "basis"), BREGMAN)
def test_bregman_ends_where_no_row_or_column_would_move(counts, divergence, basis):
    z, w = labels(counts, "bcc", (3, 2), divergence=divergence, basis=basis)
    for x, own, other, seen in ((counts, z, w, basis), (counts.T, w, z, {3: 4, 4: 3}.get(basis, basis))):
        losses = np.array([row_losses(x, own, other, divergence, seen, np.full(len(x), g)) for g in np.unique(own)])
        np.testing.assert_allclose(losses[own, np.arange(len(x))], losses.min(axis=0))


def test_itcc_keeps_more_information_with_each_step(counts):
    kept = []
    for n in (1, 2, 3, 100):
        z, w = labels(counts, "itcc", (4, 3), init="random", max_iter=n)
        kept.append(mutual_info_score(None, None, contingency=(np.eye(4)[z].T @ counts @ np.eye(3)[w]).astype(int)))
    assert (np.diff(kept) >= 0).all()
    assert kept[-1] > kept[0]


def test_scc_agrees_with_scikit_learn():
    x = np.abs(make_biclusters((80, 60), 3, noise=10, random_state=0)[0])
    reference = SpectralCoclustering(3, random_state=0).fit(x)
    z, w = labels(x, "scc", 3)
    assert ari(reference.row_labels_, z) == ari(reference.column_labels_, w) == 1


@pytest.mark.parametrize(("method", "params"), METHODS)
def test_planted_blocks_are_found_in_dense_and_sparse_data(method, params):
    rng = np.random.default_rng(0)
    z, w = rng.integers(4, size=90), rng.integers(3, size=60)
    # The clusters differ both in level and in shape.
    x = rng.poisson(np.array([[40, 4, 4], [2, 20, 2], [6, 6, 60], [120, 90, 4]])[z][:, w]).astype(np.float32)
    found = labels(x, method, (4, 3), **params)
    # Basis 6 fits these blocks as soon as either axis is right, and leaves the other free.
    assert (max if params.get("basis") == 6 else min)(ari(z, found[0]), ari(w, found[1])) == 1
    for container in (sparse.csr_matrix, sparse.csc_array):
        np.testing.assert_array_equal(np.hstack(labels(container(x), method, (4, 3), **params)), np.hstack(found))


@pytest.mark.parametrize("init", ["seeded", "random"])
@pytest.mark.parametrize(("method", "params"), METHODS)
def test_zeros_leave_no_cluster_empty(counts, method, params, init):
    counts[:12, :8] = counts[5] = counts[:, 9] = 0
    z, w = labels(sparse.csr_array(counts), method, (6, 5), init=init, **params)
    assert (len(set(z)), len(set(w))) == (6, 5)
    assert min(z.min(), w.min()) == 0


@pytest.mark.parametrize("method", ["scc", "itcc", "bcc", "rmc"])
def test_random_starts_differ_by_seed_and_repeat(counts, method):
    first, again, other = (np.hstack(labels(counts, method, (5, 4), init="random", rng=seed)) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize("method", ["scc", "itcc", "bcc", "rmc"])
@pytest.mark.parametrize(("shape", "sizes"), [((3, 1), (2, 1)), ((3, 2), (3, 2)), ((5, 4), (1, 1))])
def test_tiny_matrices(method, shape, sizes):
    z, w = labels(np.random.default_rng(0).random(shape), method, sizes)
    assert (len(set(z)), len(set(w))) == sizes


def test_levelled_bases_ignore_offsets():
    adata = cq.datasets.checkerboard(80, 60, (4, 3))
    rng = np.random.default_rng(0)
    z, w = labels(adata.X + rng.normal(0, 5, (80, 1)) + rng.normal(0, 5, 60), "bcc", (4, 3), basis=5)
    assert ari(adata.obs["label"], z) == ari(adata.var["label"], w) == 1


@pytest.mark.parametrize(
    ("method", "params", "message"),
    [
        ("scc", {}, "negative ones. 'bcc'"),
        ("itcc", {}, "negative ones. 'bcc'"),
        ("bcc", {"divergence": "i_divergence"}, "divergence='euclidean'"),
        ("bcc", {"divergence": "euclid"}, "Did you mean 'euclidean'"),
        ("bcc", {"basis": 7}, "1 to 6"),
        ("bcc", {"init": "rand"}, "Did you mean 'random'"),
        ("bcc", {"max_iter": 0}, "max_iter"),
        ("rmc", {"alpha": -1}, "alpha"),
        ("bcc", {"constraints": cq.Constraints([(0, 1)])}, "cannot use constraints"),
    ],
)
def test_bad_input(counts, method, params, message):
    with pytest.raises(InputError, match=message):
        labels(counts - 1, method, 2, **params)


def test_more_clusters_than_distinct_columns(counts):
    with pytest.raises(InputError, match="3 clusters of 2 distinct columns"):
        labels(counts[:, [0, 1, 0, 1]], "bcc", (2, 3))
