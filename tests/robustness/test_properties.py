import warnings

import anndata as ad
import numpy as np
import pandas as pd
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import coquorum as cq
from simulated import codes

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
FUNCTIONS = st.sampled_from(["agglomerative", "local_search", "best", "monti", "hbgf", "mcla", "vote", "lwea"])
METRICS = st.sampled_from(["euclidean", "manhattan", "pearson", "abs_uncentered", "spearman", "kendall"])
METHODS = st.sampled_from(["kmeans", "hierarchical", "pam", "divisive", "spectral"])
TABLES = arrays(
    np.int64, st.tuples(st.integers(4, 14), st.integers(1, 6)), elements=st.integers(-1, 3), fill=st.nothing()
)
SEEDS = st.integers(0, 10_000)


def with_columns(table):
    obs = pd.DataFrame(np.where(table < 0, np.nan, table)).rename(index=str, columns=str)
    return ad.AnnData(obs=obs), list(obs)


def matrix(seed):
    rng = np.random.default_rng(seed)
    x = rng.gamma(2, size=rng.integers(8, 25, 2))
    return x * (rng.random(x.shape) < 0.6)


@quick
@given(TABLES, FUNCTIONS, st.sampled_from([None, "kappa"]), SEEDS)
def test_renaming_labels_and_reordering_runs_change_nothing(table, method, weights, seed):
    assume((table >= 0).any(axis=0).all())
    rng = np.random.default_rng(seed)
    renamed = np.column_stack([np.where(run < 0, -1, rng.permutation(50)[run]) for run in rng.permutation(table.T)])
    results = []
    for adata, names in map(with_columns, (table, renamed)):
        cq.tl.consensus(adata, names, method=method, weights=weights)
        results.append(adata.obs.filter(like="consensus"))
    pd.testing.assert_frame_equal(*results)


@quick
@given(SEEDS, METHODS, METRICS)
def test_genes_are_the_samples_of_the_transpose_and_sparse_equals_dense(seed, method, metric):
    x = matrix(seed)
    forms = [(ad.AnnData(x), "obs"), (ad.AnnData(x.T), "var"), (ad.AnnData(sparse.csr_array(x)), "obs")]
    for adata, axis in forms:
        cq.tl.ensemble(adata, method, [2, 3], n_runs=2, item_fraction=0.9, metric=metric, axis=axis)
        cq.tl.consensus(adata, key_added="found")
    for adata, _ in forms[1:]:
        np.testing.assert_array_equal(codes(adata, "found"), codes(forms[0][0], "found"))


@quick
@given(TABLES, st.sampled_from(["agglomerative", "local_search"]), st.sampled_from([None, 2]), SEEDS)
def test_hard_constraints_hold_or_are_listed(table, method, k, seed):
    adata, names = with_columns(np.column_stack([table.clip(0), np.arange(len(table)) % 2]))
    rng = np.random.default_rng(seed)
    hidden, pairs = rng.integers(3, size=len(table)), rng.integers(len(table), size=(6, 2))
    same = hidden[pairs[:, 0]] == hidden[pairs[:, 1]]
    assume(not same.all())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cq.tl.consensus(
            adata, names, method=method, n_clusters=k, constraints=cq.Constraints(pairs[same], pairs[~same])
        )
    labels, unmet = codes(adata), adata.uns["consensus"]["unmet"]
    broken = pairs[(labels[pairs[:, 0]] == labels[pairs[:, 1]]) != same]
    assert unmet[["a", "b"]].to_numpy().astype(int).tolist() == broken.tolist()
    assert bool(caught) == bool(len(broken))
    assert k or not len(broken)
