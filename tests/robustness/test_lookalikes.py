"""Ordinary data that resembles an awkward kind, and must not be taken for it."""

import anndata as ad
import numpy as np
import pytest

import coquorum as cq
from coquorum.steps import Normalize, choose_transform
from simulated import ari, clouds, counts


def shallow_counts():
    adata = counts([60, 50, 40], 1000)
    adata.X = np.random.default_rng(0).binomial(adata.X.astype(int), 0.1).astype(float)
    return adata


@pytest.mark.parametrize("transform", [lambda x: np.log2(1 + x), np.sqrt])
def test_a_transform_that_leaves_ones_whole_gives_no_counts(transform):
    assert choose_transform(transform(shallow_counts().X)) == "none"


def test_a_query_in_log2_is_refused_by_a_reference_of_counts():
    reference = shallow_counts()
    reference.X[:, 0] *= 50
    cq.tl.consensus_cluster(reference, 3)
    with pytest.raises(cq.InputError, match="looks logged"):
        cq.tl.predict(ad.AnnData(np.log2(1 + reference.X)), reference)


def test_abundant_counts_with_a_gene_that_is_off_have_no_detection_limit():
    rng = np.random.default_rng(0)
    means = rng.lognormal(8, 1.2, 500) * rng.lognormal(0, 0.5, (60, 1))
    means[:30, 0] = 0.5
    assert choose_transform(rng.poisson(means).astype(float)) == "counts"


def test_transcripts_per_million_of_few_reads_have_no_detection_limit():
    rng = np.random.default_rng(0)
    rates = rng.poisson(rng.lognormal(0, 1.5, 500), (100, 500)) / rng.uniform(0.5, 5, 500)
    assert choose_transform(rates / rates.sum(axis=1, keepdims=True) * 1e6) == "counts"


@pytest.mark.parametrize("n_studies", [2, 15])
@pytest.mark.parametrize("absent", [np.nan, 0])
def test_studies_that_each_dropped_their_low_features_are_a_join(n_studies, absent):
    rng, label = np.random.default_rng(0), np.repeat([0, 1, 2], 50)
    levels, effects = rng.normal(16, 2, 300), (rng.random((3, 300)) < 0.2) * rng.normal(0, 1.2, (3, 300))
    adata = ad.AnnData(2 ** (levels + effects[label] + rng.normal(0, 0.6, (150, 300))))
    adata.obs["label"] = label
    dropped = levels + rng.logistic(size=(n_studies, 300)) < 14
    dropped[0] = False
    adata.X[dropped[np.arange(150) % n_studies]] = absent
    cq.tl.consensus_cluster(adata)
    assert ari(adata) == 1


def with_a_shallow_type(depth, n):
    rng, label = np.random.default_rng(0), np.repeat([0, 1, 2], [n, 40, 40])
    profiles = rng.dirichlet(np.full(96, 0.2), 3) * np.array([[depth], [2000], [1500]])
    adata = ad.AnnData(rng.poisson(profiles[label]).astype(float))
    adata.obs["label"] = label
    return adata


def test_a_majority_with_few_counts_is_no_empty_droplets():
    adata = with_a_shallow_type(40, 160)
    cq.tl.consensus_cluster(adata, 3)
    assert adata.obs["consensus"].notna().all()
    assert ari(adata) == 1


def test_the_warning_of_empty_droplets_names_what_keeps_them():
    adata = with_a_shallow_type(8, 40)
    with pytest.warns(cq.CoquorumWarning, match=r"Normalize\(empty_depth=0\)"):
        cq.tl.consensus_cluster(adata, 3)
    cq.tl.consensus_cluster(adata, 3, recipe=cq.Recipe(normalize=Normalize(empty_depth=0)))
    assert adata.obs["consensus"].notna().all()


def test_an_empty_cell_of_a_query_is_an_outlier():
    reference = counts([60, 50, 40], 300)
    query = reference[::3].copy()
    query.X[-1] = 0
    cq.tl.consensus_cluster(reference, 3)
    cq.tl.predict(query, reference)
    assert query.obs.iloc[-1][["consensus_outlier", "consensus_confidence"]].tolist() == [True, 0]
    assert ari(query[:-1]) == 1


@pytest.mark.parametrize("renamed", [False, True])
def test_genes_that_were_sorted_after_clustering(renamed):
    reference = clouds([60, 50, 40], 200, separation=20)
    cq.tl.consensus_cluster(reference)
    reference = reference[:, ::-1].copy()
    if renamed:
        reference.var_names = "new_" + reference.var_names
    query = ad.AnnData(reference.X[::3], reference.obs[["label"]][::3], reference.var)
    cq.tl.predict(query, reference)
    assert ari(query) == 1


def test_the_estimates_for_joined_counts_are_never_negative():
    adata = shallow_counts()
    adata.X[::2, :300] = adata.X[1::2, 700:] = np.nan
    normalization, filled = Normalize().fit(adata.X)
    assert (normalization.imputation.method, filled.min()) == ("low_rank", 0)
    cq.tl.consensus_cocluster(adata, 3)
    assert ari(adata, "cocluster") > 0.9
