import anndata as ad
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score

import coquorum as cq
from coquorum.core import InputError


def nmi(a, b):
    return normalized_mutual_info_score(a, b, average_method="geometric")


def deviation(values):
    values = values[~np.isnan(values)]
    return values.std(ddof=1) if len(values) > 1 else 0


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("share_missing", [0, 0.2])
def test_deviations_and_block_means_equal_plain_loops(container, share_missing):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((20, 7)) < share_missing, np.nan, rng.poisson(1.5, (20, 7)))
    adata = ad.AnnData(container(x))
    cq.tl.cluster(adata, "bcc", (3, 4))
    z, w = adata.obs["cq_bcc"].cat.codes.to_numpy(), adata.var["cq_bcc_var"].cat.codes.to_numpy()
    blocks = [x[z == g][:, w == h] for g in range(3) for h in range(4)]
    expected = [
        sum(deviation(row) for block in blocks for row in block),
        sum(deviation(column) for block in blocks for column in block.T),
        sum(deviation(block) for block in blocks),
    ]
    np.testing.assert_allclose(cq.tl.validate(adata, "cq_bcc", ["rsd", "csd", "cosd"]).iloc[0], expected, rtol=1e-6)
    np.testing.assert_allclose(cq.get.blocks(adata, "cq_bcc").to_numpy().ravel(), [np.nanmean(b) for b in blocks])


def test_deviations_need_both_axes(blobs):
    with pytest.raises(InputError, match="'rsd' needs a co-clustering"):
        cq.tl.validate(blobs, "label", "rsd")


def test_nmi_and_anmi_add_up_both_axes_and_best_takes_the_highest():
    adata = cq.datasets.checkerboard(60, 40, (3, 2), separation=0.6)
    cq.tl.ensemble(adata, "bcc", (3, 2), n_runs=6, init="random")
    cq.tl.consensus(adata, method="best", criterion="anmi")
    z, w = adata.obs["consensus"], adata.var["consensus_var"]
    runs = list(zip(adata.obsm["ensemble"].T, adata.varm["ensemble_var"].T, strict=True))
    anmi = [np.mean([nmi(rows, a) + nmi(columns, b) for a, b in runs]) for rows, columns in runs]
    scores = cq.tl.validate(adata, "consensus", ["nmi", "anmi"], truth=("label", "label")).iloc[0]
    assert min(anmi) < max(anmi)
    np.testing.assert_allclose(scores, [nmi(adata.obs["label"], z) + nmi(adata.var["label"], w), max(anmi)])
